package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Cluster is what runs in a cluster now.
type Cluster struct {
	Workloads []*sleeprule.Object
	Pools     []Pool
	Databases []Database
	// Forbidden are the kinds that could not be listed.
	Forbidden []*sleeprule.Rule
	// Running is nil if the pods and nodes were not read.
	Running *placement.Cluster
	// Baseline and Quotes are the controller's, if it has any. They know the nodes that a sleep has removed by now.
	Baseline savings.Baseline
	Quotes   prices.Quotes
}

// Live is a plan applied to a cluster, with its policies, overrides and wakeAhead.
type Live struct {
	// Hazards are what the sleeps would break, those of dry runs included.
	Hazards []hazard.Hazard `json:"hazards,omitempty"`
	// Workloads, NodePools and Databases are those that can sleep, before or after.
	Workloads []Target `json:"workloads"`
	NodePools []Target `json:"nodePools"`
	Databases []Target `json:"databases,omitempty"`
	// Savings are those of the range, if workloads and nodes stay as they are now.
	Savings       savings.Total `json:"savings"`
	SavingsBefore savings.Total `json:"savingsBefore"`
	// SavingsOnDemand come on top of Savings at most: they are those of the hours on demand, if nothing is used.
	SavingsOnDemand *savings.Total `json:"savingsOnDemand,omitempty"`
	// SavingsWithDryRuns are what Savings would be if the dry runs were real.
	SavingsWithDryRuns *savings.Total `json:"savingsWithDryRuns,omitempty"`
}

// Target is a workload, a node pool or a database.
type Target struct {
	// Name is Kind/namespace/name, a pool's provider/name, or Database/provider/location/name.
	Name string `json:"name"`
	// Change is Added where no schedule reached it before, and Removed where none does now.
	Change      Change       `json:"change"`
	Asleep      window.Spans `json:"asleep"`
	HoursAsleep float64      `json:"hoursAsleep"`
	HoursBefore float64      `json:"hoursBefore"`
	// OnDemand is when it sleeps unless there is use. Asleep and its hours leave that out.
	OnDemand      window.Spans `json:"onDemand,omitempty"`
	SleepsOnMerge bool         `json:"sleepsOnMerge"`
	WakesOnMerge  bool         `json:"wakesOnMerge"`
	// BackupWindow is when a database is up each week for its backup. Asleep and its hours allow for that.
	BackupWindow string `json:"backupWindow,omitempty"`
	// Evicts lists, as namespace/name, a pool's pods that are still running when it sleeps.
	Evicts []string `json:"evicts,omitempty"`
	// KeptBy lists what runs now and would keep a pool, some of its nodes or a database up.
	// The hours allow for all of it but the Jobs, which are taken to have ended by then.
	KeptBy []placement.Keep `json:"keptBy,omitempty"`
}

// AddLive plays both configs through the plan's range.
func (p *Plan) AddLive(cluster Cluster, before, after *decide.Config) {
	was, will := play(cluster, before, p.Span), play(cluster, after, p.Span)
	// The same prices on both sides, so that the difference is the schedules' doing.
	book := prices.Book{Policy: cmp.Or(after.Limits.Prices, before.Limits.Prices), Quotes: cluster.Quotes}
	p.Live = &Live{
		Workloads: []Target{}, NodePools: []Target{},
		Savings: will.forecast(cluster, book, false), SavingsBefore: was.forecast(cluster, book, false),
	}
	if slices.ContainsFunc(slices.Concat(will.workloads, will.pools, will.databases), func(t track) bool { return len(t.onDemand) > 0 }) {
		p.Live.SavingsOnDemand = new(beyond(will.forecast(cluster, book, true), p.Live.Savings))
	}
	if after.DryRun != nil {
		p.Live.SavingsWithDryRuns = new(play(cluster, after.DryRun, p.Span).forecast(cluster, book, false))
	}
	for i, workload := range cluster.Workloads {
		// An autoscaler is part of its target.
		if t, ok := p.compareTracks(workload.String(), was.workloads[i], will.workloads[i]); ok && !workload.Rule.IdleAtZero {
			p.Live.Workloads = append(p.Live.Workloads, t)
		}
	}
	for i, pool := range cluster.Pools {
		if t, ok := p.compareTracks(string(pool.Provider)+"/"+pool.Name, was.pools[i], will.pools[i]); ok {
			t.Evicts, t.KeptBy = will.pools[i].evicts, will.pools[i].keptBy
			p.Live.NodePools = append(p.Live.NodePools, t)
		}
	}
	for i, database := range cluster.Databases {
		if t, ok := p.compareTracks(database.Object(), was.databases[i], will.databases[i]); ok {
			t.KeptBy = will.databases[i].keptBy
			t.BackupWindow = database.backupWindow(will.databases[i])
			p.Live.Databases = append(p.Live.Databases, t)
		}
	}
	for _, targets := range [][]Target{p.Live.Workloads, p.Live.NodePools} {
		slices.SortFunc(targets, func(a, b Target) int { return cmp.Compare(a.Name, b.Name) })
	}
}

func (p *Plan) compareTracks(name string, was, will track) (Target, bool) {
	before, after := was.asleep(), will.asleep()
	certain := after.Subtract(will.onDemand)
	t := Target{
		Name: name, Change: Unchanged, Asleep: append(window.Spans{}, certain...), HoursAsleep: hours(certain),
		HoursBefore: hours(before.Subtract(was.onDemand)), OnDemand: will.onDemand,
		SleepsOnMerge: after.Contains(p.From) && !before.Contains(p.From), WakesOnMerge: before.Contains(p.From) && !after.Contains(p.From),
	}
	switch {
	case !was.reached():
		t.Change = Added
	case !will.reached():
		t.Change = Removed
	case !slices.Equal(before, after) || !slices.Equal(was.onDemand, t.OnDemand) || !slices.Equal(was.sizes(), will.sizes()):
		t.Change = Changed
	}
	return t, was.reached() || will.reached()
}

// track is one workload's or pool's way through the range.
type track struct {
	verdict decide.Verdict // the latest
	sleeps  []sleep
	needed  []window.Span
	// onDemand is the part of its sleep that use would cut short, whether its own or that of what needs it.
	onDemand    window.Spans
	neededInUse bool
	evicts      []string
	keptBy      []placement.Keep
}

type sleep struct {
	window.Span
	size int32
	// removed has the nodes that a pool loses.
	removed map[string]int32
}

func (t *track) add(from, until time.Time) {
	if !t.verdict.Asleep && t.verdict.NeededBy != nil {
		t.needed = append(t.needed, window.Span{From: from, Until: until})
	}
	if !t.verdict.Asleep || t.verdict.Blocked != "" {
		return
	}
	if last := len(t.sleeps) - 1; last >= 0 && t.sleeps[last].Until.Equal(from) && t.sleeps[last].size == t.verdict.Size {
		t.sleeps[last].Until = until
		return
	}
	t.sleeps = append(t.sleeps, sleep{Span: window.Span{From: from, Until: until}, size: t.verdict.Size})
}

func (t *track) reached() bool { return len(t.verdict.Selecting) > 0 && !t.verdict.Protected() }

func (t *track) asleep() window.Spans {
	spans := make([]window.Span, len(t.sleeps))
	for i, s := range t.sleeps {
		spans[i] = s.Span
	}
	return window.Merge(spans...)
}

// setApart takes the same track in a cluster that is always in use.
func (t *track) setApart(used track) {
	t.onDemand, t.neededInUse = t.asleep().Subtract(used.asleep()), len(used.needed) > 0
}

func (t *track) sizes() (sizes []int32) {
	for _, s := range t.sleeps {
		sizes = append(sizes, s.size)
	}
	return sizes
}

// playback has a track for each of a cluster's workloads, pools and databases.
type playback struct {
	workloads, pools, databases []track
	look                        *evaluate.Evaluation
}

// play gives the tracks of a cluster that nobody uses.
func play(cluster Cluster, cfg *decide.Config, span window.Span) playback {
	played := playOnce(cluster, cfg, span)
	if !cfg.HasOnDemand() {
		return played
	}
	used := playOnce(cluster, cfg.InUse(span.Until), span)
	for i := range played.workloads {
		played.workloads[i].setApart(used.workloads[i])
	}
	for i := range played.pools {
		played.pools[i].setApart(used.pools[i])
	}
	for i := range played.databases {
		played.databases[i].setApart(used.databases[i])
	}
	return played
}

// playOnce asks the controller's evaluator at every edge in the span.
func playOnce(cluster Cluster, cfg *decide.Config, span window.Span) playback {
	look := evaluate.EvaluateListed(cfg, cluster.Workloads, cluster.Forbidden, cluster.Running, span.From)
	played := playback{make([]track, len(cluster.Workloads)), make([]track, len(cluster.Pools)), make([]track, len(cluster.Databases)), look}
	for from := span.From; from.Before(span.Until); {
		until := window.Soonest(span.Until, cfg.NextEdge(from))
		wanted := demand.New()
		for i, workload := range cluster.Workloads {
			t := &played.workloads[i]
			if ends := t.verdict.Until; from.Equal(span.From) || !ends.IsZero() && !ends.After(from) {
				t.verdict = look.Verdict(workload, from)
			}
			t.add(from, until)
			if len(cluster.Pools)+len(cluster.Databases) > 0 && !workload.Deleting && !cfg.Terminating(workload.Namespace) {
				wanted.Add(workload, t.verdict)
			}
		}
		for i, pool := range cluster.Pools {
			t := &played.pools[i]
			t.verdict = wanted.Pool(cfg.Pool(pool.Provider, pool.Name, from), pool.Template)
			t.add(from, until)
		}
		for i, database := range cluster.Databases {
			database.play(&played.databases[i], cfg, wanted, from, until)
		}
		from = until
	}
	played.guard(cluster, look)
	return played
}
