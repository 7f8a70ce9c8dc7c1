// Package pace runs the work that only tells of sleeps and wakes, so that it never slows them.
package pace

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const (
	// putOff is how long a write waits that may not be made now.
	putOff = time.Second
	// A pass is followed by a rest that is restRatio times as long, up to maxRest. That is short, as a cause may be waiting to be told.
	restRatio   = 3
	maxRest     = 2 * time.Second
	passTimeout = time.Minute
	// busyThreshold is how many sleeps and wakes must be under way at once for other writes to give way.
	busyThreshold = 8
)

// retry is slow in the end, since the usual lasting cause is a role that has not been upgraded.
var retry = backoff.Exponential{First: 200 * time.Millisecond, Max: 5 * time.Minute}

// Busy reports whether sleeps or wakes are waiting for the API server. Work that only tells of them should give way.
func Busy(store *state.Store) bool { return store.Resizes() >= busyThreshold }

// Loop makes a pass over the latest snapshot after each evaluation.
type Loop struct {
	// Name says what is written, for the log.
	Name  string
	Store *state.Store
	// Also asks for a pass without an evaluation. It may be nil.
	Also kube.Signal
	// Budget bounds the rate of writes.
	Budget *rate.Limiter

	again bool
}

// Run calls pass until ctx ends. After a failure it calls it again, with a backoff.
func (l *Loop) Run(ctx context.Context, pass func(context.Context, *state.Snapshot) error) {
	evaluations, clock, failures := l.Store.Subscribe(), l.Store.Clock(), 0
	var later <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-evaluations:
		case <-l.Also:
		case <-later:
		}
		// An evaluation from a pause would tell of a sleep that the next revision may call off.
		latest, started := l.Store.Snapshot(), clock.Now()
		if latest == nil || latest.Paused {
			continue
		}
		l.again, later = false, nil
		passCtx, cancel := context.WithTimeout(ctx, passTimeout)
		err := pass(passCtx, latest)
		cancel()
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			failures++
			log.FromContext(ctx).Error(err, "Could not write "+l.Name)
			later = clock.After(retry.After(failures))
		}
		if l.again {
			later = clock.After(max(putOff, retry.After(failures)))
		}
		if rest := min(restRatio*clock.Since(started), maxRest); rest > 0 {
			backoff.Sleep(ctx, clock, rest)
		}
	}
}

// MayWrite takes one write from the budget. It is false in a mass sleep or wake, and then another pass follows soon.
func (l *Loop) MayWrite() bool {
	if Busy(l.Store) {
		l.PutOff()
		return false
	}
	return l.MayWriteUrgently()
}

// MayWriteUrgently is MayWrite for what someone is waiting to read, so it goes ahead even in a mass sleep or wake.
func (l *Loop) MayWriteUrgently() bool {
	if !l.Budget.AllowN(l.Store.Clock().Now(), 1) {
		l.PutOff()
		return false
	}
	return true
}

// PutOff asks for another pass soon.
func (l *Loop) PutOff() { l.again = true }
