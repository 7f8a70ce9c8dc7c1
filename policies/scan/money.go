package scan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
)

// forecast fills in the money, and returns the rate by which the review goes.
func (s *scanner) forecast() hourlyRate {
	book := prices.Book{Policy: s.current.Limits.Prices, Quotes: s.Quotes}
	s.result.Currency = book.Currency()
	stages, asleep := s.stages(), s.asleepNow()
	s.result.AsleepNow = len(asleep)
	if s.Running == nil {
		return s.priceRequests(stages, book)
	}
	in := savings.Inputs{Now: s.now, Cluster: s.Running, Prices: book, Owners: s.look.Owners()}
	played := worthPlaying(stages, len(s.Running.Pods))
	if len(played) == 0 {
		played = []*stage{{sizes: string(make([]byte, len(s.Workloads))), from: s.now}}
	}
	saved, cured, deepest := map[string]float64{}, map[string]float64{}, savings.Outlook{}
	var missed savings.Figures
	for i, st := range played {
		in.Now, in.Sleepers, in.Pools = st.from, s.sleepers(st), st.pools
		asIs, ifCured := savings.Forecast(in, s.Baseline), savings.ForecastCured(in, s.Baseline)
		if ifCured.Total().Money < asIs.Total().Money { // both are packed greedily
			ifCured = asIs
		}
		if i == 0 {
			deepest = asIs
		}
		for _, other := range stages {
			if nearest(played, other) == st {
				other.credit(saved, st, asIs.Figures)
				other.credit(cured, st, ifCured.Figures)
				missed.Add(savings.Figures{Missed: asIs.Missed}, other.hours)
			}
		}
	}
	s.result.Monthly.Saving = s.share(saved, func(n *Namespace) *float64 { return &n.MonthlySaving })
	s.result.Monthly.SavingIfCured = s.share(noLessThan(saved, cured), func(n *Namespace) *float64 { return &n.MonthlySavingIfCured })
	s.result.SpareNodes = deepest.Spare
	s.listNodes(deepest.Nodes)
	s.listFixes(missed.Missed)
	cost := deepest.Cost
	if baseline := s.Baseline; len(asleep) > 0 { // the saving is against the waking cluster, so the cost must be that one's
		in.Now, in.Sleepers, in.Pools = s.now, asleep, nil
		cost += baseline.Measure(in).Total().Money
	}
	return s.shareCost(cost, asleep)
}

// noLessThan shares out what the cures add among the namespaces that gain, so that none seems to lose by them.
func noLessThan(saved, cured map[string]float64) map[string]float64 {
	all, added, gained := maps.Clone(saved), 0.0, 0.0
	maps.Copy(all, cured)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		added, gained = added+cured[name]-saved[name], gained+max(0, cured[name]-saved[name])
	}
	for name := range all {
		if all[name] = saved[name]; cured[name] > saved[name] {
			all[name] += (cured[name] - saved[name]) / gained * max(0, added)
		}
	}
	return all
}

// credit adds a stage's money by namespace. One that was not played saves as much for each request as the one that stands in for it.
func (st *stage) credit(money map[string]float64, played *stage, hour savings.Figures) {
	if st == played || played.weight == 0 {
		for _, row := range hour.Saved {
			money[row.Namespace] += row.Total().Money * st.hours
		}
		return
	}
	perWeight := min(hour.Total().Money/played.weight, hour.Cost/max(st.weight, played.weight))
	for namespace, weight := range st.weights {
		money[namespace] += perWeight * weight * st.hours
	}
}

// shareCost splits the nodes' cost by the requests of the pods on them, and of those that sleep.
func (s *scanner) shareCost(hourly float64, asleep []savings.Sleeper) hourlyRate {
	weights, whole := map[string]float64{}, 0.0
	for _, pod := range s.Running.Pods {
		if weight := prices.Weight(pod.Load()); pod.Node != "" {
			weights[pod.Namespace], whole = weights[pod.Namespace]+weight, whole+weight
		}
	}
	for _, sleeper := range asleep {
		weight := prices.Weight(requestsOf(sleeper))
		weights[sleeper.Namespace], whole = weights[sleeper.Namespace]+weight, whole+weight
	}
	perWeight := 0.0
	if whole > 0 {
		perWeight = hourly / whole
	}
	for namespace := range weights {
		weights[namespace] *= perWeight * hoursInMonth
	}
	s.share(weights, func(n *Namespace) *float64 { return &n.MonthlyCost })
	s.result.Monthly.Cost = cents(hourly * hoursInMonth)
	return func(o *sleeprule.Object) float64 {
		return perWeight * prices.Weight(s.requests(o))
	}
}

// priceRequests stands in where the nodes are unknown. It takes every request that goes for a saving.
func (s *scanner) priceRequests(stages []*stage, book prices.Book) hourlyRate {
	price := func(load placement.Load) float64 { return book.Node(prices.Requests(load)).Hourly }
	rate := func(o *sleeprule.Object) float64 {
		if o.Rule.Follows { // an autoscaler has no pods of its own
			return 0
		}
		return price(s.requests(o))
	}
	cost, saved := map[string]float64{}, map[string]float64{}
	for _, o := range s.Workloads {
		cost[o.Namespace] += rate(o) * hoursInMonth
	}
	for _, st := range stages {
		for _, sleeper := range s.sleepers(st) {
			saved[sleeper.Namespace] += price(requestsOf(sleeper)) * st.hours
		}
	}
	r := s.result
	r.ByRequests = true
	r.Prices = []string{cmp.Or(book.Node(prices.Requests(placement.Load{MilliCPU: 1000})).Credit(), "none for requests: give cpuHour")}
	r.Monthly = Monthly{
		Cost:          s.share(cost, func(n *Namespace) *float64 { return &n.MonthlyCost }),
		Saving:        s.share(saved, func(n *Namespace) *float64 { return &n.MonthlySaving }),
		SavingIfCured: s.share(saved, func(n *Namespace) *float64 { return &n.MonthlySavingIfCured }),
	}
	return rate
}

// share rounds the namespaces' amounts so that they add up to the whole, which it returns.
func (s *scanner) share(amounts map[string]float64, of func(*Namespace) *float64) (whole float64) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		whole += amounts[name]
	}
	names := slices.Sorted(maps.Keys(s.namespaces))
	parts := make([]savings.Total, len(names))
	for i, name := range names {
		parts[i].Money = amounts[name]
	}
	rounded, _ := savings.Apportion(savings.Total{Money: whole}, parts)
	for i, name := range names {
		*of(s.namespaces[name]) = rounded[i].Money
	}
	return cents(whole)
}

func (s *scanner) listNodes(nodes []savings.Node) {
	bySource, unpriced := map[string][]string{}, []string(nil)
	for _, node := range nodes {
		listed := Node{Name: node.Name, Pool: node.Pool, Machine: node.Machine, Hourly: node.Hourly, StaysUp: node.StaysUp, KeptBy: []Keep{}}
		for _, keep := range node.KeptBy {
			listed.KeptBy = append(listed.KeptBy, Keep{keep.Object, string(keep.Reason), keep.Message, keep.Cure})
		}
		if node.StaysUp && len(node.KeptBy) == 0 {
			listed.KeptBy = []Keep{{Object: "NodePool/" + node.Pool, Reason: NothingSleeps, Message: "nothing in its pool sleeps"}}
		}
		s.result.Nodes = append(s.result.Nodes, listed)
		if node.Known() {
			bySource[node.Credit()] = append(bySource[node.Credit()], node.Machine)
		} else {
			unpriced = append(unpriced, node.Machine)
		}
	}
	kinds := func(machines []string) string {
		return text.Some(slices.Compact(slices.Sorted(slices.Values(machines))))
	}
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		s.result.Prices = append(s.result.Prices, source+", for "+kinds(bySource[source]))
	}
	if len(unpriced) > 0 {
		s.result.Prices = append(s.result.Prices, "none, so the money leaves out "+text.Count(len(unpriced), "node")+": "+kinds(unpriced))
	}
}

// listFixes adds up what was missed by its cause.
func (s *scanner) listFixes(missed []savings.Miss) {
	index, fixes := map[[2]string]int{}, []Fix{}
	for _, miss := range missed {
		key := [2]string{miss.Object, string(miss.Reason)}
		if _, known := index[key]; !known {
			index[key], fixes = len(fixes), append(fixes, Fix{Keep: Keep{miss.Object, string(miss.Reason), miss.Message, miss.Cure}})
		}
		fixes[index[key]].MonthlyMissed += miss.Money
	}
	for i := range fixes {
		fixes[i].MonthlyMissed = cents(fixes[i].MonthlyMissed)
	}
	slices.SortStableFunc(fixes, func(a, b Fix) int { return cmp.Compare(b.MonthlyMissed, a.MonthlyMissed) })
	s.result.Fixes = fixes
}
