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
	// free has what is left on each node, and running counts the pods of each size.
	free    []placement.Load
	running map[placement.Load]int64
	load    float64
	// byRequest is true where the pods are billed, and not the nodes.
	byRequest bool
	now       bill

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

func billOf(machines []Machines, book prices.Book) (b bill) {
	for _, m := range machines {
		b = b.plus(bill{1, book.Node(m.Machine).Hourly}, float64(m.Count))
	}
	return b
}

type pools map[string]*pool

func (all pools) named(name string) *pool {
	if all[name] == nil {
		all[name] = &pool{name: name, running: map[placement.Load]int64{}}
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
		all.named(node.Pool()).add(node, prices.MachineOf(node), in.Cluster.PodsOn(node.Name), in.Prices)
	}
	return all
}

func (p *pool) add(node placement.Node, machine prices.Machine, pods []*placement.Pod, book prices.Book) {
	var used placement.Load
	for _, pod := range pods {
		if pod.Terminating {
			continue
		}
		if used = used.Plus(pod.Load(), 1); !pod.GoesWithNode() {
			p.running[pod.Load()]++
			p.load += prices.Weight(pod.Load())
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
}

// isDrained reports whether turndown is taking the pool's nodes, or would if nothing kept them.
func (p *pool) isDrained() bool {
	return p.sleep != nil && (p.sleep.Rest == nil || p.sleep.Rest.Reason != ReasonHold)
}

// demand is what would run here if nothing slept.
func (p *pool) demand() float64 { return p.load + p.asleep }

// room is the load that the nodes hold before another is needed. Their free room takes the pods
// that sleep, and then more like all of them, so that gaps which no such pod fits count as full.
func (p *pool) room() float64 {
	const maxRounds = 32
	free, room, asleep := slices.Clone(p.free), p.load, map[placement.Load]int64{}
	fill := func(pods map[placement.Load]int64) (fitted bool) {
		fitted = true
		for _, size := range slices.SortedFunc(maps.Keys(pods), largestFirst) {
			left := pods[size]
			for i := 0; i < len(free) && left > 0; i++ {
				count := free[i].Holds(size, left)
				free[i], left = free[i].Plus(size, -count), left-count
			}
			room, fitted = room+prices.Weight(size)*float64(pods[size]-left), fitted && left == 0
		}
		return fitted
	}
	all := maps.Clone(p.running)
	for _, s := range p.sleepers {
		size := s.load.Times(1 / float64(s.load.Pods))
		asleep[size], all[size] = asleep[size]+s.load.Pods, all[size]+s.load.Pods
	}
	for round, fitted := 0, fill(asleep); fitted && round < maxRounds; round++ {
		fitted = fill(all)
	}
	return room
}

func largestFirst(a, b placement.Load) int {
	return cmp.Or(cmp.Compare(prices.Weight(b), prices.Weight(a)), cmp.Compare(b.MilliCPU, a.MilliCPU))
}
