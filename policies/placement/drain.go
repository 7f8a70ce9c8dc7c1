package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Drain is the removal of some nodes.
type Drain struct {
	*Cluster
	Guards
	Leaving []Node
	// Staying are the nodes that take pods, and are not about to go too. Some may be only planned.
	Staying []Node
}

// Keeps lists what the drain would harm. It may go ahead only if there is nothing.
func (d Drain) Keeps() []Keep {
	_, stranded := d.relocate(false)
	return sorted(append(d.Pins(d.Leaving, d.Guards), stranded...))
}

// spare returns the part of the drain that harms nothing, and what keeps the other nodes.
func (d Drain) spare() (Drain, []Keep) {
	pins := d.Pins(d.Leaving, d.Guards)
	for _, pin := range pins {
		d = d.keeping(pin.Node)
	}
	d, stranded := d.relocate(true)
	return d, sorted(append(pins, stranded...))
}

// keeping returns the drain without one node, which then has room for others' pods.
func (d Drain) keeping(name string) Drain {
	i := slices.IndexFunc(d.Leaving, func(node Node) bool { return node.Name == name })
	if i < 0 {
		return d
	}
	if d.Leaving[i].TakesPods() {
		d.Staying = append(slices.Clip(d.Staying), d.Leaving[i])
	}
	d.Leaving = slices.Concat(d.Leaving[:i], d.Leaving[i+1:])
	return d
}

// relocate finds another place for each pod that must go on running, the essentials first, and lists those that have none.
// With nodeByNode, such a pod's node stays, and the drain that is returned is what remains.
func (d Drain) relocate(nodeByNode bool) (_ Drain, stranded []Keep) {
	all, leaving := d.Leaving, Names(d.Leaving)
	scheduler := d.NewScheduler(func(pod *Pod) bool { return leaving.Has(pod.Node) || d.leaves(pod) })
	moved := sets.New[*Pod]()
	move := func(pod *Pod, reason Reason, why string) {
		from := d.dependsOn(pod, scheduler)
		if from == "" || moved.Has(pod) {
			return
		}
		moved.Insert(pod)
		switch {
		case !pod.HasOwner(): // nothing would replace it
		case reason == ReasonProtected && pod.Node != "" && scheduler.spec(pod).ignoresCordons():
			why = pod.Workload().String() + " tolerates a cordon, so an eviction may not move it, and " + d.Standing(pod).Protected
		default:
			if _, placed := scheduler.Place(pod, d.Staying); placed {
				return
			}
		}
		stranded = append(stranded, keep(from, pod.Workload().String(), reason, why))
		if nodeByNode {
			d = d.keeping(from)
			leaving.Delete(from)
			scheduler.forget(from)
		}
	}
	for _, essential := range d.Essentials {
		if pod := d.dependent(essential, scheduler); pod != nil {
			move(pod, ReasonLastPlace, "it is the last place for "+essential.What)
		}
	}
	for _, node := range append(slices.Clip(all), Node{}) { // the nameless node has the pods that wait for one
		for _, pod := range d.PodsOn(node.Name) {
			switch reason, _ := d.pin(pod); {
			case d.Force:
			case reason == ReasonRunningJob && pod.Node == "":
				move(pod, reason, pod.Workload().String()+" has not finished, and its next pod fits on no node that stays")
			case reason == "" && d.mustRun(pod):
				move(pod, ReasonProtected, pod.Workload().String()+" fits on no node that stays, and "+d.Standing(pod).Protected)
			}
		}
	}
	return d, stranded
}

// dependsOn names the leaving node that a pod runs on, or waits for, if there is one.
func (d Drain) dependsOn(pod *Pod, scheduler *Scheduler) string {
	for _, node := range d.Leaving {
		if pod.Node == node.Name || pod.Node == "" && scheduler.Admits(pod, node) {
			return node.Name
		}
	}
	return ""
}

// settled reports whether an essential has a Ready pod on a node that stays.
func (d Drain) settled(essential Essential) bool {
	return slices.ContainsFunc(essential.Pods, func(pod *Pod) bool { return pod.Ready && d.stays(pod.Node) })
}

func (d Drain) stays(name string) bool {
	return slices.ContainsFunc(d.Staying, func(node Node) bool { return node.Name == name })
}

// dependent returns a pod that needs the leaving nodes, unless the essential can do without them.
func (d Drain) dependent(essential Essential, scheduler *Scheduler) *Pod {
	i := slices.IndexFunc(essential.Pods, func(pod *Pod) bool { return d.dependsOn(pod, scheduler) != "" })
	if i < 0 || d.settled(essential) {
		return nil
	}
	return essential.Pods[i]
}

// Evicts lists the pods that the drain would evict.
func (d Drain) Evicts() (pods []*Pod) {
	for _, node := range d.Leaving {
		for _, pod := range d.PodsOn(node.Name) {
			if !pod.GoesWithNode() && !d.leaves(pod) {
				pods = append(pods, pod)
			}
		}
	}
	slices.SortFunc(pods, comparePods)
	return pods
}

// Blocks lists the PodDisruptionBudgets that forbid one of the evictions now. A real drain waits for those, and asks the API server.
func (d Drain) Blocks() (keeps []Keep) {
	for _, pod := range d.Evicts() {
		if budget, forbids := d.forbidding(pod); forbids {
			keeps = append(keeps, budget.keep(pod))
		}
	}
	return sorted(keeps)
}
