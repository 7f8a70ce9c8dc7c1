package evaluate

import (
	"strings"

	"github.com/turndown-gitops/turndown/policies/decide"
)

// Standing is where one workload is, and where it should be.
type Standing struct {
	Workload Workload
	Plan     Plan
	Step     Step
	// Kin is the same for a namespace's workloads whose verdicts agree at all times, so that one can be asked about the future for all.
	Kin string
}

// Standings lists a namespace's workloads, in no order. An autoscaler is part of its target.
func (t *Tracker) Standings(namespace string) []Standing {
	s := t.evaluation
	workloads, partial := t.in(namespace), s.Config.PartialOverrides(namespace)
	standings := make([]Standing, 0, len(workloads))
	for _, w := range workloads {
		if !w.Rule.IdleAtZero {
			plan := s.Plan(w, s.Time)
			standings = append(standings, Standing{w, plan, s.stepOf(w, plan), s.kinOf(w, plan.Verdict, partial)})
		}
	}
	return standings
}

// kinOf names all that tells one workload's verdicts from another's.
func (e *Evaluation) kinOf(w Workload, verdict decide.Verdict, partial []*decide.Override) string {
	if w.Target != nil || len(e.Config.Inputs.NeededElsewhere) > 0 {
		return w.String()
	}
	parts := []string{string(verdict.Reason)}
	for _, schedule := range verdict.Selecting {
		parts = append(parts, schedule.Name)
	}
	for _, needed := range e.dependencies.graph.ClassOf(w.Ref).Targets() {
		parts = append(parts, needed.String())
	}
	for _, o := range partial {
		if o.Reaches(&w.Object.Object) {
			parts = append(parts, string(o.Source.UID)+o.Source.Name)
		}
	}
	return strings.Join(parts, "\n")
}
