package evaluate

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// namespaceWake is the wake of those of a namespace's workloads that one schedule orders.
type namespaceWake struct{ namespace, schedule string }

// wakesAlone reports whether a workload is wanted awake for its own namespace's sake, and not with all of its schedule.
func wakesAlone(verdict decide.Verdict) bool {
	switch verdict.Reason {
	case decide.ReasonOutsideWindow, decide.ReasonKeepAwake, decide.ReasonScheduleOverride:
		return verdict.LocalHours || verdict.NeededBy != nil && wakesAlone(verdict.NeededBy.Verdict)
	}
	return true
}

// followsUse reports whether a verdict's Since moves with each request.
func followsUse(verdict decide.Verdict) bool {
	return verdict.Used || verdict.NeededBy != nil && followsUse(verdict.NeededBy.Verdict)
}

// wakeStart is when a namespace's wake began. Its timeouts count from then.
func (e *Evaluation) wakeStart(namespace string, verdict decide.Verdict) time.Time {
	if started, known := e.wakeStarts[namespaceWake{namespace, verdict.Schedule}]; known {
		return started
	}
	t := e.bySchedule[verdict.Schedule]
	switch {
	case t == nil || t.WakeStartedAt.IsZero():
		return verdict.Since
	case t.resumed != nil && followsUse(verdict): // after a restart, only status knows of the first request
		return t.WakeStartedAt
	}
	// A controller that was down at the edge has only just begun.
	return window.Latest(verdict.Since, t.WakeStartedAt)
}

// timeWaits fixes the start of each namespace's wake for as long as a write of it is due, so that no
// later request or hold renews a timeout. It asks for an evaluation when a wait runs out.
func (e *Evaluation) timeWaits(previous *Evaluation) {
	for i := range e.results {
		namespace := e.results[i].namespace
		for _, wake := range e.results[i].wakes {
			key := namespaceWake{namespace, wake.verdict.Schedule}
			started, known := previous.wakeStarts[key]
			if !known {
				started = e.wakeStart(namespace, wake.verdict)
			}
			put(&e.wakeStarts, key, started)
			_, deadline := e.waitingForNeed(namespace, wake.class, wake.verdict)
			e.Next = window.Soonest(e.Next, deadline)
			if t := e.bySchedule[key.schedule]; t != nil && len(t.schedule.Order) > 0 {
				e.Next = window.Soonest(e.Next, t.nextDeadline(started, e.Time))
			}
		}
	}
}

// waitingForTurn names a workload of an earlier step of wakeOrder that a wake must wait for, if there is one.
func (e *Evaluation) waitingForTurn(o *sleeprule.Object, verdict decide.Verdict) string {
	t := e.bySchedule[verdict.Schedule]
	if len(t.schedule.Order) == 0 {
		return ""
	}
	unready, started := t.unready, t.WakeStartedAt
	if wakesAlone(verdict) {
		unready, started = e.unreadyIn(o.Namespace, t), e.wakeStart(o.Namespace, verdict)
	}
	for level, earlier := range unready[:t.level(o, e.relations.scaled(o))] {
		// An operator does not wait for what may be waiting for it.
		if earlier != nil && e.Time.Before(t.deadline(started, level)) && (!earlier.NeedsOperator() || !o.MayBeOperator()) {
			return earlier.String() + " to be ready"
		}
	}
	return ""
}

// unreadyIn is a schedule's unready for one namespace.
func (e *Evaluation) unreadyIn(namespace string, t *ScheduleProgress) []*sleeprule.Object {
	unready := make([]*sleeprule.Object, len(t.unready))
	for _, own := range e.relations.namespaceResult(namespace).shares {
		if own.schedule.Name == t.schedule.Name {
			for level, o := range own.unready {
				unready[level] = o
			}
		}
	}
	return unready
}
