package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Consolidation asks what the autoscalers make of a cluster.
type Consolidation struct {
	Now time.Time
	// Absent are pods that are taken to be gone. It may be nil.
	Absent func(*Pod) bool
	// Pools are those whose nodes are weighed. The others only take pods.
	Pools map[string]bool
	// Drained names nodes that turndown removes itself, whatever an autoscaler would do.
	Drained map[string]bool
	// Cured takes each cure to be applied, so that only a pod with no other place keeps its node.
	Cured bool
	// Held are pods that would be gone but for a hold. It may be nil.
	Held func(*Pod) bool
	// Thorough also looks for a pod with no other place on the nodes that something else keeps.
	Thorough bool
}

// Fate is what becomes of one node.
type Fate struct {
	Node Node
	// Goes is true if it is removed in the end. Keeps then has only the autoscaler's pace, if that is what it waits for.
	Goes bool
	// Keeps lists what keeps it, the main cause first. It is empty for a node that was not weighed.
	Keeps []Keep
	// Pods are those that it has in the end.
	Pods []*Pod
	// Stranded are those that a drain takes from it, and that no other node has room for.
	Stranded []*Pod
	// Replaceable is true if it stays only for lack of another place, and Karpenter would exchange it for a cheaper one.
	Replaceable bool
	// OnlyHeld is true if it stays, and without its held pods no setting and no pod would keep it from its autoscaler.
	OnlyHeld bool
}

// host is a node during a consolidation.
type host struct {
	Fate
	pool       string
	room, used Load
}

// Consolidate plays the autoscalers to their end: the emptiest node first, each goes if nothing
// keeps it and its pods fit on the nodes that are left. The fates are in the order of the cluster's nodes.
func (c *Cluster) Consolidate(q Consolidation) []Fate {
	s := c.NewScheduler(func(pod *Pod) bool { return pod.Terminating || q.Absent != nil && q.Absent(pod) })
	hosts, sizes := make([]*host, len(c.Nodes)), map[string]int{}
	for i, node := range c.Nodes {
		h := &host{Fate: Fate{Node: node}, pool: node.Pool(), room: node.Room()}
		for _, pod := range s.podsOn(node.Name) {
			h.used = h.used.Plus(pod.Load(), 1)
		}
		if h.Goes = q.Drained[node.Name]; !h.Goes {
			sizes[h.pool]++
		}
		hosts[i] = h
	}
	scalers := c.autoscalers()
	var candidates []*host
	for _, h := range hosts {
		if q.Pools[h.pool] && !h.Goes {
			if h.Keeps = c.keepsFrom(scalers[h.pool], h.Node, s.podsOn(h.Node.Name), q); len(h.Keeps) == 0 {
				candidates = append(candidates, h)
			}
		}
	}
	byFullness := func(a, b *host) int { return cmp.Compare(a.used.Fills(a.room), b.used.Fills(b.room)) }
	slices.SortStableFunc(candidates, byFullness)
	// Pods go first to the nodes that stay in any case, and then to the fullest, which are the last to go.
	targets := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !h.Node.TakesPods() || h.Goes || h.isCandidate(q) })
	for _, h := range slices.Backward(candidates) {
		if h.Node.TakesPods() {
			targets = append(targets, h)
		}
	}
	for _, h := range hosts {
		if h.Goes {
			s.evict(h, targets)
		}
	}
	for _, h := range candidates {
		scaler := scalers[h.pool]
		if !q.Cured && sizes[h.pool] <= scaler.minimum() {
			h.Keeps = []Keep{poolKeep(h.Node, ReasonPoolMinimum, fmt.Sprint("is at its minimum size of ", scaler.minimum()),
				"lower the minimum, or "+cureNamePool)}
		} else if stuck := s.vacate(h, targets, false); stuck != nil {
			keep := stuck.stuckKeep()
			keep.Node, h.Replaceable = h.Node.Name, h.Node.IsKarpenters()
			h.Keeps = []Keep{keep}
		} else {
			h.Goes = true
			sizes[h.pool]--
			if scaler != nil {
				h.Keeps = []Keep{scaler.pace(h.Node)}
			}
		}
	}
	fates := make([]Fate, len(hosts))
	for i, h := range hosts {
		if q.Pools[h.pool] && !h.Goes && q.Held != nil && slices.ContainsFunc(c.PodsOn(h.Node.Name), q.Held) && !h.has(ReasonPoolMinimum) {
			others := slices.DeleteFunc(slices.Clone(c.PodsOn(h.Node.Name)), func(pod *Pod) bool { return pod.Terminating || q.Held(pod) })
			h.OnlyHeld = len(c.keepsFrom(scalers[h.pool], h.Node, others, q)) == 0
		}
		if q.Pools[h.pool] && !h.Goes && q.Thorough && !h.has(ReasonNoOtherPlace) && !h.has(ReasonNoAutoscaler) {
			// To mend a setting that only its load sets off would not free it, so the pod comes first.
			if stuck := s.vacate(h, targets, true); stuck != nil && len(h.Keeps) == 1 && (h.has(ReasonThreshold) || h.has(ReasonOnlyWhenEmpty)) {
				h.Keeps = []Keep{stuck.stuckKeep(), h.Keeps[0]}
			} else if stuck != nil {
				h.Keeps = append(h.Keeps, stuck.stuckKeep())
			}
		}
		fates[i] = h.Fate
		fates[i].Pods = s.podsOn(h.Node.Name)
	}
	return fates
}

func (h *host) has(reason Reason) bool {
	return slices.ContainsFunc(h.Keeps, func(k Keep) bool { return k.Reason == reason })
}

func (p *Pod) stuckKeep() Keep {
	return p.keep(ReasonNoOtherPlace, "fits on no other node", "let it sleep, or let it share a node or have a smaller one")
}

func (h *host) isCandidate(q Consolidation) bool { return q.Pools[h.pool] && len(h.Keeps) == 0 }

func poolKeep(node Node, reason Reason, why, cure string) Keep {
	return Keep{Node: node.Name, Object: "NodePool/" + node.Pool(), Reason: reason, Message: "pool " + node.Pool() + " " + why, Cure: cure}
}

func (c *Cluster) keepsFrom(scaler autoscaler, node Node, pods []*Pod, q Consolidation) []Keep {
	switch {
	case node.Labels.Has("node-role.kubernetes.io/control-plane"):
		return []Keep{poolKeep(node, ReasonNoAutoscaler, "runs the control plane", "run what sleeps on other nodes")}
	case q.Cured:
		return nil
	case scaler == nil:
		return []Keep{poolKeep(node, ReasonNoAutoscaler, "has no autoscaler that turndown can see", cureNamePool+", or give it an autoscaler")}
	}
	return slices.Compact(scaler.keeps(c, node, pods, q.Now))
}

// movable lists the pods of a node that need another, the largest first. Those that were there from the start lead.
func movable(h *host, pods []*Pod) []*Pod {
	guest := func(pod *Pod) int { return slices.Index([]bool{pod.Node == h.Node.Name, true}, true) }
	pods = slices.DeleteFunc(slices.Clone(pods), (*Pod).GoesWithNode)
	slices.SortStableFunc(pods, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(guest(a), guest(b)), cmp.Compare(b.Load().Fills(h.room), a.Load().Fills(h.room)))
	})
	return pods
}

// move finds another node for a pod, in its own pool if it can. Counting first spares most nodes the scheduler's dearer rules.
func (s *Scheduler) move(pod *Pod, from *host, targets []*host) *host {
	var to *host
	load := pod.Load()
	_, placed := s.placeAmong(pod, func(yield func(Node) bool) {
		for _, ownPool := range []bool{true, false} {
			for _, to = range targets {
				fits := to != from && !to.Goes && to.used.MilliCPU+load.MilliCPU <= to.room.MilliCPU &&
					to.used.MemoryBytes+load.MemoryBytes <= to.room.MemoryBytes
				if fits && ownPool == (to.pool == from.pool) && !yield(to.Node) {
					return
				}
			}
		}
	})
	if !placed {
		return nil
	}
	to.used = to.used.Plus(load, 1)
	return to
}

// evict empties a node. A pod with no other place waits for one.
func (s *Scheduler) evict(h *host, targets []*host) {
	pods := s.podsOn(h.Node.Name)
	s.reset(h.Node.Name, nil)
	for _, pod := range movable(h, pods) {
		if s.move(pod, h, targets) == nil {
			h.Stranded = append(h.Stranded, pod)
		}
	}
}

// vacate empties a node, or else changes nothing and returns a pod that has no other place. A trial changes nothing either way.
func (s *Scheduler) vacate(h *host, targets []*host, trial bool) (stuck *Pod) {
	pods := s.podsOn(h.Node.Name)
	s.reset(h.Node.Name, nil)
	var takers []*host
	for _, pod := range movable(h, pods) {
		to := s.move(pod, h, targets)
		if to == nil {
			stuck = pod
			break
		}
		takers = append(takers, to)
	}
	if stuck != nil || trial {
		for _, to := range slices.Backward(takers) {
			present := s.podsOn(to.Node.Name)
			to.used = to.used.Plus(present[len(present)-1].Load(), -1)
			s.reset(to.Node.Name, present[:len(present)-1])
		}
		s.reset(h.Node.Name, pods)
	}
	return stuck
}
