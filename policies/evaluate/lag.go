package evaluate

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	reasonNotReady     = "NotReady"
	reasonStillRunning = "StillRunning"

	// reactionTime is how long another controller may ignore a sleep before status warns of it.
	reactionTime = 10 * time.Second
	// stopTimeout is how long pods have to go. After it the sleep has failed, and no phase waits for it.
	stopTimeout = decide.DefaultStepTimeout
)

// lag is a workload whose pods have not followed a sleep or a wake yet.
type lag struct {
	waking bool
	// deadline is when they should have.
	deadline time.Time
	// timeout stands in for the deadline until the wake is written.
	timeout time.Duration
	// excused marks a workload that was not ready before its sleep, so no phase waits for it.
	excused bool
}

// standing is where a workload's pods are, as far as progress care.
type standing struct {
	asleep, stopping, unready bool
	recovery                  *recovery
	problem                   *v1alpha1.Problem
}

// recovery is a woken workload that is not ready.
type recovery struct {
	object *sleeprule.Object
	// late is true once its own timeout has passed.
	late bool
}

func (e *Evaluation) notReadyProblem(o *sleeprule.Object) v1alpha1.Problem {
	message := "it was woken, but is not ready: " + e.NotReady(o)
	if trouble, found := e.podTrouble(o); found {
		message += ": " + trouble.Words
	}
	root, _ := e.trouble(o)
	return v1alpha1.Problem{Object: o.String(), Reason: reasonNotReady, Root: root.Reason, Message: message}
}

// resumption is what a schedule's status says of the lags that an earlier controller followed.
type resumption struct {
	// waking is true if any workload may have been woken without being ready yet.
	waking bool
	// more is true if status had no room for all those that are not ready.
	more  bool
	named map[string]v1alpha1.Problem
}

func resume(status *v1alpha1.ScheduleStatus, wantedAwake bool) *resumption {
	r := &resumption{waking: status.WakeStartedAt != nil || wantedAwake && status.Phase != "" && status.Phase != v1alpha1.PhaseAwake}
	for _, problem := range status.Problems {
		if problem.Reason != reasonNotReady && problem.Reason != reasonStillRunning {
			continue
		}
		if r.named == nil {
			r.named = map[string]v1alpha1.Problem{}
		}
		r.named[problem.Object] = problem
		r.more = r.more || problem.Reason == reasonNotReady && !problem.Warning && int(status.ProblemCount) > len(status.Problems)
	}
	return r
}

func (r *resumption) problem(o *sleeprule.Object, reason string) (v1alpha1.Problem, bool) {
	if r == nil || r.named == nil {
		return v1alpha1.Problem{}, false
	}
	problem := r.named[o.String()]
	return problem, problem.Reason == reason
}

// earlierLag returns what the last evaluation knew of a workload's sleep or wake.
func (f finder) earlierLag(o *sleeprule.Object, waking bool) (lag, bool) {
	l, ok := f.earlier[o.Ref]
	if l.deadline.IsZero() {
		l.deadline = f.earlierAt.Add(l.timeout)
	}
	return l, ok && l.waking == waking
}

// Recovering reports whether a workload is being woken, or was woken and has not been ready since.
func (e *Evaluation) Recovering(o *sleeprule.Object) bool {
	return e != nil && e.relations.namespaceResult(o.Namespace).lags[o.Ref].waking
}

// passed reports whether a time has come, and asks for an evaluation at it if not.
func (f finder) passed(t time.Time) bool {
	if t.After(f.Time) {
		f.next = window.Soonest(f.next, t)
	}
	return !t.After(f.Time)
}

// followSleep looks at the pods of a workload that is wanted asleep.
func (f finder) followSleep(w Workload, step sleeprule.Step, t *ScheduleProgress) standing {
	if step.State != sleeprule.Asleep {
		return standing{}
	}
	left := f.relations.surplus(w.Object)
	if left.cause == "" {
		return standing{asleep: true}
	}
	problem := func(warning bool) *v1alpha1.Problem {
		return &v1alpha1.Problem{
			Object: w.String(), Reason: reasonStillRunning, Message: "it was put to sleep, but " + left.cause, Warning: warning,
		}
	}
	l, known := f.earlierLag(w.Object, false)
	if !known {
		l = lag{deadline: f.Time.Add(stopTimeout)}
		if named, ok := t.resumed.problem(w.Object, reasonStillRunning); ok && named.Warning {
			l.deadline = l.deadline.Add(-reactionTime)
		} else if ok {
			l.deadline = f.Time
		}
	}
	put(&f.lags, w.Ref, l)
	if !left.meant && f.passed(l.deadline) {
		return standing{problem: problem(false)}
	}
	pods := standing{asleep: left.meant && left.pods == 0, stopping: !left.meant}
	if !f.passed(l.deadline.Add(reactionTime - stopTimeout)) {
		if pods.stopping {
			f.namespaceCounts.busy++
		}
		// Pods that are meant to stay are named at once, or the phase would be Asleep without a word of them.
		if !left.meant || left.leaving {
			return pods
		}
	}
	if !left.leaving {
		pods.problem = problem(true)
	}
	return pods
}

// followWake looks at the pods of a workload that is wanted awake.
func (f finder) followWake(w Workload, step sleeprule.Step, t *ScheduleProgress) standing {
	if step.Action != sleeprule.Wake && f.ready(w.Object) {
		return standing{}
	}
	scaled := f.relations.scaled(w.Object)
	pods := standing{unready: true, asleep: scaled.Sleeps() && f.relations.surplus(scaled).pods == 0}
	level := t.level(w.Object, scaled)
	l, known := f.earlierLag(w.Object, true)
	switch named, wasNamed := t.resumed.problem(w.Object, reasonNotReady); {
	case step.Action == sleeprule.Wake:
		put(&f.lags, w.Ref, lag{waking: true, timeout: t.timeout(level), excused: w.Record != nil && w.Record.Unready})
		return pods
	case known:
	case wasNamed || t.resumed != nil && t.resumed.more && scaled.Pods.Reported:
		l = lag{waking: true, deadline: f.Time, excused: wasNamed && named.Warning}
	case step.Memory.Recovering || t.resumed != nil && t.resumed.waking:
		// What it was before its sleep went with the record. One that has never had a status was not ready.
		l = lag{waking: true, deadline: f.Time.Add(t.timeout(level)), excused: !step.Memory.Recovering && !f.relations.reported(scaled)}
		if !t.WakeStartedAt.IsZero() {
			l.deadline = t.deadline(t.WakeStartedAt, level)
		}
	default:
		return pods // no sleep of ours is the cause
	}
	put(&f.lags, w.Ref, l)
	switch r := (recovery{w.Object, f.passed(l.deadline)}); {
	case !l.excused:
		pods.recovery = &r
	case r.late || f.relations.reported(scaled):
		pods.problem = new(f.notReadyProblem(w.Object))
		pods.problem.Message, pods.problem.Warning = pods.problem.Message+"; nor was it before its sleep", true
	}
	return pods
}

// reported is true once a controller has said anything of a workload's pods.
func (r relations) reported(o *sleeprule.Object) bool {
	return o.Pods.Reported || o.Pods.Trouble != "" || o.Rule.Operated && len(r.behind(o)) > 0
}
