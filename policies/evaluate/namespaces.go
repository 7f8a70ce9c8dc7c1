package evaluate

import (
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// wakeMemory is how long evaluations hand on a wake that has ended, for a reader who does not see every evaluation.
const wakeMemory = 10 * time.Minute

// namespaceState is what messages need to know of one namespace's scheduled workloads.
type namespaceState struct {
	// awake and asleep count the workloads that are wanted so, and excused those that were not ready before their sleep either.
	awake, asleep, excused int
	// until is when the first verdict on an awake workload can change.
	until time.Time
	// waking are the workloads that a wake waits for, and unready the others that are not ready.
	waking, unready []Workload
	// writing is true if some of waking still have their records.
	writing bool
	reason  decide.Reason
	wake    hooks.Wake
}

func (e *Evaluation) startNamespaces() {
	if len(e.Config.MessageHooks()) > 0 {
		e.namespaces = map[string]*namespaceState{}
	}
}

func (f finder) noteNamespace(w Workload, d decision, pods standing) {
	if f.namespaces == nil || !isScheduled(w, d.verdict) {
		return
	}
	if f.state == nil {
		f.state = &namespaceState{}
	}
	n := f.state
	if d.verdict.Asleep {
		n.asleep++
		return
	}
	n.awake, n.until, n.reason = n.awake+1, window.Soonest(n.until, d.verdict.Until), max(n.reason, d.verdict.Reason)
	switch writing := d.step.Action == sleeprule.Wake || w.RecordErr != nil; {
	case writing || pods.recovery != nil:
		n.waking, n.writing = append(n.waking, w), n.writing || writing
	case pods.unready && f.lags[w.Ref].excused:
		n.excused++
	case pods.unready:
		n.unready = append(n.unready, w)
	}
}

// isScheduled is true for a workload that hours can put to sleep. An autoscaler is part of its target.
func isScheduled(w Workload, verdict decide.Verdict) bool {
	return verdict.Schedule != "" && !w.Rule.IdleAtZero
}

// finishNamespaces starts, carries on or ends each namespace's wake.
func (e *Evaluation) finishNamespaces(previous *Evaluation) {
	for name, n := range e.namespaces {
		before := &namespaceState{}
		if previous != nil && previous.namespaces[name] != nil {
			before = previous.namespaces[name]
		}
		switch n.wake = before.wake; {
		case len(n.waking) > 0 && !n.wake.UnderWay():
			n.wake = hooks.Wake{Started: e.Time, Resumed: !n.writing}
		case len(n.waking) > 0 || e.isUnknown(name):
		case n.wake.UnderWay():
			n.wake.Ended = e.Time
			n.wake.Abandoned = slices.ContainsFunc(before.waking, func(w Workload) bool { return e.Verdict(w.Object, e.Time).Asleep })
		case e.Time.Sub(n.wake.Ended) > wakeMemory:
			n.wake = hooks.Wake{}
		}
	}
}

// isUnknown is true while some of a namespace's workloads may be missing from the evaluation.
func (e *Evaluation) isUnknown(namespace string) bool {
	return slices.ContainsFunc(e.Config.Reaching(namespace), func(schedule *decide.Schedule) bool {
		return e.bySchedule[schedule.Name].listing || e.bySchedule[schedule.Name].Unknown
	})
}

// Audience returns the namespaces that a hook speaks of, as they stand at now, which is no earlier than the evaluation.
func (e *Evaluation) Audience(hook decide.MessageHook, now time.Time) hooks.Audience {
	audience := hooks.Audience{MaxOverride: e.Config.Limits.MaxOverride}
	// A namespace whose workloads are all unknown has no state, and must not pass for one that is gone.
	for _, schedule := range hook.Schedules {
		audience.Unknown = audience.Unknown || e.bySchedule[schedule.Name].listing || e.bySchedule[schedule.Name].Unknown
	}
	var sleeps map[string][]hooks.Sleep
	if hook.At == v1alpha1.HookAtBeforeSleep {
		sleeps, audience.Next = e.sleepsWithin(now, hooks.Delay(hook.Hook))
	}
	for _, name := range slices.Sorted(maps.Keys(e.namespaces)) {
		if n, speaker := e.namespaces[name], e.Config.Speaker(hook, name); speaker != nil {
			audience.Namespaces = append(audience.Namespaces, hooks.Namespace{
				Name: name, Team: e.Config.Team(name), Schedule: speaker.Name, Reason: string(n.reason), Unknown: e.isUnknown(name),
				Awake: n.awake, Asleep: n.asleep, Excused: n.excused, Unready: len(n.waking) + len(n.unready),
				Sleeps: sleeps[name], Wake: n.wake, Causes: func() []string { return e.causes(name) },
			})
		}
	}
	return audience
}

// sleepsWithin returns, by namespace, the sleeps of which a warning is due now. next is when another can be.
func (e *Evaluation) sleepsWithin(now time.Time, before time.Duration) (sleeps map[string][]hooks.Sleep, next time.Time) {
	sleeps = map[string][]hooks.Sleep{}
	horizon := now.Add(before)
	var near []Workload
	for name, n := range e.namespaces {
		if n.until.After(horizon) {
			next = window.Soonest(next, n.until.Add(-before))
		} else if !n.until.IsZero() {
			near = append(near, e.relations.namespaceResult(name).workloads...)
		}
	}
	for _, w := range near {
		verdict := e.Verdict(w.Object, e.Time)
		for e.isCounted(w) && isScheduled(w, verdict) && !verdict.Asleep && !verdict.Until.IsZero() {
			last, at := verdict, verdict.Until
			if at.After(horizon) {
				next = window.Soonest(next, at.Add(-before))
				break
			}
			verdict = e.Verdict(w.Object, at)
			switch due := at.Add(-witness.Notice(e.Config, verdict, before)); {
			case !verdict.Asleep || !at.After(now):
			case due.After(now):
				next = window.Soonest(next, due)
			default:
				sleeps[w.Namespace] = addSleeper(sleeps[w.Namespace], w, last, verdict)
			}
		}
	}
	return sleeps, next
}

// addSleeper adds a workload to the sleep that begins when its awake verdict ends.
func addSleeper(sleeps []hooks.Sleep, w Workload, awake, asleep decide.Verdict) []hooks.Sleep {
	at := awake.Until
	i, found := slices.BinarySearchFunc(sleeps, at, func(sleep hooks.Sleep, at time.Time) int { return sleep.At.Compare(at) })
	if !found {
		sleeps = slices.Insert(sleeps, i, hooks.Sleep{At: at, Reason: string(asleep.Reason)})
	}
	sleep := &sleeps[i]
	sleep.Reached++
	if sleeprule.Next(w.Object, asleep.Want(), w.Memory, at).Action == sleeprule.Sleep {
		sleep.Workloads = append(sleep.Workloads, w.Kind.Kind+"/"+w.Name)
	}
	if hold := holdEnding(awake, at); hold != nil {
		// The same one in whatever order the workloads come.
		if name := hold.Source.Namespace + "/" + hold.Source.Name; sleep.Hold.Name == "" || name < sleep.Hold.Name {
			sleep.Hold = hooks.Hold{Name: name}
			if hold.Source.Namespace == w.Namespace { // a team is not told of others' holds
				sleep.Hold.By, sleep.Hold.Reason = hold.Source.Spec.By, hold.Source.Spec.Reason
			}
		}
	}
	return sleeps
}

// holdEnding returns the override that ends at a time, and that keeps a workload awake by itself or through needs.
func holdEnding(verdict decide.Verdict, at time.Time) *decide.Override {
	for verdict.Override == nil && verdict.NeededBy != nil {
		verdict = verdict.NeededBy.Verdict
	}
	if verdict.Override != nil && verdict.Override.Until.Equal(at) {
		return verdict.Override
	}
	return nil
}

// causes says what keeps a namespace's wake from ending, the likeliest roots first.
func (e *Evaluation) causes(namespace string) []string {
	n := e.namespaces[namespace]
	if len(n.waking) > 0 {
		return e.lateWake(namespace, n.waking)
	}
	return e.lateWake(namespace, n.unready)
}
