package plan

import (
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
)

// Pool is a node pool, with its nodes now.
type Pool struct {
	Provider v1alpha1.Provider
	Name     string
	placement.Pool
	// AwakeNodes counts its nodes while awake, by instance type.
	AwakeNodes map[string]int32
	Template   placement.Template
}

func (p Pool) nodesRemoved(size int32) map[string]int32 {
	removed := map[string]int32{}
	for _, instanceType := range slices.Sorted(maps.Keys(p.AwakeNodes)) {
		kept := min(size, p.AwakeNodes[instanceType])
		removed[instanceType], size = p.AwakeNodes[instanceType]-kept, size-kept
	}
	return removed
}

// guard tries each sleep of a pool or a database on what runs now, and takes out those that would not happen.
func (p playback) guard(cluster Cluster, look *evaluate.Evaluation) {
	if cluster.Running == nil {
		return
	}
	for i := range p.databases {
		if t := &p.databases[i]; len(t.sleeps) > 0 {
			t.keptBy = look.JobsUsing(t.verdict.Selecting)
		}
	}
	wanted := slices.Clone(p.pools)
	for i, pool := range cluster.Pools {
		t := &p.pools[i]
		t.sleeps = nil
		for _, s := range wanted[i].sleeps {
			available := slices.DeleteFunc(slices.Clone(cluster.Running.Nodes), func(node placement.Node) bool { return !node.TakesPods() })
			for j, other := range cluster.Pools {
				if j != i && wanted[j].asleep().Contains(s.From) {
					available = placement.Without(available, placement.Names(other.Nodes))
				}
			}
			guards := look.GuardsAt(cluster.Running, evaluate.Self{Namespace: look.Config.Inputs.SystemNamespace}, pool.Provider, pool.Name, s.From)
			t.drain(cluster.Running, pool, s, available, guards)
		}
		slices.Sort(t.evicts)
		t.evicts = slices.Compact(t.evicts)
	}
}

// drain adds as much of a pool's sleep as the guards allow.
func (t *track) drain(running *placement.Cluster, pool Pool, s sleep, available []placement.Node, guards placement.Guards) {
	for _, keep := range running.Foresee(pool.Pool, s.size, available, guards).Keeps {
		if !slices.Contains(t.keptBy, keep) {
			t.keptBy = append(t.keptBy, keep)
		}
	}
	withJobs := guards.Standing
	guards.Standing = func(pod *placement.Pod) placement.Standing {
		standing := withJobs(pod)
		standing.Sleeps = standing.Sleeps || pod.Batch && !guards.Force
		return standing
	}
	shrink := running.Foresee(pool.Pool, s.size, available, guards)
	if shrink.StaysUp {
		return
	}
	s.removed = pool.nodesRemoved(s.size)
	if len(shrink.Keeps) > 0 {
		s.removed = pool.nodesRemoved(int32(len(pool.Nodes) - len(shrink.Leaving)))
	}
	t.sleeps = append(t.sleeps, s)
	for _, pod := range shrink.Evicts() {
		t.evicts = append(t.evicts, pod.Namespace+"/"+pod.Name)
	}
}
