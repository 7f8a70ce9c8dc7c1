package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/sync/apply"
)

func newCheckCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Validate a config repo, with no cluster",
		Long: `Validate files or folders as the controller would, and print every finding as
file:line: message. A folder with several kustomize overlays is checked overlay
by overlay. The default path is the current folder, and - is standard input.
With -n, local schedules and workloads that name no namespace are in that one.

Errors exit with 1. Warnings alone exit with 0.`,
		Example: `  turndown check
  turndown check clusters/dev-eu -o json
  helm template . | turndown check - -n dev-payments`,
	}
	output := addOutputFlag(cmd, "text", "json", "github")
	pathsOf := addPathFlags(cmd, kube)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, err := pathsOf(args)
		if err != nil {
			return err
		}
		paths.FromRoot = output.format == "github"
		report, err := review.Check(cmd.Context(), paths, time.Now())
		if err != nil {
			return err
		}
		switch output.format {
		case "json":
			err = writeJSON(cmd.OutOrStdout(), report)
		case "github":
			err = report.WriteAnnotations(cmd.OutOrStdout())
		default:
			err = report.WriteText(cmd.OutOrStdout())
		}
		if !output.isJSON() {
			fmt.Fprintln(cmd.ErrOrStderr(), report.Summary())
		}
		if err == nil && report.Errors > 0 {
			return errReported
		}
		return err
	}
	return cmd
}

// addPathFlags adds the flags that say how the controller takes a path, and returns what reads them.
func addPathFlags(cmd *cobra.Command, kube *kubeFlags) func(args []string) (review.Paths, error) {
	names := cmd.Flags().StringSlice("apply-kinds", []string{apply.DefaultKinds}, "the controller's --apply-kinds; other kinds get a warning")
	return func(args []string) (review.Paths, error) {
		kinds, err := apply.ParseKinds(*names)
		if err != nil {
			return review.Paths{}, usagef("--apply-kinds: %w", err)
		}
		return review.Paths{Names: args, Stdin: cmd.InOrStdin(), Namespace: kube.namespace, ApplyKinds: &kinds}, nil
	}
}
