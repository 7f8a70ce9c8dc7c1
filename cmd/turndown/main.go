// Command turndown puts Kubernetes workloads and node pools to sleep on a
// schedule kept in Git, and wakes them on time.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	_ "time/tzdata" // the image has no zone files

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/turndown-gitops/turndown/sync/render/kustomize"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command that has already printed why it failed.
var errReported = errors.New("failed")

// usageError is a mistake in the command line.
type usageError struct{ error }

// exitCode ends turndown with the code of a program that it ran.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "turndown",
		Short:         "Put Kubernetes workloads and node pools to sleep on a schedule kept in Git",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl turndown"}
	}
	kube := &kubeFlags{}
	kube.bind(root.PersistentFlags())
	for _, command := range []func(*kubeFlags) *cobra.Command{
		newScanCommand, newRunCommand, newWakerCommand, newObserverCommand, newCheckCommand, newPlanCommand,
		newStatusCommand, newExplainCommand, newWakeCommand, newSleepCommand, newRestoreCommand, newSavingsCommand, newUICommand,
		newInitCommand, newManifestsCommand, newDoctorCommand, newImportCommand, newVersionCommand, newDocsCommand,
	} {
		root.AddCommand(command(kube))
	}
	return root
}

func main() {
	// Before cobra and the signal handler, so that a build starts quickly and any signal ends it.
	kustomize.ServeIfChild()
	heedMemoryLimit()
	root := newRoot()
	// Whatever cobra refuses before a command starts is wrong usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(signals.SetupSignalHandler())
	var code exitCode
	switch {
	case err == nil:
	case errors.As(err, &code):
		os.Exit(int(code))
	case errors.Is(err, errReported):
		os.Exit(exitFailure)
	case !started || errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "Error: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		os.Exit(exitUsage)
	default:
		fmt.Fprintf(os.Stderr, "Error: %v\n", err)
		os.Exit(exitFailure)
	}
}
