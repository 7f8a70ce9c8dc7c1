package external

import (
	"context"
	"errors"
	"time"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

const (
	// Overdue is how long another operation may be in the way before that is a problem.
	Overdue = 10 * time.Minute
	// MaxRetry is the rate at which AKS lets a pool be written.
	MaxRetry     = time.Minute
	maxBusyRetry = 10 * time.Second
	// obstacleRetry is long, as a poke brings the next pass forward.
	obstacleRetry = 30 * time.Minute
	// maxFailures is how often --once and restore try a resource. A controller tries for good.
	maxFailures = 4
)

var retryBackoff = backoff.Exponential{First: 250 * time.Millisecond, Max: MaxRetry}

// attempts keeps count of the passes that have failed in a row.
type attempts struct {
	since time.Time
	// failures leaves out those of all that only waited for their turn.
	all, failures int
}

// fail returns how long to wait, and whether the error is still just someone else's turn.
func (a *attempts) fail(err error, now time.Time) (delay time.Duration, patient bool) {
	a.all++
	if a.all == 1 {
		a.since = now
	}
	delay = retryBackoff.After(a.all)
	if errors.Is(err, ErrBusy) && now.Sub(a.since) < Overdue {
		return min(delay, maxBusyRetry), true
	}
	a.failures++
	return delay, false
}

// Retry repeats a pass for a command, which has to end: until it succeeds, meets a permanent error, or has failed too often or too long.
func Retry(ctx context.Context, pass func(context.Context) error) error {
	var tries attempts
	started := Clock(ctx).Now()
	for {
		err := pass(ctx)
		if err == nil || ReasonOf(err) != "" {
			return err
		}
		delay, _ := tries.fail(err, Clock(ctx).Now())
		if tries.failures >= maxFailures || Clock(ctx).Since(started) > Overdue || !backoff.Sleep(ctx, Clock(ctx), delay) {
			return err
		}
	}
}

// after returns a channel that fires after delay, or never if that is zero.
func after(ctx context.Context, delay time.Duration) (due <-chan time.Time, stop func()) {
	if delay == 0 {
		return nil, func() {}
	}
	timer := Clock(ctx).NewTimer(delay)
	return timer.C(), func() { timer.Stop() }
}

// pause waits for a poke, or for delay unless that is zero. It returns false if ctx ends first.
func pause(ctx context.Context, delay time.Duration, poke <-chan struct{}) bool {
	due, stop := after(ctx, delay)
	defer stop()
	select {
	case <-ctx.Done():
	case <-due:
	case <-poke:
	}
	return ctx.Err() == nil
}
