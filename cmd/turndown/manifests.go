package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report"
)

// urlWithCredentials matches the user's part too, since hosts take a token there.
var urlWithCredentials = regexp.MustCompile(`^(?i)https?://[^/]*@`)

// commonSettings are the flags of `run` that `manifests` takes under their own names.
var commonSettings = []string{"git-url", "git-branch", "git-path", "cluster-name"}

// settingChecks are those that `run` makes of a setting's text when it starts.
var settingChecks = map[string]func(string) error{
	"git-url":       checkGitURL,
	"report-url":    checkGitURL,
	"git-branch":    gitrepo.CheckBranch,
	"report-branch": gitrepo.CheckBranch,
	"cluster-name":  report.CheckClusterName,
	"ui-url":        func(url string) error { _, err := parsePageURL(url); return err },
}

func checkGitURL(url string) error {
	_, err := gitrepo.Open(url, "")
	return err
}

type manifestsFlags struct {
	options manifests.Options
	set     []string
	crds    bool
	argoCD  bool
}

func newManifestsCommand(kube *kubeFlags) *cobra.Command {
	var f manifestsFlags
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print the install as YAML",
		Long: `Print the CRDs, the rights and the controller's Deployment, for kubectl or for
a repository that Flux or Argo CD applies. No cluster is contacted.

Git credentials go in the Secret turndown-git, which the Deployment mounts.`,
		Example: `  turndown manifests --image registry.example.com/turndown:v0.1.0 \
    --git-url https://git.example.com/platform/schedules.git --cluster-name dev |
    kubectl apply --server-side -f -

  turndown manifests --component node-pools,monitoring --set cloud=eks --set cloud-cluster=dev`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Image, "image", "", "the controller's image, from make push-image or the Dockerfile")
	flags.Int32Var(&f.options.Replicas, "replicas", 0,
		"number of controllers; one leads and the others stand by (default 1, and 2 with on-demand)")
	flags.BoolVar(&f.options.NoObserver, "no-observer", false, "leave the observer out of on-demand, for a cluster that refuses hostPID")
	flags.StringSliceVar(&f.options.Components, "component", nil, "parts to add: "+strings.Join(manifests.Components(), ", "))
	flags.StringArrayVar(&f.set, "set", nil, "any flag of run, as `NAME=VALUE`; may be repeated")
	flags.BoolVar(&f.crds, "crds", false, "print only the CRDs")
	flags.BoolVar(&f.argoCD, "argocd", false, "print only the merge patch for Argo CD's ConfigMap argocd-cm")
	for _, name := range commonSettings {
		flags.String(name, "", "short for --set "+name+"=VALUE")
	}
	cmd.MarkFlagsMutuallyExclusive("crds", "argocd")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("component",
		cobra.FixedCompletions(manifests.Components(), cobra.ShellCompDirectiveNoFileComp)))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		yaml, err := f.render(cmd, kube)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(yaml)
		return err
	}
	return cmd
}

func (f *manifestsFlags) render(cmd *cobra.Command, kube *kubeFlags) (_ []byte, err error) {
	switch {
	case f.crds:
		return manifests.CRDs()
	case f.argoCD:
		return manifests.ArgoCD()
	case f.options.Replicas < 1 && cmd.Flags().Changed("replicas"):
		return nil, usagef("--replicas must be at least 1")
	}
	if f.options.Namespace, err = kube.controllerNamespace(cmd); err != nil {
		return nil, err
	}
	for _, component := range f.options.Components {
		if known := manifests.Components(); !slices.Contains(known, component) {
			return nil, usagef("unknown component %q%s", component, text.Suggest(component, known))
		}
	}
	if f.options.Env, err = f.variables(cmd); err != nil {
		return nil, err
	}
	if f.options.Env[variableFor("cloud")] != "" && !slices.Contains(f.options.Components, "node-pools") {
		return nil, usagef("--set cloud needs the rights of --component node-pools")
	}
	if f.options.Env[variableFor("git-url")] == "" && slices.Contains(f.options.Components, "webhooks") {
		return nil, usagef("--component webhooks needs --git-url")
	}
	if f.options.Image == "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: without --image, the Deployment runs turndown:dev, which must be on the nodes already.")
	}
	return manifests.Install(f.options)
}

// controllerNamespace takes -n for --system-namespace, in a command that works in no other namespace.
func (k *kubeFlags) controllerNamespace(cmd *cobra.Command) (string, error) {
	namespace := k.systemNamespace
	if k.namespace != "" {
		if cmd.Flags().Changed("system-namespace") && k.namespace != namespace {
			return "", usagef("-n and --system-namespace differ: here both name the controller's namespace")
		}
		namespace = k.namespace
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return "", usagef("%q is not a namespace's name: %s", namespace, problems[0])
	}
	return namespace, nil
}

// variables checks the settings against the flags of `run`, so that a mistake shows here and not as a crashing pod.
func (f *manifestsFlags) variables(cmd *cobra.Command) (map[string]string, error) {
	settings := map[string]string{}
	for _, setting := range f.set {
		name, value, found := strings.Cut(strings.TrimPrefix(setting, "--"), "=")
		if !found {
			return nil, usagef("--set %s: want NAME=VALUE", setting)
		}
		settings[name] = value
	}
	for _, name := range commonSettings {
		if flag := cmd.Flag(name); flag.Changed {
			settings[name] = flag.Value.String()
		}
	}
	run, _, err := cmd.Root().Find([]string{"run"})
	if err != nil {
		return nil, err
	}
	runFlags := run.LocalFlags()
	var known []string
	runFlags.VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	variables := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		switch {
		case runFlags.Lookup(name) == nil:
			return nil, usagef("--set %s: run has no such flag%s", name, text.Suggest(name, known))
		case urlWithCredentials.MatchString(value):
			return nil, usagef("%s holds credentials, which anyone who can read the Deployment would see: put them in the Secret turndown-git", name)
		}
		if err := runFlags.Set(name, value); err != nil {
			return nil, usageError{err}
		}
		if check := settingChecks[name]; check != nil && value != "" {
			if err := check(value); err != nil {
				return nil, usagef("%s: %w", name, err)
			}
		}
		variables[variableFor(name)] = value
	}
	return variables, nil
}
