package answer

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// ControllerTimeout is how long the controller may leave a write undone, or its lease unrenewed, before an answer says so.
	ControllerTimeout = 20 * time.Second
	// maxWait is longer than the default timeouts of a database and a step. A controller that stops in mid-wait never ends it.
	maxWait = evaluate.DatabaseTimeout + 2*decide.DefaultStepTimeout
)

// StoppedAt returns when the leader's lease was last renewed if that is too long ago, or else zero.
func StoppedAt(lease *coordinationv1.Lease, now time.Time) time.Time {
	limit := ControllerTimeout
	if seconds := lease.Spec.LeaseDurationSeconds; seconds != nil {
		limit = max(limit, time.Duration(*seconds)*time.Second/2) // a longer lease may be renewed less often
	}
	if renewed := lease.Spec.RenewTime; renewed != nil && now.Sub(renewed.Time) > limit {
		return renewed.Time
	}
	return time.Time{}
}

// dueWrites are the sleeps and wakes that wait for nothing but the controller. They show that
// it has stopped even to a team, which cannot read its lease, and they take no heartbeat.
type dueWrites struct {
	// since goes by namespace, and so does unanswered, which has the creation of the oldest override that has no status.
	since, unanswered map[string]time.Time
	// count is that of all that are due, whatever they wait for.
	count int
}

func (a *Answers) findDue(previous *Answers) {
	s := a.evaluation
	a.due = dueWrites{map[string]time.Time{}, map[string]time.Time{}, len(s.Due)}
	for _, due := range s.Due {
		if _, known := a.due.since[due.Namespace]; known || due.Action != sleeprule.Wake && due.Action != sleeprule.Sleep {
			continue
		}
		plan := s.Plan(*due.Workload, s.Time)
		if !a.isControllersTurn(*due.Workload, plan) {
			continue
		}
		since := plan.Verdict.Since
		if previous != nil {
			// A hold that is deleted, or a wait that ends, leaves no time behind. And any progress shows a controller at work.
			earlier, was := previous.due.since[due.Namespace]
			since = earlier
			if !was || a.due.count < previous.due.count {
				since = a.now
			}
		}
		a.due.since[due.Namespace] = since
		a.lookAgainAfter(since)
	}
	for _, o := range s.Config.ActiveOverrides(a.now) {
		// One that comes from a summary has no generation, and no status either.
		if source := o.Source; source.Generation > 0 && source.Status.ObservedGeneration == 0 {
			a.due.unanswered[source.Namespace] = window.Soonest(a.due.unanswered[source.Namespace], source.CreationTimestamp.Time)
			a.lookAgainAfter(source.CreationTimestamp.Time)
		}
	}
}

func (a *Answers) lookAgainAfter(since time.Time) {
	if at := since.Add(ControllerTimeout); at.After(a.now) {
		a.Next = window.Soonest(a.Next, at)
	}
}

// isControllersTurn is false wherever the controller may know of a reason to wait that this reader does not.
func (a *Answers) isControllersTurn(w evaluate.Workload, plan evaluate.Plan) bool {
	if plan.Waiting != "" || plan.Verdict.Idle {
		return false
	}
	name := w.String()
	return !a.facts.StoppedAt.IsZero() || !slices.ContainsFunc(a.told[w.Namespace], func(c cause.Cause) bool {
		if c.Object == name {
			return !cause.IsOfPods(c.Reason) && (c.Until.IsZero() || a.now.Before(c.Until))
		}
		return c.IsOutside() && c.Level != cause.Warning && a.now.Sub(plan.Verdict.Since) < maxWait
	})
}

func (a *Answers) stopped() (cause.Cause, bool) {
	detail := cause.Message{Text: "no controller has renewed the leader's lease since " + a.facts.StoppedAt.UTC().Format(time.RFC3339)}
	return cause.New(cause.ControllerStopped, cause.Warning, "", detail), !a.facts.StoppedAt.IsZero()
}

// silence is a failure where a sleep or a wake is overdue, and a warning where none is.
func (a *Answers) silence(namespace string) (cause.Cause, bool) {
	since, due := a.due.since[namespace]
	created, unanswered := a.due.unanswered[namespace]
	stopped, isStopped := a.stopped()
	switch {
	case due && isStopped:
		stopped.Level = cause.Failure
		return stopped, true
	case isStopped:
		return stopped, true
	case due && a.now.Sub(since) >= ControllerTimeout:
		return cause.New(cause.ControllerSilent, cause.Failure, "", cause.Message{Text: "the controller has not acted on what is due"}), true
	case unanswered && a.now.Sub(created) >= ControllerTimeout:
		return cause.New(cause.ControllerSilent, cause.Warning, "", cause.Message{Text: "the controller has not acted on an override"}), true
	}
	return cause.Cause{}, false
}

func (a *Answers) anySilent() (cause.Cause, bool) {
	var found cause.Cause
	names := slices.Concat(slices.Collect(maps.Keys(a.due.since)), slices.Collect(maps.Keys(a.due.unanswered)))
	slices.Sort(names)
	var silent []string
	for _, namespace := range slices.Compact(names) {
		if c, is := a.silence(namespace); is {
			silent = append(silent, namespace)
			if found.Level != cause.Failure {
				found = c
			}
		}
	}
	if len(silent) == 0 {
		return found, false
	}
	where := text.Count(len(silent), "namespace")
	if len(silent) == 1 {
		where = "namespace " + silent[0]
	}
	found.Detail = cause.Message{Text: found.Detail.Text + " in " + where, Namespaces: silent, Otherwise: found.Detail.Text}
	return found, true
}
