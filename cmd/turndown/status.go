package main

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/status"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

func newStatusCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what is asleep",
		Long:    "Show the schedules, node pools, overrides, sleeping workloads and problems of the cluster, or with -n of one namespace.",
		Example: "  turndown status\n  turndown status -n dev-payments --watch",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd, "text", "json")
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := kube.cluster()
		if err != nil {
			return err
		}
		var shown string
		err = inspect.Poll(cmd.Context(), func() (bool, error) {
			found, err := cluster.Status(cmd.Context(), kube.namespace)
			if err != nil {
				return false, err
			}
			var page bytes.Buffer
			if err := writeResult(output, &page, found, status.Write); err != nil || page.String() == shown {
				return false, err
			}
			shown = page.String()
			if *watch && !output.isJSON() {
				page = *bytes.NewBufferString(fmt.Sprintf("--- %s\n%s\n", time.Now().Format(time.TimeOnly), shown))
			}
			_, err = io.Copy(cmd.OutOrStdout(), &page)
			return !*watch, err
		})
		if *watch && cmd.Context().Err() != nil {
			return nil // Ctrl-C is how a watch ends
		}
		return err
	}
	return cmd
}
