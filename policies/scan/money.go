package scan

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

// stage is one set of sleepers, with the hours of a month in which just those sleep.
type stage struct {
	savings.Inputs
	hours float64
}

// forecast fills in the money, and returns the rate by which the review goes.
func (s *scanner) forecast() hourlyRate {
	book := prices.Book{Policy: s.current.Limits.Prices, Quotes: s.Quotes}
	s.result.Currency = book.Currency()
	stages := s.stages(book)
	if s.Running == nil {
		return s.priceRequests(stages, book)
	}
	base := savings.Inputs{Now: s.now, Cluster: s.Running, Prices: book}
	awake := savings.Forecast(base, savings.Baseline{})
	var saved, cured savings.Figures
	deepest, most := awake, 0
	for _, stage := range stages {
		outlook := savings.Forecast(stage.Inputs, savings.Baseline{})
		saved.Add(outlook.Figures, stage.hours)
		cured.Add(savings.ForecastCured(stage.Inputs, savings.Baseline{}).Figures, stage.hours)
		if len(stage.Sleepers) > most {
			deepest, most = outlook, len(stage.Sleepers)
		}
	}
	if cured.Total().Money < saved.Total().Money { // both are packed greedily
		cured = saved
	}
	s.result.Monthly = Monthly{cents(awake.Cost * hoursInMonth), cents(saved.Total().Money), cents(cured.Total().Money)}
	s.share(s.result.Monthly.Saving, byNamespace(saved), func(n *Namespace) *float64 { return &n.MonthlySaving })
	s.share(s.result.Monthly.SavingIfCured, byNamespace(cured), func(n *Namespace) *float64 { return &n.MonthlySavingIfCured })
	s.listNodes(deepest.Nodes)
	s.listFixes(saved.Missed)

	weights, whole := map[string]float64{}, 0.0
	for _, pod := range s.Running.Pods {
		if weight := prices.Weight(pod.Load()); pod.Node != "" {
			weights[pod.Namespace], whole = weights[pod.Namespace]+weight, whole+weight
		}
	}
	perWeight := 0.0
	if whole > 0 {
		perWeight = awake.Cost / whole
	}
	for namespace := range weights {
		weights[namespace] *= perWeight * hoursInMonth
	}
	s.share(s.result.Monthly.Cost, weights, func(n *Namespace) *float64 { return &n.MonthlyCost })
	return func(o *sleeprule.Object) float64 {
		return perWeight * prices.Weight(requestsOf(savings.NewSleeper(o, "", 0)))
	}
}

func requestsOf(sleeper savings.Sleeper) placement.Load {
	return placement.Load{}.Plus(sleeper.Pod, sleeper.Gone)
}

// priceRequests stands in where the nodes are unknown. It takes every request that goes for a saving.
func (s *scanner) priceRequests(stages []stage, book prices.Book) hourlyRate {
	price := func(sleeper savings.Sleeper) float64 { return book.Node(prices.Requests(requestsOf(sleeper))).Hourly }
	rate := func(o *sleeprule.Object) float64 {
		if o.Rule.Follows { // an autoscaler has no pods of its own
			return 0
		}
		return price(savings.NewSleeper(o, "", 0))
	}
	var total Monthly
	cost, saved := map[string]float64{}, map[string]float64{}
	for _, o := range s.Workloads {
		cost[o.Namespace] += rate(o) * hoursInMonth
		total.Cost += rate(o) * hoursInMonth
	}
	for _, stage := range stages {
		for _, sleeper := range stage.Sleepers {
			saved[sleeper.Namespace] += price(sleeper) * stage.hours
			total.Saving += price(sleeper) * stage.hours
		}
	}
	r := s.result
	r.ByRequests, r.Monthly = true, Monthly{cents(total.Cost), cents(total.Saving), cents(total.Saving)}
	r.Prices = []string{cmp.Or(book.Node(prices.Requests(placement.Load{MilliCPU: 1000})).Credit(), "none for requests: give cpuHour")}
	s.share(r.Monthly.Cost, cost, func(n *Namespace) *float64 { return &n.MonthlyCost })
	s.share(r.Monthly.Saving, saved, func(n *Namespace) *float64 { return &n.MonthlySaving })
	s.share(r.Monthly.Saving, saved, func(n *Namespace) *float64 { return &n.MonthlySavingIfCured })
	return rate
}

func byNamespace(figures savings.Figures) map[string]float64 {
	money := map[string]float64{}
	for _, row := range figures.Saved {
		money[row.Namespace] += row.Total().Money
	}
	return money
}

// share rounds the namespaces' amounts so that they add up to the whole.
func (s *scanner) share(whole float64, amounts map[string]float64, of func(*Namespace) *float64) {
	names := slices.Sorted(maps.Keys(s.namespaces))
	parts := make([]savings.Total, len(names))
	for i, name := range names {
		parts[i].Money = amounts[name]
	}
	rounded, _ := savings.Apportion(savings.Total{Money: whole}, parts)
	for i, name := range names {
		*of(s.namespaces[name]) = rounded[i].Money
	}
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

// stages plays an ordinary week. With namespaces on demand it plays one in which they are all in use, and one in which none is.
func (s *scanner) stages(book prices.Book) (stages []stage) {
	in := s.proposed.Inputs
	in.Schedules = slices.Clone(in.Schedules)
	for i, schedule := range in.Schedules {
		if schedule.Spec.Holidays != nil && len(schedule.Spec.Windows) > 0 {
			in.Schedules[i] = schedule.DeepCopy()
			in.Schedules[i].Spec.Holidays = nil
		}
	}
	idle, end := decide.NewConfig(in), s.now.Add(week)
	type play struct {
		cfg   *decide.Config
		share float64
	}
	plays := []play{{idle, 1}}
	if inUse := s.shareInUse(); inUse > 0 {
		plays = []play{{idle, 1 - inUse}, {idle.InUse(end), inUse}}
	}
	index := map[string]int{}
	for _, p := range plays {
		look := evaluate.EvaluateListed(p.cfg, s.Workloads, nil, s.Running, s.now)
		verdicts, asleep := make([]decide.Verdict, len(s.Workloads)), make([]byte, len(s.Workloads))
		for from := s.now; from.Before(end); {
			for i, o := range s.Workloads {
				if ends := verdicts[i].Until; from.Equal(s.now) || !ends.IsZero() && !ends.After(from) {
					verdicts[i] = look.Verdict(o, from)
				}
				if asleep[i] = 0; verdicts[i].Asleep && verdicts[i].Blocked == "" && !o.Rule.IdleAtZero {
					asleep[i] = 1 + byte(verdicts[i].Size%255)
				}
			}
			pools, until := s.poolsAt(look, from), window.Soonest(end, p.cfg.NextEdge(from))
			key := string(asleep)
			for _, pool := range pools {
				key += " " + pool.Name
			}
			if _, known := index[key]; !known {
				in := savings.Inputs{Now: from, Cluster: s.Running, Prices: book, Pools: pools}
				for i, o := range s.Workloads {
					if asleep[i] > 0 {
						in.Sleepers = append(in.Sleepers, savings.NewSleeper(o, verdicts[i].Schedule, int64(verdicts[i].Size)))
					}
				}
				index[key], stages = len(stages), append(stages, stage{Inputs: in})
			}
			stages[index[key]].hours += until.Sub(from).Hours() * p.share * weeksInMonth
			from = until
		}
	}
	return slices.DeleteFunc(stages, func(s stage) bool { return len(s.Sleepers)+len(s.Pools) == 0 || s.hours == 0 })
}

// shareInUse is the mean share of the time in which a namespace on demand is awake.
func (s *scanner) shareInUse() float64 {
	var sum, count float64
	watched := sync.OnceValue(func() float64 { return float64(s.History.Watched()) })
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		if !slices.ContainsFunc(s.proposed.Reaching(name), func(s *decide.Schedule) bool { return s.OnDemand != nil }) {
			continue
		}
		count++
		used, idle := float64(s.records[name].Count(usage.Used)), float64(s.records[name].Count(usage.Idle))
		switch {
		case s.namespaces[name].Proposed:
			sum += used / (used + idle)
		case used+idle > 0: // it has no metrics while it sleeps
			sum += min(1, (used+idle)/watched())
		default:
			sum += float64(s.assumed().Awake.Count()) / usage.HoursInWeek
		}
	}
	return sum / max(1, count)
}

// poolsAt lists the pools that the cluster's own schedules put to sleep. It goes by their status, and asks no cloud.
func (s *scanner) poolsAt(look *evaluate.Evaluation, at time.Time) (pools []savings.PoolSleep) {
	var known []v1alpha1.NodePoolStatus
	for _, schedule := range s.Inputs.Schedules {
		known = append(known, schedule.Status.NodePools...)
	}
	for _, pool := range known {
		verdict := look.PoolAt(pool.Provider, pool.Name, at)
		if s.Running == nil || !verdict.Asleep || slices.ContainsFunc(pools, func(p savings.PoolSleep) bool { return p.Name == pool.Name }) {
			continue
		}
		nodes := slices.DeleteFunc(slices.Clone(s.Running.Nodes), func(node placement.Node) bool { return node.Pool() != pool.Name })
		guards := look.GuardsAt(s.Running, evaluate.Self{Namespace: s.Inputs.SystemNamespace}, pool.Provider, pool.Name, at)
		shrink := s.Running.Foresee(
			placement.Pool{Nodes: nodes, Machines: int32(len(nodes)), NodeByNode: pool.Provider == v1alpha1.ProviderKarpenter},
			verdict.Size, s.Running.Nodes, guards)
		sleep := savings.PoolSleep{
			Name: pool.Name, Schedule: verdict.Schedule, Template: placement.NewTemplate(nodes), Removed: map[string]int32{}, Keeps: shrink.Keeps,
		}
		for _, node := range shrink.Leaving {
			if !shrink.StaysUp {
				sleep.Removed[node.Labels[corev1.LabelInstanceTypeStable]]++
			}
		}
		pools = append(pools, sleep)
	}
	return pools
}
