package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	month = hoursInMonth * time.Hour
	// An hour that was held in habitWeeks of the last reviewedWeeks is a habit.
	reviewedWeeks, habitWeeks = 4, 3
	abandonedAfter            = usage.Days * 24 * time.Hour
)

// Past is what only the review reads.
type Past struct {
	// Holds are the Awake overrides of the status branch, and those in force.
	Holds []Hold
	// Deployed has the time at which each namespace last got a new revision of a workload. It is nil if that is unknown.
	Deployed map[string]time.Time
	Disks    map[string][]Disk
	// Months are the last of the status branch.
	Months []Month
}

// Hold is an override that kept something awake.
type Hold struct {
	// Schedule is set if it reached a whole schedule, and not its own namespace.
	Namespace, Schedule, By string
	// Workloads is nil if it reached all.
	Workloads *v1alpha1.OverrideWorkloads
	window.Span
}

// Review is that of a cluster which has schedules. Its money goes by requests, at what the nodes cost for each.
type Review struct {
	// Uncovered is the cost of the namespaces that no schedule covers, and UncoveredProposed that of the proposed ones among them.
	Uncovered         float64     `json:"uncovered"`
	UncoveredProposed float64     `json:"uncoveredProposed"`
	OptOuts           []OptOut    `json:"optOuts"`
	Habits            []Habit     `json:"habits"`
	Abandoned         []Abandoned `json:"abandoned"`
	Months            []Month     `json:"months,omitempty"`
	// Nights are the recent ones that went wrong.
	Nights []string `json:"nights,omitempty"`
}

// Month is what the status branch has measured.
type Month struct {
	Month    string  `json:"month"`
	Saved    float64 `json:"saved"`
	Missed   float64 `json:"missed"`
	Currency string  `json:"currency"`
}

// OptOut is something that stays awake in a schedule's sleep because somebody has asked for that.
type OptOut struct {
	// Kind is Exclusion, Hold or LocalHours.
	Kind        string  `json:"kind"`
	Object      string  `json:"object"`
	Team        string  `json:"team,omitempty"`
	Message     string  `json:"message"`
	Hours       float64 `json:"hours"`
	MonthlyCost float64 `json:"monthlyCost"`
}

// Habit is hours of sleep that people override nearly every week, with the keepAwake that would end that.
type Habit struct {
	Namespace string               `json:"namespace"`
	KeepAwake []v1alpha1.KeepAwake `json:"keepAwake"`
}

// Abandoned is a namespace that nobody has used or deployed to for three weeks.
type Abandoned struct {
	Namespace   string    `json:"namespace"`
	Team        string    `json:"team,omitempty"`
	LastDeploy  time.Time `json:"lastDeploy"`
	MonthlyCost float64   `json:"monthlyCost"`
	Disks       []Disk    `json:"disks"`
}

// Disk is a PersistentVolumeClaim.
type Disk struct {
	Name         string  `json:"name"`
	GiB          float64 `json:"gib"`
	StorageClass string  `json:"storageClass,omitempty"`
}

// hourlyRate gives what a workload's pods cost in an hour.
type hourlyRate func(*sleeprule.Object) float64

func (s *scanner) review(rate hourlyRate) {
	r := &Review{OptOuts: []OptOut{}, Habits: []Habit{}, Abandoned: []Abandoned{}, Months: s.Months}
	workloads, holds := map[string][]*sleeprule.Object{}, map[string][]Hold{}
	for _, o := range s.Workloads {
		workloads[o.Namespace] = append(workloads[o.Namespace], o)
	}
	for _, hold := range s.Holds {
		if hold.Schedule != "" {
			hold.Namespace = ""
		}
		holds[hold.Namespace] = append(holds[hold.Namespace], hold)
	}
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		n := s.namespaces[name]
		if len(n.CoveredBy) == 0 {
			r.Uncovered = cents(r.Uncovered + n.MonthlyCost)
		}
		if n.Proposed {
			r.UncoveredProposed = cents(r.UncoveredProposed + n.MonthlyCost)
		}
		v := namespaceReview{s, n, workloads[name], rate}
		r.OptOuts = slices.Concat(r.OptOuts, v.exclusions(), v.localHours(), v.holds(slices.Concat(holds[name], holds[""])))
		if habit, found := v.habit(holds[name]); found {
			r.Habits = append(r.Habits, habit)
			s.proposeHabit(habit)
		}
		if v.abandoned(holds[name]) {
			r.Abandoned = append(r.Abandoned, Abandoned{name, n.Team, s.Deployed[name].UTC(), n.MonthlyCost, append([]Disk{}, s.Disks[name]...)})
		}
	}
	slices.SortStableFunc(r.OptOuts, func(a, b OptOut) int { return cmp.Compare(b.MonthlyCost, a.MonthlyCost) })
	slices.SortStableFunc(r.Abandoned, func(a, b Abandoned) int { return cmp.Compare(b.MonthlyCost, a.MonthlyCost) })
	r.Nights, s.result.Review = s.badNights(), r
}

func (s *scanner) proposeHabit(habit Habit) {
	schedule := proposal.NewSchedule(proposal.FreeName("keep-awake-"+habit.Namespace, s.takenNames()), s.Zone.String())
	schedule.Spec.Workloads.Namespaces, schedule.Spec.KeepAwake = []string{habit.Namespace}, habit.KeepAwake
	s.result.Proposal.Schedules = append(s.result.Proposal.Schedules, schedule)
}

func (s *scanner) badNights() (lines []string) {
	for _, schedule := range s.Inputs.Schedules {
		for _, night := range schedule.Status.Nights {
			if !night.Troubled() {
				continue
			}
			line := fmt.Sprintf("%s, the night of %s: wake %s", schedule.ID(), night.From.In(s.Zone).Format("Mon 2 Jan"), night.Outcome())
			if len(night.Problems) > 0 {
				line += "; " + night.Problems[0].Object + ": " + night.Problems[0].Message
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

type namespaceReview struct {
	*scanner
	namespace *Namespace
	workloads []*sleeprule.Object
	rate      hourlyRate
}

// monthlySleep is in hours, and goes by the coming week.
func (v namespaceReview) monthlySleep(schedules []*decide.Schedule) float64 {
	return asleepBy(schedules, v.now, v.now.Add(week)).Total().Hours() * weeksInMonth
}

func (v namespaceReview) optOut(kind, object, message string, hours, cost float64) []OptOut {
	if hours <= 0 {
		return nil
	}
	return []OptOut{{Kind: kind, Object: object, Team: v.namespace.Team, Message: message, Hours: cents(hours), MonthlyCost: cents(cost)}}
}

func (v namespaceReview) exclusions() (found []OptOut) {
	name := v.namespace.Name
	hours, _ := decide.HoursOf(v.current.Reaching(name))
	asleep, whole := v.monthlySleep(hours), 0.0
	for _, o := range v.workloads {
		why, verdict := v.current.Spares(&o.Object), v.current.Workload(&o.Object, v.now)
		// A policy's protection is no opt-out, nor is an exclusion that only makes way for another schedule.
		if why == "" || verdict.Reason == decide.ReasonPolicy || len(verdict.Selecting) > 0 && !verdict.Protected() || v.rate(o) == 0 {
			continue
		}
		if len(v.namespace.CoveredBy) > 0 {
			found = append(found, v.optOut("Exclusion", o.String(), why, asleep, asleep*v.rate(o))...)
		} else {
			whole += v.rate(o)
		}
	}
	if whole > 0 {
		return v.optOut("Exclusion", "Namespace/"+name, v.namespace.Why, asleep, asleep*whole)
	}
	return found
}

// localHours compares a team's own hours, and its keepAwake, with the cluster's.
func (v namespaceReview) localHours() (found []OptOut) {
	for _, local := range v.current.Reaching(v.namespace.Name) {
		if local.Namespace() == "" {
			continue
		}
		var hours, cost float64
		for _, o := range v.workloads {
			verdict := v.current.Workload(&o.Object, v.now)
			if verdict.Protected() || !slices.Contains(verdict.Selecting, local) {
				continue
			}
			own := slices.DeleteFunc(slices.Clone(verdict.Selecting), func(s *decide.Schedule) bool { return s.Namespace() == "" })
			if own[0] != local { // of several, the first stands for all
				continue
			}
			cluster := verdict.Selecting[:len(verdict.Selecting)-len(own)]
			lost := v.monthlySleep(cluster) - v.sleepOf(o, v.now, v.now.Add(week)).Total().Hours()*weeksInMonth
			hours, cost = max(hours, lost), cost+max(0, lost)*v.rate(o)
		}
		if hours >= 1 {
			const message = "it sleeps less than the cluster's schedule asks"
			found = append(found, v.optOut("LocalHours", v1alpha1.LocalScheduleKind+"/"+local.Name, message, hours, cost)...)
		}
	}
	return found
}

// sleepOf returns when the cluster's schedules, as they are now, have a workload asleep.
func (v namespaceReview) sleepOf(o *sleeprule.Object, from, until time.Time) window.Spans {
	var spans []window.Span
	for at := from; at.Before(until); {
		verdict := v.current.Workload(&o.Object, at)
		next := window.Soonest(until, verdict.Until)
		if verdict.Asleep {
			spans = append(spans, window.Span{From: at, Until: next})
		}
		at = next
	}
	return window.Merge(spans...)
}

// overridden returns the sleep that some holds took from a workload since a time.
func (v namespaceReview) overridden(o *sleeprule.Object, holds []Hold, since time.Time) window.Spans {
	var held []window.Span
	for _, hold := range holds {
		if hold.Until.After(since) && v.reaches(hold, o) {
			held = append(held, hold.Span)
		}
	}
	var lost []window.Span
	for _, span := range window.Merge(held...).Clip(since, v.now) {
		lost = append(lost, v.sleepOf(o, span.From, span.Until)...)
	}
	return window.Merge(lost...)
}

func (v namespaceReview) reaches(hold Hold, o *sleeprule.Object) bool {
	named := func(s *decide.Schedule) bool {
		return s.Name == hold.Schedule || hold.Schedule == v1alpha1.AllSchedules
	}
	if hold.Schedule != "" && !slices.ContainsFunc(v.current.Workload(&o.Object, v.now).Selecting, named) {
		return false
	}
	if hold.Workloads == nil {
		return true
	}
	filter, errs := target.CompileFilter(hold.Workloads, field.NewPath("workloads"))
	return len(errs) == 0 && filter.Matches(&o.Object)
}

// holds has one entry for each holder. An hour that two of them held counts for the first by name.
func (v namespaceReview) holds(holds []Hold) (found []OptOut) {
	byHolder, since := map[string][]Hold{}, v.now.Add(-month)
	for _, hold := range holds {
		if hold.Until.After(since) {
			byHolder[hold.By] = append(byHolder[hold.By], hold)
		}
	}
	counted := map[*sleeprule.Object]window.Spans{}
	for _, holder := range slices.Sorted(maps.Keys(byHolder)) {
		var hours, cost float64
		for _, o := range v.workloads {
			lost := v.overridden(o, byHolder[holder], since).Subtract(counted[o])
			counted[o] = window.Merge(append(counted[o], lost...)...)
			hours, cost = max(hours, lost.Total().Hours()), cost+lost.Total().Hours()*v.rate(o)
		}
		message := text.Count(len(byHolder[holder]), "hold") + " by " + cmp.Or(holder, "somebody") + " in the last month"
		found = append(found, v.optOut("Hold", "Namespace/"+v.namespace.Name, message, hours, cost)...)
	}
	return found
}

func (v namespaceReview) habit(holds []Hold) (Habit, bool) {
	if len(holds) < habitWeeks {
		return Habit{}, false
	}
	var lost []window.Span
	for _, o := range v.workloads {
		lost = append(lost, v.overridden(o, holds, v.now.Add(-reviewedWeeks*week-time.Hour))...)
	}
	var counts [usage.HoursInWeek]int
	var habit usage.Week
	for ago := range reviewedWeeks {
		for hour, held := range usage.WeekOf(window.Merge(lost...), v.now.In(v.Zone).AddDate(0, 0, -7*(ago+1))) {
			if held {
				counts[hour]++
			}
			habit[hour] = counts[hour] >= habitWeeks
		}
	}
	entries := habit.KeepAwake("it was held awake at these hours nearly every week")
	return Habit{Namespace: v.namespace.Name, KeepAwake: entries}, len(entries) > 0
}

// abandoned needs a witness that could have seen use for all of the three weeks.
func (v namespaceReview) abandoned(holds []Hold) bool {
	name, since := v.namespace.Name, v.now.Add(-abandonedAfter)
	deployed, known := v.Deployed[name]
	record, use := v.records[name], v.Inputs.Use[name]
	switch {
	case !v.namespace.scheduled() && v.namespace.Class != proposal.NonProduction, !known, deployed.After(since):
		return false
	case record.Count(usage.Used) > 0, use.Last.After(since), slices.ContainsFunc(holds, func(h Hold) bool { return h.Until.After(since) }):
		return false
	case !use.Last.IsZero() && use.Unknown == "" && slices.ContainsFunc(v.current.Reaching(name), alwaysOnDemand):
		return true
	}
	// While it sleeps it has no metrics, so Prometheus must have been up, and have seen it in its waking hours.
	hours, _ := decide.HoursOf(v.current.Reaching(name))
	awake := abandonedAfter - asleepBy(hours, since, v.now).Total()
	const most = 0.9
	return awake > 0 && float64(record.Count(usage.Idle)) >= most*awake.Hours() && record.Days() >= usage.Days-3 &&
		float64(v.History.Watched()) >= most*abandonedAfter.Hours()
}

func alwaysOnDemand(s *decide.Schedule) bool { return s.OnDemand != nil && s.OnDemand.Always }
