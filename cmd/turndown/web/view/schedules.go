package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Source is a schedule, with where it came from.
type Source struct {
	// Name is NAMESPACE/NAME for a local one.
	Name, File, Commit string
	Local, DryRun      bool
}

func sourceOf(s *v1alpha1.TurndownSchedule) Source {
	return Source{
		s.ID(), plain(s.Annotations[v1alpha1.SourceAnnotation]), plain(s.Annotations[v1alpha1.RevisionAnnotation]),
		s.IsLocal(), s.Spec.DryRun,
	}
}

// ScheduleSummary is one schedule in a few words.
type ScheduleSummary struct {
	Source
	State State
	Next  Next
	Week  Week
	// Own is true if those three are of the reader's namespaces, whose hours, holds and use may differ from the schedule's.
	Own bool
	// Hours are in Zone. HasClock is false if none of them is a time, so that the zone means nothing.
	Hours    []string
	Zone     string
	HasClock bool
	// Reach counts the namespaces that the reader may see.
	Reach    string
	Problems Problems
	Flags    []Flag
}

// Flag tells the list that there is something to look at.
type Flag struct {
	Kind Kind
	Text string
}

// Brief is its hours on one line.
func (s ScheduleSummary) Brief() string {
	brief := strings.Join(s.Hours, ". ")
	if s.HasClock {
		brief = s.Zone + " time: " + brief
	}
	return brief
}

// Schedules is the list of schedules, with the week of each.
type Schedules struct {
	Rows   []ScheduleSummary
	Paging Paging
	Days   []string
	Legend Legend
	Whole  bool
}

// Schedules lists those that reach a namespace which the reader may see.
func (c *Cluster) Schedules(r Reader, number int) Schedules {
	r.Load(c.names)
	page, found := Schedules{Whole: r.SeesAll()}, slices.DeleteFunc(slices.Clone(c.schedules), func(s *schedule) bool { return !r.knows(s) })
	found, page.Paging = paginate(found, number)
	for _, s := range found {
		row := c.scheduleSummary(r, s)
		page.Rows = append(page.Rows, row)
		page.Legend.add(row.Week.Days)
	}
	for _, day := range r.week(outlook{}, Asleep, nil).Days {
		page.Days = append(page.Days, day.Name)
	}
	return page
}

func (r Reader) knows(s *schedule) bool {
	return r.SeesAll() || slices.ContainsFunc(s.reach, func(n *namespace) bool { return r.Sees(n.Namespace) })
}

// seesWhole reports whether a schedule's pools, counts and history say nothing of others, to a reader who knows it.
func (r Reader) seesWhole(s *schedule) bool { return r.SeesAll() || s.IsLocal() }

func (c *Cluster) verdictsOn(s *schedule) verdicts {
	return func(t time.Time) decide.Verdict { return c.View.Config.Schedule(s.compiled, t) }
}

func (c *Cluster) scheduleSummary(r Reader, s *schedule) ScheduleSummary {
	reached := c.visible(r, s.reach)
	summary := ScheduleSummary{
		Source: sourceOf(s.TurndownSchedule), Hours: hoursOf(s), Zone: zoneName(cmp.Or(s.Spec.TimeZone, "UTC")),
		HasClock: s.Spec.Start != "" || len(s.Spec.Windows)+len(s.Spec.KeepAwake) > 0 || s.Spec.Holidays != nil,
		Reach:    text.Count(len(reached), "environment"), Problems: r.storedProblems(s, s.Status.Problems, s.Status.ProblemCount),
	}
	if !r.seesWhole(s) {
		summary.Reach += " of yours"
	}
	switch {
	case s.Spec.Disabled:
		summary.State = Disabled
	case s.compiled == nil:
		summary.State = Trouble
	case !r.SeesAll():
		summary.addOwn(r, s, reached)
	default:
		summary.addWhole(c, r, s)
	}
	for _, flag := range []Flag{{Failed, "problem"}, {Mild, "warning"}} {
		if count := summary.Problems.count(flag.Kind); count > 0 {
			summary.Flags = append(summary.Flags, Flag{flag.Kind, text.Count(count, flag.Text)})
		}
	}
	if more := summary.Problems.More; more > 0 {
		summary.Flags = append(summary.Flags, Flag{Mild, "and " + text.Count(more, "other")})
	}
	// Tonight's problems are counted above.
	over := slices.DeleteFunc(r.nights(s), func(night Night) bool { return !night.over })
	if len(over) > 0 && (over[0].Kind == Failed || over[0].Kind == Mild) {
		summary.Flags = append(summary.Flags, Flag{over[0].Kind, "Last night: " + strings.ToLower(over[0].Outcome)})
	}
	return summary
}

func (summary *ScheduleSummary) addWhole(c *Cluster, r Reader, s *schedule) {
	verdict, asleep := c.verdictsOn(s)(c.View.Time), Asleep
	summary.State = shownPhase(s.Status.Phase)
	if next := answer.NextChange(c.verdictsOn(s), c.View.Time); verdict.Asleep {
		summary.Next = r.next(time.Time{}, next)
	} else {
		summary.Next = r.next(next, time.Time{})
	}
	switch {
	case s.compiled.OnDemand != nil && verdict.Asleep && verdict.Override == nil:
		summary.State = OnDemand
	case verdict.Asleep && summary.State == Awake && !s.Spec.DryRun: // needs or teams' own hours keep all of it awake
		var sleep time.Time
		for _, n := range s.reach {
			sleep = window.Soonest(sleep, n.NextSleep)
		}
		summary.Next = r.next(sleep, time.Time{})
	}
	if s.Spec.DryRun {
		asleep, summary.Next.Verb = Trial, map[string]string{"Sleeps": "Would sleep", "Wakes": "Would wake"}[summary.Next.Verb]
		if verdict.Asleep {
			summary.State = Trial
		}
	}
	summary.Week = r.week(s.outlook(), asleep, s.compiled.Holidays(r.Now, r.Now.Add(outlookLength)))
}

// addOwn puts together the answers for a team's namespaces.
func (summary *ScheduleSummary) addOwn(r Reader, s *schedule, reached []*namespace) {
	var sleep, wake time.Time
	var parts []outlook
	found := map[State]bool{}
	for _, n := range reached {
		found[states[n.State]], sleep, wake = true, window.Soonest(sleep, n.NextSleep), window.Soonest(wake, n.NextWake)
		if n.Scheduled > 0 && len(parts) < pageSize {
			parts = append(parts, n.outlook())
		}
	}
	found[PartlyAsleep] = found[PartlyAsleep] || found[Asleep] && found[Awake]
	byUrgency := []State{NotReady, Waking, FallingAsleep, PartlyAsleep, Asleep, Awake, Unscheduled}
	summary.State = byUrgency[max(0, slices.IndexFunc(byUrgency, func(state State) bool { return found[state] }))]
	summary.Own, summary.Next = true, r.next(sleep, wake)
	summary.Week = r.week(together(parts), Asleep, s.compiled.Holidays(r.Now, r.Now.Add(outlookLength)))
}

func zoneName(zone string) string { return strings.ReplaceAll(text.Cut(plain(zone), 100), "_", " ") }

const maxHours = 8

func hoursOf(s *schedule) (hours []string) {
	spec, zone := &s.Spec, time.UTC
	if s.compiled != nil {
		zone = s.compiled.Zone
	}
	between := func(sentence, from, joint, until, otherwise string) {
		from, until = momentOf(from, zone), momentOf(until, zone)
		if from != "" && until != "" {
			otherwise = sentence + from + joint + until
		}
		hours = append(hours, plain(otherwise))
	}
	const pattern = "Sleeps in a repeating pattern, as its week shows"
	if spec.Start != "" {
		between("Sleeps ", spec.Start, ", wakes ", spec.End, pattern)
		if spec.Repeat != "" && spec.Repeat != v1alpha1.RepeatNone {
			hours[0] += ", and so on " + plain(string(spec.Repeat))
		}
	}
	for _, w := range spec.Windows {
		between("Sleeps ", w.Sleep, ", wakes ", w.Wake, pattern)
	}
	if spec.Holidays != nil {
		hours = append(hours, "Sleeps on holidays")
	}
	if spec.OnDemand != nil {
		hours = append(hours, "Wakes when it is used, and sleeps again after "+lengthOf(cmp.Or(spec.OnDemand.IdleAfter, "30m"))+" without use")
	}
	for _, keep := range spec.KeepAwake {
		between("Stays awake from ", keep.From, " until ", keep.Until, "Stays awake in a repeating pattern, as its week shows")
	}
	hours, more := first(slices.Compact(hours), maxHours)
	if more > 0 {
		hours = append(hours, "And "+text.Count(more, "more rule"))
	} else if len(hours) == 0 {
		hours = []string{"Leaves the hours to other schedules"}
	}
	return hours
}

// momentOf returns a schedule's moment for people, or nothing for a cron expression.
func momentOf(written string, zone *time.Location) string {
	if t, err := window.ParseTime(written); err == nil {
		return t.In(zone).Format("Mon 2 Jan 2006 15:04")
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02 15:04"} {
		if t, err := time.Parse(layout, written); err == nil {
			return t.Format("Mon 2 Jan 2006 15:04")
		}
	}
	if len(strings.Fields(written)) >= 5 || strings.HasPrefix(written, "@") {
		return ""
	}
	return written
}
