package inspect

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Confine returns what the team of one namespace may see of an engine's survey.
// That is what Cluster.Look gives a user who has only the edit role there.
func Confine(s *evaluate.Survey, namespace string) View {
	summary, _ := s.Summarizer().Of(namespace)
	in := decide.InputsOf(summary)
	for _, schedule := range s.World.Inputs.Schedules {
		if schedule.IsLocal() && schedule.Namespace == namespace {
			in.Schedules = append(in.Schedules, schedule)
		}
	}
	for _, override := range s.World.Inputs.Overrides {
		if override.Namespace == namespace && override.Spec.Schedule == "" {
			in.Overrides = append(in.Overrides, override)
		}
	}
	own := slices.DeleteFunc(slices.Clone(s.Workloads), func(w evaluate.Workload) bool { return w.Namespace != namespace })
	confined := evaluate.Take(evaluate.Inputs{World: decide.NewWorld(in), Workloads: own, Pools: &evaluate.Pools{}, Previous: s}, s.Time)
	return View{Survey: confined, Access: Summarized, problems: summary.Problems, live: true}
}
