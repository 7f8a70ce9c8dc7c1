package needs

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Workload is what a need is matched against.
type Workload struct {
	*target.Object
	// Behind has the labels of the workloads behind an operator's object. A need of one of those is a need of this.
	Behind []labels.Set
	// Doubt is why it may not sleep yet for being idle.
	Doubt string
}

func (w Workload) matches(need *decide.Need) bool {
	return need.Matches(w.Labels) || slices.ContainsFunc(w.Behind, need.Matches)
}

// Targets has one need for each distinct target, by the target's namespace.
type Targets map[string][]*decide.Need

// TargetsOf returns nil for a config without needs.
func TargetsOf(cfg *decide.Config) Targets {
	if cfg == nil || !cfg.HasNeeds() {
		return nil
	}
	targets := Targets{}
	add := func(needs []*decide.Need) {
		for _, need := range needs {
			known := targets[need.Namespace]
			if !slices.ContainsFunc(known, func(other *decide.Need) bool { return other.NeedTarget == need.NeedTarget }) {
				targets[need.Namespace] = append(known, need)
			}
		}
	}
	add(cfg.InvalidNeeds())
	for _, schedule := range cfg.Schedules {
		add(schedule.Needs)
	}
	return targets
}

// Part is one namespace's share of the graph. It is nil for a namespace that neither needs nor is needed.
type Part struct {
	namespace string
	targets   []*decide.Need
	// members and classes are in the order of the workloads' names, so that the same cause is named each time.
	members []member
	classes []*Class
}

type member struct {
	*target.Object
	class *Class
}

// Class is a namespace's workloads that need the same, are needed alike, and have the same verdicts at all times.
type Class struct {
	sample    Workload
	selecting []*decide.Schedule
	mayNeed   bool
	needs     []*decide.Need
	// in has the targets that its workloads are in.
	in []decide.NeedTarget
}

// NewPart sorts a namespace's workloads, which it asks for only if they matter, into classes.
func (t Targets) NewPart(cfg *decide.Config, namespace string, list func() []Workload, now time.Time) *Part {
	if t == nil {
		return nil
	}
	invalid := cfg.InvalidNeedsIn(namespace)
	needy := len(invalid) > 0 || slices.ContainsFunc(cfg.Reaching(namespace), func(s *decide.Schedule) bool { return len(s.Needs) > 0 })
	if !needy && len(t[namespace]) == 0 {
		return nil
	}
	workloads, partial := list(), cfg.PartialOverrides(namespace)
	slices.SortFunc(workloads, func(a, b Workload) int { return compare(a.Ref, b.Ref) })
	p := &Part{namespace: namespace, targets: t[namespace], members: make([]member, 0, len(workloads))}
	for _, w := range workloads {
		own := Class{sample: w}
		for _, need := range p.targets {
			if w.matches(need) {
				own.in = append(own.in, need.NeedTarget)
			}
		}
		// A protected or an excluded workload needs nothing.
		if verdict := cfg.Workload(w.Object, now); needy && !verdict.Protected() {
			own.selecting, own.mayNeed = verdict.Selecting, true
		}
		index := slices.IndexFunc(p.classes, func(c *Class) bool { return c.takes(&own, partial) })
		if index < 0 {
			if own.mayNeed {
				own.needs = append(allowedNeeds(cfg, own.selecting), invalid...)
			}
			index, p.classes = len(p.classes), append(p.classes, new(own))
		}
		p.members = append(p.members, member{w.Object, p.classes[index]})
	}
	return p
}

func (c *Class) takes(other *Class, partial []*decide.Override) bool {
	tellsApart := func(o *decide.Override) bool { return o.Reaches(c.sample.Object) != o.Reaches(other.sample.Object) }
	return slices.Equal(c.in, other.in) && slices.Equal(c.selecting, other.selecting) &&
		c.mayNeed == other.mayNeed && c.sample.Doubt == other.sample.Doubt && !slices.ContainsFunc(partial, tellsApart)
}

func allowedNeeds(cfg *decide.Config, schedules []*decide.Schedule) (needs []*decide.Need) {
	for _, schedule := range schedules {
		for _, need := range schedule.Needs {
			if cfg.Allows(need) {
				needs = append(needs, need)
			}
		}
	}
	return needs
}

func compare(a, b target.Ref) int {
	if order := cmp.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Kind.Kind, b.Kind.Kind), cmp.Compare(a.Kind.Group, b.Kind.Group))
}

// Fit reports whether a namespace's part was made for these targets.
func (t Targets) Fit(namespace string, p *Part) bool {
	if p == nil {
		return len(t[namespace]) == 0
	}
	return slices.EqualFunc(p.targets, t[namespace], func(a, b *decide.Need) bool { return a.NeedTarget == b.NeedTarget })
}

// IsNeeded reports whether any need matches one of the part's workloads.
func (p *Part) IsNeeded() bool {
	return p != nil && slices.ContainsFunc(p.classes, (*Class).IsNeeded)
}

// IsNeeded reports whether any need matches the class. A nil Class neither needs nor is needed.
func (c *Class) IsNeeded() bool { return len(c.Targets()) > 0 }

// Targets lists the targets that the class is in.
func (c *Class) Targets() []decide.NeedTarget {
	if c == nil {
		return nil
	}
	return c.in
}
