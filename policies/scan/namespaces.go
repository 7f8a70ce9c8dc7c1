package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/target"
)

func (s *scanner) listNamespaces() {
	occupied, canSleep, workloadLabels := sets.New[string](), sets.New[string](), map[string][]labels.Set{}
	for _, o := range s.Workloads {
		occupied.Insert(o.Namespace)
		workloadLabels[o.Namespace] = append(workloadLabels[o.Namespace], o.Labels, o.PodLabels)
		if target.DefaultKinds.Match(o.Kind) {
			canSleep.Insert(o.Namespace)
		}
	}
	for _, pod := range s.Pods {
		occupied.Insert(pod.Namespace)
	}
	teamLabel := s.teamLabel()
	for _, namespace := range s.Inputs.Namespaces {
		name, class := namespace.Name, proposal.Classify(namespace, workloadLabels[namespace.Name]...)
		s.classes[name] = class
		if !occupied.Has(name) || namespace.Terminating {
			continue
		}
		n := &Namespace{
			Name: name, Team: namespace.Labels[teamLabel], Class: class, Why: proposal.WhyNot(name, class, s.Namespaces),
			Hours: Hours{Windows: []v1alpha1.Window{}}, Needs: []Need{}, Hazards: []hazard.Hazard{},
		}
		var covering []string
		for _, schedule := range s.current.Reaching(name) {
			if schedule.GivesHours() && !schedule.Workloads.ExcludesNamespace(namespace) {
				covering = append(covering, schedule.Name)
			}
		}
		// What spares a workload that has no name and no labels spares them all.
		whole, spared := s.current.Namespace(name, s.now), s.current.Spares(&target.Object{Ref: target.Ref{Namespace: name}})
		switch {
		case spared != "" && (len(covering) == 0 || whole.Protected()):
			n.Why = strings.Replace(spared, "its namespace", "it", 1)
		case whole.Protected():
			n.Why = cmp.Or(n.Why, whole.Message)
		case len(covering) > 0:
			n.Why, n.CoveredBy = "a schedule covers it", covering
		case !canSleep.Has(name):
			n.Why = cmp.Or(n.Why, "it has no Deployment, StatefulSet, Rollout or CronJob")
		}
		s.namespaces[name], s.records[name] = n, s.History.Record(name)
	}
}

// scheduled is false for nil.
func (n *Namespace) scheduled() bool { return n != nil && (n.Proposed || len(n.CoveredBy) > 0) }

func (s *scanner) noteUnmatched() {
	for _, glob := range s.Namespaces {
		if !s.Partial && !slices.ContainsFunc(slices.Collect(maps.Keys(s.namespaces)), target.Globs{glob}.Match) {
			s.result.Unseen = append(s.result.Unseen, "--namespaces "+glob+" matches no namespace that has workloads")
		}
	}
}

// teamLabel is the policies', or else the likely label that most namespaces have.
func (s *scanner) teamLabel() (label string) {
	counts := map[string]int{}
	for _, namespace := range s.Inputs.Namespaces {
		for key := range namespace.Labels {
			if slices.Contains([]string{"team", "owner", "squad"}, key[strings.LastIndex(key, "/")+1:]) {
				counts[key]++
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if counts[key] > counts[label] {
			label = key
		}
	}
	return cmp.Or(s.current.Limits.TeamLabel, label)
}

func (s *scanner) findNeeds() {
	calls := slices.Concat(s.Calls, s.Inputs.RecentCalls(s.now))
	slices.SortFunc(calls, decide.Call.Compare)
	for _, call := range slices.Compact(calls) {
		n, need := s.namespaces[cause.NamespaceOf(call.Caller)], Need{Namespace: cause.NamespaceOf(call.Service)}
		if n == nil || need.Namespace == "" {
			continue
		}
		need.Service = call.Service[strings.LastIndex(call.Service, "/")+1:]
		if last := len(n.Needs) - 1; last < 0 || n.Needs[last].Namespace != need.Namespace || n.Needs[last].Service != need.Service {
			n.Needs = append(n.Needs, need)
		}
		last := &n.Needs[len(n.Needs)-1]
		last.Callers = append(last.Callers, call.Caller)
	}
}
