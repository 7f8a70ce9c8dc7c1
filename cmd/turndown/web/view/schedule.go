package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxHistory    = 15
	maxHolidays   = 8
	holidaysAhead = 120 * 24 * time.Hour
)

// Schedule is the page of one schedule. Each More counts what did not fit.
type Schedule struct {
	ScheduleSummary
	Nights            []Night
	Holidays          []Holiday
	Namespaces, Needs Related
	// Summarized is true if it comes from a summary, which has no nights unless its namespace had a problem in one.
	Summarized bool

	// The rest is for operators, and all but Written only for those who see the Whole of it.
	Whole                        bool
	Written                      []string
	Selects, LastWake, WakeAhead string
	Pools, Databases             []Resource
	History                      []Change

	MoreHolidays, MoreHistory int
}

// Night is one sleep that has begun, with the wake that ended it.
type Night struct {
	ID, Span, Outcome string
	Kind              Kind
	Problems          Problems
	over              bool
}

// Holiday is one that lies ahead. Its days are those of the schedule's own zone.
type Holiday struct{ Days, Name string }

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

// Schedule returns false alike for one that does not exist and for one that the reader may not see.
func (c *Cluster) Schedule(r Reader, name string) (Schedule, bool) {
	r.Load(c.names)
	index := slices.IndexFunc(c.schedules, func(s *schedule) bool { return s.ID() == name })
	if index < 0 || !r.knows(c.schedules[index]) {
		return Schedule{}, false
	}
	s := c.schedules[index]
	page := Schedule{ScheduleSummary: c.scheduleSummary(r, s), Nights: r.nights(s), Whole: r.seesWhole(s)}
	page.Summarized = c.View.Access == inspect.Summarized && !s.IsLocal()
	var needed []string
	for _, need := range s.Spec.Needs {
		needed = append(needed, need.Namespace)
	}
	slices.Sort(needed)
	page.Namespaces, page.Needs = c.related(r, "reach", namesOf(s.reach)), c.related(r, "needs", slices.Compact(needed))
	windows, more := first(s.Spec.Windows, maxHours)
	for _, w := range windows {
		page.Written = append(page.Written, plain(w.Sleep+" to "+w.Wake))
	}
	if more > 0 {
		page.Written = append(page.Written, "and "+text.Count(more, "other"))
	}
	if s.compiled != nil {
		page.addCalendar(r, s.compiled)
	}
	if page.Whole {
		page.addStatus(r, &s.Status)
	}
	return page, true
}

func (page *Schedule) addCalendar(r Reader, s *decide.Schedule) {
	holidays, more := first(s.Holidays(r.Now, r.Now.Add(holidaysAhead)), maxHolidays)
	for _, holiday := range holidays {
		from, until := holiday.Days(s.Zone)
		days := slices.Compact([]string{from.Format("Mon 2 Jan"), until.Format("Mon 2 Jan")})
		page.Holidays = append(page.Holidays, Holiday{strings.Join(days, " to "), holidayName(holiday)})
	}
	page.MoreHolidays = more
	if s.LearnsLead() {
		page.WakeAhead = lengthOf(s.Lead().String()) + ", learnt from its wakes"
	} else if s.Lead() > 0 {
		page.WakeAhead = lengthOf(s.Lead().String())
	}
}

// nights has the latest first.
func (r Reader) nights(s *schedule) (nights []Night) {
	for _, stored := range slices.Backward(s.Status.Nights) {
		night := Night{
			ID: idOf(stored.From.UTC().String()), Span: "Since " + r.At(stored.From.Time).Text, Kind: Fine, Outcome: "Woke",
			Problems: r.storedProblems(s, stored.Problems, stored.ProblemCount), over: stored.Until != nil,
		}
		if stored.Until != nil {
			night.Span = "From " + r.At(stored.From.Time).Text + " to " + r.At(stored.Until.Time).Text
		}
		switch wake := stored.Wake; {
		case stored.Until == nil:
			night.Kind, night.Outcome = "", "Not over yet"
		case wake == nil:
		case wake.Took == "":
			night.Kind, night.Outcome = Waiting, "Waking"
		case wake.GivenUp:
			night.Kind, night.Outcome = Failed, "Not all ready after "+lengthOf(wake.Took)
		case wake.Late != "":
			night.Kind, night.Outcome = Mild, "Ready "+lengthOf(wake.Late)+" late"
		default:
			night.Outcome = "Ready on time"
		}
		if night.Problems.count(Failed) > 0 && night.Kind != Failed {
			night.Kind, night.Outcome = Failed, night.Outcome+", with problems"
		}
		for i := range night.Problems.Shown {
			past := &night.Problems.Shown[i]
			past.ID, past.Advice = night.ID+past.ID, "" // it is too late for advice
		}
		nights = append(nights, night)
	}
	return nights
}

func (page *Schedule) addStatus(r Reader, status *v1alpha1.ScheduleStatus) {
	page.LastWake, page.Selects = lengthOf(status.LastWakeDuration), text.Count(status.Workloads.Selected, "workload")
	for _, pool := range status.NodePools {
		note := capital(plain(pool.Message))
		if note == "" && pool.SavedSize != nil {
			note = "A wake restores " + text.Count(*pool.SavedSize, "node")
		}
		page.Pools = append(page.Pools, Resource{plain(pool.Name), string(pool.Provider), note, shownPhase(pool.Phase)})
	}
	for _, database := range status.Databases {
		note := capital(plain(database.Message))
		if note == "" && database.LastStartDuration != "" {
			note = "Its last start took " + lengthOf(database.LastStartDuration)
		}
		page.Databases = append(page.Databases, Resource{
			plain(database.Name), string(database.Provider) + ", " + plain(database.Location), note, shownPhase(database.Phase),
		})
	}
	page.MoreHistory = max(0, len(status.Transitions)-maxHistory)
	for _, t := range slices.Backward(status.Transitions[page.MoreHistory:]) {
		why := cmp.Or(changeCauses[decide.Reason(t.Reason)], plain(t.Reason))
		page.History = append(page.History, Change{r.At(t.Time.Time), shownPhase(t.Phase), why, capacity(t.Asleep), t.DryRun})
	}
}

var changeCauses = map[decide.Reason]string{
	decide.ReasonWindow: "Working hours ended", decide.ReasonOutsideWindow: "Working hours began", decide.ReasonHoliday: "A holiday",
	decide.ReasonKeepAwake: "Its schedule kept it awake", decide.ReasonRequireAwake: "A policy kept it awake",
	decide.ReasonNamespaceOverride: "Someone asked", decide.ReasonScheduleOverride: "Someone asked",
	decide.ReasonBrake: "Everything was woken", decide.ReasonNeeded: "Something needed it",
	decide.ReasonInUse: "It was used", decide.ReasonIdle: "Nobody used it",
	decide.ReasonNoWaker: "No visit could wake it", decide.ReasonUseUnknown: "Its use was not known",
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
