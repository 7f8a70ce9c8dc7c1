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

// settleTime is how long an autoscaler gets to remove a node. One that is still there is kept by something that we do not see.
const settleTime = time.Hour

// Baseline is what a measure remembers of the waking cluster. The zero value has seen nothing.
type Baseline struct {
	Pools map[string]Fleet `json:"pools,omitempty"`
	// Pods has what each workload's pods requested in each pool, with all that admission added to its template.
	Pods map[string]map[string]placement.Load `json:"pods,omitempty"`

	// watched is the time of the last look at the nodes, and slept has what was asleep at it.
	watched time.Time
	slept   map[target.Ref]bool
	// spareSince says since when each node could have gone.
	spareSince map[string]time.Time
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
	fleets := map[string]Fleet{}
	var renewed []*pool
	for _, p := range all.sorted() {
		before, known := b.Pools[p.name]
		asAwake := p.awake() >= before.Awake*(1-in.Now.Sub(before.At).Hours()/baselineLife.Hours())
		switch {
		case known && (!asAwake || in.Moving && p.load <= before.Load || p.isDrained() || len(p.nodes) == 0 && p.asleep > 0):
			fleets[p.name] = before
		case len(p.nodes) > 0:
			fleets[p.name], renewed = p.fleet(in.Now), append(renewed, p)
		}
	}
	for name, fates := range b.foresee(renewed, in) {
		fleet := fleets[name]
		fleet.settle(all[name], fates, in)
		fleets[name] = fleet
	}
	b.Pools = fleets
	demand, cost := b.whole(all, in.Prices)
	for _, p := range renewed {
		fleet := fleets[p.name]
		fleet.OtherDemand, fleet.OtherCost = demand-p.demand(), cost-b.awake(p, p.demand(), in.Prices).money
		fleet.Namespaces = make(map[string]Spread, len(p.byNamespace))
		for namespace := range p.byNamespace {
			fleet.Namespaces[namespace] = all.spread(p, namespace)
		}
		fleets[p.name] = fleet
	}
	return all
}

// foresee returns, for those of the pools that have an autoscaler, what it is about to make of their nodes.
func (b *Baseline) foresee(pools []*pool, in *Inputs) map[string][]placement.Fate {
	elastic, weighed := in.Cluster.Elastic(), map[string]bool{}
	for _, p := range pools {
		if elastic[p.name] && !p.byRequest {
			weighed[p.name] = true
		}
	}
	if len(weighed) == 0 {
		return nil
	}
	byPool, spareSince := map[string][]placement.Fate{}, map[string]time.Time{}
	for _, fate := range in.Cluster.Consolidate(placement.Consolidation{Now: in.Now, Pools: weighed}) {
		if name := fate.Node.Name; fate.Goes {
			spareSince[name] = cmp.Or(b.spareSince[name], in.Now)
			fate.Goes = in.Now.Sub(spareSince[name]) < settleTime
		}
		if pool := fate.Node.Pool(); weighed[pool] {
			byPool[pool] = append(byPool[pool], fate)
		}
	}
	b.spareSince = spareSince
	return byPool
}

// rememberPods notes what runs. A workload that was watched awake with no pod on a node is noted too, since its sleep frees nothing.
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
	seen, slept := b.Of(in.Sleepers).Pods, make(map[target.Ref]bool, len(in.Sleepers))
	if in.Moving {
		maps.Copy(seen, b.Pods)
	}
	for _, s := range in.Sleepers {
		slept[s.Ref] = true
		if wasAwake := s.Created.Before(b.watched) && !b.slept[s.Ref]; !wasAwake {
			delete(running, s.Ref)
		} else if name := s.String(); seen[name] == nil {
			seen[name] = map[string]placement.Load{}
		}
	}
	for owner, loads := range running {
		if name := owner.String(); countPods(loads) >= countPods(seen[name]) {
			seen[name] = loads
		}
	}
	if b.Pods, b.slept, b.watched = seen, slept, in.Now; len(in.Cluster.Nodes) == 0 {
		b.watched = time.Time{}
	}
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
		if seen == nil || slices.ContainsFunc(slices.Collect(maps.Keys(seen)), func(pool string) bool { return all[pool] == nil }) {
			unseen = append(unseen, s)
			continue
		}
		share := 1.0
		// An operator may run several pods for each of its size, and a quota may let fewer run.
		if size := min(s.Gone+s.Left, countPods(seen)); size > 0 {
			share = float64(size-s.Left) / float64(size)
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
		able := slices.DeleteFunc(slices.Clone(sorted), func(p *pool) bool {
			return !templates[p].MayRun(s.Constraints) || !p.byRequest && !mayHold(b.machinesOf(p), s.Pod)
		})
		if len(able) > 0 && s.Gone > 0 {
			likeliest := slices.MaxFunc(able, func(a, b *pool) int {
				return cmp.Or(cmp.Compare(lost(a), lost(b)), cmp.Compare(named(a), named(b)), cmp.Compare(len(a.nodes), len(b.nodes)))
			})
			likeliest.addSleeper(s, placement.Load{}.Plus(s.Pod, s.Gone))
		}
	}
}

// machinesOf lists the kinds of machines that a pool is known to have had. One may come twice.
func (b *Baseline) machinesOf(p *pool) []Machines {
	return slices.Concat(b.Pools[p.name].Machines, b.Pools[p.name].Surplus, p.machines)
}

// mayHold is false if a pod is larger than each of some machines.
func mayHold(machines []Machines, pod placement.Load) bool {
	asked := prices.Requests(pod)
	return len(machines) == 0 || slices.ContainsFunc(machines, func(m Machines) bool { return asked.Cores <= m.Cores && asked.GiB <= m.GiB })
}

// removed lists the machines that turndown has taken from a pool. Their record has only their types.
func (b *Baseline) removed(p *pool) (removed []Machines) {
	if p.sleep == nil {
		return nil
	}
	known := b.machinesOf(p)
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
