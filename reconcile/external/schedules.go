package external

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// ScheduleState changes when a schedule is edited, sleeps or wakes, each of which calls for a new list.
type ScheduleState struct {
	UID        types.UID
	Generation int64
	Asleep     bool
}

// Searched returns the generation of each sleeping schedule for which known says that all its resources have been found.
func Searched(s *evaluate.Evaluation, known func(*decide.Schedule) bool) map[types.UID]int64 {
	if s == nil {
		return nil
	}
	searched := map[types.UID]int64{}
	for _, schedule := range s.Config.Schedules {
		if known(schedule) && s.Config.Schedule(schedule, s.Time).Asleep {
			searched[schedule.Source.UID] = schedule.Source.Generation
		}
	}
	return searched
}

// ScheduleStates returns the states of the schedules that ask for a provider's resources. The evaluation may be nil.
func ScheduleStates(s *evaluate.Evaluation, asks func(*decide.Schedule) bool) (states []ScheduleState) {
	if s == nil {
		return nil
	}
	for _, schedule := range s.Config.Schedules {
		if asks(schedule) {
			states = append(states, ScheduleState{schedule.Source.UID, schedule.Source.Generation, s.Config.Schedule(schedule, s.Time).Asleep})
		}
	}
	return states
}
