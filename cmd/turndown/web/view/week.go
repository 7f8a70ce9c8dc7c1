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

func (c *Cluster) outlookOf(n *namespace) (o outlook) {
	cost := 0
	for i, k := range n.verdictGroup[:min(len(n.verdictGroup), maxKin)] {
		if cost > maxCost {
			break
		}
		own := c.forecast(func(t time.Time) decide.Verdict {
			cost += k.Plan.Verdict.Cost()
			return c.View.Verdict(k.Workload.Object, t)
		})
		if i == 0 {
			o.all = own.all
		}
		o = outlook{o.all.Intersect(own.all), window.Merge(slices.Concat(o.some, own.some)...), window.Merge(slices.Concat(o.onDemand, own.onDemand)...)}
	}
	return o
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
	Days []Day
	// HasPartly is true if any day has a time at which only some workloads sleep, and HasOnDemand if one at which use decides.
	HasPartly, HasOnDemand bool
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

func (r Reader) week(o outlook, holidays []window.Holiday) (week Week) {
	now := r.Now.In(r.Zone).Truncate(time.Minute)
	partly, onDemand := o.some.Subtract(o.all), o.onDemand.Subtract(o.some)
	for i := range weekDays {
		noon := time.Date(now.Year(), now.Month(), now.Day()+i, 12, 0, 0, 0, r.Zone)
		from, until := midnight(noon), midnight(noon.AddDate(0, 0, 1))
		day := Day{Name: noon.Format("Mon 2"), Holiday: holidayAt(noon, holidays)}
		if i == 0 {
			from, day.Name, day.Past = now, "Today", place(now)
		}
		day.Bars = slices.Concat(r.bars(o.all, Asleep, from, until), r.bars(partly, PartlyAsleep, from, until), r.bars(onDemand, OnDemand, from, until))
		slices.SortFunc(day.Bars, func(a, b Bar) int { return cmp.Compare(a.X, b.X) })
		var texts []string
		for _, bar := range day.Bars {
			texts = append(texts, bar.Text)
			week.HasPartly, week.HasOnDemand = week.HasPartly || bar.State == PartlyAsleep, week.HasOnDemand || bar.State == OnDemand
		}
		if day.Text = strings.Join(texts, "; "); day.Text == "" {
			day.Text = "Awake"
		}
		week.Days = append(week.Days, day)
	}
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

func (r Reader) bars(spans window.Spans, state State, from, until time.Time) (bars []Bar) {
	const thinnest = 0.2
	for _, span := range spans.Clip(from, until) {
		start, end := span.From.In(r.Zone), span.Until.In(r.Zone)
		right, endText := place(end), end.Format("15:04")
		if end.Equal(until) {
			right, endText = 100, "24:00"
		}
		bars = append(bars, Bar{place(start), max(thinnest, round(right-place(start))), state, state.Label() + " " + start.Format("15:04") + " to " + endText})
	}
	return bars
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
