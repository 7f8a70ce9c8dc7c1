package metrics

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

var (
	wakeAhead    = gauge("wake_ahead_seconds", "How long before its wake time the schedule starts a wake, as given or as learnt.", "schedule")
	lastWakeLate = gauge("last_wake_late_seconds",
		"How long after its wake time the last scheduled wake was ready, or is overdue so far. 0 if it was on time.", "schedule")
)

func (out samples) addLeads(s *evaluate.Evaluation) {
	for _, schedule := range s.Config.Schedules {
		out.add(wakeAhead, schedule.Lead().Seconds(), schedule.Name)
	}
}

func (out samples) addLastWake(schedule string, wake *v1alpha1.Wake, now time.Time) {
	if wake == nil {
		return
	}
	late, _ := time.ParseDuration(wake.Late) // absent means on time
	if wake.Took == "" {
		late = max(0, now.Sub(wake.Due.Time))
	}
	out.add(lastWakeLate, late.Seconds(), schedule)
}
