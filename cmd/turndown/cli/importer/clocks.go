package importer

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// clockYears is how far ahead changes of the clocks are looked at.
	clockYears = 5
	// maxShift is more than any zone moves its clocks by.
	maxShift = 3 * time.Hour

	clockWarning = "one of its times is in an hour that the clocks skip or repeat, which turndown reads in another way; " +
		"for the next %d years its workloads stay awake on those nights wherever the two differ"
)

// A follower says whether the old tool has a workload asleep at a minute, given whether it had at the one before.
type follower func(at time.Time, wasAsleep bool) bool

// followClockChanges compares schedules with the old tool around each change
// of their zones' clocks. Where only they would sleep, it adds keepAwake to
// the first of them. It reports whether the two differ at all.
func followClockChanges(specs []v1alpha1.ScheduleSpec, source follower, now time.Time) (differs bool) {
	changes := clockChanges(specs, now)
	if len(changes) == 0 {
		return false
	}
	ours := evaluator(specs)
	var extra []window.Span
	for _, change := range changes {
		at := change.Add(-maxShift)
		theirs := ours(at)
		shifted, weekLater := change.Add(maxShift), change.Add(oneWeek)
		for ; at.Before(shifted) || theirs != ours(at.Add(-time.Minute)) && at.Before(weekLater); at = at.Add(time.Minute) {
			if theirs = source(at, theirs); theirs != ours(at) {
				differs = true
				if !theirs {
					extra = append(extra, window.Span{From: at, Until: at.Add(time.Minute)})
				}
			}
		}
	}
	for _, span := range window.Merge(extra...) {
		specs[0].KeepAwake = append(specs[0].KeepAwake, v1alpha1.KeepAwake{
			From: span.From.UTC().Format(time.RFC3339), Until: span.Until.UTC().Format(time.RFC3339), Reason: "the clocks change",
		})
	}
	return differs
}

func clockChanges(specs []v1alpha1.ScheduleSpec, now time.Time) []time.Time {
	var changes []time.Time
	for _, spec := range specs {
		zone, err := window.LoadZone(spec.TimeZone)
		if err != nil {
			continue // the schedule is refused for it
		}
		for at := now.In(zone); ; {
			_, change := at.ZoneBounds()
			if !change.After(at) || change.After(now.AddDate(clockYears, 0, 0)) {
				break
			}
			changes, at = append(changes, change), change
		}
	}
	return changes
}

// evaluator returns the controller's verdict on a workload that all the schedules select.
func evaluator(specs []v1alpha1.ScheduleSpec) func(time.Time) bool {
	const namespace = "imported"
	inputs := decide.Inputs{Namespaces: []target.Namespace{{Name: namespace}}}
	for _, spec := range specs {
		spec.Workloads = &v1alpha1.Workloads{Namespaces: []string{namespace}}
		inputs.Schedules = append(inputs.Schedules, &v1alpha1.TurndownSchedule{Spec: spec})
	}
	cfg := decide.NewConfig(inputs)
	return func(at time.Time) bool { return cfg.Namespace(namespace, at).Asleep }
}
