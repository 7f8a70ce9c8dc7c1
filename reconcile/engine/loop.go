package engine

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
)

const (
	// DefaultResyncInterval is the longest time between two evaluations. It catches jumps of the clock, which timers miss.
	DefaultResyncInterval = time.Minute
	// maxEvaluationTime is how long after it was due an evaluation may end, before the loop counts as stalled.
	maxEvaluationTime = 2 * time.Minute
	// startTimeout is how long the first evaluation waits for inputs other than the schedules.
	// Without them it could wake what an override holds asleep; but it must not wait for ever.
	startTimeout = 10 * time.Second

	// A changed workload is evaluated once no other has changed for debounce, and after maxDebounce at the latest.
	// In a mass sleep or wake that leaves the CPU to the writes.
	debounce    = 100 * time.Millisecond
	maxDebounce = 2 * time.Second
	// Each evaluation sets status, summaries and reports to work, at a cost in proportion to its own. So while writes
	// are waiting, a slow one stretches both times: to its own length, and to busyRatio times that or maxBusyDebounce.
	busyRatio       = 20
	maxBusyDebounce = 10 * time.Second
	// readOnlyMaxDebounce is short, since people watch the result and no write wants the CPU.
	readOnlyMaxDebounce = 200 * time.Millisecond
)

// loop is the controller's main loop: whatever changes, an evaluation finds what is due.
func (e *Engine) loop(ctx context.Context) {
	e.awaitInputs(ctx)
	for ctx.Err() == nil {
		e.turn()
		// Read before the config is, so that a config from the pause is never published as unpaused.
		paused := e.Inputs.sleepBlocker.paused.Load() != nil
		latest := e.evaluate()
		if paused {
			e.Store.PublishPaused(latest)
		} else {
			e.Store.Publish(latest)
		}
		var took time.Duration
		if pace.Busy(e.Store) {
			took = e.Store.Clock().Since(latest.Time)
		}
		e.awaitChange(ctx, latest.Next, latest.WaitsForPods(), took)
	}
}

// turn tells the liveness check that the loop has come round.
func (e *Engine) turn() { e.lastTurn.Store(new(e.Store.Clock().Now())) }

// awaitInputs returns once the schedules and the cluster's kinds are known, and
// everything else is too, or has had its time.
func (e *Engine) awaitInputs(ctx context.Context) {
	kinds := e.kinds
	var impatient <-chan time.Time
	reminder := e.Store.Clock().NewTicker(startTimeout)
	defer reminder.Stop()
	for {
		e.turn() // a restart would not bring the API server back
		schedules, all := e.Inputs.Listed()
		if schedules && all && kinds.answered() {
			return
		}
		if schedules && kinds.all() != nil && impatient == nil {
			impatient = e.Store.Clock().After(startTimeout)
		}
		select {
		case <-ctx.Done():
			return
		case <-impatient:
			return
		case <-e.Inputs.Changed:
			kinds.recheck.Raise()
		case <-kinds.kindChanged:
		case <-reminder.C():
			if _, err := e.Inputs.Schedules.Status(); !schedules {
				log.FromContext(ctx).Error(err, "Nothing sleeps or wakes until the schedules can be listed")
			}
		}
	}
}

func (e *Engine) evaluate() *evaluate.Evaluation {
	now, cfg := e.Store.Clock().Now(), e.Inputs.Config()
	// The kinds' state is read before their objects: a list that ends in between must not count as done and empty.
	in := evaluate.Inputs{
		Config: cfg, Pools: e.Store.Pools(), Databases: e.Store.Databases(), Wakers: e.Store.Wakers(), Previous: e.Store.Evaluation(),
		KindProblems: e.kinds.problems(), Listing: e.kinds.listing(cfg.Limits.Rules),
	}
	if !e.readOnly {
		in.Cluster = e.cluster.current()
	}
	in.Workloads = e.kinds.workloadIndex.update(e.kinds.all(), e.Store, now)
	// Without its monotonic reading, the time compares with edges by the wall clock.
	return evaluate.Evaluate(in, now.Round(0))
}

// awaitChange returns when the next evaluation is due: at the next edge, at once for a new input, and soon for a changed workload.
// took is the length of the last one if writes are waiting, and otherwise zero.
func (e *Engine) awaitChange(ctx context.Context, nextEdge time.Time, waitsForPods bool, took time.Duration) {
	clock, wait, maxWait := e.Store.Clock(), e.resyncInterval, max(maxDebounce, min(busyRatio*took, maxBusyDebounce))
	if !nextEdge.IsZero() {
		wait = min(wait, nextEdge.Sub(clock.Now()))
	}
	edge := clock.NewTimer(wait)
	defer edge.Stop()
	if e.readOnly {
		maxWait = readOnlyMaxDebounce
	}
	var podsChanged <-chan struct{}
	if waitsForPods {
		podsChanged = e.podsChanged
	}
	var quiet, overdue <-chan time.Time
	for {
		select {
		case <-podsChanged:
			e.kinds.objectChanged.Raise()
			continue
		case <-e.kinds.objectChanged:
			quiet = clock.After(max(debounce, took))
			if overdue == nil {
				overdue = clock.After(maxWait)
			}
			continue
		case <-quiet:
		case <-overdue:
		case <-edge.C():
		case <-e.Inputs.Changed:
		case <-e.Store.PoolsChanged():
		case <-e.Store.WakersChanged():
		case <-e.kinds.kindChanged:
		case <-ctx.Done():
		}
		return
	}
}
