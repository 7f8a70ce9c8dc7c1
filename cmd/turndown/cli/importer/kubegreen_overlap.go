package importer

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Windows of schedules add up, and those of SleepInfos do not: the first to
// find a workload awake saves its size, and that one's wake brings it back,
// whatever the others say. So a sleep is carried over only for the workloads
// that kube-green keeps asleep from its start to its end.

// unknownSize marks a sleeper whose patch changes the size, but is not carried over.
const unknownSize = -1

// A sleeper is what one SleepInfo does to some of its kinds.
type sleeper struct {
	origin, name string
	// timeZone is zone as the SleepInfo gives it, which may be empty.
	timeZone  string
	zone      *time.Location
	window    v1alpha1.Window
	follower  follower
	workloads *v1alpha1.Workloads
	labels    labelRule
}

// A share is what is left of a sleeper in one cell. It has no windows if nothing is.
type share struct {
	windows []v1alpha1.Window
	size    int32
	// firstSleep is when a sleeper that never wakes first finds the workloads awake.
	firstSleep time.Time
}

// importNamespace writes the schedules for all the sleepers of one namespace.
func importNamespace(sleepers []*sleeper, result *Result) {
	differs := func(s *sleeper) bool {
		first := sleepers[0]
		return s.window != first.window || s.timeZone != first.timeZone || s.workloads.Replicas != first.workloads.Replicas ||
			s.workloads.Replicas == unknownSize
	}
	if !slices.ContainsFunc(sleepers, differs) {
		// They cannot get in each other's way, however many there are.
		for _, s := range sleepers {
			s.write(part{share{windows: []v1alpha1.Window{s.window}, size: s.workloads.Replicas}, *s.workloads}, result)
		}
		return
	}
	cells, err := partition(sleepers)
	shares := make([]map[*sleeper]share, len(cells))
	for i, c := range cells {
		if same := slices.IndexFunc(cells[:i], func(other cell) bool { return slices.Equal(other.members, c.members) }); same >= 0 {
			shares[i] = shares[same]
		} else {
			shares[i] = divide(c.members, result)
		}
	}
	for _, s := range sleepers {
		if err != nil {
			result.warn(s.origin, "not imported, so its workloads stay awake: %v", err)
		}
		var parts []part
		for i, c := range cells {
			if share, ok := shares[i][s]; ok {
				parts = addPart(parts, part{share, c.workloads})
			}
		}
		if len(parts) > 0 && !slices.ContainsFunc(parts, func(p part) bool { return !reflect.DeepEqual(p.share, parts[0].share) }) {
			parts = []part{{parts[0].share, *s.workloads}}
		}
		for _, p := range parts {
			s.write(p, result)
		}
	}
}

// A part is a share with the workloads that it holds for.
type part struct {
	share     share
	workloads v1alpha1.Workloads
}

// addPart joins parts that differ in their kinds alone.
func addPart(parts []part, added part) []part {
	for i, p := range parts {
		p.workloads.Kinds = added.workloads.Kinds
		if reflect.DeepEqual(p, added) {
			parts[i].workloads.Kinds = slices.Concat(parts[i].workloads.Kinds, added.workloads.Kinds)
			return parts
		}
	}
	return append(parts, added)
}

func (s *sleeper) write(p part, result *Result) {
	if len(p.share.windows) == 0 {
		return
	}
	p.workloads.Replicas = p.share.size
	specs := []v1alpha1.ScheduleSpec{{TimeZone: s.timeZone, Windows: p.share.windows, Workloads: &p.workloads}}
	if neverWakes(s.window) {
		result.addFrom(p.share.firstSleep, s.origin, s.name, specs[0])
		return
	}
	if followClockChanges(specs, s.follower, result.now) {
		result.warn(s.origin, clockWarning, clockYears)
	}
	result.add(s.origin, s.name, specs[0])
}

// compile returns a sleeper's times as they are in a zone, or the reason that they are invalid.
func (s *sleeper) compile(zone *time.Location) (*decide.Schedule, error) {
	schedule, errs := decide.CompileSchedule(&v1alpha1.TurndownSchedule{Spec: v1alpha1.ScheduleSpec{
		TimeZone: zone.String(), Windows: []v1alpha1.Window{s.window}, Workloads: &v1alpha1.Workloads{Namespaces: s.workloads.Namespaces},
	}})
	return schedule, errs.ToAggregate()
}

// divide works out the share of each sleeper in the workloads that all of them select.
func divide(members []*sleeper, result *Result) map[*sleeper]share {
	o := newOverlap(members, result.now)
	shares := map[*sleeper]share{}
	var kept []window.Span
	for i, s := range members {
		share := share{windows: []v1alpha1.Window{s.window}, size: o.sizeOf(i)}
		switch {
		case share.size == unknownSize:
			share.windows = nil
			if s.workloads.Replicas != unknownSize {
				result.warn(s.origin, "what it shares with a SleepInfo whose patch is not carried over stays awake")
			}
		case len(members) == 1:
		case neverWakes(s.window):
			var idle bool
			share.firstSleep, idle = o.firstSleep(i)
			if share.firstSleep.IsZero() {
				share.windows = nil
				result.warn(s.origin, "it is left out for what another SleepInfo has asleep by then, since kube-green wakes that with the other")
				if !idle {
					result.warn(s.origin, raceWarning)
				}
			}
		default:
			var spans window.Spans
			share.windows, spans = o.keptSleeps(i)
			if !reflect.DeepEqual(share.windows, []v1alpha1.Window{s.window}) {
				result.warn(s.origin, "its sleeps are left out where another SleepInfo has the same workloads asleep by then and wakes them first, "+
					"as kube-green does")
			}
			kept = append(kept, spans...)
		}
		if share.size > s.workloads.Replicas && s.workloads.Replicas != unknownSize {
			result.warn(s.origin, "another SleepInfo sets another size at the same time, so %d replicas stay awake of what both select", share.size)
		}
		shares[s] = share
	}
	if len(members) > 1 && len(o.possible.Subtract(window.Merge(kept...)).Clip(o.judged.From, o.judged.Until)) > 0 {
		for _, s := range members {
			result.warn(s.origin, raceWarning)
		}
	}
	return shares
}

const raceWarning = "when kube-green wakes what it shares with another SleepInfo depends on which of them acts first; " +
	"where that is in doubt, the workloads stay awake"

// An overlap follows one workload under several sleepers.
type overlap struct {
	members   []*sleeper
	schedules []*decide.Schedule
	// sleeps are each member's windows. They are empty for one that never wakes.
	sleeps []window.Spans
	// judged starts at the time of the import, and leaves out the weeks in which the members fall into step.
	judged window.Span
	// certain and possible are when the members that wake have the workload asleep.
	certain, possible window.Spans
}

func newOverlap(members []*sleeper, now time.Time) *overlap {
	o := &overlap{members: members}
	if len(members) == 1 {
		return o
	}
	// In one zone every week is the same on the wall clock, which UTC stands for. Several zones shift against each other through the year.
	weeks, oneZone := 54, !slices.ContainsFunc(members, func(s *sleeper) bool { return s.zone.String() != members[0].zone.String() })
	if oneZone {
		weeks, now = 2, sameClock(now.In(members[0].zone), time.UTC)
	}
	o.judged = window.Span{From: now, Until: now.Add(time.Duration(weeks) * oneWeek)}
	view := window.Span{From: now.Add(-3 * oneWeek), Until: o.judged.Until.Add(2 * oneWeek)}
	for _, s := range members {
		zone := s.zone
		if oneZone {
			zone = time.UTC
		}
		schedule, _ := s.compile(zone) // no sleeper is made of invalid times
		var sleeps window.Spans
		if !neverWakes(s.window) {
			sleeps = schedule.Asleep(view.From, view.Until)
		}
		o.schedules, o.sleeps = append(o.schedules, schedule), append(o.sleeps, sleeps)
	}
	o.follow(view)
	return o
}

// follow keeps track of every member that may hold the workload, since
// kube-green takes those that are due in the same minute in no set order.
func (o *overlap) follow(view window.Span) {
	const nobody = -1
	type due struct{ sleep, wake []int }
	events := map[int64]due{}
	holders := []int{nobody}
	for i, sleeps := range o.sleeps {
		for _, span := range sleeps {
			if event := events[span.From.Unix()]; span.From.After(view.From) {
				events[span.From.Unix()] = due{append(event.sleep, i), event.wake}
			} else {
				holders = append(holders, i)
			}
			event := events[span.Until.Unix()]
			events[span.Until.Unix()] = due{event.sleep, append(event.wake, i)}
		}
	}
	var certain, possible []window.Span
	since := view.From
	for _, second := range slices.Sorted(maps.Keys(events)) {
		span, event := window.Span{From: since, Until: time.Unix(second, 0).UTC()}, events[second]
		if holders[0] != nobody {
			certain = append(certain, span)
		}
		if holders[len(holders)-1] != nobody {
			possible = append(possible, span)
		}
		var next []int
		for _, holder := range holders {
			switch {
			case holder == nobody && len(event.sleep) > 0:
				next = append(next, event.sleep...)
			case slices.Contains(event.wake, holder):
				next = append(append(next, nobody), event.sleep...)
			default:
				next = append(next, holder)
			}
		}
		slices.Sort(next)
		holders, since = slices.Compact(next), span.Until
	}
	o.certain, o.possible = window.Merge(certain...), window.Merge(possible...)
}

// sizeOf returns the size at which a member sleeps. Members that meet at
// different sizes overwrite each other's, so then all take the largest.
func (o *overlap) sizeOf(member int) int32 {
	var sizes []int32
	var clash bool
	for i, a := range o.members {
		sizes = append(sizes, a.workloads.Replicas)
		for j, b := range o.members[:i] {
			if a.workloads.Replicas != b.workloads.Replicas {
				clash = clash || neverWakes(a.window) || neverWakes(b.window) || touch(o.sleeps[i], o.sleeps[j])
			}
		}
	}
	switch {
	case !clash:
		return sizes[member]
	case slices.Contains(sizes, unknownSize):
		return unknownSize
	}
	return slices.Max(sizes)
}

// touch reports whether any span of a overlaps or meets one of b.
func touch(a, b window.Spans) bool { return len(window.Merge(slices.Concat(a, b)...)) < len(a)+len(b) }

// keptSleeps returns windows for those of a member's sleeps that last to their end in every week, and their spans.
func (o *overlap) keptSleeps(member int) ([]v1alpha1.Window, window.Spans) {
	s, zone := o.members[member], o.schedules[member].Zone
	onTheWall, _ := s.compile(time.UTC)
	from := o.judged.From.Truncate(time.Minute)
	w := weekOf(onTheWall.Asleep(from, from.Add(oneWeek)))
	whole := w
	for _, lost := range o.sleeps[member].Subtract(o.certain).Clip(o.judged.From, o.judged.Until) {
		w.wakeStretch(minuteOfWeek(lost.From.In(zone)))
	}
	spans := slices.DeleteFunc(slices.Clone(o.sleeps[member]), func(span window.Span) bool {
		return w[minuteOfWeek(span.From.In(zone))] != asleep
	})
	if w == whole {
		return []v1alpha1.Window{s.window}, spans
	}
	return w.windows(), spans
}

// firstSleep returns when in the coming week a member that never wakes finds
// the workload awake for certain, or zero. It is idle if it never can.
func (o *overlap) firstSleep(member int) (first time.Time, idle bool) {
	schedule := o.schedules[member]
	idle = true
	for at := schedule.NextSleepMoment(o.judged.From); at.Before(o.judged.Until); at = schedule.NextSleepMoment(at) {
		before := at.Add(-time.Second)
		if !o.possible.Contains(at) && !o.possible.Contains(before) && before.Before(o.judged.From.Add(oneWeek)) {
			return sameClock(at.In(schedule.Zone), o.members[member].zone), false
		}
		idle = idle && o.certain.Contains(at) && o.certain.Contains(before)
	}
	return time.Time{}, idle
}

// sameClock returns when the clocks of a zone show what t's do.
func sameClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
