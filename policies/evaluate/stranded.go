package evaluate

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// findStranded lists the protected and excluded pods for which the scheduler has found no node.
func (s *Evaluation) findStranded() (stranded []*placement.Pod) {
	if s.cluster == nil || !slices.ContainsFunc(s.Config.Schedules, WantsPools) {
		return nil
	}
	neverSleeps := func(*sleeprule.Object, *placement.Pod) bool { return false }
	for _, pod := range s.cluster.Pods {
		if pod.Unschedulable && !pod.GoesWithNode() && s.podStanding(pod, s.above(pod.Workload()), s.Time, neverSleeps).Protected != "" {
			stranded = append(stranded, pod)
		}
	}
	return stranded
}

// wakeForStranded wakes a pool that could give such a pod a node. Once the pod runs there, it keeps the pool up by itself.
func (s *Evaluation) wakeForStranded(verdict decide.Verdict, provider v1alpha1.Provider, name string, nodes placement.Template) decide.Verdict {
	if !verdict.Asleep || len(s.stranded) == 0 {
		return verdict
	}
	// In mid-drain the pod may be one that is being moved. A wake would end that drain, and the next would evict it again at once.
	draining := s.pools != nil && slices.ContainsFunc(s.pools.Pools, func(pool Pool) bool {
		return pool.Status.Provider == provider && pool.Status.Name == name && pool.Status.Phase == v1alpha1.PhaseFallingAsleep
	})
	if draining || s.forces(verdict, provider, name) {
		return verdict
	}
	var waiting []string
	for _, pod := range s.stranded {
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
