package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/policies/text"
)

func newImportCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import " + strings.Join(importer.Tools, "|") + " [PATH...]",
		Short: "Convert another tool's settings into schedules",
		Long: `Print schedules that sleep at the same times, and select the same objects, as another tool does.

It reads the files, folders and kustomizations that are given (- is standard input), or else the cluster, and
changes nothing. Whatever cannot be carried over is named in a warning. It refuses while the other tool holds
workloads asleep. With -n it imports one namespace, which is also that of objects that name none.`,
		Example: `  turndown import kube-green > schedules/imported.yaml
  turndown import py-kube-downscaler clusters/dev`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("name a tool: %s", strings.Join(importer.Tools, ", "))
			} else if !slices.Contains(importer.Tools, strings.ToLower(args[0])) {
				return fmt.Errorf("cannot import %q: the tools are %s", args[0], strings.Join(importer.Tools, ", "))
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return importer.Tools, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
	}
	output := addOutputFlag(cmd, "yaml", "json")
	local := cmd.Flags().Bool("local", false,
		"for kube-green: write local schedules, which each namespace's team can edit, and a policy that lets them count")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *local && strings.ToLower(args[0]) != importer.KubeGreen {
			return usagef("--local is only for %s", importer.KubeGreen)
		}
		source, err := importSource(cmd, kube, args[1:])
		if err != nil {
			return err
		}
		result, err := importer.Import(cmd.Context(), source, importer.Options{
			Tool: strings.ToLower(args[0]), Namespace: kube.namespace, Local: *local, Now: time.Now(),
		})
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			cmd.PrintErrf("warning: %s: %s\n", warning.Object, warning.Message)
		}
		if output.isJSON() {
			err = writeJSON(cmd.OutOrStdout(), result)
		} else {
			err = result.WriteYAML(cmd.OutOrStdout())
		}
		if err == nil && len(result.Schedules)+len(result.LocalSchedules) == 0 {
			return errors.New("no schedule was written: nothing that was found puts a workload to sleep")
		}
		return err
	}
	cmd.AddCommand(newImportHolidaysCommand())
	return cmd
}

func importSource(cmd *cobra.Command, kube *kubeFlags, paths []string) (importer.Source, error) {
	if len(paths) == 0 {
		client, err := kube.client()
		return importer.Cluster(client), err
	}
	results, err := review.Paths{Names: paths, Stdin: cmd.InOrStdin()}.Render(cmd.Context())
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, rendered := range results {
		for _, finding := range rendered.Findings {
			cmd.PrintErrln(text.Plain(finding.String()))
			if finding.IsError() {
				err = errReported
			}
		}
		for _, object := range rendered.Objects {
			objects = append(objects, object.Unstructured)
		}
	}
	if err != nil {
		return nil, err
	}
	return importer.Files(objects, kube.namespace)
}
