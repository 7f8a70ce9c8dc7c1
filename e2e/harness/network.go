package harness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	insideVariable = "E2E_OWN_NETWORK"
	// ownAddress is what the namespace has besides loopback.
	ownAddress = "10.0.0.1"
	// refusedCode is the exit code of a process that got a namespace, but no rights in it, as under Ubuntu's AppArmor.
	refusedCode = 125
	// firstExtraFile is the descriptor of the first of exec.Cmd's ExtraFiles.
	firstExtraFile = 3
)

// Network says what a program needs in a network namespace of its own, where nothing can be downloaded.
type Network struct {
	// Programs are installed first. Those of a cluster always are.
	Programs []tools.Program
	// CRDs are downloaded first.
	CRDs []CRD
	// Modules are folders of e2e/tools/modules, whose dependencies are downloaded first.
	Modules []string
	// Exposed is how often Expose will be called.
	Exposed int
}

// network is the outcome of Enter.
var network struct {
	Network
	entered bool
	refusal error
	// outside listen on the machine's loopback, for Expose.
	outside []*os.File
}

// Enter moves the program into a user and a network namespace of its own, which takes no root. It must come first in main or
// TestMain, as it runs the program again and exits with its code. Where the kernel refuses, the program goes on where it is.
func (n Network) Enter() {
	playSandboxIfChild()
	network.Network = n
	if os.Getenv(insideVariable) == "" {
		var code int
		Main(func(t T) { code, network.refusal = n.runInside(t) })
		if network.refusal == nil {
			os.Exit(code)
		}
		fmt.Fprintln(os.Stderr, "Using this machine's network, as the kernel gives no network namespace:", network.refusal)
		return
	}
	if err := errors.Join(os.Unsetenv(insideVariable), raiseLoopback(netip.MustParsePrefix(ownAddress+"/32"))); err != nil {
		fmt.Fprintln(os.Stderr, "Setting up the network namespace:", err)
		os.Exit(refusedCode)
	}
	network.entered = true
	for fd := firstExtraFile; fd < firstExtraFile+n.Exposed; fd++ {
		syscall.CloseOnExec(fd)
		network.outside = append(network.outside, os.NewFile(uintptr(fd), "listener"))
	}
}

func (n Network) runInside(t T) (code int, refusal error) {
	controlPlane := []tools.Program{tools.Etcd, tools.APIServer, tools.ControllerManager, tools.Scheduler, tools.Kwok}
	for _, program := range append(controlPlane, n.Programs...) {
		Tool(t, program)
	}
	_, err := tools.KwokStages(t.Context())
	Check(t, err)
	for _, crd := range n.CRDs {
		crd.Read(t)
	}
	for _, module := range n.Modules {
		Command{Path: "go", Dir: filepath.Join(Root(t), "e2e", "tools", "modules", module)}.Run(t, "mod", "download").Want(t, 0)
	}
	self, err := os.Executable()
	Check(t, err)
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), insideVariable+"=1", "E2E_TURNDOWN="+Binary(t))
	for range n.Exposed {
		cmd.ExtraFiles = append(cmd.ExtraFiles, listeningFile(t))
	}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer close(signals)
	defer signal.Stop(signals)
	runtime.LockOSThread() // the child is killed when the thread that started it ends
	defer runtime.UnlockOSThread()
	if err := startInNamespaces(cmd); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received)
		}
	}()
	_ = cmd.Wait() // the result is in cmd.ProcessState
	if cmd.ProcessState.ExitCode() == refusedCode {
		return 0, errors.New("it cannot be set up")
	}
	return cmd.ProcessState.ExitCode(), nil
}

// A socket stays in the namespace that it was opened in, whoever inherits it.
func listeningFile(t T) *os.File {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	file, err := listener.File()
	Check(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// RequireOwnNetwork fails a test that must not touch the machine's network, unless Network.Enter has succeeded.
func RequireOwnNetwork(t T) {
	t.Helper()
	if network.refusal != nil {
		t.Fatalf("this test needs the right to create user and network namespaces: %v", network.refusal)
	}
	if !network.entered {
		t.Fatalf("call harness.Network.Enter first in main or TestMain")
	}
}

// HostAddress returns a local IPv4 address that is not loopback, since an EndpointSlice takes no other.
// It is the machine's only where the kernel has refused Network.Enter.
func HostAddress(t T) string {
	t.Helper()
	if network.refusal == nil {
		RequireOwnNetwork(t)
		return ownAddress
	}
	addresses, err := net.InterfaceAddrs()
	Check(t, err)
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && own.IP.To4() != nil && own.IP.IsGlobalUnicast() {
			return own.IP.String()
		}
	}
	t.Fatalf("this test needs a network namespace or an IPv4 address other than loopback, and there is only %v", addresses)
	return ""
}

// requireListed fails on every machine what would otherwise fail only where nothing is cached yet.
func requireListed[Item comparable](t T, listed []Item, item Item) {
	t.Helper()
	if network.entered && !slices.Contains(listed, item) {
		t.Fatalf("nothing can be downloaded in the network namespace: add %v to this package's harness.Network", item)
	}
}

// Expose returns an address at which the user's own programs reach a server, until the test ends.
func Expose(t T, address string) string {
	t.Helper()
	if !network.entered {
		return address
	}
	if len(network.outside) == 0 {
		t.Fatalf("Network.Exposed allows only %d addresses", network.Exposed)
	}
	listener, err := net.FileListener(network.outside[0])
	Check(t, err)
	network.outside = network.outside[1:]
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(conn, address)
		}
	}()
	return listener.Addr().String()
}

func relay(caller net.Conn, address string) {
	defer func() { _ = caller.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		_, _ = io.Copy(server, caller)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(caller, server)
}
