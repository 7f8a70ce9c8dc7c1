package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/status"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

func newExplainCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [KIND/NAME]",
		Short: "Say how a namespace, workload, node, node pool or database stands, why, and what to do",
		Example: "  turndown explain -n dev-payments\n  turndown explain deploy/checkout -n dev-payments\n" +
			"  turndown explain node/ip-10-0-3-17\n  turndown explain nodepool/dev-general\n  turndown explain database/dev-orders",
		Args: cobra.MaximumNArgs(2),
	}
	output := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
		if len(args) > 0 && (kind == "" || name == "") {
			return usagef("name the object as KIND/NAME, such as deployment/checkout, or only a namespace with -n")
		}
		cluster, err := kube.cluster()
		if err != nil {
			return err
		}
		namespace, _, err := kube.loader().Namespace()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			answer, err := cluster.Answer(cmd.Context(), namespace)
			if err != nil {
				return err
			}
			return writeResult(output, cmd.OutOrStdout(), answer, status.WriteAnswer)
		}
		if inspect.IsNode(kind) {
			node, err := cluster.ExplainNode(cmd.Context(), name)
			if err != nil {
				return err
			}
			return writeResult(output, cmd.OutOrStdout(), node, status.WriteNode)
		}
		// Status names objects as Kind/namespace/name, and people paste those.
		if inNamespace, rest, ok := strings.Cut(name, "/"); ok && !inspect.IsDatabase(kind) {
			namespace, name = inNamespace, rest
		}
		explanation, err := cluster.Explain(cmd.Context(), namespace, kind, name)
		if err != nil {
			return err
		}
		return writeResult(output, cmd.OutOrStdout(), explanation, status.WriteExplanation)
	}
	return cmd
}
