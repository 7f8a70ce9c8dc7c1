package savings

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

// The reasons that are turndown's own, beside those of the package placement.
const (
	// ReasonHold is a workload that is held awake, and ReasonPoolAwake a pool that is kept from its sleep.
	ReasonHold      placement.Reason = "Hold"
	ReasonPoolAwake placement.Reason = "PoolAwake"
)

// fullNode is the share of a node from which its pods need all of it. No scheduler packs much tighter.
const fullNode = 0.85

var titles = map[placement.Reason]string{
	ReasonHold:                    "Something is kept awake",
	ReasonPoolAwake:               "A pool is kept from sleeping",
	placement.ReasonLastPlace:     "Waking needs something that runs there",
	placement.ReasonProtected:     "A protected application has no other place",
	placement.ReasonDoNotDisrupt:  "Something is marked not to be moved",
	placement.ReasonNoOwner:       "Something that nothing restarts would be lost",
	placement.ReasonLosesData:     "An application would lose data",
	placement.ReasonRunningJob:    "A job is running",
	placement.ReasonLocalVolume:   "Data is on the machine's own disk",
	placement.ReasonZonalVolume:   "A disk is tied to a zone",
	placement.ReasonBudget:        "A disruption budget allows no move",
	placement.ReasonNoAutoscaler:  "Nothing removes idle machines",
	placement.ReasonScaleDownOff:  "The autoscaler is set not to remove machines",
	placement.ReasonPoolMinimum:   "A pool is at its minimum size",
	placement.ReasonPoolBudget:    "The autoscaler may remove nothing at this hour",
	placement.ReasonOnlyWhenEmpty: "The autoscaler removes only empty machines",
	placement.ReasonThreshold:     "The autoscaler takes the machine for busy",
	placement.ReasonDaemonSets:    "Agents alone make the machine look busy",
	placement.ReasonSystemPod:     "A part of the system may not be moved",
	placement.ReasonLocalStorage:  "An application keeps files on the machine",
	placement.ReasonNoOtherPlace:  "An application fits on no other machine",
	placement.ReasonPace:          "The autoscaler takes its time",
}

// Title puts a reason in plain words, which name nothing.
func Title(reason placement.Reason) string {
	if title, known := titles[reason]; known {
		return title
	}
	return string(reason)
}

// Node is one node, with what keeps it.
type Node struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Machine is its key in a policy's nodeHour.
	Machine string `json:"machine"`
	prices.Price
	// StaysUp is false for a node that is about to go, or would.
	StaysUp bool `json:"staysUp"`
	// KeptBy has the main cause first. It is empty where nothing sleeps in the node's pool.
	KeptBy []placement.Keep `json:"keptBy,omitempty"`
	// Unneeded is the share of it that its pods do not need.
	Unneeded float64 `json:"unneeded"`
}

// Nodes says what keeps each node now, whether or not anything sleeps in its pool.
func Nodes(in Inputs, baseline Baseline) []Node {
	all, weighed := baseline.observe(&in), map[string]bool{}
	for name, p := range all {
		weighed[name] = !p.byRequest
	}
	return explain(in.Cluster.Consolidate(placement.Consolidation{Now: in.Now, Pools: weighed, Held: in.isHeld, Thorough: true}), all, &in)
}

// affected names the pools that could save something: those that sleep, or in which something sleeps or is held awake.
func affected(all pools, in *Inputs) map[string]bool {
	names := map[string]bool{}
	for name, p := range all {
		if !p.byRequest && (p.asleep > 0 || p.sleep != nil || p.firstHold(in) != nil) {
			names[name] = true
		}
	}
	return names
}

func (p *pool) firstHold(in *Inputs) *placement.Keep {
	for _, node := range p.nodes {
		if hold := holdOn(node, in); hold != nil {
			return hold
		}
	}
	return nil
}

func holdOn(node placement.Node, in *Inputs) *placement.Keep {
	for _, pod := range in.Cluster.PodsOn(node.Name) {
		if hold := in.hold(pod); hold != nil {
			return hold
		}
	}
	return nil
}

func explain(fates []placement.Fate, all pools, in *Inputs) []Node {
	nodes, rests := make([]Node, len(fates)), map[*pool]*placement.Keep{}
	for _, p := range all {
		if p.sleep == nil || p.sleep.Rest == nil {
			continue
		}
		// A hold that keeps one workload awake keeps its whole pool up.
		if rests[p] = p.sleep.Rest; rests[p].Reason == ReasonHold && p.firstHold(in) != nil {
			rests[p] = p.firstHold(in)
		}
	}
	for i, fate := range fates {
		p, machine := all[fate.Node.Pool()], prices.MachineOf(fate.Node)
		node := Node{
			Name: fate.Node.Name, Pool: p.name, Machine: machine.Name(), Price: in.Prices.Node(machine), StaysUp: !fate.Goes,
			KeptBy: p.keeps(fate, rests[p], in),
		}
		held := len(node.KeptBy) > 0 && node.KeptBy[0].Reason == ReasonHold
		node.Unneeded = unneeded(fate.Node, in.Cluster.PodsOn(node.Name), func(pod *placement.Pod) bool { return held && in.isHeld(pod) })
		if machine.ByRequest {
			node.Price, node.Unneeded = in.Prices.Node(prices.Requests(loadOf(in.Cluster.PodsOn(node.Name)))), 0
		}
		nodes[i] = node
	}
	return nodes
}

// keeps puts our own causes before the autoscaler's, since without them the node would go whatever that does.
func (p *pool) keeps(fate placement.Fate, rest *placement.Keep, in *Inputs) (keeps []placement.Keep) {
	if p.sleep != nil {
		keeps = slices.DeleteFunc(slices.Clone(p.sleep.Keeps), func(k placement.Keep) bool { return k.Node != fate.Node.Name })
	}
	if hold := holdOn(fate.Node, in); len(keeps) == 0 && hold != nil && (fate.OnlyHeld || rest != nil && rest.Reason == ReasonHold) {
		keeps = append(keeps, *hold)
	} else if len(keeps) == 0 && rest != nil && !fate.Goes {
		keeps = append(keeps, *rest)
	}
	for _, keep := range fate.Keeps {
		known := slices.ContainsFunc(keeps, func(k placement.Keep) bool { return k.Object == keep.Object && k.Reason == keep.Reason })
		// A pool that turndown drains needs no autoscaler.
		if !known && (p.sleep == nil || keep.Reason != placement.ReasonNoAutoscaler || len(keeps) == 0) {
			keeps = append(keeps, keep)
		}
	}
	for i := range keeps {
		keeps[i].Node = fate.Node.Name
	}
	return keeps
}

func loadOf(pods []*placement.Pod) (load placement.Load) {
	for _, pod := range pods {
		load = load.Plus(pod.Load(), 1)
	}
	return load
}

// unneeded is the share of a node that its pods do not need. DaemonSets are the node's own overhead.
func unneeded(node placement.Node, pods []*placement.Pod, spare func(*placement.Pod) bool) float64 {
	room, needed := node.Room(), placement.Load{}
	for _, pod := range pods {
		switch {
		case pod.GoesWithNode():
			room = room.Plus(pod.Load(), -1)
		case !pod.Terminating && !spare(pod):
			needed = needed.Plus(pod.Load(), 1)
		}
	}
	return max(0, 1-needed.Fills(room)/fullNode)
}

// miss gives the node's unneeded part to its main cause.
func (n Node) miss(in *Inputs) []Miss {
	if len(n.KeptBy) == 0 || n.Unneeded == 0 {
		return nil
	}
	cause := n.KeptBy[0]
	return []Miss{{
		Owner: in.owner("", cause.Namespace()), Reason: cause.Reason, Object: cause.Object, Message: cause.Message, Cure: cause.Cure,
		NodeHours: n.Unneeded, Money: n.Unneeded * n.Hourly,
	}}
}
