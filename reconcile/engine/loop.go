package engine

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/evaluate"
)

const (
	// lookAgain catches jumps of the clock, which timers miss.
	lookAgain = time.Minute
	// stalledAfter leaves a slow evaluation room beyond lookAgain.
	stalledAfter = 3 * lookAgain
	// startTimeout is how long the first evaluation waits for inputs other than the schedules.
	// Without them it could wake what an override holds asleep; but it must not wait for ever.
	startTimeout = 10 * time.Second

	// Changes of workloads are debounced for at least minDebounce, and for restRatio
	// times as long as an evaluation takes, so that evaluations, and the controllers' looks at each, leave the CPU to the writes.
	minDebounce = 20 * time.Millisecond
	restRatio   = 200
	maxDebounce = 2 * time.Second
	// readOnlyDebounce is short, since people watch the result and no write wants the CPU.
	readOnlyDebounce = 200 * time.Millisecond
	// lookAhead is how long before an edge its evaluation is taken, so that the first write need not wait for it.
	lookAhead = 2 * time.Second
	// In a rush the workers have enough to do without another evaluation.
	maxRushDebounce = 10 * time.Second
)

// loop is the controller's main loop: whatever changes, an evaluation finds what is due.
func (e *Engine) loop(ctx context.Context) {
	e.awaitInputs(ctx)
	var next timedEvaluation
	for ctx.Err() == nil {
		if e.turn(); next.Evaluation == nil {
			next = e.evaluate(e.Store.Clock().Now())
		}
		if next.paused {
			e.Store.PublishPaused(next.Evaluation)
		} else {
			e.Store.Publish(next.Evaluation)
		}
		next = e.awaitChange(ctx, next)
	}
}

// timedEvaluation is an evaluation with what it cost.
type timedEvaluation struct {
	*evaluate.Evaluation
	took   time.Duration
	paused bool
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

func (e *Engine) evaluate(at time.Time) timedEvaluation {
	started := e.Store.Clock().Now()
	// Read before the config is, so that a config from the pause is never published as unpaused.
	paused := e.Inputs.sleepBlocker.paused.Load() != nil
	cfg := e.Inputs.Config()
	// The kinds' state is read before their objects: a list that ends in between must not count as done and empty.
	in := evaluate.Inputs{
		Config: cfg, Pools: e.Store.Pools(), Databases: e.Store.Databases(), Wakers: e.Store.Wakers(), Previous: e.Store.Evaluation(),
		KindProblems: e.kinds.problems(), Listing: e.kinds.listing(cfg.Limits.Rules),
	}
	if !e.readOnly {
		in.Cluster = e.cluster.current()
	}
	var behind bool
	if in.Workloads, behind = e.kinds.workloadIndex.update(e.kinds.all(), e.Store, started, e.urgentNamespaces(in, at)); behind {
		e.kinds.objectChanged.Raise()
	}
	// Without its monotonic reading, the time compares with edges by the wall clock.
	taken := evaluate.Evaluate(in, at.Round(0))
	return timedEvaluation{taken, e.Store.Clock().Since(started), paused}
}

// urgentNamespaces names the only namespaces whose changed workloads an evaluation must see, or none if it must see all.
// In a rush nearly all have changed, and a hold or a request would wait for an evaluation of the whole cluster.
// The others may wait out their debounce, as long as no edge has come and no change of the config concerns them.
func (e *Engine) urgentNamespaces(in evaluate.Inputs, at time.Time) sets.Set[string] {
	last := in.Previous
	if !e.Store.Busy() || last == nil || last.Config == in.Config || !last.Next.IsZero() && !at.Before(last.Next) {
		return nil
	}
	awaited := sets.KeySet(in.Config.Prioritized(at))
	for _, namespace := range in.Config.Inputs.Namespaces {
		name := namespace.Name
		scheduled := len(in.Config.Reaching(name))+len(last.Config.Reaching(name)) > 0
		if scheduled && !awaited.Has(name) && in.Config.NamespaceConfigKey(name) != last.Config.NamespaceConfigKey(name) {
			return nil
		}
	}
	return awaited
}

// awaitChange returns when the next evaluation is due: at an edge, at once for a new input, and soon for a changed workload.
// At an edge it returns that evaluation, if it has taken it ahead.
func (e *Engine) awaitChange(ctx context.Context, latest timedEvaluation) (ahead timedEvaluation) {
	clock := e.Store.Clock()
	started, wait := clock.Now(), lookAgain
	var nearEdge, debounced <-chan time.Time
	if !latest.Next.IsZero() && latest.Next.Sub(started) < lookAgain+lookAhead {
		wait = latest.Next.Sub(started)
		near := clock.NewTimer(wait - lookAhead)
		defer near.Stop()
		nearEdge = near.C()
	}
	edge := clock.NewTimer(wait)
	defer edge.Stop()
	objectChanged, rest := e.kinds.objectChanged, max(minDebounce, restRatio*latest.took)
	if e.readOnly {
		rest = min(rest, readOnlyDebounce)
	}
	var podsChanged <-chan struct{}
	if latest.WaitsForPods() {
		podsChanged = e.podsChanged
	}
	for {
		select {
		case <-podsChanged:
			podsChanged = nil
			e.kinds.objectChanged.Raise()
			continue
		case <-objectChanged:
			objectChanged, debounced = nil, clock.After(min(rest, maxDebounce))
			continue
		case <-debounced:
			if e.Store.Busy() && clock.Since(started) < min(rest, maxRushDebounce) {
				debounced = clock.After(maxDebounce)
				continue
			}
		case <-nearEdge:
			// In a rush no worker is free for a first write, and a hold would have to wait for this evaluation too.
			if !clock.Now().Before(latest.Next) || e.Store.Busy() {
				continue
			}
			// The next evaluation of a change throws this one away, so it waits the longer the dearer this one was.
			ahead = e.evaluate(latest.Next)
			if rest = max(rest, restRatio*ahead.took); debounced != nil {
				debounced = clock.After(min(rest, maxDebounce))
			}
			continue
		case <-edge.C():
			// The clock may have jumped, or the process been frozen.
			if late := clock.Now().Round(0).Sub(latest.Next); ahead.Evaluation != nil && late >= 0 && late < lookAhead && ahead.Config == e.Inputs.Config() {
				if debounced != nil {
					e.kinds.objectChanged.Raise() // the change may have come after that evaluation
				}
				return ahead
			}
		case <-e.Inputs.Changed:
		case <-e.Store.PoolsChanged():
		case <-e.Store.WakersChanged():
		case <-e.kinds.kindChanged:
		case <-ctx.Done():
		}
		return timedEvaluation{}
	}
}
