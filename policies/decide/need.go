package decide

import (
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Need is an entry of a schedule's needs, compiled.
type Need struct {
	// Schedule is the one that has the need. For an invalid local schedule it has only a name and a source.
	Schedule *Schedule
	NeedTarget
	Timeout time.Duration
	// Path is its place in the schedule.
	Path   *field.Path
	labels labels.Selector
}

// NeedTarget is what is needed. Needs with the same target match the same workloads.
type NeedTarget struct {
	Namespace string
	// Selector is in kubectl's form. It is empty for the whole namespace.
	Selector string
}

func (t NeedTarget) String() string {
	if t.Selector == "" {
		return "namespace " + t.Namespace
	}
	return t.Selector + " in namespace " + t.Namespace
}

// Matches reports whether the need takes a workload of its namespace that has these labels.
func (n *Need) Matches(set labels.Set) bool { return n.labels.Matches(set) }

func compileNeed(s *Schedule, entry v1alpha1.Need, at *field.Path) (*Need, field.ErrorList) {
	v := &validator{}
	if len(validation.IsDNS1123Label(entry.Namespace)) > 0 {
		v.check(at.Child("namespace"), entry.Namespace, errors.New("not the name of one namespace: a need takes no glob"))
	}
	selector, errs := target.CompileLabels(entry.Selector, at.Child("selector"))
	v.add(errs)
	return &Need{
		Schedule: s, NeedTarget: NeedTarget{entry.Namespace, selector.String()}, Path: at, labels: selector,
		Timeout: v.duration(at.Child("timeout"), entry.Timeout, DefaultStepTimeout),
	}, v.errs
}

func (s *Schedule) compileNeeds(v *validator, at *field.Path) {
	entries := s.Source.Spec.Needs
	if len(entries) > 0 && s.Workloads == nil {
		v.add(field.ErrorList{field.Forbidden(at, "only a schedule that selects workloads can have needs")})
	}
	if !v.atMost(at, len(entries), MaxNeeds) {
		return
	}
	for i, entry := range entries {
		need, errs := compileNeed(s, entry, at.Index(i))
		v.add(errs)
		s.Needs = append(s.Needs, need)
	}
}

// Allows reports whether the policies let a need count. They limit only what local schedules need elsewhere.
func (c *Config) Allows(need *Need) bool {
	own := need.Schedule.Namespace()
	return own == "" || own == need.Namespace || c.Limits.mayNeed == nil || c.Limits.mayNeed.Match(need.Namespace)
}

// HasNeeds reports whether any schedule has needs.
func (c *Config) HasNeeds() bool { return c.hasNeeds }

// InvalidNeeds lists the needs of all invalid local schedules.
func (c *Config) InvalidNeeds() (found []*Need) {
	for _, namespace := range slices.Sorted(maps.Keys(c.standIns)) {
		found = append(found, c.InvalidNeedsIn(namespace)...)
	}
	return found
}

// InvalidNeedsIn lists those of one namespace. Nobody knows which of its workloads have them, so they all do.
func (c *Config) InvalidNeedsIn(namespace string) (found []*Need) {
	for _, schedule := range c.scope(namespace).invalid {
		found = append(found, schedule.Needs...)
	}
	return slices.DeleteFunc(found, func(need *Need) bool { return !c.Allows(need) })
}

// Cause is why a need holds at one time: something that has it is wanted awake.
type Cause struct {
	Need *Need
	// Namespace is that of the workloads that have the need.
	Namespace string
	// Verdict is the one on those workloads. If they are only awake for being needed, its NeededBy goes on with the chain.
	Verdict Verdict
}

// Needed returns the verdict on a workload that an awake one needs. An Asleep override
// keeps it asleep only against workloads of its own namespace.
func (v Verdict) Needed(by *Cause) Verdict {
	if v.Protected() || len(v.Selecting) == 0 || v.Asleep && v.Override != nil && by.Namespace == by.Need.Namespace {
		return v
	}
	if v.NeededBy = by; v.Asleep || v.Idle {
		v.Idle, v.Used = false, false
		schedule := by.Need.Schedule
		v.Asleep, v.Blocked, v.Size, v.Override = false, "", 0, nil
		v.Reason, v.Message, v.holder = ReasonNeeded, "schedule "+schedule.Name+" needs it", holder{schedule.Source.ObjectKind(), schedule.Source}
		v.Since = window.Latest(v.Since, by.Verdict.Since)
	}
	return v
}
