package overrides

import (
	"fmt"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Only returns the Workloads of a request for one workload. If its size is left to
// an operator's object, they name that object, since that is what sleeps.
func Only(view inspect.View, workload evaluate.Workload) *v1alpha1.OverrideWorkloads {
	object := workload.Object
	if keeper, ok := view.SizeOwner(object); ok && !keeper.Rule.Follows {
		object = keeper
	}
	return &v1alpha1.OverrideWorkloads{Kinds: []string{object.Kind.String()}, Names: []string{object.Name}}
}

// plan checks the request against the schedules and policies, and settles its end.
func (r *Request) plan(view inspect.View) (notes []string, err error) {
	cfg, now := view.Config, view.Time
	if r.Scope.Schedule != "" && cfg.Named(r.Scope.Schedule) == nil {
		return nil, unknownSchedule(cfg, r.Scope.Schedule)
	}
	verdict := r.verdict(view)
	switch {
	case !canSleep(verdict):
		return nil, fmt.Errorf("%w in %s: %s", ErrNoEffect, r, verdict.Message)
	case r.State == v1alpha1.OverrideAsleep && (verdict.Reason == decide.ReasonRequireAwake || verdict.Reason == decide.ReasonBrake):
		notes = append(notes, "it stays awake for now: "+verdict.Message)
	}
	notes = append(notes, r.needNotes(view)...)
	if r.Until.IsZero() {
		if r.Until = cfg.NextScheduledChange(r.Scope, now); r.Until.IsZero() {
			return nil, fmt.Errorf("%s has no scheduled change ahead: give --for or --until", r)
		}
		if verdict.Override == nil && verdict.Asleep == (r.State == v1alpha1.OverrideAsleep) {
			notes = append(notes, "that is as scheduled anyway: give --for or --until to go beyond it")
		}
	}
	if limit := cfg.Limits.MaxOverride; limit > 0 && r.Until.After(now.Add(limit)) {
		r.Until = now.Add(limit)
		notes = append(notes, capped(limit))
	}
	return notes, nil
}

func capped(limit time.Duration) string {
	return fmt.Sprintf("a policy's maxOverride ends it after %s", limit)
}

func canSleep(verdict decide.Verdict) bool {
	return !verdict.Protected() && verdict.Reason != decide.ReasonNotSelected && verdict.Reason != decide.ReasonDisabled
}

// verdict is that on the scope as a whole or, for some workloads, on one of them that can sleep.
func (r Request) verdict(view inspect.View) decide.Verdict {
	if r.Workloads == nil {
		return view.Config.In(r.Scope, view.Time)
	}
	verdict := decide.Verdict{Reason: decide.ReasonNotSelected, Message: "no workload matches"}
	for _, workload := range r.reached(view, r.Workloads) {
		if verdict = view.Verdict(workload.Object, view.Time); canSleep(verdict) {
			break
		}
	}
	return verdict
}

// reached lists the workloads of the request's namespace that a filter takes.
func (r Request) reached(view inspect.View, workloads *v1alpha1.OverrideWorkloads) []evaluate.Workload {
	filter, _ := target.CompileFilter(workloads, nil) // an invalid selector takes nothing
	return slices.DeleteFunc(slices.Clone(view.Workloads), func(w evaluate.Workload) bool {
		return r.namespace() != "" && w.Namespace != r.namespace() || !filter.Matches(&w.Object.Object)
	})
}

// overlaps reports whether another override of the same scope reaches a workload that the request does.
func (r Request) overlaps(view inspect.View, other *decide.Override) bool {
	return r.Workloads == nil || other.Reaches(nil) ||
		slices.ContainsFunc(r.reached(view, r.Workloads), func(w evaluate.Workload) bool { return other.Reaches(&w.Object.Object) })
}

func unknownSchedule(cfg *decide.Config, name string) error {
	if errs := cfg.Invalid[name]; errs != nil {
		return fmt.Errorf("schedule %s is invalid, so its targets are awake: %w", name, errs.ToAggregate())
	}
	var names []string
	for _, schedule := range cfg.Schedules {
		names = append(names, schedule.Name)
	}
	return fmt.Errorf("there is no schedule %s%s", name, text.Suggest(name, names))
}
