package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxNights        = 7
	maxNightProblems = 5
	maxNightMessage  = 400
	// maxResumed is how long after its start a night can go on after a break. Hours that never end thus make a night a day.
	maxResumed = 24 * time.Hour
)

// setNights brings the last nights up to date. It comes after the phase and the wakes. problems are those of the moment.
func (d draft) setNights(last v1alpha1.ScheduleStatus, schedule *decide.Schedule, asleep bool, problems []v1alpha1.Problem) {
	nights, asleep := slices.Clone(last.Nights), asleep && !d.Status.DryRun
	if n := len(nights); asleep && (n == 0 || nights[n-1].Until != nil && !d.resumes(schedule, nights[n-1])) {
		nights = append(nights[max(0, n+1-maxNights):], v1alpha1.Night{From: *storedTime(d.now)})
	}
	d.Status.Nights = nights
	if len(nights) == 0 {
		return
	}
	night := &nights[len(nights)-1]
	lasted := night.Until == nil
	if asleep {
		night.Until = nil
	} else if lasted {
		night.Until = storedTime(d.now)
	}
	timeNights(nights, d.Status.LastWake())
	// The timing of a wake goes on after its timeouts have ended the phase.
	waking := last.Phase == v1alpha1.PhaseWaking || night.Wake != nil && night.Wake.Took == ""
	if !d.Status.DryRun && (asleep || lasted || waking) {
		remember(night, problems)
	}
}

// resumes reports whether the schedule's own hours have asked for sleep ever since a night began, so that only a hold or use broke it.
func (d draft) resumes(schedule *decide.Schedule, night v1alpha1.Night) bool {
	if d.now.Sub(night.From.Time) >= maxResumed || night.Wake != nil {
		return false
	}
	asked := schedule.Asleep(night.From.Time, d.now.Add(time.Second))
	return len(asked) == 1 && asked.Contains(d.now) && !asked[0].From.After(night.From.Add(time.Second))
}

// timeNights gives the latest wake, which may be nil, to the night that it ended.
func timeNights(nights []v1alpha1.Night, latest *v1alpha1.Wake) {
	for i := len(nights) - 1; i >= 0; i-- {
		switch night := &nights[i]; {
		case latest != nil && night.Until != nil && night.From.Before(&latest.Started):
			if night.Wake == nil || night.Wake.Due.Equal(&latest.Due) {
				night.Wake = new(*latest)
				night.Wake.Steps = nil
			}
			latest = nil
		case night.Wake != nil && night.Wake.Took == "": // nobody saw it end
			night.Wake = nil
		}
	}
}

// remember adds problems to a night. One that it has already takes the latest message, and stays a failure if it ever was one.
// It keeps its cause too, which is gone a moment before the workload is ready.
func remember(night *v1alpha1.Night, problems []v1alpha1.Problem) {
	byKey := map[problemKey]v1alpha1.Problem{}
	for _, problem := range slices.Concat(night.Problems, problems) {
		old, known := byKey[keyOf(problem)]
		if problem.Root == "" && old.Root != "" {
			problem.Root, problem.Message = old.Root, old.Message
		}
		if !known || old.Warning || !problem.Warning {
			problem.Message = text.Cut(problem.Message, maxNightMessage)
			byKey[keyOf(problem)] = problem
		}
	}
	// A tie would come out in the map's order, and be a write each time.
	all := slices.SortedFunc(maps.Values(byKey), func(a, b v1alpha1.Problem) int {
		return cmp.Or(evaluate.CompareProblems(a, b), cmp.Compare(a.Reason, b.Reason))
	})
	night.ProblemCount = max(night.ProblemCount, int32(len(all)))
	night.Problems = slices.Clone(all[:min(len(all), maxNightProblems)])
}

// problemKey stays the same while a problem's message changes.
type problemKey struct{ object, reason string }

func keyOf(problem v1alpha1.Problem) problemKey { return problemKey{problem.Object, problem.Reason} }
