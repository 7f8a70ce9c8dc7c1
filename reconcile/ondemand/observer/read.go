// Package observer reports the TCP sockets of a node's pods to the controller, and to nobody else.
//
// Server runs on each node, and keeps nothing between two queries. Witness is the controller's end.
package observer

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/policies/witness/sockets"
)

// The states of a socket that matter here, as the kernel numbers them.
const (
	established = 1
	synSent     = 2
	synReceived = 3
	closeWait   = 8
	listen      = 10
)

// maxSockets bounds the memory for one table. A pod that has more is not idle anyway.
const maxSockets = 100_000

// network is one network namespace.
type network struct {
	// identity is that of one of its files under /proc. The link ns/net would tell too, but only root may read it.
	identity fs.FileInfo
	// processes are its folders under /proc, oldest first as a rule.
	processes []string
	host      bool
}

// read answers a query from a folder like /proc.
func read(proc string, query sockets.Query) ([]sockets.Table, error) {
	networks, err := findNetworks(proc)
	if err != nil {
		return nil, err
	}
	asked := sets.New(query.Addresses...)
	var tables []sockets.Table
	for _, n := range networks {
		table := n.read()
		whole := !table.Host && asked.HasAny(table.Addresses...)
		// A copy, so that the rest is freed.
		table.Sockets = slices.Clone(slices.DeleteFunc(table.Sockets, func(s sockets.Socket) bool {
			return !whole && !asked.Has(s.Remote.Addr()) && (!table.Host || !slices.Contains(query.HostPorts, s.Local.Port()))
		}))
		if whole || table.Host || len(table.Sockets) > 0 {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

func findNetworks(proc string) (networks []*network, _ error) {
	entries, err := os.ReadDir(proc)
	if err != nil {
		return nil, err
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	for _, pid := range pids {
		process := filepath.Join(proc, strconv.Itoa(pid))
		identity, err := identify(process)
		if err != nil { // it has ended or is hidden, and the controller misses any pod that this leaves out
			continue
		}
		i := slices.IndexFunc(networks, func(n *network) bool { return os.SameFile(n.identity, identity) })
		if i < 0 {
			i, networks = len(networks), append(networks, &network{identity: identity, host: pid == 1})
		}
		networks[i].processes = append(networks[i].processes, process)
	}
	return networks, nil
}

func identify(process string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(process, "net", "tcp"))
}

// read goes by the first process that is still in the namespace afterwards.
func (n *network) read() sockets.Table {
	for _, process := range n.processes {
		table := sockets.Table{Host: n.host}
		if err := readTable(process, &table); err != nil {
			table = sockets.Table{Host: n.host, Addresses: table.Addresses, Error: err.Error()}
		}
		if identity, err := identify(process); err == nil && os.SameFile(identity, n.identity) {
			return table
		}
	}
	return sockets.Table{}
}

// readTable's errors go into status, so they say the same each time.
func readTable(process string, table *sockets.Table) (err error) {
	unreadable := func(file string) error { return fmt.Errorf("its net/%s cannot be read or parsed", file) }
	if table.Addresses, err = readAddresses(process); err != nil {
		return unreadable("fib_trie or net/if_inet6")
	}
	files, err := procfs.NewFS(process)
	if err != nil {
		return unreadable("tcp")
	}
	table.At = time.Now()
	if table.Accepted, err = readAccepted(process); err != nil {
		return unreadable("snmp")
	}
	for _, family := range []struct {
		file string
		read func() (procfs.NetTCP, error)
	}{{"tcp", files.NetTCP}, {"tcp6", files.NetTCP6}} { //nolint:staticcheck // netlink reaches a pod's network only with a capability
		lines, err := family.read()
		if err != nil && (family.file == "tcp" || !errors.Is(err, fs.ErrNotExist)) { // a kernel may have no IPv6
			return unreadable(family.file)
		}
		if len(table.Sockets)+len(lines) > maxSockets {
			return fmt.Errorf("it has more than %d", maxSockets)
		}
		addSockets(table, lines)
	}
	slices.Sort(table.Listening)
	table.Listening = slices.Compact(table.Listening)
	return nil
}

func addSockets(table *sockets.Table, lines procfs.NetTCP) {
	end := func(ip net.IP, port uint64) netip.AddrPort {
		address, _ := netip.AddrFromSlice(ip) // procfs has checked its length
		return netip.AddrPortFrom(address.Unmap(), uint16(port))
	}
	for _, line := range lines {
		switch line.St {
		case listen:
			table.Listening = append(table.Listening, uint16(line.LocalPort))
		case synSent, synReceived:
		default:
			// A client may shut its sending side, and still be reading a download.
			open := line.St == established || line.St == closeWait && line.TxQueue > 0
			table.Sockets = append(table.Sockets, sockets.Socket{
				Local: end(line.LocalAddr, line.LocalPort), Remote: end(line.RemAddr, line.RemPort), Open: open,
			})
		}
	}
}

func readAccepted(process string) (uint64, error) {
	text, err := os.ReadFile(filepath.Join(process, "net", "snmp"))
	if err != nil {
		return 0, err
	}
	// Each protocol has a line of names, and then one of values.
	column := -1
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "Tcp:") {
			continue
		}
		fields := strings.Fields(line)
		if column > 0 && column < len(fields) {
			return strconv.ParseUint(fields[column], 10, 64)
		}
		column = slices.Index(fields, "PassiveOpens")
	}
	return 0, errors.New("no count of accepted connections")
}

// readAddresses lists a namespace's own addresses, less loopback.
func readAddresses(process string) (addresses []netip.Addr, _ error) {
	routes, err := os.ReadFile(filepath.Join(process, "net", "fib_trie"))
	if err != nil {
		return nil, err
	}
	// A leaf's line has the address, and the lines below it have its routes.
	var leaf netip.Addr
	for line := range strings.Lines(string(routes)) {
		line = strings.TrimSpace(line)
		if text, isLeaf := strings.CutPrefix(line, "|-- "); isLeaf {
			if leaf, err = netip.ParseAddr(text); err != nil {
				return nil, err
			}
		} else if line == "/32 host LOCAL" {
			addresses = append(addresses, leaf)
		}
	}
	interfaces, err := os.ReadFile(filepath.Join(process, "net", "if_inet6"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(interfaces)) {
		digits, _, _ := strings.Cut(line, " ")
		bytes, err := hex.DecodeString(digits)
		if err != nil || len(bytes) != net.IPv6len {
			return nil, fmt.Errorf("%q is no address", digits)
		}
		addresses = append(addresses, netip.AddrFrom16([net.IPv6len]byte(bytes)))
	}
	addresses = slices.DeleteFunc(addresses, func(address netip.Addr) bool { return !address.IsGlobalUnicast() })
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses), nil
}
