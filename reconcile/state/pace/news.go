package pace

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const (
	// A look that finds no news is followed by a rest that is idleRatio times as long, up to maxIdleRest.
	idleRatio   = 200
	maxIdleRest = 10 * time.Second
	// News waits for what follows it: up to maxStall for a sleep or wake that stands still, and up to maxGather for one that goes on.
	gatherStep = 500 * time.Millisecond
	maxStall   = 5 * time.Second
	maxGather  = 2 * time.Minute
)

// News paces work that tells of the whole cluster at once, so that it is done once for a sleep and not for each workload.
type News struct {
	Store *state.Store
	// Changed asks for another call of Found, which may be dear.
	Changed kube.Signal
	Found   func() bool
	// UnderWay reports whether more is about to follow.
	UnderWay func() bool
}

// Await returns once there is news and the sleeps and wakes under way have passed. It returns false when ctx has ended.
func (n News) Await(ctx context.Context) bool {
	clock := n.Store.Clock()
	for looked := clock.Now(); !n.Found(); looked = clock.Now() {
		if rest := min(idleRatio*clock.Since(looked), maxIdleRest); rest > 0 {
			backoff.Sleep(ctx, clock, rest)
		}
		select {
		case <-ctx.Done():
			return false
		case <-n.Changed:
		}
	}
	started, moved, due := clock.Now(), clock.Now(), 0
	for backoff.Sleep(ctx, clock, gatherStep) {
		waiting := Busy(n.Store)
		if latest := n.Store.Evaluation(); latest != nil && (waiting || len(latest.Due) != due) {
			due, moved = len(latest.Due), clock.Now()
		}
		if clock.Since(started) > maxGather || !waiting && (!n.UnderWay() || clock.Since(moved) > maxStall) {
			return true
		}
	}
	return false
}
