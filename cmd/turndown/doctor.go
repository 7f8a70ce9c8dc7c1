package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/doctor"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// doctorSettings are the flags of `run` that doctor takes in place of the installed controller's.
var doctorSettings = []string{
	"git-url", "git-branch", "git-auth-dir", "report-url", "report-branch", "report-auth-dir",
	"cloud", "cloud-cluster", "cloud-endpoint", "cluster-name",
}

func newDoctorCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that a cluster can sleep and wake",
		Long: `Check the CRDs, the controller and its rights, access to Git and the cloud, hooks,
the settings of Flux and Argo CD, rival tools and saved records. Each failure comes
with its cure. Nothing is changed.

Git is tried with the installed controller's settings and Secret, unless flags or
TURNDOWN_* variables give others. The cloud is tried only if they name one, and
databases only if they give the cluster's name.`,
		Example: `  turndown doctor
  kubectl -n turndown exec deploy/turndown -- /turndown doctor`,
		Args: cobra.NoArgs,
	}
	for _, name := range doctorSettings {
		cmd.Flags().String(name, "", "as for run, in place of the controller's")
	}
	output := addOutputFlag(cmd, "text", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := doctorOptions(cmd, kube)
		if err != nil {
			return err
		}
		results := doctor.Examine(cmd.Context(), options)
		if output.isJSON() {
			err = writeJSON(cmd.OutOrStdout(), struct {
				Results []doctor.Result `json:"results"`
			}{results})
		} else {
			printResults(cmd.OutOrStdout(), results)
		}
		if err == nil && slices.ContainsFunc(results, func(r doctor.Result) bool { return r.Status == doctor.Failure }) {
			return errReported
		}
		return err
	}
	return cmd
}

func doctorOptions(cmd *cobra.Command, kube *kubeFlags) (options doctor.Options, err error) {
	if err := setFromEnvironment(cmd.Flags()); err != nil {
		return options, err
	}
	options.Settings = doctor.Settings{}
	for _, name := range doctorSettings {
		if flag := cmd.Flag(name); flag.Changed {
			options.Settings[name] = flag.Value.String()
		}
	}
	if options.SystemNamespace, err = kube.controllerNamespace(cmd); err != nil {
		return options, err
	}
	if options.Config, err = kube.config(); err != nil {
		return options, err
	}
	// One error for a cluster that does not answer, and not one for each check.
	options.Config.Timeout = doctor.Timeout
	server, err := discovery.NewDiscoveryClientForConfig(options.Config)
	if err == nil {
		_, err = server.ServerVersion()
	}
	if err != nil {
		return options, fmt.Errorf("the API server does not answer: %w", err)
	}
	options.Client, err = kube.client()
	options.ListPools = func(ctx context.Context, settings doctor.Settings) ([]nodepool.Found, []nodepool.Adoption, error) {
		return listCloudPools(ctx, options.Client, options.SystemNamespace, settings)
	}
	return options, err
}

func listCloudPools(
	ctx context.Context, c client.Client, namespace string, settings doctor.Settings,
) ([]nodepool.Found, []nodepool.Adoption, error) {
	if err := adopt.UseKeyFile(); err != nil {
		return nil, nil, err
	}
	cloud := cloudFlags{name: settings["cloud"], cluster: settings["cloud-cluster"], endpoint: settings["cloud-endpoint"]}
	source, err := cloud.source()
	if err != nil {
		return nil, nil, err
	}
	pools, err := nodepool.Inventory(ctx, c, namespace, []nodepool.Source{*source})
	if err != nil {
		return nil, nil, err
	}
	left, err := cloud.adopt(ctx, c, namespace, true)
	return pools, left, err
}

func printResults(w io.Writer, results []doctor.Result) {
	for _, result := range results {
		fmt.Fprintf(w, "%-8s %-11s %s\n", result.Status, result.Check, text.Plain(result.Message))
		if result.Cure != "" {
			fmt.Fprintf(w, "%20s %s\n", "cure:", text.Plain(result.Cure))
		}
	}
}
