package importer

import (
	"errors"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	oneWeek = 7 * 24 * time.Hour
	// maxEntries is the API's limit on windows, and on keepAwake.
	maxEntries = 100
)

var (
	errTooIrregular = errors.New("its dated and weekly spans combine into more than 100 windows")
	errManyZones    = errors.New("its settings use different time zones, and a schedule has one")
)

// timing is all that decides when a downscaler has one workload asleep.
type timing struct {
	python bool

	uptime, downtime     timespec
	upPeriod, downPeriod timespec
	forceUp, forceDown   timespec
	excluded             timespec
	// outsideUptime is true where an uptime is set, since that makes all other times downtime.
	outsideUptime bool
	usesPeriods   bool
	wakeExcluded  bool
}

func (t *timing) specs() []*timespec {
	return []*timespec{&t.uptime, &t.downtime, &t.upPeriod, &t.downPeriod, &t.forceUp, &t.forceDown, &t.excluded}
}

func (t *timing) stateAt(at time.Time, minuteIn func(*time.Location) int) state {
	in := func(s timespec) bool { return s.has(at, minuteIn) }
	switch {
	case in(t.excluded) && t.wakeExcluded:
		return awake
	case in(t.excluded):
		return unchanged
	case in(t.forceUp) && t.python:
		return awake
	case in(t.forceUp) || in(t.forceDown):
		return either(in(t.forceUp), in(t.forceDown))
	case t.usesPeriods:
		return either(in(t.upPeriod), in(t.downPeriod))
	case in(t.downtime) || t.outsideUptime && !in(t.uptime):
		return asleep
	}
	return awake
}

// follow is the timing's follower.
func (t *timing) follow(at time.Time, wasAsleep bool) bool {
	state := t.stateAt(at, func(zone *time.Location) int { return minuteOfWeek(at.In(zone)) })
	return state == asleep || state == unchanged && wasAsleep
}

func either(up, down bool) state {
	switch {
	case up == down:
		return unchanged
	case up:
		return awake
	}
	return asleep
}

// weekAt is the week as it would be if the dated spans stayed as they are at that instant.
func (t *timing) weekAt(at time.Time) (w week) {
	for minute := range w {
		w[minute] = t.stateAt(at, func(*time.Location) int { return minute })
	}
	return w
}

// edges lists the instants at which a dated span starts or ends.
func (t *timing) edges() []time.Time {
	var edges []time.Time
	for _, spec := range t.specs() {
		for _, span := range spec.spans {
			edges = append(edges, span.from, span.until)
		}
	}
	slices.SortFunc(edges, time.Time.Compare)
	return slices.CompactFunc(slices.DeleteFunc(edges, time.Time.IsZero), time.Time.Equal)
}

func (t *timing) zones() []*time.Location {
	var zones []*time.Location
	for _, spec := range t.specs() {
		for _, span := range spec.weekly {
			if !slices.ContainsFunc(zones, span.isIn) {
				zones = append(zones, span.zone)
			}
		}
	}
	return zones
}

func (s weeklySpan) isIn(zone *time.Location) bool { return s.zone.String() == zone.String() }

// only drops the weekly spans of other zones.
func (t timing) only(zone *time.Location) timing {
	for _, spec := range t.specs() {
		spec.weekly = slices.DeleteFunc(slices.Clone(spec.weekly), func(s weeklySpan) bool { return !s.isIn(zone) })
	}
	return t
}

// schedules returns the times of the schedules that together do what t does:
// one for each time zone, or none if t never sleeps.
func (t timing) schedules(now time.Time) ([]v1alpha1.ScheduleSpec, error) {
	zones := t.zones()
	if len(zones) == 0 {
		zones = []*time.Location{time.UTC}
	}
	if len(zones) > 1 && !t.splitsByZone() {
		return nil, errManyZones
	}
	var specs []v1alpha1.ScheduleSpec
	for i, zone := range zones {
		part := t.only(zone)
		if i > 0 && t.outsideUptime {
			specs = append(specs, keepAwakeDuring(part.uptime, zone))
			continue
		}
		spec, err := part.schedule(zone, now)
		if err != nil {
			return nil, err
		}
		if len(spec.Windows) > 0 {
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

// splitsByZone reports whether t is an uptime alone or a downtime alone. The
// windows of several schedules add up, and so does their keepAwake.
func (t timing) splitsByZone() bool {
	// Such an exclusion prolongs a state that no one zone's schedule knows.
	freezes := !t.wakeExcluded && slices.ContainsFunc(t.excluded.spans, func(s openSpan) bool { return !s.from.IsZero() })
	return t.outsideUptime == t.downtime.isNever() && !t.usesPeriods && t.forceDown.isNever() && !freezes &&
		len(t.forceUp.weekly)+len(t.excluded.weekly) == 0
}

func keepAwakeDuring(uptime timespec, zone *time.Location) v1alpha1.ScheduleSpec {
	during := timing{downtime: timespec{weekly: uptime.weekly}}
	spec := v1alpha1.ScheduleSpec{TimeZone: zone.String()}
	for _, w := range during.weekAt(time.Time{}).windows() {
		spec.KeepAwake = append(spec.KeepAwake, v1alpha1.KeepAwake{From: w.Sleep, Until: w.Wake})
	}
	return spec
}

// schedule writes the week that holds after the last dated span as recurring
// windows, and each departure from it as a one-off window or keepAwake.
func (t timing) schedule(zone *time.Location, now time.Time) (v1alpha1.ScheduleSpec, error) {
	edges := t.edges()
	if len(edges) == 0 {
		return v1alpha1.ScheduleSpec{TimeZone: zone.String(), Windows: t.weekAt(now).windows()}, nil
	}
	if today := now.Truncate(24 * time.Hour); today.Before(edges[0]) {
		edges = slices.Insert(edges, 0, today)
	}
	last := edges[len(edges)-1]
	usual := t.weekAt(last)
	walk := departures{zone: zone, usual: usual, settled: usual.settled(), state: awake}
	before := edges[0].Add(-time.Second)
	if w := t.weekAt(before); w.has(awake) || !w.has(unchanged) {
		walk.state = w.settled()[minuteOfWeek(before.In(zone))]
	}
	for i, until := range append(slices.Clone(edges[1:]), last.Add(oneWeek)) {
		if err := walk.cross(t.weekAt(edges[i]), edges[i], until); err != nil {
			return v1alpha1.ScheduleSpec{}, err
		}
	}

	spec := v1alpha1.ScheduleSpec{TimeZone: zone.String(), Windows: usual.windows()}
	format := func(t time.Time) string { return t.In(zone).Format(time.RFC3339) }
	for _, span := range window.Merge(walk.asleep...) {
		spec.Windows = append(spec.Windows, v1alpha1.Window{Sleep: format(span.From), Wake: format(span.Until)})
	}
	if walk.state == asleep && !usual.has(awake) && !usual.has(asleep) {
		spec.Windows[len(spec.Windows)-1].Wake = never
	}
	for _, span := range window.Merge(walk.awake...) {
		spec.KeepAwake = append(spec.KeepAwake, v1alpha1.KeepAwake{From: format(span.From), Until: format(span.Until)})
	}
	if max(len(spec.Windows), len(spec.KeepAwake)) > maxEntries {
		return v1alpha1.ScheduleSpec{}, errTooIrregular
	}
	return spec, nil
}

// departures follows a workload through time and gathers where it leaves the usual week.
type departures struct {
	zone           *time.Location
	usual, settled week
	state          state
	asleep, awake  []window.Span
}

// cross follows the workload from one edge to the next, between which w holds.
func (d *departures) cross(w week, from, until time.Time) error {
	if w == d.usual && d.settled[0] != unchanged {
		// Within a week the workload is back in step, and then it stays so.
		if inStep := from.Add(oneWeek); inStep.Before(until) {
			d.step(w, from, inStep)
			d.state = d.settled[minuteOfWeek(until.Add(-time.Second).In(d.zone))]
			return nil
		}
	} else if !w.has(asleep) && (d.state == awake || !w.has(unchanged)) {
		d.state = awake
		if d.usual.has(asleep) {
			d.awake = append(d.awake, window.Span{From: from, Until: until})
		}
		return nil
	} else if !w.has(awake) && (d.state == asleep || !w.has(unchanged)) {
		d.state = asleep
		d.asleep = append(d.asleep, window.Span{From: from, Until: until})
		return nil
	}
	if until.Sub(from) > maxEntries*oneWeek {
		return errTooIrregular
	}
	d.step(w, from, until)
	return nil
}

func (d *departures) step(w week, from, until time.Time) {
	for from.Before(until) {
		next := from.Truncate(time.Minute).Add(time.Minute)
		if next.After(until) {
			next = until
		}
		minute := minuteOfWeek(from.In(d.zone))
		if w[minute] != unchanged {
			d.state = w[minute]
		}
		switch usually := d.settled[minute] == asleep; {
		case d.state == asleep && !usually:
			d.asleep = append(d.asleep, window.Span{From: from, Until: next})
		case d.state == awake && usually:
			d.awake = append(d.awake, window.Span{From: from, Until: next})
		}
		from = next
	}
}
