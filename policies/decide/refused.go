package decide

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// This file says which of a namespace's objects get room in its quota, and what takes the place of the others.
// A refusal only ever keeps more awake.

// compiled is a schedule, or else why there is none.
type compiled struct {
	schedule *Schedule
	errs     field.ErrorList
}

// compileLocals compiles the local schedules that their namespaces have room for, and refuses the rest.
func (c *Config) compileLocals(sources []*v1alpha1.TurndownSchedule, old *Config) map[*v1alpha1.TurndownSchedule]compiled {
	byNamespace := map[string][]*v1alpha1.TurndownSchedule{}
	for _, source := range sources {
		if source.IsLocal() && source.DeletionTimestamp == nil {
			byNamespace[source.Namespace] = append(byNamespace[source.Namespace], source)
		}
	}
	results := make(map[*v1alpha1.TurndownSchedule]compiled, len(sources))
	for _, own := range byNamespace {
		var used usage
		for _, source := range oldestFirst(own) {
			var result compiled
			err := localQuota.takeObject(&used, localUsage(&source.Spec), source.Excess)
			if err == nil {
				result = c.compile(source, old)
			}
			if result.schedule != nil {
				err = localQuota.take(&used, result.schedule.openings)
			}
			if err != nil {
				result = compiled{errs: field.ErrorList{err}}
			}
			results[source] = result
		}
	}
	return results
}

// standInsFor takes the place of a namespace's invalid local schedules. Their owner meant something that
// we cannot know, so the whole namespace stays awake, and all that they need. However many they are, there are
// only so many exact needs. The others are of whole namespaces, so at most one for each that exists.
func (c *Config) standInsFor(sources []*v1alpha1.TurndownSchedule) (standIns []*Schedule) {
	var used usage
	seen := sets.New[NeedTarget]()
	for _, source := range sources {
		var found []*Need
		for _, entry := range source.Spec.Needs {
			if seen.Has(NeedTarget{Namespace: entry.Namespace}) {
				continue
			}
			var own usage
			own.needs(entry)
			if localQuota.take(&used, own) != nil {
				if _, exists := c.namespaces[entry.Namespace]; !exists {
					continue
				}
				entry = v1alpha1.Need{Namespace: entry.Namespace}
			}
			need, errs := compileNeed(nil, entry, nil)
			if len(errs) > 0 {
				need, errs = compileNeed(nil, v1alpha1.Need{Namespace: entry.Namespace}, nil)
			}
			if len(errs) == 0 && !seen.Has(need.NeedTarget) {
				seen.Insert(need.NeedTarget)
				found = append(found, need)
			}
		}
		if len(standIns) == 0 || len(found) > 0 {
			s := &Schedule{Name: source.ID(), Source: source, Needs: found}
			for _, need := range found {
				need.Schedule = s
			}
			standIns = append(standIns, s)
		}
	}
	return standIns
}

// TrimLocal cuts a local schedule that is past the limits by itself down to what its stand-in needs, so that nobody holds all of it.
func TrimLocal(s *v1alpha1.TurndownSchedule) {
	err := localQuota.take(&usage{}, localUsage(&s.Spec))
	if err == nil {
		return
	}
	var used usage
	kept := v1alpha1.ScheduleSpec{DryRun: s.Spec.DryRun, Disabled: s.Spec.Disabled}
	for _, need := range s.Spec.Needs {
		var own usage
		if own.needs(need); localQuota.take(&used, own) != nil {
			need = v1alpha1.Need{Namespace: need.Namespace}
		}
		if len(need.Namespace) <= validation.DNS1123LabelMaxLength {
			kept.Needs = append(kept.Needs, need)
		}
	}
	s.Spec, s.Excess = kept, v1alpha1.Excess{Field: err.Field, Detail: err.Detail}
}

// TrimOverride is TrimLocal for an override.
func TrimOverride(o *v1alpha1.TurndownOverride) {
	if err := overrideQuota.take(&usage{}, overrideUsage(&o.Spec)); err != nil {
		o.Spec, o.Excess = widened(o.Spec), v1alpha1.Excess{Field: err.Field, Detail: err.Detail}
	}
}

// widened is within the limits, and reaches at least what spec does.
func widened(spec v1alpha1.OverrideSpec) v1alpha1.OverrideSpec {
	wide := v1alpha1.OverrideSpec{
		State: spec.State, Reason: text.Cut(spec.Reason, maxReasonLength),
		Schedule: text.Cut(spec.Schedule, maxTextLength), By: text.Cut(spec.By, maxTextLength),
	}
	if until, err := parseUntil(spec.Until); err == nil {
		wide.Until = until.Format(time.RFC3339)
	}
	if spec.Workloads != nil {
		wide.Workloads = &v1alpha1.OverrideWorkloads{} // not nil, or an invalid brake would become a valid one
	}
	return wide
}

// RefusedOverrides says why there is no room for some overrides. Those of whole schedules are
// the platform team's, and have only the limits of one override, so that nothing can crowd out the brake.
func RefusedOverrides(sources []*v1alpha1.TurndownOverride, systemNamespace string) map[*v1alpha1.TurndownOverride]*field.Error {
	byNamespace := map[string][]*v1alpha1.TurndownOverride{}
	for _, source := range sources {
		if source.DeletionTimestamp == nil {
			byNamespace[source.Namespace] = append(byNamespace[source.Namespace], source)
		}
	}
	refused := map[*v1alpha1.TurndownOverride]*field.Error{}
	for namespace, own := range byNamespace {
		var used usage
		for _, source := range oldestFirst(own) {
			if namespace == systemNamespace {
				used = usage{}
			}
			if err := overrideQuota.takeObject(&used, overrideUsage(&source.Spec), source.Excess); err != nil {
				refused[source] = err
			}
		}
	}
	return refused
}

// overrideStandIns take the place of the Awake overrides that are refused. Each scope has one,
// which holds all of it awake, whatever its other overrides say, until the last of those ends.
func (c *Config) overrideStandIns(sources []*v1alpha1.TurndownOverride) (standIns []*Override) {
	byScope := map[Scope]*Override{}
	for _, source := range sources {
		spec := &source.Spec
		if c.Refused[source] == nil || spec.State != v1alpha1.OverrideAwake || spec.Schedule == v1alpha1.AllSchedules && spec.Workloads != nil {
			continue
		}
		until, err := parseUntil(spec.Until)
		o := &Override{Source: source, Until: until, refused: true}
		if o.capAt(c.Limits.MaxOverride); err != nil || c.misplaced(o) {
			continue
		}
		if known := byScope[o.Scope()]; known == nil || o.Until.After(known.Until) ||
			o.Until.Equal(known.Until) && source.Name < known.Source.Name {
			byScope[o.Scope()] = o
		}
	}
	for _, o := range byScope {
		shown := *o.Source
		shown.Spec = widened(shown.Spec)
		shown.Spec.Workloads = nil
		o.Source, o.message = &shown, describe(&shown)+", which is past the limits and so holds all awake"
		standIns = append(standIns, o)
	}
	return standIns
}

// parseUntil keeps an end within the years that JSON can hold, and away from the zero time, which means never.
func parseUntil(value string) (time.Time, error) {
	until, err := window.ParseTime(value)
	return window.Soonest(window.Latest(until, time.Unix(0, 0).UTC()), window.EndOfTime), err
}
