package harness

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster/process"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// T is the part of testing.TB that the harness uses.
type T interface {
	Cleanup(func())
	Context() context.Context
	Failed() bool
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
	TempDir() string
}

// Patience is how long Eventually waits. It is long, as only a failing test uses it up. Only a TestMain may raise it.
var Patience = 2 * time.Minute

const pollInterval = 100 * time.Millisecond

// Check fails the test on an error.
func Check(t T, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

// Eventually waits until check returns nil, and otherwise fails with its last error.
func Eventually(t T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; Pause(t, pollInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
	}
}

// Consistently fails as soon as check returns an error within the given time. To watch the controller, use Env.Consistently.
func Consistently(t T, during time.Duration, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(during); ; Pause(t, pollInterval) {
		Check(t, check())
		if time.Now().After(deadline) {
			return
		}
	}
}

// Pause lets time pass. To wait for something to happen, use Eventually.
func Pause(t T, d time.Duration) {
	t.Helper()
	select {
	case <-time.After(d):
	case <-t.Context().Done():
		t.Fatalf("interrupted")
	}
}

// Tool returns the path of a program, installing it if need be.
func Tool(t T, program tools.Program) string {
	t.Helper()
	requireListed(t, network.Programs, program)
	path, err := tools.Find(t.Context(), program)
	Check(t, err)
	return path
}

// Root returns the root of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := tools.Root()
	Check(t, err)
	return root
}

// FreeAddress reserves a 127.0.0.1:port for a server of the test's.
func FreeAddress(t T) string {
	t.Helper()
	address, err := process.FreeAddress()
	Check(t, err)
	return address
}
