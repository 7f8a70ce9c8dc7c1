package scan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

func (s *scanner) propose() {
	assumed := s.assumed()
	var candidates []proposal.Candidate
	for _, n := range s.namespaces {
		if n.Why != "" {
			continue
		}
		record := s.records[n.Name]
		pattern := record.Pattern(s.Zone, assumed.Awake)
		n.Use = &Use{Shape: pattern.Shape, Message: pattern.Message, Days: record.Days(), InTheWay: window.Spans{}}
		if n.Proposed = pattern.Shape != usage.Constant; !n.Proposed {
			n.Why = pattern.Message
			continue
		}
		candidates = append(candidates, proposal.Candidate{Name: n.Name, Pattern: pattern, Wakeable: s.WithServices.Has(n.Name)})
	}
	for i, candidate := range candidates {
		needs := sets.New[string]()
		for _, need := range s.namespaces[candidate.Name].Needs {
			if s.namespaces[need.Namespace].scheduled() {
				needs.Insert(need.Namespace)
			}
		}
		candidates[i].Needs = sets.List(needs)
	}
	schedules := proposal.Schedules(candidates, assumed, s.takenNames())
	for _, schedule := range schedules {
		spec := &schedule.Spec
		hours := Hours{Windows: append([]v1alpha1.Window{}, spec.Windows...), KeepAwake: spec.KeepAwake, OnDemand: spec.OnDemand}
		s.result.Schedules = append(s.result.Schedules, Schedule{Name: schedule.Name, Hours: hours, Namespaces: spec.Workloads.Namespaces})
		for _, name := range spec.Workloads.Namespaces {
			s.namespaces[name].Schedule, s.namespaces[name].Hours = schedule.Name, hours
		}
	}
	if len(schedules) == 1 && s.globsLast() {
		schedules[0].Spec.Workloads.Namespaces = s.Namespaces
	}
	s.result.Proposal = Proposal{Schedules: schedules, Policy: s.policy()}
}

func (s *scanner) assumed() proposal.Assumed {
	asleep := s.asleep(Hours{Windows: []v1alpha1.Window{s.Assumed}}, s.now, s.now.Add(2*week))
	return proposal.Assumed{TimeZone: s.Zone.String(), Window: s.Assumed, Awake: s.weekOf(asleep).Not()}
}

// globsLast reports whether the user's globs can stand for the proposed namespaces, so as to take those that are yet to come too.
func (s *scanner) globsLast() bool {
	for name, class := range s.classes {
		n := s.namespaces[name]
		if s.Namespaces.Match(name) && (proposal.WhyNot(name, class, s.Namespaces) != "" || n != nil && !n.Proposed) {
			return false
		}
	}
	return !s.Partial && len(s.Namespaces) > 0 && !slices.ContainsFunc(s.Namespaces, func(glob string) bool { return !proposal.Lasts(glob) })
}

func (s *scanner) takenNames() sets.Set[string] {
	taken := sets.New[string]()
	for _, schedule := range slices.Concat(s.Inputs.Schedules, s.result.Proposal.Schedules) {
		taken.Insert(schedule.ID())
	}
	return taken
}

// policy protects what looks like production, unless the user has asked by name that it sleep.
// A policy has no dry run, so a cluster that runs schedules gets none.
func (s *scanner) policy() *v1alpha1.TurndownPolicy {
	if len(s.Inputs.Policies) > 0 || s.HasSchedules {
		return nil
	}
	protected := slices.DeleteFunc(slices.Concat(proposal.ProductionNames, proposal.MoreProductionNames), func(glob string) bool {
		return slices.ContainsFunc(s.Inputs.Namespaces, func(n target.Namespace) bool {
			return target.Globs{glob}.Match(n.Name) && s.namespaces[n.Name].scheduled()
		})
	})
	var more []string
	for _, n := range s.Inputs.Namespaces {
		if s.classes[n.Name] == proposal.Production && !s.namespaces[n.Name].scheduled() && !protected.Match(n.Name) {
			more = append(more, n.Name)
		}
	}
	slices.Sort(more)
	return &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "default"},
		Spec:       v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{Namespaces: append(protected, more...)}, TeamLabel: s.teamLabel()},
	}
}

// replay lays the proposal over the history.
func (s *scanner) replay() {
	for _, schedule := range s.result.Schedules {
		if s.History == nil || schedule.OnDemand != nil {
			continue
		}
		asleep := s.asleep(schedule.Hours, s.History.Start, s.now)
		for _, name := range schedule.Namespaces {
			s.namespaces[name].Use.InTheWay = append(window.Spans{}, s.records[name].Replay(asleep)...)
		}
	}
}
