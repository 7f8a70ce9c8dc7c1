package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// findStranded lists the protected and excluded pods for which the scheduler has found no node.
func (e *Evaluation) findStranded() (stranded []*placement.Pod) {
	if e.cluster == nil || !slices.ContainsFunc(e.Config.Schedules, WantsPools) {
		return nil
	}
	neverSleeps := func(*sleeprule.Object, *placement.Pod) bool { return false }
	for _, pod := range e.cluster.Pods {
		if pod.Unschedulable && !pod.GoesWithNode() && e.podStanding(pod, e.above(pod.Workload()), e.Time, neverSleeps).Protected != "" {
			stranded = append(stranded, pod)
		}
	}
	return stranded
}

// wakeForStranded wakes a pool that could give such a pod a node. Once the pod runs there, it keeps the pool up by itself.
func (e *Evaluation) wakeForStranded(
	verdict decide.Verdict, provider v1alpha1.Provider, name string, nodes placement.Template,
) decide.Verdict {
	if !verdict.Asleep || len(e.stranded) == 0 {
		return verdict
	}
	// In mid-drain the pod may be one that is being moved. A wake would end that drain, and the next would evict it again at once.
	draining := e.pools != nil && slices.ContainsFunc(e.pools.Pools, func(pool Pool) bool {
		return pool.Status.Provider == provider && pool.Status.Name == name && pool.Status.Phase == v1alpha1.PhaseFallingAsleep
	})
	if draining || e.forces(verdict, provider, name) {
		return verdict
	}
	var waiting []string
	for _, pod := range e.stranded {
		if nodes.MayRunPod(pod) {
			waiting = append(waiting, pod.Workload().String())
		}
	}
	if len(waiting) > 0 {
		verdict.Asleep, verdict.Blocked, verdict.Reason = false, "", ReasonWorkloadsAwake
		verdict.Message = slices.Min(waiting) + " never sleeps, and has a pod with no node"
	}
	return verdict
}
