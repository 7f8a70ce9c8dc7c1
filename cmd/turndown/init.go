package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/initrepo"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/sync/report"
)

func newInitCommand(*kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Start a config repo",
		Long: `Write a schedule for nights and weekends, a policy, a JSON Schema for editors and
a workflow that puts a plan on each pull request. The schedule is a dry run until
you delete its dryRun line. With --clusters, the schedule and the policy are a
kustomize base, and each cluster gets an overlay. No file is replaced.`,
		Example: `  turndown init schedules --time-zone Europe/Berlin --namespaces 'dev-*,staging'
  turndown init fleet --clusters dev-eu=Europe/Berlin,dev-us=America/New_York`,
		Args: cobra.MaximumNArgs(1),
	}
	schedule := proposal.NewSchedule(proposal.UsualName, "")
	schedule.Spec.Windows = []v1alpha1.Window{proposal.UsualWindow}
	options, spec := initrepo.Options{Schedules: []*v1alpha1.TurndownSchedule{schedule}, Protect: proposal.ProductionNames}, &schedule.Spec
	output, flags, hosts := addOutputFlag(cmd, "text", "json"), cmd.Flags(), []string{"github", "gitlab", "none"}
	flags.StringVar(&spec.TimeZone, "time-zone", "UTC", "IANA time zone of the schedule")
	flags.StringSliceVar(&spec.Workloads.Namespaces, "namespaces", []string{"dev", "dev-*"}, "names or globs of the namespaces that sleep")
	flags.StringVar(&options.CI, "ci", "github", "pull-request workflow to write: github, gitlab or none")
	clusters := flags.StringSlice("clusters", nil, "clusters that each get an overlay, as NAME or NAME=TIME_ZONE")
	schemaOnly := flags.Bool("schema", false, "print the JSON Schema, and write nothing")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("ci", cobra.FixedCompletions(hosts, cobra.ShellCompDirectiveNoFileComp)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *schemaOnly {
			schema, err := initrepo.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		}
		if _, err := window.LoadZone(spec.TimeZone); err != nil {
			return usagef("--time-zone %q: %w", spec.TimeZone, err)
		}
		if err := checkNamespaces(spec.Workloads.Namespaces); err != nil {
			return err
		}
		if !slices.Contains(hosts, options.CI) {
			return usagef("--ci must be github, gitlab or none")
		}
		var err error
		if options.Clusters, err = parseClusters(*clusters); err != nil {
			return err
		}
		return runInit(cmd, append(args, ".")[0], options, output)
	}
	return cmd
}

func checkNamespaces(globs []string) error {
	if errs := target.ValidateNamespaces(globs, field.NewPath("namespaces")); len(errs) > 0 || len(globs) == 0 {
		return usagef("--namespaces must list names or globs, such as 'dev-*,staging'")
	}
	return nil
}

func parseClusters(entries []string) (clusters []initrepo.Cluster, err error) {
	for _, entry := range entries {
		name, zone, _ := strings.Cut(strings.TrimSpace(entry), "=")
		if err := report.CheckClusterName(name); err != nil {
			return nil, usagef("--clusters: %w", err)
		}
		if _, err := window.LoadZone(zone); err != nil {
			return nil, usagef("--clusters %q: %w", entry, err)
		}
		if slices.ContainsFunc(clusters, func(c initrepo.Cluster) bool { return strings.EqualFold(c.Name, name) }) {
			return nil, usagef("--clusters names %s twice", name)
		}
		clusters = append(clusters, initrepo.Cluster{Name: name, TimeZone: zone})
	}
	return clusters, nil
}

func runInit(cmd *cobra.Command, dir string, options initrepo.Options, output *outputFlag) error {
	files, err := initrepo.Files(options)
	if err != nil {
		return err
	}
	written, err := initrepo.Write(dir, files)
	if err != nil {
		return err
	}
	if output.isJSON() {
		return writeJSON(cmd.OutOrStdout(), struct {
			Files []string `json:"files"`
		}{written})
	}
	for _, name := range written {
		fmt.Fprintln(cmd.OutOrStdout(), "Wrote", name)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(),
		"\nEdit %s, see its week with `turndown plan`, then commit and push.\nIt is a dry run until you delete its dryRun line.\n", written[0])
	return err
}
