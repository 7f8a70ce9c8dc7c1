// Package draw draws when schedules sleep: as a grid of characters, as SVG
// and as a calendar. Users' text stays text in each.
package draw

import (
	"sort"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Week is one schedule over a range of days, which need not be seven.
type Week struct {
	Title string
	// Zone is the one in which days and hours are drawn.
	Zone   *time.Location
	Range  window.Span
	Asleep window.Spans
	// OnDemand is when it sleeps unless there is use. It does not overlap Asleep.
	OnDemand window.Spans
	// Gained is the part of both that a change adds, and Lost what it takes away.
	Gained, Lost window.Spans
	Holidays     []window.Holiday
}

// state is what a stretch of a day shows. A later one is drawn over an earlier one.
type state int

const (
	outside state = iota
	awake
	onDemand
	asleep
	gained
	lost
)

var stateNames = [...]string{awake: "awake", onDemand: "on demand", asleep: "asleep", gained: "newly asleep", lost: "newly awake"}

const (
	minutesPerDay = 24 * 60
	dayLayout     = "Mon 02 Jan"
)

// stretch is a part of a day, in minutes on the wall clock.
type stretch struct {
	state       state
	from, until int
}

// row is a local day.
type row struct {
	label     string
	stretches []stretch // by state
	note      string
}

func (w Week) layers() [lost + 1]window.Spans {
	return [...]window.Spans{awake: window.Merge(w.Range), onDemand: w.OnDemand, asleep: w.Asleep, gained: w.Gained, lost: w.Lost}
}

func (w Week) changed() bool { return len(w.Gained)+len(w.Lost) > 0 }

// days lists the local days that the range touches.
func (w Week) days() []window.Span {
	var days []window.Span
	year, month, date := w.Range.From.In(w.Zone).Date()
	for from := w.midnight(year, month, date); from.Before(w.Range.Until); {
		date++
		until := w.midnight(year, month, date)
		if until.After(from) {
			days = append(days, window.Span{From: from, Until: until})
		}
		from = until
	}
	return days
}

// midnight is a day's first instant, also where the clocks skip 00:00.
func (w Week) midnight(year int, month time.Month, date int) time.Time {
	t := time.Date(year, month, date, 0, 0, 0, 0, w.Zone)
	if t.Hour() > 12 {
		_, t = t.ZoneBounds()
	}
	return t
}

func (w Week) rows() []row {
	var rows []row
	layers := w.layers()
	for _, day := range w.days() {
		start := day.From.In(w.Zone)
		r := row{label: start.Format(dayLayout), note: w.note(day)}
		for state, spans := range layers {
			// Only the day's own spans are clipped, or a long range would be quadratic.
			first := sort.Search(len(spans), func(i int) bool { return spans[i].Until.After(day.From) })
			end := sort.Search(len(spans), func(i int) bool { return !spans[i].From.Before(day.Until) })
			for _, span := range spans[first:end].Clip(window.Latest(day.From, w.Range.From), window.Soonest(day.Until, w.Range.Until)) {
				r.stretches = append(r.stretches, w.stretch(state, span, day))
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func (w Week) stretch(layer int, span, day window.Span) stretch {
	minute := func(t time.Time) int {
		if t.Equal(day.Until) {
			return minutesPerDay
		}
		hour, minute, _ := t.In(w.Zone).Clock()
		return hour*60 + minute
	}
	from := minute(span.From)
	// A span may last only seconds, or end at an earlier reading once the clocks go back.
	return stretch{state(layer), from, max(minute(span.Until), from+1)}
}

func (w Week) note(day window.Span) string {
	var notes []string
	for _, holiday := range w.Holidays {
		if holiday.Span.From.Before(day.Until) && holiday.Span.Until.After(day.From) {
			// An entry of dates is named after its date, which the row already shows.
			if _, err := time.Parse(time.DateOnly, strings.Split(holiday.Name, "..")[0]); err != nil {
				notes = []string{text.Plain(holiday.Name)}
				break
			}
			notes = []string{"day off"}
		}
	}
	switch length := day.Until.Sub(day.From); {
	case length < 24*time.Hour:
		notes = append(notes, "clocks go forward")
	case length > 24*time.Hour:
		notes = append(notes, "clocks go back")
	}
	return strings.Join(notes, ", ")
}
