package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/sync/render"
)

const maxPlanDays = 3660

func newPlanCommand(kube *kubeFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show when each schedule sleeps, and what a change will do",
		Long: `Show the coming week of each schedule in the files as they are on disk. With
--base, show how that differs from a commit. With --live, add the workloads,
node pools and databases of a cluster, and the money; without --base the files are
then compared with what that cluster runs. Nothing is changed.

A difference exits with 0. An error that check finds exits with 1.`,
		Example: `  turndown plan
  turndown plan --base main -o markdown
  turndown plan --from 2027-03-25 --days 14 -o svg > plan.svg`,
	}
	output, flags := addOutputFlag(cmd, "text", "markdown", "json", "svg", "ics"), cmd.Flags()
	base := flags.String("base", "", "branch, tag or commit to compare with")
	from := flags.String("from", "", "start of the plan, and the moment of merging: RFC 3339, or YYYY-MM-DD [HH:MM] in UTC (default now)")
	days := flags.Int("days", 7, "length of the plan, in days of 24 hours")
	live := flags.Bool("live", false, "read the cluster's workloads and node pools too")
	clusterName := flags.String("cluster-name", "", "with --live, read the databases whose tag holds this name")
	allowEmpty := flags.Bool("allow-empty", false, "the controller's --allow-empty")
	pathsOf := addPathFlags(cmd, kube)
	var cloud cloudFlags
	cloud.bind(flags)
	cobra.CheckErr(flags.MarkHidden("pool-size")) // only a wake reads it
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options := review.PlanOptions{Base: *base, AllowEmpty: *allowEmpty}
		if options.Paths, err = pathsOf(args); err != nil {
			return err
		}
		if flags.Changed("base") && *base == "" {
			return usagef("--base is empty: give a branch, tag or commit")
		}
		if options.Range, err = planRange(*from, *days); err != nil {
			return err
		}
		if *live {
			if options.Cluster, err = liveCluster(kube, &cloud, *clusterName); err != nil {
				return err
			}
		}
		return runPlan(cmd, options, output.format)
	}
	return cmd
}

func runPlan(cmd *cobra.Command, options review.PlanOptions, format string) error {
	p, err := review.Plan(cmd.Context(), options)
	if invalid, ok := errors.AsType[*review.InvalidError](err); ok {
		err = errors.Join(err, invalid.Report.WriteText(cmd.ErrOrStderr()))
		if format == "markdown" {
			err = errors.Join(err, draw.ErrorsMarkdown(cmd.OutOrStdout(), invalid.Report.Lines(render.Error)))
		}
	}
	if err != nil {
		return err
	}
	if err := writePlan(cmd.OutOrStdout(), p, format); err != nil || len(p.Errors) == 0 {
		return err
	}
	return fmt.Errorf("a local schedule is invalid: %s", p.Errors[0])
}

func planRange(from string, days int) (window.Span, error) {
	if days < 1 || days > maxPlanDays {
		return window.Span{}, usagef("--days must be from 1 to %d", maxPlanDays)
	}
	if from == "" {
		from = time.Now().Format(time.RFC3339)
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02 15:04"} {
		if start, err := time.Parse(layout, from); err == nil {
			start = start.UTC().Truncate(time.Second)
			return window.Span{From: start, Until: start.AddDate(0, 0, days)}, nil
		}
	}
	return window.Span{}, usagef("--from %q is not a time: write 2027-01-15T18:00:00+01:00, or in UTC 2027-01-15 or \"2027-01-15 17:00\"",
		from)
}

func writePlan(w io.Writer, p *plan.Plan, format string) error {
	switch format {
	case "json":
		return writeJSON(w, p)
	case "markdown":
		return draw.PlanMarkdown(w, p)
	case "svg":
		return draw.SVG(w, draw.Weeks(p))
	case "ics":
		return draw.Calendar(w, p)
	}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		return draw.PlanText(w, p, draw.Colour)
	}
	return draw.PlanText(w, p, draw.Plain)
}
