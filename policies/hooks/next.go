package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/window"
)

// maxAttempts, with waits that double from a second, spans more than eight
// minutes: time for a receiver whose own nodes were asleep.
const maxAttempts = 10

var retry = backoff.Exponential{First: time.Second, Max: 512 * time.Second}

// Step is what to do next for one schedule's hooks.
type Step struct {
	// Records belong in status before the call is made, so that a crash cannot add tries.
	Records []v1alpha1.HookStatus
	// Call is nil if none is due now.
	Call *Call
	// RetryAt is when a call is next due, if none is now, or zero.
	RetryAt time.Time
}

// Call is a hook that is due.
type Call struct {
	Hook    v1alpha1.Hook
	Request Request
	// Record points into the step's records.
	Record *v1alpha1.HookStatus
}

// Next takes the schedule's valid hooks in order. One that waits for a retry
// holds up only those that need a value from it.
func Next(schedule *v1alpha1.TurndownSchedule, cluster string, hosts []string, now time.Time) Step {
	step := Step{Records: records(schedule, now)}
	values := valuesFor(schedule, step.Records, cluster)
	earlierOpen := false
	for i := range step.Records {
		record := &step.Records[i]
		if record.Done {
			continue
		}
		hook := schedule.Spec.Hooks[slices.IndexFunc(schedule.Spec.Hooks, func(h v1alpha1.Hook) bool { return h.Name == record.Name })]
		request, err := Render(hook, values)
		switch host := RefusedHost(hosts, hook); {
		case host != "":
			record.Error = fmt.Sprintf("not called: %s is in no policy's hookHosts", host)
		case record.RetryAt != nil && record.RetryAt.After(now):
			step.RetryAt = window.Soonest(step.RetryAt, record.RetryAt.Time)
		case record.Attempts >= maxAttempts:
			record.Done, record.RetryAt, record.Error = true, nil, cmp.Or(record.Error, "the controller stopped during the last try")
		case err != nil && earlierOpen:
		case err != nil:
			record.Done, record.RetryAt, record.Error = true, nil, "not called: "+err.Error()
		default:
			record.Attempts++
			record.RetryAt = retryAt(record.Attempts, now)
			step.Call = &Call{hook, request, record}
			return step
		}
		earlierOpen = earlierOpen || !record.Done
	}
	return step
}

// retryAt is in whole seconds, as status holds it.
func retryAt(attempts int32, now time.Time) *metav1.Time {
	return &metav1.Time{Time: now.Add(retry.After(int(attempts))).Round(time.Second)}
}

// Succeeded closes the call's record.
func (c *Call) Succeeded(captured map[string]string) {
	c.Record.Done, c.Record.RetryAt, c.Record.Error, c.Record.Captured = true, nil, "", captured
}

// NotBefore puts off the next try of a failed call until the time that its receiver asked for.
func (c *Call) NotBefore(at time.Time) {
	if retryAt := c.Record.RetryAt; retryAt != nil && at.After(retryAt.Time) {
		retryAt.Time = at.Add(time.Second - 1).Truncate(time.Second)
	}
}

// Failed closes the call's record if the failure is final or the tries are used up.
func (c *Call) Failed(message string, final bool, now time.Time) {
	c.Record.Error, c.Record.RetryAt = message, retryAt(c.Record.Attempts, now)
	if final || c.Record.Attempts >= maxAttempts {
		c.Record.Done, c.Record.RetryAt = true, nil
	}
}
