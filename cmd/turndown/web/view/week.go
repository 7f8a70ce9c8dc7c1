package view

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	weekDays = 7
	// outlookLength covers seven days in any zone, and the age of an evaluation.
	outlookLength = (weekDays + 1) * 24 * time.Hour
	// These bound the work of one picture. Past maxCost, which counts each verdict's, it shows no further kin.
	maxCost  = 1000
	maxEdges = 400
	maxKin   = 20
)

// outlook is when things will be asleep, by the schedules and holds of this moment:
// all of them, some of them, and those that use can wake.
type outlook struct{ all, some, onDemand window.Spans }

type verdicts func(time.Time) decide.Verdict

func together(parts []outlook) (o outlook) {
	for i, part := range parts {
		if i == 0 {
			o.all = part.all
		}
		o.all, o.some, o.onDemand = o.all.Intersect(part.all), append(o.some, part.some...), append(o.onDemand, part.onDemand...)
	}
	return outlook{o.all, window.Merge(o.some...), window.Merge(o.onDemand...)}
}

func (c *Cluster) outlookOf(n *namespace) outlook {
	var parts []outlook
	for cost, i := 0, 0; i < min(len(n.Groups), maxKin) && cost <= maxCost; i++ {
		parts = append(parts, c.forecast(func(t time.Time) decide.Verdict {
			cost += n.Groups[i].Plan.Verdict.Cost()
			return c.View.Verdict(n.Groups[i].Workload.Object, t)
		}))
	}
	return together(parts)
}

func (c *Cluster) forecast(verdictAt verdicts) outlook {
	var asleep, onDemand []window.Span
	at, end := c.View.Time, c.View.Time.Add(outlookLength)
	for edges := 0; edges < maxEdges && at.Before(end); edges++ {
		verdict := verdictAt(at)
		span := window.Span{From: at, Until: window.Soonest(verdict.SteadyUntil(), end)}
		if verdict.Asleep && verdict.Idle {
			onDemand = append(onDemand, span)
		} else if verdict.Asleep {
			asleep = append(asleep, span)
		}
		at = span.Until
	}
	return outlook{window.Merge(asleep...), window.Merge(asleep...), window.Merge(onDemand...)}
}

// Week is today and the six days after it, in the reader's zone.
type Week struct {
	Days   []Day
	Legend Legend
}

// Legend says which bars there are, besides those of a plain sleep.
type Legend struct{ HasPartly, HasOnDemand, HasTrial bool }

func (l *Legend) add(days []Day) {
	for _, day := range days {
		for _, bar := range day.Bars {
			l.HasPartly = l.HasPartly || bar.State == PartlyAsleep
			l.HasOnDemand = l.HasOnDemand || bar.State == OnDemand
			l.HasTrial = l.HasTrial || bar.State == Trial
		}
	}
}

// Day is one row of the picture. Past, and the places of its bars, are in percent of the day.
type Day struct {
	Name, Holiday string
	Past          float64
	Bars          []Bar
	// Text says in words what the bars show.
	Text string
}

// Bar is one sleep within a day.
type Bar struct {
	X, Width float64
	State    State
	Text     string
}

// week draws a sleep of everything as the given state.
func (r Reader) week(o outlook, asleep State, holidays []window.Holiday) (week Week) {
	now := r.Now.Truncate(time.Minute)
	partly, onDemand := o.some.Subtract(o.all), o.onDemand.Subtract(o.some)
	for i := range weekDays {
		noon := time.Date(now.Year(), now.Month(), now.Day()+i, 12, 0, 0, 0, now.Location())
		from, until := midnight(noon), midnight(noon.AddDate(0, 0, 1))
		day := Day{Name: noon.Format("Mon 2"), Holiday: holidayAt(noon, holidays)}
		if i == 0 {
			from, day.Name, day.Past = now, "Today", place(now)
		}
		day.Bars = slices.Concat(bars(o.all, asleep, from, until), bars(partly, PartlyAsleep, from, until), bars(onDemand, OnDemand, from, until))
		slices.SortFunc(day.Bars, func(a, b Bar) int { return cmp.Compare(a.X, b.X) })
		var texts []string
		for _, bar := range day.Bars {
			texts = append(texts, bar.Text)
		}
		day.Text = cmp.Or(strings.Join(texts, "; "), Awake.Label())
		week.Days = append(week.Days, day)
	}
	week.Legend.add(week.Days)
	return week
}

// midnight is the start of a day, even where the clocks skip 00:00.
func midnight(noon time.Time) time.Time {
	start := time.Date(noon.Year(), noon.Month(), noon.Day(), 0, 0, 0, 0, noon.Location())
	if start.Day() != noon.Day() {
		return start.Add(time.Hour)
	}
	return start
}

// place goes by the wall clock, so that 07:00 lines up on the day that the clocks change.
func place(t time.Time) float64 { return round(float64(t.Hour()*60+t.Minute()) / (24 * 60) * 100) }

func round(percent float64) float64 { return math.Round(percent*100) / 100 }

func bars(spans window.Spans, state State, from, until time.Time) (drawn []Bar) {
	const thinnest = 0.2
	for _, span := range spans.Clip(from, until) {
		start, end := span.From.In(from.Location()), span.Until.In(from.Location())
		right, endText := place(end), end.Format("15:04")
		if end.Equal(until) {
			right, endText = 100, "24:00"
		}
		words := state.Label() + " " + start.Format("15:04") + " to " + endText
		drawn = append(drawn, Bar{place(start), max(thinnest, round(right-place(start))), state, words})
	}
	return drawn
}

// holidayAt goes by noon, since a holiday is a day in its schedule's zone and may straddle two of the reader's.
func holidayAt(noon time.Time, holidays []window.Holiday) string {
	for _, holiday := range holidays {
		if !noon.Before(holiday.Span.From) && noon.Before(holiday.Span.Until) {
			return holidayName(holiday)
		}
	}
	return ""
}

// holidayName spares the reader a name that only repeats the date.
func holidayName(holiday window.Holiday) string {
	if !strings.ContainsFunc(holiday.Name, unicode.IsLetter) {
		return "Holiday"
	}
	return plain(holiday.Name)
}
