package savings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

// pool is one node pool at one time. Loads are weights, and leave out DaemonSets, which come and go with their nodes.
type pool struct {
	name     string
	nodes    []placement.Node
	machines []Machines
	// room is what all its nodes have for pods, and free what is left on each.
	room    placement.Load
	free    []placement.Load
	running podSizes
	load    float64
	// byNamespace splits its demand.
	byNamespace map[string]float64
	// byRequest is true where the pods are billed, and not the nodes.
	byRequest bool
	now       bill
	// spilled is what other pools would launch for the pods that a forecast drains from it.
	spilled bill

	sleepers []part
	asleep   float64
	sleep    *PoolSleep
}

// part is the pods that a sleeper had in one pool.
type part struct {
	*Sleeper
	load placement.Load
}

// Machines are some of one kind.
type Machines struct {
	prices.Machine
	Count int `json:"count"`
}

// bill is some nodes, with what an hour of them costs.
type bill struct{ nodes, money float64 }

func (b bill) plus(other bill, times float64) bill {
	return bill{b.nodes + other.nodes*times, b.money + other.money*times}
}

func (b bill) atLeast(other bill) bill {
	return bill{max(b.nodes, other.nodes), max(b.money, other.money)}
}

func billOf(machines []Machines, book prices.Book) (b bill) {
	for _, m := range machines {
		b = b.plus(bill{1, book.Node(m.Machine).Hourly}, float64(m.Count))
	}
	return b
}

func newPool(name string) *pool {
	return &pool{name: name, running: podSizes{}, byNamespace: map[string]float64{}}
}

type pools map[string]*pool

func (all pools) named(name string) *pool {
	if all[name] == nil {
		all[name] = newPool(name)
	}
	return all[name]
}

// sorted has a fixed order, so that the same cluster gives the very same sums.
func (all pools) sorted() []*pool {
	return slices.SortedFunc(maps.Values(all), func(a, b *pool) int { return cmp.Compare(a.name, b.name) })
}

// poolsNow is the cluster as it is.
func poolsNow(in *Inputs) pools {
	all := pools{}
	for _, node := range in.Cluster.Nodes {
		all.named(node.Pool()).add(node, in.Cluster.PodsOn(node.Name), in.Prices)
	}
	return all
}

func (p *pool) add(node placement.Node, pods []*placement.Pod, book prices.Book) {
	var used placement.Load
	machine := prices.MachineOf(node)
	p.room = p.room.Plus(node.Room(), 1)
	for _, pod := range pods {
		if pod.Terminating {
			continue
		}
		if used = used.Plus(pod.Load(), 1); pod.GoesWithNode() {
			p.room = p.room.Plus(pod.Load(), -1)
		} else {
			p.running[pod.Load()]++
			weight := prices.Weight(pod.Load())
			p.load += weight
			p.byNamespace[pod.Namespace] += weight
		}
	}
	p.nodes, p.free = append(p.nodes, node), append(p.free, node.Room().Plus(used, -1))
	if machine.ByRequest {
		p.byRequest, p.now.money = true, p.now.money+book.Node(prices.Requests(used)).Hourly
		return
	}
	p.now = p.now.plus(bill{1, book.Node(machine).Hourly}, 1)
	if i := slices.IndexFunc(p.machines, func(m Machines) bool { return m.Machine == machine }); i >= 0 {
		p.machines[i].Count++
	} else {
		p.machines = append(p.machines, Machines{machine, 1})
	}
}

func (p *pool) addSleeper(s *Sleeper, load placement.Load) {
	p.sleepers, p.asleep = append(p.sleepers, part{s, load}), p.asleep+prices.Weight(load)
	p.byNamespace[s.Namespace] += prices.Weight(load)
}

// isDrained reports whether turndown is taking the pool's nodes, or would if nothing kept them.
func (p *pool) isDrained() bool {
	return p.sleep != nil && (p.sleep.Rest == nil || p.sleep.Rest.Reason != ReasonHold)
}

// demand is what would run here if nothing slept.
func (p *pool) demand() float64 { return p.load + p.asleep }

// awake is the share of that which runs.
func (p *pool) awake() float64 {
	if p.asleep == 0 {
		return 1
	}
	return p.load / p.demand()
}
