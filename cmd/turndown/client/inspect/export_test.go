package inspect

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Confine returns what the team of one namespace may see of an engine's evaluation.
// That is what Cluster.Look gives a user who has only the edit role there.
func Confine(s *evaluate.Evaluation, namespace string) View {
	summary, _ := s.Summarizer().Of(namespace)
	in := decide.InputsOf(summary)
	for _, schedule := range s.Config.Inputs.Schedules {
		if schedule.IsLocal() && schedule.Namespace == namespace {
			in.Schedules = append(in.Schedules, schedule)
		}
	}
	for _, override := range s.Config.Inputs.Overrides {
		if override.Namespace == namespace && override.Spec.Schedule == "" {
			in.Overrides = append(in.Overrides, override)
		}
	}
	own := slices.DeleteFunc(slices.Clone(s.Workloads), func(w evaluate.Workload) bool { return w.Namespace != namespace })
	confined := evaluate.Evaluate(evaluate.Inputs{Config: decide.NewConfig(in), Workloads: own, Pools: &evaluate.Pools{}, Previous: s}, s.Time)
	facts := answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{namespace: summary}}
	return View{Evaluation: confined, Access: Summarized, problems: summary.Problems, live: true, facts: facts}
}
