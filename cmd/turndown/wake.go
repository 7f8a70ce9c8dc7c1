package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

func newWakeCommand(kube *kubeFlags) *cobra.Command {
	f := &overrideFlags{}
	cmd := f.command(kube, v1alpha1.OverrideAwake, &cobra.Command{
		Use:   "wake [SCHEDULE | KIND/NAME] [-- COMMAND...]",
		Short: "Wake a namespace, a workload or a schedule's targets for a while",
		Example: `  turndown wake -n dev-payments --for 2h --reason hotfix --wait
  turndown wake deploy/checkout -n dev-payments --until 23:30
  turndown wake -n dev-payments --cancel --mine
  turndown wake -n dev-payments -- make e2e
  turndown wake --all --for 4h`,
	})
	cmd.Long += " With a command, it waits until all is ready, runs the command, lets go, and exits with the command's code."
	cmd.Flags().BoolVar(&f.all, "all", false, "the brake: wake every workload and node pool, whatever else is asked")
	cmd.Flags().DurationVar(&f.lease, "lease", 3*time.Minute, "with a command, how long the hold lasts after turndown is killed")
	cmd.Flags().BoolVar(&f.shorten, "shorten", false, "let it end sooner than your earlier wake would have")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
	cmd.MarkFlagsMutuallyExclusive("shorten", "cancel")
	return cmd
}

func newSleepCommand(kube *kubeFlags) *cobra.Command {
	return (&overrideFlags{}).command(kube, v1alpha1.OverrideAsleep, &cobra.Command{
		Use:   "sleep [SCHEDULE | KIND/NAME]",
		Short: "Put a namespace, a workload or a schedule's targets to sleep for a while",
		Example: `  turndown sleep -n dev-payments
  turndown sleep -n dev-payments -l tier=batch --for 2h
  turndown sleep dev-nights --until 'Mon 07:00'`,
	})
}

type overrideFlags struct {
	length, timeout, lease           time.Duration
	until, reason, holder, selector  string
	wait, cancel, mine, all, shorten bool
	output                           *outputFlag
}

// daysOrDuration is a flag that takes Go's durations, and Prometheus's with their days and weeks.
type daysOrDuration time.Duration

func (d *daysOrDuration) Type() string { return "duration" }

func (d *daysOrDuration) String() string {
	if *d == 0 {
		return "" // help would show it as a default
	}
	return time.Duration(*d).String()
}

func (d *daysOrDuration) Set(typed string) error {
	if length, err := time.ParseDuration(typed); err == nil {
		*d = daysOrDuration(length)
		return nil
	}
	length, err := model.ParseDuration(typed)
	if err != nil {
		return errors.New("not a duration, such as 90m, 2h, 3d or 1d12h")
	}
	*d = daysOrDuration(length)
	return nil
}

func (f *overrideFlags) command(kube *kubeFlags, state v1alpha1.OverrideState, cmd *cobra.Command) *cobra.Command {
	f.output = addOutputFlag(cmd, "text", "json")
	cmd.Long = cmd.Short + ", by writing a TurndownOverride. Without --for or --until, it lasts until the next scheduled change."
	flags := cmd.Flags()
	flags.Var((*daysOrDuration)(&f.length), "for", "how long, such as 2h or 3d")
	flags.StringVar(&f.until, "until", "", "until when: an RFC 3339 time, or a moment in your time zone such as 23:30")
	flags.StringVar(&f.reason, "reason", "", "why, for status and the report")
	flags.StringVarP(&f.selector, "selector", "l", "", "only the workloads with these labels, such as app=checkout")
	flags.StringVar(&f.holder, "name", "", "whose hold it is (default: your user name); with --cancel, end only that holder's")
	flags.BoolVar(&f.wait, "wait", false, "show progress until all is ready")
	flags.DurationVar(&f.timeout, "timeout", 15*time.Minute, "time limit for waiting")
	flags.BoolVar(&f.cancel, "cancel", false, "delete the overrides, and so return to the schedule")
	flags.BoolVar(&f.mine, "mine", false, "with --cancel, end only your own")
	cmd.MarkFlagsMutuallyExclusive("for", "until", "cancel")
	cmd.MarkFlagsMutuallyExclusive("wait", "cancel")
	cmd.MarkFlagsMutuallyExclusive("name", "mine")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var program []string
		if dash := cmd.ArgsLenAtDash(); dash >= 0 && state == v1alpha1.OverrideAwake {
			if args, program = args[:dash], args[dash:]; len(program) == 0 {
				return usagef("give a command after --")
			}
		}
		request, err := f.request(cmd, kube, args, program != nil)
		switch request.State = state; {
		case err != nil:
			return err
		case f.cancel:
			return f.runCancel(cmd, request)
		case program != nil:
			return f.runHolding(cmd, request, program)
		}
		return f.runWrite(cmd, request)
	}
	return cmd
}

func (f *overrideFlags) check(cmd *cobra.Command, args []string, hasProgram bool) error {
	given := cmd.Flags().Changed
	switch {
	case len(args) > 1:
		return usagef("name one schedule or workload at most; a command goes after --")
	case len(args) > 0 && args[0] == v1alpha1.AllSchedules:
		return usagef("there is no schedule *: to wake everything, use turndown wake --all")
	case len(args) > 0 && given("selector"):
		return usagef("--selector takes a namespace's workloads, so it goes with no schedule or workload")
	case f.mine && !f.cancel:
		return usagef("--mine goes with --cancel")
	// An unset variable in a script must not widen a command to every holder or workload.
	case given("name") && strings.TrimSpace(f.holder) == "", given("selector") && strings.TrimSpace(f.selector) == "":
		return usagef("--name and --selector cannot be empty")
	case f.all && !f.cancel && !hasProgram && !given("for") && !given("until"):
		return usagef("--all needs an end: give --for or --until")
	case hasProgram && (f.cancel || given("for") || given("until")):
		return usagef("with a command the hold lasts as long as the command, so leave out --for, --until and --cancel")
	case given("lease") && (!hasProgram || f.lease < 3*time.Second):
		return usagef("--lease goes with a command, and must be at least 3s")
	}
	return nil
}

func (f *overrideFlags) request(
	cmd *cobra.Command, kube *kubeFlags, args []string, hasProgram bool,
) (request overrides.Request, err error) {
	if err = f.check(cmd, args, hasProgram); err != nil {
		return request, err
	}
	request.Reason, request.Holder, request.Shorten = f.reason, f.holder, f.shorten
	if request.Until, err = f.end(cmd); err != nil {
		return request, err
	}
	if f.selector != "" {
		selector, err := parseSelector(f.selector)
		if err != nil {
			return request, usagef("--selector: %w", err)
		}
		request.Workloads = &v1alpha1.OverrideWorkloads{Selector: selector}
	}
	kind, name, isWorkload := strings.Cut(strings.Join(args, ""), "/")
	if request.Scope, err = f.scope(kube, args, isWorkload); err != nil {
		return request, err
	}
	if request.Cluster, err = kube.cluster(); err != nil {
		return request, err
	}
	if request.By, err = overrides.WhoAmI(cmd.Context(), request.Client); err != nil {
		return request, err
	}
	if f.mine {
		request.Holder = request.By
	}
	if !isWorkload {
		return request, nil
	}
	view, err := request.Look(cmd.Context(), request.Scope.Namespace)
	if err != nil {
		return request, err
	}
	workload, err := view.Lookup(request.Scope.Namespace, request.Kinds(kind), name)
	if err == nil {
		request.Workloads = overrides.Only(view, workload)
	}
	return request, err
}

// parseSelector takes kubectl's form. Unlike metav1.ParseToLabelSelector, it knows the operator !=.
func parseSelector(typed string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(typed)
	if err != nil {
		return nil, err
	}
	var terms []string
	for _, term := range requirements {
		if term.Operator() == selection.NotEquals {
			terms = append(terms, fmt.Sprintf("%s notin (%s)", term.Key(), term.ValuesUnsorted()[0]))
		} else {
			terms = append(terms, term.String())
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(terms, ","))
}

func (f *overrideFlags) scope(kube *kubeFlags, args []string, isWorkload bool) (decide.Scope, error) {
	switch {
	case f.all && (len(args) > 0 || kube.namespace != ""):
		return decide.Scope{}, usagef("--all wakes the whole cluster, so it goes with no namespace, schedule or workload")
	case f.all:
		return decide.Scope{Namespace: kube.systemNamespace, Schedule: v1alpha1.AllSchedules}, nil
	case len(args) > 0 && !isWorkload && kube.namespace != "":
		return decide.Scope{}, usagef("name a schedule or a namespace, not both; a workload is KIND/NAME")
	case len(args) > 0 && !isWorkload:
		return decide.Scope{Namespace: kube.systemNamespace, Schedule: args[0]}, nil
	}
	// A namespace that the user's context names will do, but not kubectl's fallback.
	if namespace, _, _ := kube.loader().Namespace(); kube.namespace != "" || namespace != "" && namespace != "default" {
		return decide.Scope{Namespace: cmp.Or(kube.namespace, namespace)}, nil
	}
	if isWorkload {
		return decide.Scope{}, usagef("name the workload's namespace with -n")
	}
	return decide.Scope{}, usagef("name a schedule, or a namespace with -n")
}

func (f *overrideFlags) end(cmd *cobra.Command) (time.Time, error) {
	now := time.Now()
	switch {
	case cmd.Flags().Changed("for") && f.length < time.Second:
		return now, usagef("--for must be at least 1s")
	case cmd.Flags().Changed("for"):
		return now.Add(f.length).Round(time.Second), nil
	case !cmd.Flags().Changed("until"):
		return time.Time{}, nil
	}
	moment, err := window.ParseMoment(f.until)
	if err != nil {
		return now, usagef("--until: %w", err)
	}
	end := window.NextOf([]window.Moment{moment}, now, time.Local)
	if end.IsZero() {
		return now, usagef("--until %s is in the past", f.until)
	}
	return end, nil
}

func (f *overrideFlags) runWrite(cmd *cobra.Command, request overrides.Request) error {
	result, err := writeOverride(cmd.Context(), request)
	if err != nil {
		return err
	}
	verb := "holds"
	if slices.Contains(result.Notes, overrides.Note{Kind: overrides.NoteNothingSleeps}) {
		verb = "asks to have"
	}
	summary := fmt.Sprintf("Override %s/%s %s %s %s until %s.",
		result.Namespace, result.Name, verb, request, strings.ToLower(string(result.State)), inspect.When(result.Until))
	summary += listHolders("It overrules", result.Overrules) + listHolders("Also held by", result.Shares)
	for _, note := range result.Notes {
		summary += "\nNote: " + note.String() + "."
	}
	if err := f.output.writeEither(cmd.OutOrStdout(), result, summary); err != nil {
		return err
	}
	if !f.wait {
		return request.AwaitController(cmd.Context(), result)
	}
	progress := cmd.OutOrStdout()
	if f.output.isJSON() {
		progress = cmd.ErrOrStderr()
	}
	if err = f.await(cmd.Context(), request, result, progress); errors.Is(err, overrides.ErrTimedOut) {
		namespace := "NAMESPACE"
		if request.Scope.Schedule == "" {
			namespace = request.Scope.Namespace
		}
		return fmt.Errorf("%w: the override stays in force, and turndown explain -n %s says why", err, namespace)
	} else if err != nil {
		return err
	}
	return request.AwaitController(cmd.Context(), result)
}

func writeOverride(ctx context.Context, request overrides.Request) (*overrides.Result, error) {
	view, err := request.View(ctx)
	if err != nil {
		return nil, err
	}
	result, err := request.Write(ctx, view)
	if apierrors.IsForbidden(err) && request.Scope.Schedule == "" && strings.Contains(err.Error(), " cannot ") { // and not a quota
		return nil, fmt.Errorf("you may not change %s: ask for the role edit there: %w", request, err)
	}
	return result, err
}

func (f *overrideFlags) await(ctx context.Context, request overrides.Request, result *overrides.Result, out io.Writer) error {
	return request.Wait(ctx, result, f.timeout, func(progress overrides.Progress) { fmt.Fprintln(out, progress) })
}

func (f *overrideFlags) runCancel(cmd *cobra.Command, request overrides.Request) error {
	result, err := request.Cancel(cmd.Context())
	if err != nil && len(result.Deleted) == 0 {
		return err
	}
	summary := "Deleted " + strings.Join(result.Deleted, ", ")
	switch {
	case len(result.Deleted) == 0 && request.Holder != "":
		summary = fmt.Sprintf("There is no override of %s for %s", text.Plain(request.Holder), request)
	case len(result.Deleted) == 0:
		summary = fmt.Sprintf("There is no override for %s", request)
	case len(result.Remaining) == 0:
		summary += fmt.Sprintf(": %s follows the schedule again", request)
	}
	summary += "." + listHolders("Ended the hold of", result.Ended) + listHolders("Still held by", result.Remaining)
	return errors.Join(err, f.output.writeEither(cmd.OutOrStdout(), result, summary))
}

// listHolders gives each override a line of its own.
func listHolders(lead string, held []inspect.OverrideStatus) (lines string) {
	for _, o := range held {
		what := strings.TrimSpace(o.Workloads + " " + strings.ToLower(string(o.State)))
		if o.Schedule != "" && o.Schedule != v1alpha1.AllSchedules {
			what = "schedule " + o.Schedule + " " + what
		}
		line := fmt.Sprintf("%s %s: %s until %s", lead, o.Who(), what, inspect.When(o.Until))
		if o.Reason != "" {
			line += " (" + o.Reason + ")"
		}
		lines += "\n" + text.Plain(line) + "."
	}
	return lines
}
