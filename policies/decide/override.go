package decide

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Override is a valid TurndownOverride, compiled.
type Override struct {
	Source *v1alpha1.TurndownOverride
	Asleep bool
	// Until is when it ends. In a Config, maxOverride has been applied.
	Until time.Time

	message string
	// workloads is nil for an override that reaches all of its scope.
	workloads *target.Filter
	// refused marks the stand-in for overrides that are past the limits.
	refused bool
	load    int
}

// CompileOverride validates an override. With errors, the result is nil.
func CompileOverride(source *v1alpha1.TurndownOverride) (*Override, field.ErrorList) {
	spec, at, v := &source.Spec, field.NewPath("spec"), &validator{}
	size := overrideUsage(spec)
	if err := overrideQuota.takeObject(&usage{}, size, source.Excess); err != nil {
		return nil, field.ErrorList{err}
	}
	v.oneOf(at.Child("state"), string(spec.State), "Awake", "Asleep")
	until, err := parseUntil(spec.Until)
	v.check(at.Child("until"), spec.Until, err)
	var workloads *target.Filter
	if spec.Workloads != nil {
		var errs field.ErrorList
		workloads, errs = target.CompileFilter(spec.Workloads, at.Child("workloads"))
		v.add(errs)
	}
	if spec.Schedule == v1alpha1.AllSchedules && (spec.State != v1alpha1.OverrideAwake || spec.Workloads != nil) {
		v.check(at.Child("schedule"), spec.Schedule, errors.New("only an Awake override without workloads can reach everything"))
	}
	if len(v.errs) > 0 {
		return nil, v.errs
	}
	return &Override{
		Source: source, Asleep: spec.State == v1alpha1.OverrideAsleep, Until: until,
		message: because(describe(source), spec.Reason), workloads: workloads, load: size.load(),
	}, nil
}

func describe(source *v1alpha1.TurndownOverride) string {
	name := "override " + source.Namespace + "/" + source.Name
	if source.Spec.Schedule == v1alpha1.AllSchedules {
		name = "wake --all, " + name
	}
	if source.Spec.By != "" {
		name += " by " + text.Plain(text.Cut(source.Spec.By, 100))
	}
	return name
}

// IsBrake reports whether the override asks to wake everything.
func (o *Override) IsBrake() bool { return o.Source.Spec.Schedule == v1alpha1.AllSchedules }

// Reaches reports whether the override takes a workload of its scope. Nil stands for the scope as a whole.
func (o *Override) Reaches(object *target.Object) bool {
	return o.workloads == nil || object != nil && o.workloads.Matches(object)
}

func (o *Override) created() time.Time { return o.Source.CreationTimestamp.Time }

func (o *Override) capAt(limit time.Duration) {
	if limit > 0 && !o.created().IsZero() && !o.IsBrake() {
		o.Until = window.Soonest(o.Until, o.created().Add(limit).UTC())
	}
}

// newestFirst orders overrides. Of two from the same second, Awake wins. A stand-in goes first, as it may stand for the newest.
func newestFirst(a, b *Override) int {
	switch {
	case a.refused && !b.refused:
		return -1
	case b.refused && !a.refused:
		return 1
	}
	return cmp.Or(b.created().Compare(a.created()),
		cmp.Compare(b.Source.Spec.State, a.Source.Spec.State), cmp.Compare(a.message, b.message))
}

func firstActive(overrides []*Override, object *target.Object, now time.Time) *Override {
	if index := slices.IndexFunc(overrides, func(o *Override) bool { return now.Before(o.Until) && o.Reaches(object) }); index >= 0 {
		return overrides[index]
	}
	return nil
}

// misplaced reports an override that names a schedule from outside the controller's namespace, and so counts for nothing.
func (c *Config) misplaced(o *Override) bool {
	return o.Source.Spec.Schedule != "" && o.Source.Namespace != c.Inputs.SystemNamespace
}

// ActiveOverrides lists the overrides that are in force, newest first.
func (c *Config) ActiveOverrides(now time.Time) []*Override {
	return slices.DeleteFunc(slices.Clone(c.Overrides), func(o *Override) bool { return !now.Before(o.Until) || c.misplaced(o) })
}
