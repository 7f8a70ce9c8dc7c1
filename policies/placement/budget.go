package placement

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Budget is what is kept of a PodDisruptionBudget.
type Budget struct {
	types.NamespacedName
	selector labels.Selector
	// forReady and forUnready say whether it allows the eviction of such a pod now.
	forReady, forUnready bool
}

// NewBudget trims a budget.
func NewBudget(budget *policyv1.PodDisruptionBudget) (Budget, bool) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	return Budget{
		NamespacedName: types.NamespacedName{Namespace: budget.Namespace, Name: budget.Name}, selector: selector,
		forReady: budget.Status.DisruptionsAllowed > 0, forUnready: always || budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy,
	}, err == nil && budget.Spec.Selector.Size() <= maxPartBytes
}

// forbidding returns a budget that forbids a pod's eviction. The API server evicts no pod that two budgets cover.
func (c *Cluster) forbidding(pod *Pod) (Budget, bool) {
	covered := false
	for _, budget := range c.index().budgets[pod.Namespace] {
		if !budget.selector.Matches(pod.Labels) {
			continue
		}
		if covered || pod.Ready && !budget.forReady || !pod.Ready && !budget.forUnready {
			return budget, true
		}
		covered = true
	}
	return Budget{}, false
}
