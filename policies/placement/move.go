package placement

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Moves takes the pods that must go on running off a drain's nodes, ahead of all others, so that none takes their room.
// An evicted pod's successor may not exist yet, so it remembers what it waits for. The zero value is ready to use.
type Moves struct {
	essentials sets.Set[string]
	// protected has what each workload had when it was first seen, and must have again.
	protected map[target.Ref]replicas
}

// replicas counts the pods of a workload that have a node, and those of them that are Ready.
type replicas struct{ scheduled, ready int }

func (r replicas) covers(other replicas) bool {
	return r.scheduled >= other.scheduled && r.ready >= other.ready
}

// Next takes the drain as it is now. It returns the pods to evict, and names something that has yet to arrive elsewhere.
// When there is nothing, the other pods may be evicted.
func (m *Moves) Next(d Drain) (evict []*Pod, awaited string) {
	if m.essentials == nil {
		m.essentials, m.protected = sets.New[string](), map[target.Ref]replicas{}
	}
	if evict = m.nextEssentials(d); len(m.essentials) > 0 {
		return evict, sets.List(m.essentials)[0]
	}
	return m.nextProtected(d)
}

// Protected reports whether the essentials have moved, so that Next has come to the protected pods.
func (m *Moves) Protected() bool { return len(m.essentials) == 0 }

func (m *Moves) nextEssentials(d Drain) (evict []*Pod) {
	scheduler := d.NewScheduler(d.leaves)
	for _, essential := range d.Essentials {
		if d.settled(essential) {
			m.essentials.Delete(essential.What)
		}
		pod := d.dependent(essential, scheduler)
		if pod == nil {
			continue
		}
		m.essentials.Insert(essential.What)
		// One replica is enough, and a budget may allow no more.
		onItsWay := slices.ContainsFunc(essential.Pods, func(pod *Pod) bool { return pod.Node == "" || d.stays(pod.Node) })
		if !onItsWay && !slices.Contains(evict, pod) {
			evict = append(evict, pod)
		}
	}
	return evict
}

// nextProtected moves one pod of a workload at a time, so that its other replicas go on serving.
func (m *Moves) nextProtected(d Drain) (evict []*Pod, awaited string) {
	next := map[target.Ref]*Pod{}
	for _, pod := range d.Evicts() {
		if workload := pod.Workload(); d.mustRun(pod) {
			next[workload] = pod
			if _, seen := m.protected[workload]; !seen {
				m.protected[workload] = d.replicasOf(workload)
			}
		}
	}
	var moving []string
	for workload, before := range maps.Clone(m.protected) {
		whole := d.replicasOf(workload).covers(before)
		switch pod := next[workload]; {
		case whole && pod == nil:
			delete(m.protected, workload)
			continue
		case whole:
			evict = append(evict, pod)
		}
		moving = append(moving, workload.String())
	}
	if len(moving) == 0 {
		return nil, ""
	}
	slices.SortFunc(evict, comparePods)
	return evict, slices.Min(moving)
}

func (c *Cluster) replicasOf(workload target.Ref) (r replicas) {
	for _, pod := range c.PodsIn(workload.Namespace) {
		if pod.Workload() == workload && pod.Node != "" && !pod.Terminating {
			r.scheduled++
			if pod.Ready {
				r.ready++
			}
		}
	}
	return r
}
