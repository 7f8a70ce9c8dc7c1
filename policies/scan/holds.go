package scan

import (
	"cmp"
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
)

// Hold is an override that kept something awake.
type Hold struct {
	// Schedule is set if it reached a whole schedule, and not its own namespace.
	Namespace, Schedule, By string
	// Workloads is nil if it reached all.
	Workloads *v1alpha1.OverrideWorkloads
	window.Span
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

// habit returns the entries that would make the namespace's weekly holds needless.
func (v namespaceReview) habit(holds []Hold) []v1alpha1.KeepAwake {
	if len(holds) < habitWeeks {
		return nil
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
	return habit.KeepAwake("it was held awake at these hours nearly every week")
}

// addHabit gives namespaces with the same hours one habit, since a hold on a schedule reaches many.
func (r *Review) addHabit(namespace string, entries []v1alpha1.KeepAwake) {
	if i := slices.IndexFunc(r.Habits, func(h Habit) bool { return slices.Equal(h.KeepAwake, entries) }); i >= 0 {
		r.Habits[i].Namespaces = append(r.Habits[i].Namespaces, namespace)
	} else if len(entries) > 0 {
		r.Habits = append(r.Habits, Habit{Namespaces: []string{namespace}, KeepAwake: entries})
	}
}

func (s *scanner) proposeHabit(habit Habit) {
	schedule := proposal.NewSchedule(proposal.FreeName("keep-awake-"+habit.Namespaces[0], s.takenNames()), s.Zone.String())
	schedule.Spec.Workloads.Namespaces, schedule.Spec.KeepAwake = habit.Namespaces, habit.KeepAwake
	s.result.Proposal.Schedules = append(s.result.Proposal.Schedules, schedule)
}
