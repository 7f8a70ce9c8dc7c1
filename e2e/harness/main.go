package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
)

// Main lets a program use the harness: it runs body as if it were a test, cleans up and exits.
// Ctrl-C cancels the context.
func Main(body func(T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	p := &program{ctx: ctx}
	isolated(func() { body(p) })
	for _, cleanup := range slices.Backward(p.cleanups) {
		isolated(cleanup)
	}
	stop()
	if p.failed.Load() {
		os.Exit(1)
	}
}

// isolated runs f in a goroutine of its own, which Fatalf can end.
func isolated(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

type program struct {
	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool
}

func (p *program) Cleanup(f func())         { p.cleanups = append(p.cleanups, f) }
func (p *program) Context() context.Context { return p.ctx }
func (p *program) Helper()                  {}

// Failed is false after Ctrl-C, when nobody wants the logs.
func (p *program) Failed() bool { return p.failed.Load() && p.ctx.Err() == nil }

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Fatalf(format string, args ...any) {
	p.Logf(format, args...)
	p.failed.Store(true)
	runtime.Goexit()
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "turndown-")
	Check(p, err)
	p.Cleanup(func() { Check(p, os.RemoveAll(dir)) })
	return dir
}
