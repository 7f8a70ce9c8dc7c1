package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
)

const (
	sandboxVariable = "E2E_SANDBOX"
	// SandboxPort is where a Sandbox listens, in both families as a Go server does.
	SandboxPort = 8080
)

// Sandbox is a process with a network namespace of its own, as a pod has. Nothing leads into it. Instead all
// of 10.1.0.0/16 is local there, so it plays its own callers, from any address in that range.
type Sandbox struct {
	Address string
	PID     int

	orders  io.Writer
	answers *bufio.Scanner
}

// StartSandbox runs one until the test ends. The program must have called Network.Enter.
func StartSandbox(t T, address string) *Sandbox {
	t.Helper()
	self, err := os.Executable()
	Check(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = []string{sandboxVariable + "=" + address}, os.Stderr
	orders, err := cmd.StdinPipe()
	Check(t, err)
	answers, err := cmd.StdoutPipe()
	Check(t, err)
	Check(t, startInNamespaces(cmd))
	t.Cleanup(func() { Check(t, errors.Join(orders.Close(), cmd.Wait())) })
	s := &Sandbox{Address: address, PID: cmd.Process.Pid, orders: orders, answers: bufio.NewScanner(answers)}
	s.HangUp(t) // its answer shows that it listens
	return s
}

// Connect opens a connection from an address, and keeps it.
func (s *Sandbox) Connect(t T, from string) { s.order(t, "connect "+from) }

// Knock opens a connection from an address and resets it, which leaves no socket behind.
func (s *Sandbox) Knock(t T, from string) { s.order(t, "knock "+from) }

// HangUp closes every connection.
func (s *Sandbox) HangUp(t T) { s.order(t, "hang-up") }

func (s *Sandbox) order(t T, order string) {
	t.Helper()
	_, err := fmt.Fprintln(s.orders, order)
	Check(t, err)
	if !s.answers.Scan() {
		t.Fatalf("the sandbox %s has ended", s.Address)
	}
}

func playSandboxIfChild() {
	address := os.Getenv(sandboxVariable)
	if address == "" {
		return
	}
	if err := playSandbox(netip.MustParseAddr(address)); err != nil {
		fmt.Fprintln(os.Stderr, "The sandbox", address, "failed:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func playSandbox(own netip.Addr) error {
	if err := raiseLoopback(netip.PrefixFrom(own, 16)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", SandboxPort))
	if err != nil {
		return err
	}
	var open []net.Conn
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println("done") {
		order, from, _ := strings.Cut(orders.Text(), " ")
		if order == "hang-up" {
			for _, end := range open {
				_ = end.Close()
			}
			open = nil
			continue
		}
		client, err := net.DialTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(from)}, &net.TCPAddr{IP: own.AsSlice(), Port: SandboxPort})
		if err != nil {
			return err
		}
		server, err := listener.Accept()
		if err != nil {
			return err
		}
		if order == "connect" {
			open = append(open, client, server)
		} else if err := errors.Join(client.SetLinger(0), client.Close(), server.Close()); err != nil {
			return err
		}
	}
	return nil
}
