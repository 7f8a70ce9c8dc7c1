package inspect

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Access is how much a view knows.
type Access int

const (
	// Full has the cluster's own schedules and policies.
	Full Access = iota
	// Summarized has one namespace, and its summary in their place.
	Summarized
	// NoSummary has one namespace, of which the controller has said nothing. Most likely no schedule selects it.
	NoSummary
	// RecordsOnly has neither schedules nor a summary, so only saved records say anything.
	RecordsOnly
)

// View is one look at a cluster. Its methods make no request.
type View struct {
	*evaluate.Evaluation
	Access Access

	// problems are those that the controller knows of, sorted.
	problems []v1alpha1.Problem
	facts    answer.Facts
	// known has the answers of a view that was read from a cluster.
	known *answer.Answers
	// forbidden are the kinds that the user may not list.
	forbidden []*sleeprule.Rule
	// live is true if the evaluation is an engine's, and so newer than any stored status.
	live bool
}

// Of returns the view of an engine's evaluation. It has every namespace.
func Of(s *evaluate.Evaluation) View { return View{Evaluation: s, problems: s.Problems(), live: true} }

// Answers returns those of the view's namespaces. A caller that looks again and again passes the last ones.
func (view View) Answers(previous *answer.Answers) *answer.Answers {
	return answer.New(view.Evaluation, view.facts, view.Time, previous)
}

func (view View) answers() *answer.Answers {
	if view.known == nil {
		return view.Answers(&answer.Answers{}) // one look at an evaluation cannot tell that a write is overdue
	}
	return view.known
}

func (view View) mayNotList(kind schema.GroupKind) bool {
	return sleeprule.Find(view.forbidden, kind) != nil
}

// Lookup finds a workload that a person has named. The first of kinds is the kind as they typed it.
func (view View) Lookup(namespace string, kinds target.Kinds, name string) (evaluate.Workload, error) {
	var names []string
	for _, workload := range view.Workloads {
		if workload.Namespace == namespace && kinds.Match(workload.Kind) {
			if workload.Name == name {
				return workload, nil
			}
			names = append(names, workload.Name)
		}
	}
	rules := slices.Concat(view.Config.Limits.Rules, sleeprule.Optional())
	index := slices.IndexFunc(rules, func(rule *sleeprule.Rule) bool { return kinds.Match(rule.Kind) })
	switch refusal, refused := sleeprule.Refused(kinds); {
	case index >= 0 && view.mayNotList(rules[index].Kind):
		return evaluate.Workload{}, fmt.Errorf("you may not read objects of the kind %s in namespace %s", rules[index].Kind.Kind, namespace)
	case index >= 0 && rules[index].Optional && rules[index].Kind == target.Service:
		hint := text.Suggest(name, names)
		return evaluate.Workload{}, fmt.Errorf("namespace %s has no Service %s of the type LoadBalancer%s", namespace, name, hint)
	case index >= 0:
		return evaluate.Workload{}, fmt.Errorf("%s/%s was not found in namespace %s%s", kinds[0], name, namespace, text.Suggest(name, names))
	case refused:
		return evaluate.Workload{}, fmt.Errorf("it never sleeps: %s", refusal)
	}
	return evaluate.Workload{}, fmt.Errorf("there is no rule for the kind %s, so it never sleeps", kinds[0])
}

// Problems lists those that the controller knows of, failures first.
func (view View) Problems() []v1alpha1.Problem { return view.problems }

// Pools lists a schedule's node pools.
func (view View) Pools(schedule *decide.Schedule) []v1alpha1.NodePoolStatus {
	if view.live {
		return view.ScheduleProgress(schedule.Name).Pools
	}
	return schedule.Source.Status.NodePools
}
