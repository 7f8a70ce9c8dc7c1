package evaluate

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// maxTiming is when a stopwatch gives up. It runs past the timeouts of a wake, since those only stop the waiting.
const maxTiming = 2 * time.Hour

// stopwatch times the wakes that a schedule's own hours begin. A hold wakes less, and has no time to be ready by.
type stopwatch struct {
	// wake is the latest. It is replaced and never changed, since evaluations share it.
	wake *v1alpha1.Wake
	// unseen is true until this controller has seen that wake under way.
	unseen bool
}

// TimedWake returns the last wake that the schedule's own hours began, or nil if there is none to add to its status.
func (p *ScheduleProgress) TimedWake() *v1alpha1.Wake { return p.stopwatch.wake }

// timeWake takes the stopwatch over from the last evaluation or, after a restart, from status, and reads it.
func (e *Evaluation) timeWake(t *ScheduleProgress, previous *Evaluation) {
	source, watch := t.schedule.Source, &t.stopwatch
	start, due := t.schedule.LastWakeTime(e.Time)
	var begins bool
	if previous != nil && previous.bySchedule[t.schedule.Name] != nil {
		*watch, begins = previous.bySchedule[t.schedule.Name].stopwatch, previous.Time.Before(start)
	} else if status := &source.Status; status.ObservedGeneration == source.Generation {
		if last := status.LastWake(); last != nil && last.Took == "" {
			*watch = stopwatch{wake: last, unseen: true}
		}
		begins = status.NextScaleUpTime != nil && !status.NextScaleUpTime.After(start)
	}
	if begins {
		*watch = stopwatch{wake: &v1alpha1.Wake{Due: stored(due), Started: stored(e.Time)}, unseen: true}
	}
	if watch.wake == nil || watch.wake.Took != "" || t.Incomplete {
		return
	}
	busy := t.Waking > 0 || len(t.recovering) > 0 || t.Unknown
	// A sleep leaves nothing to wait for, though the wake never ended.
	cutShort := e.Schedule(t.schedule).Asleep
	if watch.unseen && (!busy || cutShort) {
		*watch = stopwatch{} // nothing was asleep, or it ended while no controller ran
		return
	}
	*watch = stopwatch{wake: e.advance(*watch.wake, t, busy, cutShort)}
}

// stored is a time as it reads back from the API server.
func stored(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second).Local()) }

func (e *Evaluation) advance(wake v1alpha1.Wake, t *ScheduleProgress, busy, cutShort bool) *v1alpha1.Wake {
	now := e.Time.Truncate(time.Second)
	elapsed, before := max(0, now.Sub(wake.Started.Time)), wake.Steps
	wake.Steps = nil
	note := func(name string, pending bool) {
		index := slices.IndexFunc(before, func(step v1alpha1.WakeStepTime) bool { return step.Name == name })
		switch {
		case pending && busy:
			wake.Steps = append(wake.Steps, v1alpha1.WakeStepTime{Name: name})
		case index < 0:
		case before[index].ReadyAfter == "":
			wake.Steps = append(wake.Steps, v1alpha1.WakeStepTime{Name: name, ReadyAfter: elapsed.String()})
		default:
			wake.Steps = append(wake.Steps, before[index])
		}
	}
	note(v1alpha1.WakeStepNodePools, len(t.wakingPools) > 0)
	note(v1alpha1.WakeStepDatabases, t.wakingDatabase != "")
	note(v1alpha1.WakeStepNeeds, slices.ContainsFunc(t.schedule.Needs, func(need *decide.Need) bool {
		return e.Config.Allows(need) && e.dependencies.progress[need.NeedTarget].unready > 0
	}))
	for level, unready := range t.unready {
		note(t.levelName(level), unready != nil)
	}
	if busy && !cutShort && elapsed < maxTiming {
		return &wake
	}
	wake.Took, wake.GivenUp = elapsed.String(), busy || cutShort
	if late := now.Sub(wake.Due.Time); late > 0 {
		wake.Late = late.String()
	}
	return &wake
}

func (p *ScheduleProgress) levelName(level int) string {
	switch level - len(p.schedule.Order) {
	case 0:
		return "workloads"
	case 1:
		return "cronJobs"
	}
	return fmt.Sprintf("wakeOrder[%d]", level)
}
