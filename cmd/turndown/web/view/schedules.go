package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxHistory    = 15
	maxHours      = 8
	maxHolidays   = 8
	holidaysAhead = 120 * 24 * time.Hour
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
	// Hours are as the file has them, in Zone.
	Hours []string
	Zone  string
	// HasClock is false if none of its hours is a time, so that its zone means nothing.
	HasClock bool
	Next     Next
	// Reach counts what the reader may see of its targets.
	Reach    string
	Problems []Problem
	// Whole is true if the reader may see all that the schedule reaches. Only then do its pools, counts and history say nothing of others.
	Whole bool
}

// Schedules is the list of schedules.
type Schedules struct {
	Rows   []ScheduleSummary
	Paging Paging
}

// Schedule is the page of one schedule.
type Schedule struct {
	ScheduleSummary
	Week             Week
	Holidays         []Holiday
	Namespaces       Related
	Needs            Related
	Pools, Databases []Resource
	History          []Change
	// WakeAhead is how early a wake starts.
	LastWake, WakeAhead string
}

// Holiday is one that lies ahead. Day is its first, in the schedule's own zone.
type Holiday struct{ Day, Name string }

// Resource is something outside the cluster's API that sleeps.
type Resource struct {
	Name, Provider, Note string
	State                State
}

// Change is one line of a schedule's history.
type Change struct {
	At          Moment
	State       State
	Why, Asleep string
	DryRun      bool
}

// Schedules lists those that reach a namespace which the reader may see.
func (c *Cluster) Schedules(r Reader, number int) (page Schedules) {
	r.Load(c.names)
	var found []*v1alpha1.TurndownSchedule
	unrelated := func(s *v1alpha1.TurndownSchedule) bool { return !c.concerns(r, s) }
	found, page.Paging = paginate(slices.DeleteFunc(slices.Clone(c.schedules), unrelated), number)
	for _, source := range found {
		page.Rows = append(page.Rows, c.scheduleSummary(r, source))
	}
	return page
}

func (c *Cluster) concerns(r Reader, s *v1alpha1.TurndownSchedule) bool {
	return r.SeesAll() || slices.ContainsFunc(c.reach[s.ID()], func(n *namespace) bool { return r.Sees(n.name) })
}

func (c *Cluster) scheduleSummary(r Reader, source *v1alpha1.TurndownSchedule) ScheduleSummary {
	status, reached := &source.Status, c.visible(r, c.reach[source.ID()])
	s := ScheduleSummary{
		Source: sourceOf(source), Hours: hoursOf(&source.Spec), Zone: plain(cmp.Or(source.Spec.TimeZone, "UTC")),
		Whole: r.SeesAll() || source.IsLocal(), State: stateOfPhase(status.Phase), Reach: text.Count(len(reached), "namespace") + " of yours",
	}
	s.HasClock = source.Spec.Start != "" || len(source.Spec.Windows)+len(source.Spec.KeepAwake) > 0 || source.Spec.Holidays != nil
	problems := status.Problems
	if s.Whole {
		if s.Reach = text.Count(status.Workloads.Selected, "workload"); !source.IsLocal() {
			s.Reach += " in " + text.Count(len(reached), "namespace")
		}
		if len(status.NodePools) > 0 {
			s.Reach += ", " + text.Count(len(status.NodePools), "node pool")
		}
		if len(status.Databases) > 0 {
			s.Reach += ", " + text.Count(len(status.Databases), "database")
		}
	} else {
		problems = slices.DeleteFunc(slices.Clone(problems), func(p v1alpha1.Problem) bool { return evaluate.NamespaceOf(p) == "" })
	}
	s.Problems = r.problems(problems, "")
	schedule := c.View.Config.Named(source.ID())
	if schedule != nil {
		asleep := c.View.Config.Schedule(schedule, c.View.Time).Asleep
		if next := c.nextChange(c.verdictsOnSchedule(schedule)); asleep {
			s.Next = r.next(time.Time{}, next)
		} else {
			s.Next = r.next(next, time.Time{})
		}
		if schedule.OnDemand != nil && s.Next.Verb == "" {
			s.Next.Verb = "Follows use"
		}
		if !s.Whole { // its phase follows other teams' wakes too
			s.State = map[bool]State{true: Asleep, false: Awake}[asleep]
		}
	}
	switch {
	case source.Spec.Disabled:
		s.State = Disabled
	case schedule == nil || slices.ContainsFunc(s.Problems, func(p Problem) bool { return !p.Warning }):
		s.State = Trouble
	}
	return s
}

func (c *Cluster) verdictsOnSchedule(schedule *decide.Schedule) verdicts {
	return func(t time.Time) decide.Verdict { return c.View.Config.Schedule(schedule, t) }
}

func hoursOf(spec *v1alpha1.ScheduleSpec) (hours []string) {
	if spec.Start != "" {
		hours = append(hours, fmt.Sprintf("Sleeps %s, wakes %s, repeat: %s", spec.Start, spec.End, cmp.Or(spec.Repeat, v1alpha1.RepeatNone)))
	}
	for _, w := range spec.Windows {
		hours = append(hours, "Sleeps "+w.Sleep+", wakes "+w.Wake)
	}
	if spec.Holidays != nil {
		hours = append(hours, "Sleeps on holidays")
	}
	if spec.OnDemand != nil {
		hours = append(hours, "On demand: use keeps it awake for "+cmp.Or(spec.OnDemand.IdleAfter, "30m"))
	}
	for _, keep := range spec.KeepAwake {
		hours = append(hours, "Stays awake from "+keep.From+" until "+keep.Until)
	}
	if more := len(hours) - maxHours; more > 0 {
		hours = append(hours[:maxHours], fmt.Sprintf("And %d more", more))
	}
	for i := range hours {
		hours[i] = plain(hours[i])
	}
	return hours
}

// Schedule returns false alike for one that does not exist and for one that the reader may not see.
func (c *Cluster) Schedule(r Reader, name string) (Schedule, bool) {
	r.Load(c.names)
	index := slices.IndexFunc(c.schedules, func(s *v1alpha1.TurndownSchedule) bool { return s.ID() == name })
	if index < 0 || !c.concerns(r, c.schedules[index]) {
		return Schedule{}, false
	}
	source := c.schedules[index]
	page := Schedule{ScheduleSummary: c.scheduleSummary(r, source)}
	var reached, needed []string
	for _, n := range c.reach[name] {
		reached = append(reached, n.name)
	}
	for _, need := range source.Spec.Needs {
		needed = append(needed, need.Namespace)
	}
	slices.Sort(needed)
	page.Namespaces, page.Needs = c.related(r, reached), c.related(r, slices.Compact(needed))
	if schedule := c.View.Config.Named(name); schedule != nil {
		page.WakeAhead = wakeAhead(schedule)
		holidays := schedule.Holidays(r.Now, r.Now.Add(holidaysAhead))
		page.Week = r.week(c.forecast(c.verdictsOnSchedule(schedule)), holidays)
		for _, holiday := range holidays[:min(len(holidays), maxHolidays)] {
			page.Holidays = append(page.Holidays, Holiday{holiday.Span.From.In(schedule.Zone).Format("Mon 2 Jan"), holidayName(holiday)})
		}
	}
	if page.Whole {
		page.addStatus(r, &source.Status)
	}
	return page, true
}

func wakeAhead(schedule *decide.Schedule) string {
	switch {
	case schedule.LearnsLead():
		return schedule.Lead().String() + ", learnt from its wakes"
	case schedule.Lead() > 0:
		return schedule.Lead().String()
	}
	return ""
}

func (page *Schedule) addStatus(r Reader, status *v1alpha1.ScheduleStatus) {
	page.LastWake = status.LastWakeDuration
	for _, pool := range status.NodePools {
		note := Sentence(r.Tell(pool.Message, ""))
		if note == "" && pool.SavedSize != nil {
			note = "A wake restores " + text.Count(*pool.SavedSize, "node") + "."
		}
		page.Pools = append(page.Pools, Resource{plain(pool.Name), string(pool.Provider), note, stateOfPhase(pool.Phase)})
	}
	for _, database := range status.Databases {
		note := Sentence(r.Tell(database.Message, ""))
		if note == "" && database.LastStartDuration != "" {
			note = "Its last start took " + plain(database.LastStartDuration) + "."
		}
		page.Databases = append(page.Databases, Resource{
			plain(database.Name), string(database.Provider) + ", " + plain(database.Location), note, stateOfPhase(database.Phase),
		})
	}
	for _, t := range slices.Backward(status.Transitions[max(0, len(status.Transitions)-maxHistory):]) {
		cause := cmp.Or(causes[decide.Reason(t.Reason)], plain(t.Reason))
		page.History = append(page.History, Change{r.At(t.Time.Time), stateOfPhase(t.Phase), cause, capacity(t.Asleep), t.DryRun})
	}
}

var causes = map[decide.Reason]string{
	decide.ReasonWindow: "Its hours", decide.ReasonOutsideWindow: "Its hours",
	decide.ReasonHoliday: "A holiday", decide.ReasonKeepAwake: "keepAwake",
	decide.ReasonNamespaceOverride: "A hold", decide.ReasonScheduleOverride: "A hold", decide.ReasonBrake: "wake --all",
	decide.ReasonRequireAwake: "A policy", decide.ReasonNeeded: "A need",
	decide.ReasonInUse: "Use", decide.ReasonIdle: "No use", decide.ReasonNoWaker: "No waker", decide.ReasonUseUnknown: "Unknown use",
}

func capacity(asleep v1alpha1.Capacity) string {
	var parts []string
	if asleep.Workloads > 0 {
		parts = append(parts, text.Count(asleep.Workloads, "workload"))
	}
	if nodes := sum(asleep.Nodes); nodes > 0 {
		parts = append(parts, text.Count(nodes, "node"))
	}
	if instances := sum(asleep.Databases); instances > 0 {
		parts = append(parts, text.Count(instances, "database instance"))
	}
	return strings.Join(parts, ", ")
}

func sum(byType map[string]int32) (all int32) {
	for _, some := range byType {
		all += some
	}
	return all
}
