package sites

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// The blocks lie below the ports of harness.FreeAddress.
const firstPort, lastPort, blockSize = 10000, 19499, 100

// Ports reserves at least count ports on an address until the test ends, and returns them as the waker's flag.
func Ports(t harness.T, address string, count int) string {
	t.Helper()
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("turndown-ports-%d", os.Getuid()))
	harness.Check(t, os.MkdirAll(dir, 0o700))
	first := firstPort
	for block := firstPort; block < lastPort; block += blockSize {
		lock, err := os.OpenFile(filepath.Join(dir, fmt.Sprint("block-", block)), os.O_CREATE|os.O_RDWR, 0o600)
		harness.Check(t, err)
		t.Cleanup(func() { _ = lock.Close() })
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !unused(address, block) {
			first = block + blockSize
		} else if block+blockSize-first >= count {
			return fmt.Sprintf("--ports=%d-%d", first, block+blockSize-1)
		}
	}
	t.Fatalf("no %d ports in a row are free", count)
	return ""
}

// RouteCluster makes every pod's address local, so that a process can have it, and leads Services' addresses to kube-proxy's rules.
func RouteCluster(t harness.T) {
	harness.RequireOwnNetwork(t)
	for _, route := range []string{"local 10.1.0.0/16", "10.96.0.0/16"} {
		command := "route replace " + route + " dev lo src " + harness.HostAddress(t)
		harness.Command{Path: harness.Tool(t, tools.IP)}.Run(t, strings.Fields(command)...).Want(t, 0)
	}
}

func unused(address string, block int) bool {
	// A child forked meanwhile would hold a listener open until it calls exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for port := block; port < block+blockSize; port++ {
		listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}
