package main

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/scan"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/scan/draw"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

type scanFlags struct {
	scan.Options
	zone, prometheus, write, at string
}

func newScanCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "Show what sleep would save in a cluster, and propose schedules",
		Long: `Show what the cluster's nodes cost, what schedules for its non-production
namespaces would save, which nodes would stay, and what a sleep would break.
With a Prometheus, the hours come from each namespace's use. In a cluster that
runs turndown, it also reviews what is not covered, and who opts out.

It only reads, needs nothing installed, and names what it may not see.`,
		Example: `  turndown scan
  turndown scan --namespaces 'dev-*,staging' --time-zone Europe/Berlin --write config
  turndown scan --status ../status -o html > review.html`,
		Args: cobra.NoArgs,
	}
	var f scanFlags
	output, flags := addOutputFlag(cmd, "text", "markdown", "json", "html"), cmd.Flags()
	flags.StringSliceVar((*[]string)(&f.Namespaces), "namespaces", nil,
		"names or globs of the namespaces that may sleep (default: those that look like non-production)")
	flags.StringVar(&f.zone, "time-zone", "", "IANA time zone of the schedules (default: that of most schedules, or the local one)")
	flags.StringVar(&f.Assumed.Sleep, "sleep", proposal.UsualWindow.Sleep, "when to sleep where there is no history")
	flags.StringVar(&f.Assumed.Wake, "wake", proposal.UsualWindow.Wake, "when to wake where there is no history")
	flags.StringVar(&f.prometheus, "prometheus", "", "URL of the Prometheus with the history, or none (default: one found in the cluster)")
	flags.DurationVar(&f.PrometheusTimeout, "prometheus-timeout", 45*time.Second, "how long to read history, newest first")
	flags.StringVar(&f.Status, "status", "", "clone of the status branch, for the review of holds and past months")
	flags.StringVar(&f.write, "write", "", "folder in which to start a config repo in dry run, or to add to one")
	flags.StringVar(&f.at, "at", "", "RFC 3339 time at which the history ends and the forecast starts (default now)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"write", "status", "prometheus", "time-zone"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return usagef("--%s is empty", name)
			}
		}
		if kube.namespace != "" {
			f.Namespaces = append(f.Namespaces, kube.namespace)
		}
		for i, glob := range f.Namespaces {
			f.Namespaces[i] = strings.TrimSpace(glob)
		}
		if err := checkNamespaces(f.Namespaces); err != nil && (flags.Changed("namespaces") || kube.namespace != "") {
			return err
		}
		if err := f.parse(); err != nil {
			return err
		}
		if err := f.connect(kube); err != nil {
			return err
		}
		return f.run(cmd, output.format)
	}
	return cmd
}

func (f *scanFlags) parse() (err error) {
	if f.Now = time.Now(); f.at != "" {
		if f.Now, err = window.ParseTime(f.at); err != nil {
			return usagef("--at %q: %w", f.at, err)
		}
	}
	if f.LocalZone = localZone(); f.zone != "" {
		if f.Zone, err = window.LoadZone(f.zone); err != nil {
			return usagef("--time-zone %q: %w", f.zone, err)
		}
	}
	if f.PrometheusTimeout <= 0 {
		return usagef("--prometheus-timeout must be above zero; --prometheus none reads no history")
	}
	for flag, moment := range map[string]string{"--sleep": f.Assumed.Sleep, "--wake": f.Assumed.Wake} {
		if _, err := window.ParseMoment(moment); err != nil {
			return usagef("%s %q: %w", flag, moment, err)
		}
	}
	assumed := proposal.NewSchedule(proposal.UsualName, "UTC")
	assumed.Spec.Windows, assumed.Spec.Workloads.Namespaces = []v1alpha1.Window{f.Assumed}, []string{"*"}
	if _, errs := decide.CompileSchedule(assumed); len(errs) > 0 {
		return usagef("--sleep and --wake make no window: %s", errs[0].Detail)
	}
	if f.NoHistory = f.prometheus == "none"; f.NoHistory || f.prometheus == "" {
		return nil
	}
	f.Prometheus, err = url.Parse(f.prometheus)
	if err != nil || f.Prometheus.Host == "" || f.Prometheus.Scheme != "http" && f.Prometheus.Scheme != "https" {
		return usagef("--prometheus must be none, or a URL such as http://localhost:9090") // the value may hold a password
	}
	return nil
}

// localZone is the machine's zone under its name, which Go knows only as Local. It is nil if that cannot be told.
func localZone() *time.Location {
	name, isSet := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !isSet || name == "/etc/localtime" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	switch zone, err := window.LoadZone(name); {
	case err == nil && name != "" && name != "Etc/UTC":
		return zone
	case time.Now().Format("MST") == "UTC" && err == nil:
		return time.UTC
	}
	return nil
}

func (f *scanFlags) connect(kube *kubeFlags) (err error) {
	if f.Config, err = kube.config(); err != nil {
		return err
	}
	f.Config.WarningHandler = rest.NoWarnings{}
	if f.Client, err = kube.client(); err != nil {
		return err
	}
	raw, _ := kube.loader().RawConfig() // a pod has none
	f.OwnNamespace, _, _ = kube.loader().Namespace()
	f.Name, f.SystemNamespace = text.Plain(cmp.Or(kube.context, raw.CurrentContext, f.Config.Host)), kube.systemNamespace
	return nil
}

func (f *scanFlags) run(cmd *cobra.Command, format string) error {
	// A folder that cannot be added to still leaves the figures.
	var repo *scan.Repo
	var writeErr error
	if f.write != "" {
		if repo, writeErr = scan.OpenRepo(cmd.Context(), f.write, f.Now); writeErr == nil {
			f.Repo = repo.Inputs
		}
	}
	var done func()
	f.Progress, done = progressOn(cmd.ErrOrStderr())
	result, err := scan.Scan(cmd.Context(), f.Options)
	if done(); err != nil {
		return err
	}
	// The folder is written first, so that the JSON can name the files. What was done comes last, where it is seen.
	var written strings.Builder
	if repo != nil {
		writeErr = repo.Write(cmd.Context(), result, &written)
	}
	out, notes := cmd.OutOrStdout(), cmd.ErrOrStderr()
	switch format {
	case "json":
		err = writeJSON(out, result)
	case "markdown":
		err = draw.Markdown(out, result)
	case "html":
		err = draw.HTML(out, result)
	default:
		err, notes = draw.Text(out, result), out
	}
	if written.Len() > 0 {
		fmt.Fprint(notes, "\n", written.String())
	}
	return cmp.Or(writeErr, err)
}

// progressOn shows each step. On a terminal it uses one line, which done clears.
func progressOn(w io.Writer) (step func(string), done func()) {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		const clearLine = "\r\x1b[K"
		return func(s string) { fmt.Fprint(w, clearLine, text.Cut(s, 76), "...") }, func() { fmt.Fprint(w, clearLine) }
	}
	return func(s string) { fmt.Fprintln(w, s+"...") }, func() {}
}
