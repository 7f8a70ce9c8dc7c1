package decide

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Spares says who has asked that an object go on running, or nothing. Such an object must not lose its last node either.
// Being in kube-system, or selected by no schedule, is no such request: no pool could ever sleep.
func (c *Config) Spares(object *target.Object) string {
	scope := c.scope(object.Namespace)
	switch {
	case scope.protectedBy != nil:
		return "a policy protects its namespace"
	case object.Excluded:
		return "it is marked " + v1alpha1.ExcludeKey
	case scope.namespace.Excluded:
		return "its namespace is marked " + v1alpha1.ExcludeKey
	}
	for _, schedule := range slices.Concat(c.clusterSchedules, c.localSchedules[object.Namespace]) {
		if schedule.Workloads != nil && schedule.Workloads.InNamespace(scope.namespace) && schedule.Workloads.Excludes(object, scope.namespace) {
			return "schedule " + schedule.Name + " excludes it"
		}
	}
	return ""
}

// Forces reports whether the schedule has a pool drained whatever runs on it.
func (s *Schedule) Forces(provider v1alpha1.Provider, name string) bool {
	return slices.ContainsFunc(s.Source.Spec.NodePools, func(pool v1alpha1.NodePool) bool {
		return pool.Force && namesPool(pool, provider, name)
	})
}

func namesPool(pool v1alpha1.NodePool, provider v1alpha1.Provider, name string) bool {
	return (pool.Provider == "" || pool.Provider == provider) && target.Globs{pool.Name}.Match(name)
}
