package savings

import (
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

// Measure returns the figures of the present hour, and keeps the baseline current. Call it by day too.
func (b *Baseline) Measure(in Inputs) Figures {
	if in.Cluster.Unknown != "" {
		return sleepingHours(&in).merged().Unseen()
	}
	all := b.observe(&in)
	figures := b.compare(all, &in)
	fates := in.Cluster.Consolidate(placement.Consolidation{Now: in.Now, Pools: affected(all, &in), Held: in.isHeld, Thorough: true})
	for _, node := range explain(fates, all, &in) {
		figures.Missed = append(figures.Missed, node.miss(&in)...)
	}
	return figures.merged()
}

// sleepingHours has all that needs no look at the nodes.
func sleepingHours(in *Inputs) Figures {
	figures := Figures{Currency: in.Prices.Currency()}
	for _, s := range in.Sleepers {
		gone := prices.Requests(placement.Load{}.Plus(s.Pod, s.Gone))
		figures.Saved = append(figures.Saved, Saving{Owner: in.owner(s.Schedule, s.Namespace), CoreHours: gone.Cores, GiBHours: gone.GiB})
	}
	for _, d := range in.Databases {
		price, count := in.Prices.Database(d.Class), float64(d.Instances)
		figures.Saved = append(figures.Saved, Saving{Owner: d.Owner, DatabaseHours: count, Databases: count * price.Hourly})
		figures.Prices = append(figures.Prices, Priced{d.Class, price, count})
	}
	return figures
}

// awake is what a pool would cost with nothing asleep, at a demand. It is never less than it costs.
func (b *Baseline) awake(p *pool, demand float64, book prices.Book) bill {
	would := p.now.atLeast(p.now.plus(billOf(b.removed(p), book), 1).plus(billOf(b.Pools[p.name].Surplus, book), -1))
	if p.byRequest {
		for _, s := range p.sleepers {
			would.money += book.Node(prices.Requests(s.load)).Hourly
		}
		return would
	}
	if fleet, known := b.Pools[p.name]; known && p.asleep > 0 {
		would = would.atLeast(bill{}.plus(billOf(fleet.Machines, book), fleet.scale(demand)))
	}
	return would
}

// whole is the cluster's demand, and its cost with nothing asleep.
func (b *Baseline) whole(all pools, book prices.Book) (demand, cost float64) {
	for _, p := range all.sorted() {
		demand, cost = demand+p.demand(), cost+b.awake(p, p.demand(), book).money
	}
	return demand, cost
}

// saved is what a pool would cost with nothing asleep, less what it costs. Load that has moved
// to other pools is still this pool's, and so is what it costs there.
func (b *Baseline) saved(p *pool, all pools, wholeDemand, wholeCost float64, book prices.Book) bill {
	fleet, would := b.Pools[p.name], b.awake(p, p.demand(), book)
	gained := wholeDemand - p.demand() - fleet.OtherDemand
	if moved := min(fleet.Load-p.demand(), gained, fleet.moved(p, all)); moved > 0 && !p.byRequest {
		added := max(0, wholeCost-would.money-fleet.OtherCost)
		would = b.awake(p, p.demand()+moved, book)
		would.money -= added * moved / gained
	}
	would = would.plus(p.spilled, -1)
	return bill{dropNoise(would.nodes - p.now.nodes), dropNoise(would.money - p.now.money)}
}

// dropNoise makes zero of what is less, and of an error of rounding.
func dropNoise(amount float64) float64 {
	if amount < 1e-9 {
		return 0
	}
	return amount
}

// compare shares what each pool saves among the pods that have left it, by their weight.
func (b *Baseline) compare(all pools, in *Inputs) Figures {
	figures := sleepingHours(in)
	demand, cost := b.whole(all, in.Prices)
	for _, p := range all.sorted() {
		figures.Cost += p.now.money
		figures.Prices = append(figures.Prices, b.pricesOf(p, in.Prices)...)
		saved := b.saved(p, all, demand, cost, in.Prices)
		drained := len(b.removed(p)) > 0
		if drained && len(p.sleepers) == 0 {
			figures.Saved = append(figures.Saved, Saving{Owner: in.owner(p.sleep.Schedule, ""), NodeHours: saved.nodes, Compute: saved.money})
		}
		for _, s := range p.sleepers {
			owner, share := in.owner(s.Schedule, s.Namespace), prices.Weight(s.load)/p.asleep
			if drained {
				owner.Schedule = p.sleep.Schedule
			}
			figures.Saved = append(figures.Saved, Saving{Owner: owner, NodeHours: saved.nodes * share, Compute: saved.money * share})
		}
	}
	return figures
}

// pricesOf lists the prices of a pool's machines, and of those that a sleep has taken from it.
func (b *Baseline) pricesOf(p *pool, book prices.Book) (used []Priced) {
	if p.byRequest && p.demand() > 0 {
		core := prices.Requests(placement.Load{MilliCPU: 1000})
		used = append(used, Priced{core.Name(), book.Node(core), 1})
	}
	before := b.removed(p)
	if p.asleep > 0 || len(before) > 0 {
		before = append(slices.Clone(b.Pools[p.name].Machines), before...)
	}
	counts := map[prices.Machine]int{}
	for _, m := range slices.Concat(p.machines, before) {
		if more := m.Count - counts[m.Machine]; more > 0 {
			counts[m.Machine], used = m.Count, append(used, Priced{m.Name(), book.Node(m.Machine), float64(more)})
		}
	}
	return used
}
