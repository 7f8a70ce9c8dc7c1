package hooks

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	// ReasonDeleted is the reason of the wake that ends a deleted schedule's sleep.
	ReasonDeleted = "Deleted"
	// ReasonRestored is that of a wake by turndown restore.
	ReasonRestored = "Restored"
)

// OwedHooks lists the Wake hooks that are yet to be called for the schedule's latest sleep, given its records.
func OwedHooks(schedule *v1alpha1.TurndownSchedule, records []v1alpha1.HookStatus) []v1alpha1.Hook {
	asleep := lastTurn(schedule.Status.Transitions).Event == v1alpha1.HookAtSleep
	return slices.DeleteFunc(slices.Clone(schedule.Spec.Hooks), func(hook v1alpha1.Hook) bool {
		open := func(record v1alpha1.HookStatus) bool { return record.Name == hook.Name && !record.Done }
		return hook.At != v1alpha1.HookAtWake || !asleep && !slices.ContainsFunc(records, open)
	})
}

// Owed returns as much of a schedule as its Wake hooks would need if it were deleted
// now, given the records that it is about to have. It is nil if no Wake hook is owed.
func Owed(schedule *v1alpha1.TurndownSchedule, records []v1alpha1.HookStatus) *v1alpha1.TurndownSchedule {
	if len(OwedHooks(schedule, records)) == 0 {
		return nil
	}
	last := lastTurn(schedule.Status.Transitions)
	owed := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: schedule.Name, UID: schedule.UID}}
	owed.Spec.Hooks, owed.Status.Hooks, owed.Status.Workloads.Selected = schedule.Spec.Hooks, records, schedule.Status.Workloads.Selected
	// Only the turns count, so that a restless night does not change the result.
	owed.Status.Transitions = []v1alpha1.Transition{{Time: last.Time, Phase: v1alpha1.PhaseAsleep}}
	if last.Event == v1alpha1.HookAtWake {
		owed.Status.Transitions = append(owed.Status.Transitions,
			v1alpha1.Transition{Time: last.Time, Phase: v1alpha1.PhaseAwake, Reason: last.Reason})
	}
	return owed
}

// EndSleep adds the wake that a deleted schedule's status never got. It returns when that wake began.
func EndSleep(owed *v1alpha1.TurndownSchedule, now time.Time) time.Time {
	return EndSleepFor(owed, ReasonDeleted, now)
}

// EndSleepFor is EndSleep with another reason.
func EndSleepFor(owed *v1alpha1.TurndownSchedule, reason string, now time.Time) time.Time {
	if lastTurn(owed.Status.Transitions).Event == v1alpha1.HookAtSleep {
		woke := v1alpha1.Transition{Time: metav1.NewTime(now.Truncate(time.Second)), Phase: v1alpha1.PhaseAwake, Reason: reason}
		owed.Status.Transitions = append(owed.Status.Transitions, woke)
	}
	woke := lastTurn(owed.Status.Transitions).Time
	// There is no next sleep, but a hook that names one must still be called.
	owed.Status.NextScaleDownTime = &woke
	return woke.Time
}
