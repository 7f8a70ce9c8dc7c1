package scan

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

// week lays the schedules and the use of their namespaces over the hours of one week.
func (s *scanner) week() []Hour {
	var all usage.Tally
	var asleep [usage.HoursInWeek]float64
	scheduled := 0.0
	for _, n := range s.namespaces {
		if !n.scheduled() {
			continue
		}
		scheduled++
		hours, _ := decide.HoursOf(s.proposed.Reaching(n.Name))
		tally := s.records[n.Name].Tally(s.Zone)
		for hour, sleeps := range s.weekOf(asleepBy(hours, s.now, s.now.Add(2*week))) {
			all.Known[hour], all.Used[hour] = all.Known[hour]+tally.Known[hour], all.Used[hour]+tally.Used[hour]
			if sleeps {
				asleep[hour]++
			}
		}
	}
	hours := make([]Hour, usage.HoursInWeek)
	for hour := range hours {
		hours[hour].Asleep = cents(asleep[hour] / max(1, scheduled))
		if all.Known[hour] > 0 {
			hours[hour].Used = new(cents(float64(all.Used[hour]) / float64(all.Known[hour])))
		}
	}
	return hours
}

// weekOf takes the week from the next full hour on.
func (s *scanner) weekOf(spans window.Spans) usage.Week {
	return usage.WeekOf(spans, s.now.Add(time.Hour).In(s.Zone))
}

// asleep returns when some hours ask for sleep.
func (s *scanner) asleep(hours Hours, from, until time.Time) window.Spans {
	source := proposal.NewSchedule("hours", s.Zone.String())
	source.Spec.Windows, source.Spec.KeepAwake, source.Spec.OnDemand = hours.Windows, hours.KeepAwake, hours.OnDemand
	source.Spec.Workloads.Namespaces = []string{"*"}
	compiled, _ := decide.CompileSchedule(source)
	if compiled == nil {
		return nil
	}
	return compiled.Asleep(from, until)
}

// asleepBy returns when any of the schedules asks for sleep.
func asleepBy(schedules []*decide.Schedule, from, until time.Time) window.Spans {
	var spans []window.Span
	for _, schedule := range schedules {
		spans = append(spans, schedule.Asleep(from, until)...)
	}
	return window.Merge(spans...)
}
