package overrides

import (
	"fmt"
	"slices"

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
func (r Request) plan(view inspect.View, f *Forecast) error {
	cfg, now := view.Config, view.Time
	if r.Scope.Schedule != "" && cfg.Named(r.Scope.Schedule) == nil {
		return unknownSchedule(cfg, r.Scope.Schedule)
	}
	verdict := r.verdict(view)
	if !canSleep(verdict) {
		return &Refusal{RefusedNoEffect, r.String(), verdict.Message}
	}
	f.Notes = r.staysAwake(view, verdict)
	r.meetOtherScopes(view, f)
	if f.Until.IsZero() {
		if f.Until = cfg.NextScheduledChange(r.Scope, now); f.Until.IsZero() {
			return &Refusal{Kind: RefusedNoEnd, Subject: r.String()}
		}
		if verdict.Override == nil && verdict.Asleep == (r.State == v1alpha1.OverrideAsleep) {
			f.Notes = append(f.Notes, Note{Kind: NoteAsScheduled})
		}
	}
	if limit := cfg.Limits.MaxOverride; limit > 0 && f.Until.After(now.Add(limit)) {
		f.Until, f.Notes = now.Add(limit), append(f.Notes, Note{Kind: NoteCapped, Limit: limit})
	}
	return nil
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
func (r Request) reached(view inspect.View, workloads *v1alpha1.OverrideWorkloads) (found []evaluate.Workload) {
	filter, _ := target.CompileFilter(workloads, nil) // an invalid selector takes nothing
	for _, w := range view.Workloads {
		if (r.namespace() == "" || w.Namespace == r.namespace()) && filter.Matches(&w.Object.Object) {
			found = append(found, w)
		}
	}
	return found
}

// overlaps reports whether another override reaches a workload that the request does.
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
