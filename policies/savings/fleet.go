package savings

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

// Fleet is a pool when it was most awake. It holds machines and not money, so that a new price applies to both sides.
type Fleet struct {
	At time.Time `json:"at"`
	// Machines are those that it needed with nothing asleep, and Surplus those that its autoscaler was about to remove anyway.
	Machines  []Machines         `json:"machines,omitempty"`
	Surplus   []Machines         `json:"surplus,omitempty"`
	Template  placement.Template `json:"template"`
	ByRequest bool               `json:"byRequest,omitempty"`
	// Load is what ran there, and Awake its share of what would have.
	Load  float64 `json:"load"`
	Awake float64 `json:"awake"`
	// Room is the load from which an autoscaler adds nodes, if there is one. Capacity is what as many nodes again would hold, if that is more.
	Room     float64 `json:"room,omitempty"`
	Capacity float64 `json:"capacity,omitempty"`
	// OtherDemand and OtherCost are those of all the other pools, with nothing asleep.
	OtherDemand float64 `json:"otherDemand,omitempty"`
	OtherCost   float64 `json:"otherCost,omitempty"`
	// Namespaces are those that had pods in it. They tell load that has moved from load that has ended.
	Namespaces map[string]Spread `json:"namespaces,omitempty"`
}

// Spread is a namespace's demand in one pool, and in all others.
type Spread struct {
	Here      float32 `json:"here"`
	Elsewhere float32 `json:"elsewhere,omitempty"`
}

func (all pools) spread(p *pool, namespace string) Spread {
	var elsewhere float64
	for _, other := range all {
		if other != p {
			elsewhere += other.byNamespace[namespace]
		}
	}
	return Spread{float32(p.byNamespace[namespace]), float32(elsewhere)}
}

// moved is the demand that a pool has lost since it was this fleet, and that the same namespaces have gained in other pools.
func (f Fleet) moved(p *pool, all pools) (sum float64) {
	for namespace, was := range f.Namespaces {
		if lost := was.Here - float32(p.byNamespace[namespace]); lost > 0 {
			sum += float64(max(0, min(lost, all.spread(p, namespace).Elsewhere-was.Elsewhere)))
		}
	}
	return sum
}

// scale says how many such fleets a demand would take.
func (f Fleet) scale(demand float64) float64 {
	switch capacity := max(f.Room, f.Capacity); {
	case demand < f.Load:
		return demand / f.Load
	case capacity > 0:
		return 1 + max(0, demand-f.Room)/capacity
	}
	return 1
}

// fleet is the pool as it is.
func (p *pool) fleet(now time.Time) Fleet {
	return Fleet{
		At: now, Machines: p.machines, Template: placement.NewTemplate(p.nodes), ByRequest: p.byRequest, Load: p.load, Awake: p.awake(),
	}
}

// settle leaves in the fleet of an autoscaled pool the nodes that stay, and of the others as many as its sleepers need.
func (f *Fleet) settle(p *pool, fates []placement.Fate, in *Inputs) {
	needed, surplus := newPool(p.name), newPool(p.name)
	for _, fate := range fates {
		if !fate.Goes {
			needed.add(fate.Node, fate.Pods, in.Prices)
		}
	}
	waiting := p.sleepingPods()
	f.Room = p.load + waiting.place(needed.free)
	for _, fate := range fates {
		if !fate.Goes {
			continue
		}
		daemons := slices.DeleteFunc(slices.Clone(in.Cluster.PodsOn(fate.Node.Name)), func(pod *placement.Pod) bool {
			return !pod.GoesWithNode()
		})
		free := []placement.Load{fate.Node.Room().Plus(loadOf(daemons), -1)}
		if placed := waiting.place(free); placed > 0 {
			needed.add(fate.Node, daemons, in.Prices)
			f.Room, needed.free[len(needed.free)-1] = f.Room+placed, free[0]
		} else {
			surplus.add(fate.Node, daemons, in.Prices)
		}
	}
	f.Machines, f.Surplus = needed.machines, surplus.machines

	// What is still free takes more pods like the pool's, so that gaps which no such pod fits count as full.
	const maxRounds = 32
	all := p.sleepingPods()
	for size, count := range p.running {
		all[size] += count
	}
	for round := 0; len(waiting) == 0 && round < maxRounds; round++ {
		waiting = maps.Clone(all)
		f.Room += waiting.place(needed.free)
	}
	if fills := all.load().Fills(needed.room); fills > 0 {
		f.Capacity = p.demand() * fullNode / fills
	}
}

// podSizes counts pods by what each requests.
type podSizes map[placement.Load]int64

func (p *pool) sleepingPods() podSizes {
	pods := podSizes{}
	for _, s := range p.sleepers {
		pods[s.load.Times(1/float64(s.load.Pods))] += s.load.Pods
	}
	return pods
}

func (pods podSizes) load() (sum placement.Load) {
	for size, count := range pods {
		sum = sum.Plus(size, count)
	}
	return sum
}

// place moves the pods that fit into the free room of some nodes, the largest first, and returns their weight.
func (pods podSizes) place(free []placement.Load) (weight float64) {
	for _, size := range slices.SortedFunc(maps.Keys(pods), largestFirst) {
		left := pods[size]
		for i := 0; i < len(free) && left > 0; i++ {
			count := free[i].Holds(size, left)
			free[i], left = free[i].Plus(size, -count), left-count
		}
		weight += prices.Weight(size) * float64(pods[size]-left)
		if pods[size] = left; left == 0 {
			delete(pods, size)
		}
	}
	return weight
}

func largestFirst(a, b placement.Load) int {
	return cmp.Or(cmp.Compare(prices.Weight(b), prices.Weight(a)), cmp.Compare(b.MilliCPU, a.MilliCPU))
}
