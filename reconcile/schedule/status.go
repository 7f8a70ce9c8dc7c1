package schedule

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const (
	maxProblems    = 20
	maxTransitions = 50
	maxMessage     = 1000

	reasonInvalid = "InvalidSpec"
	reasonBlocked = "SleepBlocked"
)

// draft is a schedule whose status is being worked out, in the form that Flux's conditions package takes.
type draft struct {
	*v1alpha1.TurndownSchedule
	now time.Time
}

func (d draft) GetConditions() []metav1.Condition  { return d.Status.Conditions }
func (d draft) SetConditions(c []metav1.Condition) { d.Status.Conditions = c }

// nextStatus works out a schedule's status from its last one and an evaluation.
func nextStatus(live *v1alpha1.TurndownSchedule, last v1alpha1.ScheduleStatus, s *state.Snapshot, ahead *outlook) v1alpha1.ScheduleStatus {
	name := metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name, UID: live.UID, Generation: live.Generation}
	d := draft{&v1alpha1.TurndownSchedule{TypeMeta: live.TypeMeta, ObjectMeta: name}, s.Time}
	d.Status = v1alpha1.ScheduleStatus{
		ObservedGeneration: live.Generation, LastUpdated: last.LastUpdated, LastWakeDuration: last.LastWakeDuration,
		Conditions: slices.Clone(last.Conditions), Transitions: last.Transitions, DryRun: live.Spec.DryRun,
		Wakes: last.Wakes, WakeAhead: last.WakeAhead,
	}
	if schedule := s.Config.Named(live.ID()); schedule == nil {
		d.setInvalid(s.Config.Invalid[live.ID()])
		d.setNights(last, nil, false, d.Status.Problems)
	} else {
		verdict, scheduleProgress := s.Schedule(schedule), s.ScheduleProgress(schedule.Name)
		ahead.update(s, schedule)
		d.setKubecostFields(live.Spec.Repeat, verdict, ahead)
		d.setProgress(last, verdict, scheduleProgress)
		d.Status.Wakes, d.Status.WakeAhead = schedule.Learn(last.Wakes, scheduleProgress.TimedWake(), s.Time)
		problems := slices.Concat(scheduleProgress.Problems, hookProblems(live), blockedProblem(live, s.Config.Blocked, verdict.Asleep))
		d.setNights(last, schedule, verdict.Asleep, problems)
		d.setProblems(append(problems, ahead.conflicts...))
		d.setConditions(verdict)
	}
	if !reflect.DeepEqual(d.Status, last) {
		d.Status.LastUpdated = storedTime(d.now)
	}
	return d.Status
}

// storedTime is a time as it reads back from the API server.
func storedTime(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t.Truncate(time.Second).Local()}
}

func (d draft) setInvalid(errs field.ErrorList) {
	message := text.Cut(errs.ToAggregate().Error(), maxMessage)
	d.Status.State, d.Status.Phase = v1alpha1.StateFailed, v1alpha1.PhaseAwake
	d.setProblems([]v1alpha1.Problem{{Object: objectName(d.TurndownSchedule), Reason: reasonInvalid, Message: message}})
	d.addTransition(v1alpha1.Transition{Reason: reasonInvalid})
	conditions.MarkStalled(d, reasonInvalid, "%s", message)
	conditions.MarkFalse(d, meta.ReadyCondition, reasonInvalid, "%s", message)
}

func (d draft) setKubecostFields(repeat v1alpha1.Repeat, verdict decide.Verdict, ahead *outlook) {
	status := &d.Status
	status.State, status.Current = v1alpha1.StateSuccess, v1alpha1.ActionScaleDown
	if verdict.Asleep {
		status.Current = v1alpha1.ActionScaleUp
	} else if ahead.over {
		status.State = v1alpha1.StateCompleted
	}
	if repeat == "" {
		repeat = v1alpha1.RepeatNone
	}
	action := func(name string, at time.Time) (*metav1.Time, string, map[string]string) {
		if at.IsZero() {
			return nil, "", nil
		}
		// Derived, so that a restart writes nothing.
		id := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, d.UID, name, at.Unix()))
		return storedTime(at), id.String(), map[string]string{"type": name, "repeat": string(repeat)}
	}
	status.NextScaleDownTime, status.ScaleDownID, status.ScaleDownMetadata = action(v1alpha1.ActionScaleDown, ahead.sleep)
	status.NextScaleUpTime, status.ScaleUpID, status.ScaleUpMetadata = action(v1alpha1.ActionScaleUp, ahead.wake)
}

func (d draft) setProgress(last v1alpha1.ScheduleStatus, verdict decide.Verdict, scheduleProgress *evaluate.ScheduleProgress) {
	status := &d.Status
	status.Workloads, status.NodePools, status.Databases = scheduleProgress.Counts, scheduleProgress.Pools, scheduleProgress.Databases
	status.WakeStartedAt = storedTime(scheduleProgress.WakeStartedAt)
	if scheduleProgress.LastWake > 0 {
		status.LastWakeDuration = max(scheduleProgress.LastWake.Round(time.Second), time.Second).String()
	}
	// One workload that goes back to sleep in the night does not start a new phase.
	stillAsleep := last.Phase == v1alpha1.PhaseAsleep && last.ObservedGeneration == d.Generation
	switch {
	// What cannot be listed may still be asleep.
	case !verdict.Asleep && scheduleProgress.Unknown && last.Phase != v1alpha1.PhaseAwake && last.Phase != "" && !status.DryRun:
		status.Phase = v1alpha1.PhaseWaking
	case !verdict.Asleep && scheduleProgress.Waking > 0 && (last.Phase != v1alpha1.PhaseAwake || last.ObservedGeneration != d.Generation):
		status.Phase = v1alpha1.PhaseWaking
	case !verdict.Asleep, verdict.Blocked != "" && scheduleProgress.Asleep.Workloads == 0 && !stillAsleep:
		status.Phase = v1alpha1.PhaseAwake
	case (scheduleProgress.Sleeping > 0 || scheduleProgress.Searching) && !stillAsleep:
		status.Phase = v1alpha1.PhaseFallingAsleep
	default:
		status.Phase = v1alpha1.PhaseAsleep
	}
	next := v1alpha1.Transition{
		Reason: string(verdict.Reason), Asleep: scheduleProgress.Asleep, KeptAwake: verdict.Asleep && scheduleProgress.KeptAwake,
	}
	// Hooks follow KeptAwake, so its change does not wait for the workloads to settle.
	turned := len(status.Transitions) > 0 && status.Transitions[len(status.Transitions)-1].KeptAwake != next.KeptAwake
	if status.Phase != last.Phase || turned || scheduleProgress.Sleeping == 0 && !inProgress(status.Phase) {
		d.addTransition(next)
	}
}

func inProgress(phase v1alpha1.Phase) bool {
	return phase == v1alpha1.PhaseFallingAsleep || phase == v1alpha1.PhaseWaking
}

// addTransition appends one, for the present phase, if it differs from the last in more than its time and reason.
func (d draft) addTransition(next v1alpha1.Transition) {
	past := d.Status.Transitions
	next.Time, next.Phase, next.DryRun = *storedTime(d.now), d.Status.Phase, d.Status.DryRun
	if n := len(past); n > 0 {
		last := past[n-1]
		if last.Time, last.Reason = next.Time, next.Reason; reflect.DeepEqual(last, next) {
			return
		}
	}
	d.Status.Transitions = append(slices.Clone(past[max(0, len(past)+1-maxTransitions):]), next)
}

func (d draft) setProblems(problems []v1alpha1.Problem) {
	slices.SortFunc(problems, evaluate.CompareProblems)
	d.Status.ProblemCount = int32(len(problems))
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		problem.Message = text.Cut(problem.Message, maxMessage)
		d.Status.Problems = append(d.Status.Problems, problem)
	}
}

func (d draft) setConditions(verdict decide.Verdict) {
	conditions.Delete(d, meta.StalledCondition)
	phase := string(d.Status.Phase)
	if d.Status.DryRun {
		verdict.Message = "dry run: " + verdict.Message
	}
	if inProgress(d.Status.Phase) {
		conditions.MarkReconciling(d, phase, "%s", verdict.Message)
	} else {
		conditions.Delete(d, meta.ReconcilingCondition)
	}
	switch problems := d.Status.Problems; {
	case len(problems) > 0 && !problems[0].Warning:
		conditions.MarkFalse(d, meta.ReadyCondition, problems[0].Reason, "%s: %s", problems[0].Object, problems[0].Message)
	case inProgress(d.Status.Phase):
		conditions.MarkUnknown(d, meta.ReadyCondition, phase, "%s", verdict.Message)
	default:
		conditions.MarkTrue(d, meta.ReadyCondition, phase, "%s", verdict.Message)
	}
}

func objectName(schedule *v1alpha1.TurndownSchedule) string {
	return schedule.ObjectKind() + "/" + schedule.ID()
}

func hookProblems(live *v1alpha1.TurndownSchedule) []v1alpha1.Problem {
	var problems []v1alpha1.Problem
	for _, hook := range live.Status.Hooks {
		if hook.Error != "" {
			problems = append(problems, v1alpha1.Problem{Object: "Hook/" + hook.Name, Reason: "HookFailed", Message: hook.Error, Warning: true})
		}
	}
	return problems
}

func blockedProblem(live *v1alpha1.TurndownSchedule, blocked string, asleep bool) []v1alpha1.Problem {
	if blocked == "" {
		return nil
	}
	return []v1alpha1.Problem{
		{Object: objectName(live), Reason: reasonBlocked, Message: "no sleep starts while " + blocked, Warning: !asleep},
	}
}
