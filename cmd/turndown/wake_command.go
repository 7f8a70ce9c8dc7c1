package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
)

const (
	// These are a shell's codes for a program that is not found, and for one that a signal ended.
	exitNotFound   = 127
	exitSignalBase = 128

	releaseTimeout = 10 * time.Second
)

// runHolding runs a program under a hold of its own. Standard output is the program's alone.
func (f *overrideFlags) runHolding(cmd *cobra.Command, request overrides.Request, program []string) error {
	out := cmd.ErrOrStderr()
	warn := func(err error) { fmt.Fprintf(out, "Warning: %v.\n", err) }
	if _, err := exec.LookPath(program[0]); err != nil {
		fmt.Fprintf(out, "Error: %v\n", err)
		return exitCode(exitNotFound)
	}
	// Jobs often share one account, and must not replace each other's holds. Arguments may hold secrets, so none is stored.
	request.Holder, request.Job = cmp.Or(request.Holder, request.By+"/"+rand.String(5)), true
	request.Reason, request.Until = cmp.Or(request.Reason, "running "+filepath.Base(program[0])), time.Now().Add(f.lease)
	result, err := writeOverride(cmd.Context(), request)
	if overrides.IsNoEffect(err) {
		warn(err) // what never sleeps is no reason to fail a job
		return runProgram(cmd, program)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "Override %s/%s holds %s awake while %s runs.%s\n",
		result.Namespace, result.Name, request, program[0], listHolders("It overrules", result.Overrules))

	// The hold outlasts a signal, since the program may need the workloads while it cleans up.
	holding, letGo := context.WithCancel(context.WithoutCancel(cmd.Context()))
	var renewing sync.WaitGroup
	renewing.Go(func() { request.Renew(holding, result, f.lease, warn) })
	defer func() {
		letGo()
		renewing.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), releaseTimeout)
		defer cancel()
		if err := request.Release(ctx, result); err != nil {
			warn(fmt.Errorf("%w; the hold ends by itself within %s", err, f.lease))
		}
	}()
	if err := f.await(cmd.Context(), request, result, out); err != nil {
		return fmt.Errorf("%s was not run: %w", program[0], err)
	}
	return runProgram(cmd, program)
}

// runProgram passes on the signals that ask turndown to stop, and returns the program's exit code.
func runProgram(cmd *cobra.Command, program []string) error {
	stops, forwarded := make(chan os.Signal, 4), []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	signal.Reset(forwarded...) // main's handler would exit on the second, and leave the program and the hold behind
	signal.Notify(stops, forwarded...)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	child := exec.Command(program[0], program[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case stop := <-stops:
			_ = child.Process.Signal(stop) // it may have ended just now
		case err := <-ended:
			if !errors.As(err, new(*exec.ExitError)) {
				return err
			}
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitCode(exitSignalBase + int(status.Signal()))
			}
			return exitCode(child.ProcessState.ExitCode())
		}
	}
}
