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
		Use:   "status",
		Short: "Show what is asleep",
		Long: "Show the schedules, node pools, overrides, sleeping workloads and problems of one namespace: that of -n, or else of " +
			"your kubeconfig's context. With neither, or with -A, it shows the whole cluster.",
		Example: "  turndown status -A\n  turndown status -n dev-payments --watch",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd, "text", "json")
	watch := cmd.Flags().BoolP("watch", "w", false, "show it again whenever it changes")
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "show the whole cluster, whatever namespace the context names")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		namespace := kube.namespace
		if *all && namespace != "" {
			return usagef("give -n or -A, not both")
		}
		// Neither kubectl's fallback nor the namespace of the controller's own pod is a choice of the user's.
		own, _, _ := kube.loader().Namespace()
		if !*all && own != "default" && own != kube.systemNamespace {
			namespace = own
		}
		cluster, err := kube.cluster()
		if err != nil {
			return err
		}
		var shown string
		err = inspect.Poll(cmd.Context(), func() (bool, error) {
			found, err := cluster.Status(cmd.Context(), namespace)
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
