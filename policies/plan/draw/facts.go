package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// The terminal and Markdown say the same things. This file has the words, not yet escaped.

const maxSpans, maxNames = 10, 8

// fact is a labelled line, or several.
type fact struct {
	label string
	lines []string
}

type facts []fact

func (f *facts) add(label string, lines ...string) {
	if len(lines) > 0 && lines[0] != "" {
		*f = append(*f, fact{label, lines})
	}
}

// shown returns the schedules to draw: with a base, those that the change touches.
func shown(p *plan.Plan) (touched, untouched []plan.Schedule) {
	for _, s := range p.Schedules {
		if s.Change == plan.Unchanged && len(s.Gained)+len(s.Lost) == 0 && !s.SleepsOnMerge && !s.WakesOnMerge {
			untouched = append(untouched, s)
		} else {
			touched = append(touched, s)
		}
	}
	return touched, untouched
}

// namer names schedules and objects, with their path where the plan has several.
func namer(p *plan.Plan) func(path, name string) string {
	paths := map[string]bool{}
	for _, s := range p.Schedules {
		paths[s.Path] = true
	}
	for _, o := range p.Objects {
		paths[o.Path] = true
	}
	return func(path, name string) string {
		if len(paths) > 1 || strings.Contains(path, pathSeparator) {
			return name + " in " + path
		}
		return name
	}
}

// Weeks returns the pictures of all of a plan's schedules.
func Weeks(p *plan.Plan) []Week {
	p = forPeople(p)
	name := namer(p)
	weeks := make([]Week, len(p.Schedules))
	for i, s := range p.Schedules {
		weeks[i] = weekOf(p, s)
		if weeks[i].Title = name(s.Path, s.Name); s.DryRun {
			weeks[i].Title = "dry run: " + weeks[i].Title
		}
	}
	return weeks
}

func weekOf(p *plan.Plan, s plan.Schedule) Week {
	week := Week{Zone: s.Zone, Range: p.Span, Asleep: s.Asleep, OnDemand: s.OnDemand, Gained: s.Gained, Lost: s.Lost}
	for _, holiday := range s.Holidays {
		week.Holidays = append(week.Holidays, window.Holiday{Name: holiday.Name, Span: holiday.Span})
	}
	return week
}

func scope(p *plan.Plan) string {
	const layout = "Mon 2 Jan 2006 15:04"
	line := fmt.Sprintf("From %s to %s UTC", p.From.Format(layout), p.Until.Format(layout))
	if p.Base != "" {
		line += ", compared with " + p.Base
	}
	return line
}

// stateOf says what became of a schedule, or nothing if there is no base.
func stateOf(s plan.Schedule) string {
	words := string(s.Change)
	if s.Change == plan.Unchanged && len(s.Gained)+len(s.Lost) > 0 {
		words = "unchanged, but its hours differ"
	}
	if s.Change == plan.Renamed {
		words += " from " + s.PreviousName
	}
	if len(s.Fields) > 0 {
		words += " (" + list(s.Fields, 5) + ")"
	}
	if !s.DryRun && slices.Contains(s.Fields, "dryRun") {
		words += ", so its dry run ends"
	}
	return words
}

func hoursOf(certain, onDemand window.Spans) string {
	switch {
	case len(onDemand) == 0:
		return text.Hours(certain.Total())
	case len(certain) == 0:
		return "on demand for " + text.Hours(onDemand.Total())
	}
	return text.Hours(certain.Total()) + ", and on demand for " + text.Hours(onDemand.Total())
}

func sleepOf(s plan.Schedule) string {
	words := hoursOf(s.Asleep, s.OnDemand)
	var changes []string
	if len(s.Gained) > 0 {
		changes = append(changes, "+"+text.Hours(s.Gained.Total()))
	}
	if len(s.Lost) > 0 {
		changes = append(changes, "-"+text.Hours(s.Lost.Total()))
	}
	if s.Disabled {
		changes = append(changes, "disabled")
	}
	if s.DryRun {
		changes = append(changes, "dry run")
	}
	if len(changes) > 0 {
		words += " (" + strings.Join(changes, ", ") + ")"
	}
	return words
}

func onMerge(sleeps, wakes bool) string {
	switch {
	case sleeps && wakes:
		return "some targets sleep at once, and others wake"
	case sleeps:
		return "sleeps at once"
	case wakes:
		return "wakes at once"
	}
	return ""
}

// mergeOf says so where only the targets that were gained or lost change their state.
func mergeOf(p *plan.Plan, s plan.Schedule) string {
	if s.Targets.Before != "" && s.SleepsOnMerge != s.WakesOnMerge &&
		(s.Asleep.Contains(p.From) || s.OnDemand.Contains(p.From)) && !s.Gained.Contains(p.From) {
		if s.SleepsOnMerge {
			return "new targets sleep at once"
		}
		return "dropped targets wake at once"
	}
	if s.SleepsOnMerge && !s.WakesOnMerge && s.OnDemand.Contains(p.From) {
		return "sleeps once it is idle"
	}
	return onMerge(s.SleepsOnMerge, s.WakesOnMerge)
}

// summary is what goes above a schedule's grid.
func summary(p *plan.Plan, s plan.Schedule) facts {
	var f facts
	f.add("Targets", s.Targets.Summary)
	labels := map[plan.Change]string{plan.Widened: "Widened from", plan.Narrowed: "Narrowed from"}
	f.add(cmp.Or(labels[s.Targets.Change], "Changed from"), s.Targets.Before)
	if s.DryRun {
		f.add("Dry run", "nothing sleeps by it; these are the hours that would result")
	}
	f.add("No effect", s.Ignored)
	f.add("Stands in for", list(s.StandsInFor, maxNames))
	f.add("Needs", s.Needs...)
	f.add("Needed by", list(s.NeededBy, maxNames))
	if len(s.GivesWayIn) > 0 {
		f.add("Gives way", "to local schedules or needs in "+list(s.GivesWayIn, maxNames))
	}
	f.add("Asleep", fmt.Sprintf("%s of %s; times are in %s", sleepOf(s), text.Hours(p.Until.Sub(p.From)), s.TimeZone))
	if s.IdleAfter != "" {
		idleAfter, _ := time.ParseDuration(s.IdleAfter) // the plan wrote it
		f.add("On demand", "a "+strings.ToLower(strings.Join(s.WakeOn, " or a "))+" wakes it, and use keeps it awake for "+text.Hours(idleAfter))
	}
	if s.WakeAhead == v1alpha1.WakeAheadAuto {
		f.add("Wakes", "ahead of these times, by as long as its recent wakes took")
	} else if s.WakeAhead != "" {
		f.add("Wakes", s.WakeAhead+" ahead of these times")
	}
	f.add("On merge", mergeOf(p, s))
	return f
}

// details is what goes below it.
func details(s plan.Schedule) facts {
	var f facts
	if s.Change == plan.Added || len(s.Gained)+len(s.Lost) == 0 {
		f.add("Sleeps", spanLines(s.Asleep, s.Zone)...)
		f.add("Sleeps if idle", spanLines(s.OnDemand, s.Zone)...)
	} else {
		f.add("Newly asleep", spanLines(s.Gained, s.Zone)...)
		f.add("Newly awake", spanLines(s.Lost, s.Zone)...)
	}
	if !s.LaterDifference.IsZero() {
		f.add("Later", "the first difference is on "+s.LaterDifference.In(s.Zone).Format("Mon 2 Jan 2006 at 15:04"))
	}
	f.add("Needed", spanLines(s.Needed, s.Zone)...)
	f.add("Policy holds", spanLines(s.RequiredAwake, s.Zone)...)
	for _, change := range s.ClockChanges {
		direction, shift := "forward", time.Duration(change.Minutes)*time.Minute
		if shift < 0 {
			direction = "back"
		}
		f.add("Clocks", fmt.Sprintf("go %s %s, to %s", direction, text.Hours(shift.Abs()), moment(change.At.In(s.Zone))))
	}
	return f
}

func spanLines(spans window.Spans, zone *time.Location) []string {
	var lines []string
	for _, span := range spans[:min(len(spans), maxSpans)] {
		from, until := moment(span.From.In(zone)), moment(span.Until.In(zone))
		lines = append(lines, from+" to "+strings.TrimPrefix(until, span.From.In(zone).Format(dayLayout)+" "))
	}
	if more := len(spans) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more, which -o json lists", more))
	}
	return lines
}

func moment(t time.Time) string {
	return t.Format(dayLayout+" 15:04") + strings.TrimSuffix(t.Format(":05"), ":00")
}

func list(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}

const liftedHeading = "This change takes protection away"

func liftedLines(p *plan.Plan) []string {
	name := namer(p)
	var lines []string
	for _, lifted := range p.Lifted {
		lines = append(lines, name(lifted.Path, lifted.Field)+": "+lifted.Message)
	}
	return lines
}

func objectLines(p *plan.Plan) []string {
	name := namer(p)
	var lines []string
	for _, o := range p.Objects {
		what := string(o.Change)
		switch {
		case o.Pruned:
			what = "pruned"
		case o.Change == plan.Removed:
			what = "leaves Git, but stays in the cluster"
		case len(o.Fields) > 0:
			what += " (" + list(o.Fields, 5) + ")"
		}
		lines = append(lines, name(o.Path, o.Name)+": "+what)
	}
	return lines
}

// liveTotals counts what can sleep, and what that saves.
func liveTotals(live *plan.Live) facts {
	var f facts
	count := func(targets []plan.Target) string {
		by := map[plan.Change]int{}
		for _, t := range targets {
			by[t.Change]++
		}
		return fmt.Sprintf("%d can sleep (%d gained, %d lost)", len(targets)-by[plan.Removed], by[plan.Added], by[plan.Removed])
	}
	f.add("Workloads", count(live.Workloads))
	if len(live.NodePools) > 0 {
		f.add("Node pools", count(live.NodePools))
	}
	if len(live.Databases) > 0 {
		f.add("Databases", count(live.Databases))
	}
	f.add("Saves", saved(live.Savings))
	if live.SavingsOnDemand != nil {
		f.add("On demand", "at most "+saved(*live.SavingsOnDemand)+" more")
	}
	f.add("Saved before", saved(live.SavingsBefore))
	if live.SavingsWithDryRuns != nil {
		f.add("With dry runs", saved(*live.SavingsWithDryRuns))
	}
	if currency := live.Savings.Currency; live.Savings.UnknownHours+live.SavingsBefore.UnknownHours == 0 {
		f.add("Difference", text.MoneyChange(live.Savings.Money-live.SavingsBefore.Money, currency))
	}
	if missed := live.Savings.Missed; missed > 0 {
		f.add("Misses", text.Money(missed, live.Savings.Currency)+" on nodes that would stay; turndown explain node/NAME says why")
	}
	f.add("Prices from", strings.Join(live.Savings.PriceSources, "; "))
	f.add("No price for", list(live.Savings.Unpriced, 10))
	return f
}

func saved(total savings.Total) string {
	words := text.UnitHours(total.CoreHours, "core") + ", " + text.UnitHours(total.GiBHours, "GiB")
	if total.NodeHours > 0 {
		words += ", " + text.UnitHours(total.NodeHours, "node")
	}
	if total.DatabaseHours > 0 {
		words += ", " + text.UnitHours(total.DatabaseHours, "database")
	}
	if total.Currency != "" && (total.UnknownHours == 0 || total.Money > 0) {
		words = text.Money(total.Money, total.Currency) + ": " + words
	}
	return words
}

// liveLines has a line for each pool, database and workload that the change touches, or whose sleep evicts pods or meets a guard.
func liveLines(live *plan.Live) []string {
	verbs := map[plan.Change]string{plan.Added: "gained", plan.Removed: "lost"}
	var lines []string
	for _, t := range slices.Concat(live.NodePools, live.Databases, live.Workloads) {
		if t.Change == plan.Unchanged && len(t.Evicts)+len(t.KeptBy) == 0 {
			continue
		}
		line := fmt.Sprintf("%s: %s, asleep %s", t.Name, cmp.Or(verbs[t.Change], string(t.Change)), hoursOf(t.Asleep, t.OnDemand))
		if t.HoursBefore != t.HoursAsleep && t.Change != plan.Added {
			line += fmt.Sprintf(" (was %s)", text.Hours(time.Duration(t.HoursBefore*float64(time.Hour))))
		}
		if now := onMerge(t.SleepsOnMerge, t.WakesOnMerge); now != "" {
			line += "; " + now
		}
		if t.BackupWindow != "" {
			line += "; up for its backup window, " + t.BackupWindow
		}
		if len(t.Evicts) > 0 {
			line += "; evicts " + list(t.Evicts, 20)
		}
		if len(t.KeptBy) > 0 {
			line += "; kept up: " + list(keepMessages(t.KeptBy), 20)
		}
		lines = append(lines, line)
	}
	return lines
}

func keepMessages(keeps []placement.Keep) (messages []string) {
	for _, keep := range keeps {
		messages = append(messages, keep.Message+" ("+keep.Cure+")")
	}
	return slices.Compact(messages)
}
