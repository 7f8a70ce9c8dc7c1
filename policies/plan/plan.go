// Package plan says what a revision will do over some days, and how that differs from another.
package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Plan is what `turndown plan -o json` prints. Times are in UTC.
type Plan struct {
	window.Span
	// Base names what the revision is compared with, if anything.
	Base string `json:"base,omitempty"`
	// Lifted is what the revision takes away from the policies of the base.
	Lifted    []Lifted   `json:"lifted,omitempty"`
	Schedules []Schedule `json:"schedules"`
	// Outcomes are the hours that needs and local schedules bring about, where no entry of Schedules shows them.
	Outcomes []Outcome `json:"outcomes,omitempty"`
	// Objects are the objects, schedules aside, that differ from the base.
	Objects  []Object `json:"objects"`
	Warnings []string `json:"warnings"`
	// Errors are those of invalid local schedules, which do not stop the rest of a revision.
	Errors []string `json:"errors,omitempty"`
	Live   *Live    `json:"live,omitempty"`
}

// Change says how something differs from the base. It is empty without one.
type Change string

// The ways in which a schedule, its targets or another object can differ.
const (
	Unchanged Change = "unchanged"
	Added     Change = "added"
	Removed   Change = "removed"
	Changed   Change = "changed"
	Renamed   Change = "renamed"
	Widened   Change = "widened"
	Narrowed  Change = "narrowed"
)

// Schedule is one schedule's part of a plan.
type Schedule struct {
	// Name is NAMESPACE/NAME for a local schedule.
	Name string `json:"name"`
	// Path is the overlay or folder that it was rendered from.
	Path   string `json:"path"`
	Change Change `json:"change,omitempty"`
	// Fields are those that changed.
	Fields       []string `json:"fields,omitempty"`
	PreviousName string   `json:"previousName,omitempty"`
	TimeZone     string   `json:"timeZone"`
	Disabled     bool     `json:"disabled,omitempty"`
	WakeAhead    string   `json:"wakeAhead,omitempty"`
	Targets      Targets  `json:"targets"`
	// DryRun is true if nothing sleeps by it. Asleep is then what would.
	DryRun bool `json:"dryRun,omitempty"`
	// Ignored says why a local schedule gives no hours.
	Ignored string `json:"ignored,omitempty"`
	// Needs describes what it needs, and NeededBy names the schedules that need some of its workloads.
	Needs    []string `json:"needs,omitempty"`
	NeededBy []string `json:"neededBy,omitempty"`
	// StandsInFor names the cluster schedules whose hours a local one replaces.
	StandsInFor []string `json:"standsInFor,omitempty"`
	// GivesWayIn lists the namespaces in which local hours or needs outrank some of its own hours.
	GivesWayIn []string `json:"givesWayIn,omitempty"`

	// SleepsOnMerge is true if some target that is awake under the base is asleep
	// under the revision at the plan's start. WakesOnMerge is the reverse.
	SleepsOnMerge bool `json:"sleepsOnMerge"`
	WakesOnMerge  bool `json:"wakesOnMerge"`

	// Asleep is when the schedule asks for sleep, before policies and wakeAhead. It
	// leaves out Needed, in which all that the schedule selects is needed.
	Asleep      window.Spans `json:"asleep"`
	Needed      window.Spans `json:"needed,omitempty"`
	HoursAsleep float64      `json:"hoursAsleep"`
	// OnDemand is when it asks for sleep unless there is use. Asleep leaves that out, and Gained and Lost are of both.
	OnDemand      window.Spans `json:"onDemand,omitempty"`
	HoursOnDemand float64      `json:"hoursOnDemand,omitempty"`
	// IdleAfter and WakeOn are set for a schedule with onDemand.
	IdleAfter string   `json:"idleAfter,omitempty"`
	WakeOn    []string `json:"wakeOn,omitempty"`

	Gained      window.Spans `json:"gained,omitempty"`
	Lost        window.Spans `json:"lost,omitempty"`
	HoursGained float64      `json:"hoursGained"`
	HoursLost   float64      `json:"hoursLost"`
	// LaterDifference is the first within a year, for a change that makes none in the range.
	LaterDifference time.Time `json:"laterDifference,omitzero"`
	// RequiredAwake is the part of Asleep in which a policy keeps some of the targets awake.
	RequiredAwake window.Spans `json:"requiredAwake,omitempty"`

	Holidays     []Holiday     `json:"holidays,omitempty"`
	ClockChanges []ClockChange `json:"clockChanges,omitempty"`

	Zone *time.Location `json:"-"`
}

// Holiday is a day, or a run of days, that is off.
type Holiday struct {
	Name string `json:"name"`
	// First and Last are dates in the schedule's zone.
	First string `json:"first"`
	Last  string `json:"last"`
	window.Span
}

// ClockChange is a change of a zone's offset from UTC.
type ClockChange struct {
	At time.Time `json:"at"`
	// Minutes is how far the clocks go forward, or back if negative.
	Minutes int `json:"minutes"`
}

// Revision is the content of one path.
type Revision struct {
	Config    *decide.Config
	Manifests []Manifest
	// Workloads are those that the path defines.
	Workloads []*sleeprule.Object
}

// New returns a plan of no schedules.
func New(span window.Span, base string) *Plan {
	return &Plan{Span: span, Base: base, Schedules: []Schedule{}, Objects: []Object{}, Warnings: []string{}}
}

// Add plans one path. In a plan with no base, before is empty.
func (p *Plan) Add(path string, before, after Revision) {
	was, will := WithLocalsAllowed(before.Config), WithLocalsAllowed(after.Config)
	c := newCast(Cluster{Workloads: after.Workloads}, false, was, will)
	p.addLifted(path, before.Config, after.Config)
	p.add(path, before, after, c, c.settle(was), c.settle(will))
}

// AddInCluster is Add and AddLive for a path whose cluster is known. The configs are the revisions with all else that the cluster has.
func (p *Plan) AddInCluster(path string, before, after Revision, cluster Cluster, was, will *decide.Config) {
	p.addLifted(path, was, will)
	p.add(path, before, after, newCast(cluster, true, was, will), was, will)
	p.AddLive(cluster, was, will)
}

func (p *Plan) add(path string, before, after Revision, c *cast, wasConfig, willConfig *decide.Config) {
	was, will := c.playWithDryRuns(wasConfig, p.Span), c.playWithDryRuns(willConfig, p.Span)
	merge := merge{at(before.Config, p.From, c), at(after.Config, p.From, c)}
	sleeps, wakes, givesWay := putToSleep(was, will), putToSleep(will, was), will.givesWay(c)
	first := len(p.Schedules)
	for _, pair := range pairUp(before.Config, after.Config) {
		s := p.describe(pair, after.Config, will)
		s.Path, s.GivesWayIn = path, givesWay[s.Name]
		s.SleepsOnMerge, s.WakesOnMerge = merge.sleeps(pair) || sleeps[s.Name], merge.wakes(pair) || wakes[s.Name]
		if p.Base != "" {
			p.compare(&s, pair, was)
		}
		if pair.after != nil && pair.after.OnDemand != nil {
			s.setApart(pair.after.OnDemand, after.Config)
		}
		p.Schedules = append(p.Schedules, s)
	}
	slices.SortStableFunc(p.Schedules[first:], func(a, b Schedule) int { return cmp.Compare(a.Name, b.Name) })
	for _, outcome := range slices.Concat(c.outcomes(was, will, p.Base != ""), c.dryOutcomes(was, will, p.Base != "")) {
		outcome.Path = path
		p.Outcomes = append(p.Outcomes, outcome)
	}
	if p.Base != "" {
		p.Objects = append(p.Objects, compareManifests(path, before.Manifests, after.Manifests)...)
	}
}

// setApart moves the hours of a schedule with onDemand, none of which is certain.
func (s *Schedule) setApart(own *decide.OnDemand, cfg *decide.Config) {
	s.OnDemand, s.HoursOnDemand, s.Asleep, s.HoursAsleep = s.Asleep, s.HoursAsleep, window.Spans{}, 0
	s.IdleAfter, s.WakeOn = cfg.IdleAfter(own).String(), decide.WakesOn(own)
}

// pair is one schedule in both revisions. One side may be nil.
type pair struct{ before, after *decide.Schedule }

// pairUp goes by name, and takes a removed and an added schedule with the same targets for a rename.
func pairUp(before, after *decide.Config) []pair {
	gone := map[string][]*decide.Schedule{}
	for _, old := range before.Schedules {
		if after.Named(old.Name) == nil {
			summary := renameKey(old)
			gone[summary] = append(gone[summary], old)
		}
	}
	var pairs []pair
	for _, s := range after.Schedules {
		old := before.Named(s.Name)
		if summary := renameKey(s); old == nil && len(gone[summary]) > 0 {
			old, gone[summary] = gone[summary][0], gone[summary][1:]
		}
		pairs = append(pairs, pair{old, s})
	}
	for _, olds := range gone {
		for _, old := range olds {
			pairs = append(pairs, pair{before: old})
		}
	}
	return pairs
}

func renameKey(s *decide.Schedule) string { return s.Source.ObjectKind() + targetsOf(s).Summary }

func (p *Plan) describe(pair pair, cfg *decide.Config, will *side) Schedule {
	known := cmp.Or(pair.after, pair.before)
	s := Schedule{Name: known.Name, Zone: known.Zone, TimeZone: known.Zone.String(), Targets: targetsOf(known), Asleep: window.Spans{}}
	s.DryRun = known.Source.Spec.DryRun
	if pair.after == nil {
		if cfg.Invalid[s.Name] != nil {
			s.Ignored = "it is invalid, so its namespace and its needs stay awake"
		}
		return s
	}
	for _, need := range known.Needs {
		s.Needs = append(s.Needs, need.String())
	}
	will = will.of(known)
	will.relate(&s)
	asleep, needed := will.asleep(known)
	s.Ignored, s.Needed = will.cfg.Ignored(known), needed
	s.Disabled, s.WakeAhead = known.Source.Spec.Disabled, known.Source.Spec.WakeAhead
	if known.LearnsLead() {
		s.WakeAhead = v1alpha1.WakeAheadAuto
	}
	s.Asleep = append(s.Asleep, asleep...)
	s.HoursAsleep = hours(s.Asleep)
	s.RequiredAwake = s.Asleep.Intersect(cfg.Required(known, p.From, p.Until))
	for _, holiday := range known.Holidays(p.From, p.Until) {
		first, last := holiday.Days(known.Zone)
		s.Holidays = append(s.Holidays, Holiday{holiday.Name, first.Format(time.DateOnly), last.Format(time.DateOnly), holiday.Span})
	}
	s.ClockChanges = clockChanges(p.Span, known.Zone)
	return s
}

func (p *Plan) compare(s *Schedule, pair pair, was *side) {
	// A dry run's hours count only against those of a dry run, so ending one gains them all.
	wasDry := pair.before != nil && pair.before.Source.Spec.DryRun
	bothDry := wasDry && pair.after != nil && s.DryRun
	var before, after window.Spans
	if pair.before != nil && (!wasDry || bothDry) {
		before, _ = was.of(pair.before).asleep(pair.before)
	}
	if !s.DryRun || bothDry {
		after = s.Asleep
	}
	s.Gained, s.Lost = after.Subtract(before), before.Subtract(after)
	s.HoursGained, s.HoursLost = hours(s.Gained), hours(s.Lost)
	switch {
	case pair.before == nil:
		s.Change = Added
	case pair.after == nil && s.Ignored != "":
		s.Change = Changed
	case pair.after == nil:
		s.Change = Removed
	default:
		s.Change, s.Targets.Change = Unchanged, Unchanged
		if s.Fields = changedSpec(pair); len(s.Fields) > 0 {
			p.compareChanged(s, pair)
		}
		if pair.before.Name != s.Name {
			s.Change, s.PreviousName = Renamed, pair.before.Name
		}
	}
}

func (p *Plan) compareChanged(s *Schedule, pair pair) {
	s.Change, s.Targets.Change = Changed, compareTargets(pair.before, pair.after)
	if summary := targetsOf(pair.before).Summary; summary != s.Targets.Summary {
		s.Targets.Before = summary
	}
	if len(s.Gained)+len(s.Lost) > 0 {
		return
	}
	const month = 31 * 24 * time.Hour
	for from := p.Until; s.LaterDifference.IsZero() && from.Sub(p.Until) < 12*month; from = from.Add(month) {
		before, after := pair.before.Asleep(from, from.Add(month)), pair.after.Asleep(from, from.Add(month))
		if different := window.Merge(slices.Concat(before.Subtract(after), after.Subtract(before))...); len(different) > 0 {
			s.LaterDifference = different[0].From
		}
	}
}

func clockChanges(span window.Span, zone *time.Location) []ClockChange {
	var changes []ClockChange
	for t := span.From.In(zone); ; {
		_, next := t.ZoneBounds()
		if !next.After(t) { // past its table, a zone's bounds also end with each year
			next = t.Add(24 * time.Hour)
		}
		if !next.Before(span.Until) {
			return changes
		}
		_, before := t.Zone()
		if _, after := next.Zone(); after != before {
			changes = append(changes, ClockChange{next.UTC(), (after - before) / 60})
		}
		t = next
	}
}

func hours(spans window.Spans) float64 { return math.Round(spans.Total().Hours()*100) / 100 }
