package observer

import (
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/witness/sockets"
)

const (
	header = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n"
	tail   = " 00:00000000 00000000 0 0 1 1 0 20 4 30 10 -1\n"
	none6  = "00000000000000000000000000000000"
	mapped = "0000000000000000FFFF0000"
)

// pod is in the form of Linux's files, on a little-endian machine.
var pod = map[string]string{
	"fib_trie": "Main:\n  +-- 0.0.0.0/0 3 0 5\n     |-- 10.1.0.0\n        /24 link UNICAST\n     |-- 10.1.0.5\n        /32 host LOCAL\n" +
		"     |-- 127.0.0.1\n        /32 host LOCAL\n",
	"if_inet6": "fd000000000000000000000000000005 04 40 00 82     eth0\nfe800000000000000000000000000001 04 40 20 80     eth0\n",
	"snmp":     "Ip: Forwarding\nIp: 1\nTcp: MaxConn ActiveOpens PassiveOpens\nTcp: -1 3 17\n",
	"tcp": header +
		"0: 0500010A:9C40 0200600A:1538 01 00000000:00000000" + tail +
		"1: 0500010A:9C41 0200600A:1538 02 00000000:00000000" + tail,
	"tcp6": header +
		"0: " + none6 + ":1F90 " + none6 + ":0000 0A 00000000:00000000" + tail +
		"1: " + mapped + "0500010A:1F90 " + mapped + "0901010A:9C42 06 00000000:00000000" + tail +
		"2: " + mapped + "0500010A:1F90 " + mapped + "0901010A:9C43 08 00001000:00000000" + tail,
}

func readPod(t *testing.T, changes map[string]string, address string) []sockets.Table {
	g, proc, files := NewWithT(t), t.TempDir(), maps.Clone(pod)
	maps.Copy(files, changes)
	g.Expect(os.MkdirAll(filepath.Join(proc, "70", "net"), 0o700)).To(Succeed())
	for name, text := range files {
		g.Expect(os.WriteFile(filepath.Join(proc, "70", "net", name), []byte(text), 0o600)).To(Succeed())
	}
	// A second process of the same pod, and one that has ended.
	g.Expect(os.Symlink("70", filepath.Join(proc, "71"))).To(Succeed())
	g.Expect(os.Mkdir(filepath.Join(proc, "8"), 0o700)).To(Succeed())
	tables, err := read(proc, sockets.Query{Addresses: []netip.Addr{netip.MustParseAddr(address)}})
	g.Expect(err).NotTo(HaveOccurred())
	return tables
}

func TestOnlyWhatWasAskedForIsReported(t *testing.T) {
	g := NewWithT(t)
	socket := func(local, remote string, open bool) sockets.Socket {
		return sockets.Socket{Local: netip.MustParseAddrPort(local), Remote: netip.MustParseAddrPort(remote), Open: open}
	}
	outbound := socket("10.1.0.5:40000", "10.96.0.2:5432", true)
	g.Expect(readPod(t, nil, "10.1.0.5")).To(ConsistOf(And(
		HaveField("Addresses", []netip.Addr{netip.MustParseAddr("10.1.0.5"), netip.MustParseAddr("fd00::5")}),
		HaveField("Accepted", BeEquivalentTo(17)), HaveField("Listening", []uint16{8080}), HaveField("Error", ""),
		HaveField("Sockets", ConsistOf(outbound, socket("10.1.0.5:8080", "10.1.1.9:40002", false), socket("10.1.0.5:8080", "10.1.1.9:40003", true))),
	)))
	g.Expect(readPod(t, nil, "10.96.0.2")).To(ConsistOf(HaveField("Sockets", ConsistOf(outbound))))
	g.Expect(readPod(t, nil, "10.1.0.6")).To(BeEmpty())
}

func TestATableThatCannotBeParsedIsNotEmpty(t *testing.T) {
	for file, text := range map[string]string{
		"tcp": header + "0: 0500010A:9C40\n", "tcp6": header + "0: 12:1F90 12:0000 0A 00000000:00000000" + tail, "snmp": "Tcp: MaxConn\nTcp: -1\n",
	} {
		NewWithT(t).Expect(readPod(t, map[string]string{file: text}, "10.1.0.5")).To(
			ConsistOf(And(HaveField("Error", ContainSubstring("net/"+file+" ")), HaveField("Sockets", BeEmpty()))))
	}
}
