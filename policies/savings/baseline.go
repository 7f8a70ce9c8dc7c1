package savings

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/target"
)

// baselineLife is the time over which a pool's baseline loses its claim to have been more awake.
// Without it, one namespace that sleeps for good would keep last year's nodes as the measure.
const baselineLife = 30 * 24 * time.Hour

// Baseline is what a measure remembers of the waking cluster. The zero value has seen nothing.
type Baseline struct {
	Pools map[string]Fleet `json:"pools,omitempty"`
	// Pods has what each workload's pods requested in each pool, with all that admission added to its template.
	Pods map[string]map[string]placement.Load `json:"pods,omitempty"`
}

// Fleet is a pool when it was most awake. It holds machines and not money, so that a new price applies to both sides.
type Fleet struct {
	At        time.Time          `json:"at"`
	Machines  []Machines         `json:"machines,omitempty"`
	Template  placement.Template `json:"template"`
	ByRequest bool               `json:"byRequest,omitempty"`
	// Load is what ran there, and Awake its share of what would have. Room is the load from which an autoscaler adds nodes, if there is one.
	Load  float64 `json:"load"`
	Awake float64 `json:"awake"`
	Room  float64 `json:"room,omitempty"`
	// OtherDemand and OtherCost are those of all the other pools, with nothing asleep.
	OtherDemand float64 `json:"otherDemand,omitempty"`
	OtherCost   float64 `json:"otherCost,omitempty"`
}

// scale says how many such fleets a demand would take.
func (f Fleet) scale(demand float64) float64 {
	switch {
	case demand < f.Load:
		return demand / f.Load
	case f.Room > 0:
		return max(1, demand/f.Room)
	}
	return 1
}

// Of returns what a measure needs to go on after a restart: the pools, and the pods of what sleeps.
func (b Baseline) Of(sleepers []Sleeper) Baseline {
	needed := Baseline{Pools: b.Pools, Pods: map[string]map[string]placement.Load{}}
	for _, s := range sleepers {
		if seen := b.Pods[s.String()]; seen != nil {
			needed.Pods[s.String()] = seen
		}
	}
	return needed
}

// observe returns the pools as they are, and takes those that are most awake for the baseline. It changes no map in place.
func (b *Baseline) observe(in *Inputs) pools {
	b.rememberPods(in)
	all := poolsNow(in)
	b.addSleep(all, in)
	elastic, fleets := in.Cluster.Elastic(), map[string]Fleet{}
	var renewed []*pool
	for _, p := range all.sorted() {
		before, known := b.Pools[p.name]
		awake := 1.0
		if p.asleep > 0 {
			awake = p.load / p.demand()
		}
		asAwake := awake >= before.Awake*(1-in.Now.Sub(before.At).Hours()/baselineLife.Hours())
		switch {
		case known && (!asAwake || in.Moving && p.load <= before.Load || p.isDrained()):
			fleets[p.name] = before
		case len(p.nodes) > 0:
			fleet := Fleet{
				At: in.Now, Machines: p.machines, Template: placement.NewTemplate(p.nodes), ByRequest: p.byRequest, Load: p.load, Awake: awake,
			}
			if elastic[p.name] {
				fleet.Room = p.room()
			}
			fleets[p.name], renewed = fleet, append(renewed, p)
		}
	}
	b.Pools = fleets
	demand, cost := b.whole(all, in.Prices)
	for _, p := range renewed {
		fleet := fleets[p.name]
		fleet.OtherDemand, fleet.OtherCost = demand-p.demand(), cost-b.awake(p, p.demand(), in.Prices).money
		fleets[p.name] = fleet
	}
	return all
}

func (b *Baseline) rememberPods(in *Inputs) {
	running := map[target.Ref]map[string]placement.Load{}
	for _, node := range in.Cluster.Nodes {
		pool := node.Pool()
		for _, pod := range in.Cluster.PodsOn(node.Name) {
			if pod.Terminating || pod.Batch || pod.GoesWithNode() {
				continue
			}
			for _, owner := range in.owners(pod) {
				if running[owner] == nil {
					running[owner] = map[string]placement.Load{}
				}
				running[owner][pool] = running[owner][pool].Plus(pod.Load(), 1)
			}
		}
	}
	for _, s := range in.Sleepers {
		delete(running, s.Ref)
	}
	seen := b.Of(in.Sleepers).Pods
	if in.Moving {
		maps.Copy(seen, b.Pods)
	}
	for owner, loads := range running {
		if name := owner.String(); countPods(loads) >= countPods(seen[name]) {
			seen[name] = loads
		}
	}
	b.Pods = seen
}

func countPods(loads map[string]placement.Load) (count int64) {
	for _, load := range loads {
		count += load.Pods
	}
	return count
}

// addSleep gives the pools their sleeps, and each sleeper's pods to the pools that they ran in.
func (b *Baseline) addSleep(all pools, in *Inputs) {
	for name, fleet := range b.Pools {
		all.named(name).byRequest = all.named(name).byRequest || fleet.ByRequest
	}
	for i, sleep := range in.Pools {
		all.named(sleep.pool()).addSleep(&in.Pools[i])
	}
	if len(all) == 0 { // a cluster that shows no node bills its pods
		all.named("").byRequest = true
	}
	var unseen []*Sleeper
	for i := range in.Sleepers {
		s := &in.Sleepers[i]
		seen := b.Pods[s.String()]
		if countPods(seen) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(seen)), func(pool string) bool { return all[pool] == nil }) {
			unseen = append(unseen, s)
			continue
		}
		share := 1.0
		if size := s.Gone + s.Left; size > 0 { // an operator may run several pods for each of its size
			share = float64(s.Gone) / float64(min(size, countPods(seen)))
		}
		for pool, load := range seen {
			if gone := load.Times(share); share > 0 {
				gone.Pods = max(1, gone.Pods)
				all[pool].addSleeper(s, gone)
			}
		}
	}
	b.guessPools(all, unseen)
}

// addSleep merges sleeps, since pools whose nodes do not name them are counted as one.
func (p *pool) addSleep(sleep *PoolSleep) {
	if p.sleep != nil {
		both := *p.sleep
		both.Removed, both.Keeps = map[string]int32{}, slices.Concat(both.Keeps, sleep.Keeps)
		for _, removed := range []map[string]int32{p.sleep.Removed, sleep.Removed} {
			for instanceType, count := range removed {
				both.Removed[instanceType] += count
			}
		}
		sleep = &both
	}
	p.sleep = sleep
}

// guessPools places sleepers whose pods were never seen. Of the pools that could run one, it goes to that which has lost most.
func (b *Baseline) guessPools(all pools, unseen []*Sleeper) {
	if len(unseen) == 0 {
		return
	}
	sorted, templates := all.sorted(), map[*pool]placement.Template{}
	for _, p := range sorted {
		switch templates[p] = b.Pools[p.name].Template; {
		case len(p.nodes) > 0:
			templates[p] = placement.NewTemplate(p.nodes)
		case p.sleep != nil:
			templates[p] = p.sleep.Template
		}
	}
	lost := func(p *pool) float64 { return max(0, b.Pools[p.name].Load-p.demand()) }
	named := func(p *pool) int { return slices.Index([]bool{p.sleep == nil, true}, true) }
	for _, s := range unseen {
		able := slices.DeleteFunc(slices.Clone(sorted), func(p *pool) bool { return !templates[p].MayRun(s.Constraints) })
		if len(able) > 0 && s.Gone > 0 {
			likeliest := slices.MaxFunc(able, func(a, b *pool) int {
				return cmp.Or(cmp.Compare(lost(a), lost(b)), cmp.Compare(named(a), named(b)), cmp.Compare(len(a.nodes), len(b.nodes)))
			})
			likeliest.addSleeper(s, placement.Load{}.Plus(s.Pod, s.Gone))
		}
	}
}

// removed lists the machines that turndown has taken from a pool. Their record has only their types.
func (b *Baseline) removed(p *pool) (removed []Machines) {
	if p.sleep == nil {
		return nil
	}
	known := slices.Concat(b.Pools[p.name].Machines, p.machines)
	for _, instanceType := range slices.Sorted(maps.Keys(p.sleep.Removed)) {
		machine := prices.Machine{Type: instanceType}
		if i := slices.IndexFunc(known, func(m Machines) bool { return typeOf(m.Machine) == instanceType }); i >= 0 {
			machine = known[i].Machine
		}
		removed = append(removed, Machines{machine, int(p.sleep.Removed[instanceType])})
	}
	return removed
}

// typeOf is a machine's key in PoolSleep.Removed.
func typeOf(m prices.Machine) string { return cmp.Or(m.Type, "unknown") }
