package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// The range lies below the ports that the kernel hands to outgoing connections.
const firstPort, portCount = 20000, 10000

// FreeAddress reserves a loopback port until this process ends, so that a
// server can stop and come back on it while other tests run.
func FreeAddress() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("turndown-ports-%d", os.Getuid()))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for range 1000 {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		// A bare descriptor, as the garbage collector would close a file and end the lock.
		lock, err := syscall.Open(filepath.Join(dir, port), syscall.O_CREAT|syscall.O_RDWR|syscall.O_CLOEXEC, 0o600)
		if err != nil {
			return "", err
		}
		address := net.JoinHostPort("127.0.0.1", port)
		if syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) == nil && unused(address) {
			return address, nil
		}
		_ = syscall.Close(lock)
	}
	return "", errors.New("no free port on 127.0.0.1")
}

func unused(address string) bool {
	// A child forked meanwhile would hold the listener open until it calls exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
