package scan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

// stage is one set of sleepers, with the hours of a month in which just those sleep.
type stage struct {
	// sizes has a byte for each workload: zero if it is awake, and else one more than its size.
	sizes string
	pools []savings.PoolSleep
	from  time.Time
	hours float64
	// weight is that of all the requests that sleep, and weights has it by namespace.
	weight  float64
	weights map[string]float64
}

// stages plays an ordinary week. With namespaces on demand it plays one in which they are all in use, and one in which none is.
func (s *scanner) stages() []*stage {
	in := s.proposed.Inputs
	in.Schedules = slices.Clone(in.Schedules)
	for i, schedule := range in.Schedules {
		if schedule.Spec.Holidays != nil && len(schedule.Spec.Windows) > 0 {
			in.Schedules[i] = schedule.DeepCopy()
			in.Schedules[i].Spec.Holidays = nil
		}
	}
	idle, inUse, found := decide.NewConfig(in), s.shareInUse(), map[string]*stage{}
	start := s.now.In(s.Zone)
	if !start.Add(week).Equal(start.AddDate(0, 0, 7)) { // the clocks change
		start = start.Add(week)
	}
	s.playWeek(idle, start, 1-inUse, found)
	if inUse > 0 {
		s.playWeek(idle.InUse(start.Add(week)), start, inUse, found)
	}
	var stages []*stage
	for _, key := range slices.Sorted(maps.Keys(found)) {
		st := found[key]
		sleepers := s.sleepers(st)
		for _, sleeper := range sleepers {
			weight := prices.Weight(requestsOf(sleeper))
			st.weights[sleeper.Namespace], st.weight = st.weights[sleeper.Namespace]+weight, st.weight+weight
		}
		if len(sleepers)+len(st.pools) > 0 && st.hours > 0 {
			stages = append(stages, st)
		}
	}
	return stages
}

// playWeek adds a share of a month's hours to the stages of one config.
func (s *scanner) playWeek(cfg *decide.Config, start time.Time, share float64, found map[string]*stage) {
	look, end := evaluate.EvaluateListed(cfg, s.Workloads, nil, s.Running, start), start.Add(week)
	sizes, ends := make([]byte, len(s.Workloads)), make([]time.Time, len(s.Workloads))
	for from := start; from.Before(end); {
		for i, o := range s.Workloads {
			if !from.Equal(start) && (ends[i].IsZero() || ends[i].After(from)) {
				continue
			}
			verdict := look.Verdict(o, from)
			sizes[i], ends[i] = 0, verdict.Until
			if verdict.Asleep && verdict.Blocked == "" && !o.Rule.IdleAtZero {
				sizes[i] = byte(min(1+verdict.Size, math.MaxUint8))
			}
		}
		pools, until, key := s.poolsAt(look, from), window.Soonest(end, cfg.NextEdge(from)), string(sizes)
		for _, pool := range pools {
			key += " " + pool.Name
		}
		if found[key] == nil {
			found[key] = &stage{sizes: key[:len(sizes)], pools: pools, from: from, weights: map[string]float64{}}
		}
		found[key].hours += until.Sub(from).Hours() * share * weeksInMonth
		from = until
	}
}

// Playing the autoscalers is the dear part, so in a large cluster only some stages get that: as many as make podsPlayed.
const podsPlayed, fewestPlayed = 30_000, 3

// worthPlaying picks the deepest stage, and then those that the ones before stand in for worst.
func worthPlaying(stages []*stage, pods int) (picked []*stage) {
	rest := slices.SortedStableFunc(slices.Values(stages), func(a, b *stage) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), len(b.pools)-len(a.pools))
	})
	doubt := func(st *stage) float64 { return st.hours * math.Abs(st.weight-nearest(picked, st).weight) }
	for next := 0; len(rest) > 0 && len(picked) < max(fewestPlayed, podsPlayed/max(1, pods)); {
		picked, rest = append(picked, rest[next]), slices.Delete(rest, next, next+1)
		if len(rest) > 0 {
			next = slices.Index(rest, slices.MaxFunc(rest, func(a, b *stage) int { return cmp.Compare(doubt(a), doubt(b)) }))
		}
	}
	return picked
}

// nearest returns the one of the played stages that stands in for a stage.
func nearest(played []*stage, to *stage) *stage {
	if slices.Contains(played, to) {
		return to
	}
	return slices.MinFunc(played, func(a, b *stage) int { return cmp.Compare(math.Abs(a.weight-to.weight), math.Abs(b.weight-to.weight)) })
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
				sleep.Removed[cmp.Or(prices.MachineOf(node).Type, "unknown")]++
			}
		}
		pools = append(pools, sleep)
	}
	return pools
}
