package hook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// pace is the time between two calls to a chat channel. Slack takes one a second.
	pace = time.Second
	// Teams' Workflows may drop posts past 25 in five minutes, after it has answered 202. A burst and then this pace make 24.
	teamsPace  = 15 * time.Second
	teamsBurst = 4
	// slowFor is how long any other receiver is paced too, once it has asked for fewer calls.
	slowFor = 10 * time.Minute
)

// outageRetry spaces the calls to a receiver that keeps failing, however many messages wait for it.
var outageRetry = backoff.Exponential{First: time.Second, Max: 30 * time.Second}

// pacer keeps the calls of all hooks within each receiver's rate.
type pacer struct {
	clock     kube.Clock
	mu        sync.Mutex
	receivers map[string]receiverState
}

type receiverState struct {
	notBefore, slowUntil, failedAt time.Time
	failures                       int
	// paidUntil is when the calls to Teams so far would have ended at teamsPace.
	paidUntil time.Time
}

func newPacer(clock kube.Clock) *pacer {
	return &pacer{clock: clock, receivers: map[string]receiverState{}}
}

// receiver names what a rate applies to: a channel's webhook, or else a host.
func (c call) receiver() string {
	if c.hook.Format != "" || c.alias != "" {
		return c.request.URL.String()
	}
	return c.request.URL.Host
}

// take returns zero if the call may be made now, and otherwise when to ask again.
func (p *pacer) take(try call) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, state := p.clock.Now(), p.receivers[try.receiver()]
	if state.notBefore.After(now) {
		return state.notBefore
	}
	if try.hook.Format != "" || state.failures > 0 || state.slowUntil.After(now) {
		state.notBefore = now.Add(pace)
		if try.hook.Format == v1alpha1.HookFormatTeams {
			state.paidUntil = window.Latest(state.paidUntil, now).Add(teamsPace)
			state.notBefore = window.Latest(state.notBefore, state.paidUntil.Add(-(teamsBurst-1)*teamsPace))
		}
		p.receivers[try.receiver()] = state
	}
	return time.Time{}
}

// await waits for a call's turn, unless that is far off.
func (p *pacer) await(ctx context.Context, try call) error {
	giveUp := p.clock.Now().Add(callTimeout)
	for at := p.take(try); !at.IsZero(); at = p.take(try) {
		if wait := at.Sub(p.clock.Now()); at.After(giveUp) || !backoff.Sleep(ctx, p.clock, wait) {
			return busyError{fmt.Errorf("%s takes no more calls for the moment", try.name(try.request.URL)), wait}
		}
	}
	return nil
}

// answered takes note of how a call ended.
func (p *pacer) answered(try call, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	maps.DeleteFunc(p.receivers, func(_ string, s receiverState) bool { return now.Sub(s.notBefore) > slowFor })
	state, wait := p.receivers[try.receiver()], time.Duration(0)
	if try.hook.Format != "" {
		wait = pace // from the answer, since the call may have been slow to arrive
	}
	var busy busyError
	switch {
	case errors.As(err, &busy):
		wait, state.slowUntil = max(pace, busy.wait), now.Add(slowFor)
	case err == nil || errors.As(err, &finalError{}):
		state.failures = 0
	// Calls that were made together fail together, and count as one.
	case state.failedAt.Add(pace / 2).Before(now):
		state.failures, state.failedAt = state.failures+1, now
		wait = outageRetry.After(state.failures)
	}
	state.notBefore = window.Latest(state.notBefore, now.Add(wait))
	p.receivers[try.receiver()] = state
}
