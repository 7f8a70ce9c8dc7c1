package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/restore"
)

type restoreFlags struct {
	dryRun, stopController bool
	clusterName            string
	cloud                  cloudFlags
	output                 *outputFlag
}

func newRestoreCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Wake everything from the saved records, without the controller",
		Long: "Wake every node pool and database, and then every workload from its saved record, and call the Wake hooks that are owed. " +
			"It needs no controller, schedule or Git, " +
			"and refuses while a controller holds the lease. With -n it wakes one namespace's workloads and leaves the rest alone.",
		Example: "  turndown restore --dry-run\n  turndown restore --stop-controller",
		Args:    cobra.NoArgs,
	}
	f := &restoreFlags{output: addOutputFlag(cmd, "text", "json")}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show what would be woken")
	cmd.Flags().BoolVar(&f.stopController, "stop-controller", false,
		"first scale the controller's Deployment to zero, unless a sleeping pool or database is out of reach")
	cmd.Flags().StringVar(&f.clusterName, "cluster-name", "default", "name of this cluster in Wake hooks, if their record lacks it")
	f.cloud.bind(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("dry-run", "stop-controller")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd, kube) }
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, kube *kubeFlags) (err error) {
	request := restore.Request{Namespace: kube.namespace, DryRun: f.dryRun, StopController: f.stopController, Progress: cmd.OutOrStdout()}
	if f.output.isJSON() {
		request.Progress = io.Discard
	}
	if request.Cloud, err = f.cloud.source(); err != nil {
		return err
	}
	if request.Databases, err = f.cloud.databases(); err != nil {
		return err
	}
	if request.Cluster, err = kube.cluster(); err != nil {
		return err
	}
	request.PoolSizes, request.ClusterName = f.cloud.sizes(), f.clusterName
	if request.Sources, err = f.cloud.sources(request.Client); err != nil {
		return err
	}
	result, err := request.Run(cmd.Context())
	if result == nil {
		return err
	}
	return errors.Join(err, f.output.writeEither(cmd.OutOrStdout(), result, result.Summary(err == nil)))
}
