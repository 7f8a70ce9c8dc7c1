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
	// stalledAfter leaves a slow survey room beyond lookAgain.
	stalledAfter = 3 * lookAgain
	// startPatience is how long the first survey waits for inputs other than the schedules.
	// Without them it could wake what an override holds asleep; but it must not wait for ever.
	startPatience = 10 * time.Second

	// Changes of workloads are debounced for at least shortestDebounce, and for restRatio
	// times as long as a survey takes, so that surveys, and the controllers' looks at each, leave the CPU to the writes.
	shortestDebounce = 20 * time.Millisecond
	restRatio        = 200
	longestDebounce  = 2 * time.Second
	// readOnlyDebounce is short, since people watch the result and no write wants the CPU.
	readOnlyDebounce = 200 * time.Millisecond
	// lookAhead is how long before an edge its survey is taken, so that the first write need not wait for it.
	lookAhead = 2 * time.Second
	// In a rush the workers have enough to do without another survey.
	longestRushDebounce = 10 * time.Second
)

// loop is the controller's main loop: whatever changes, a survey finds what is due.
func (e *Engine) loop(ctx context.Context) {
	e.awaitInputs(ctx)
	var next timedSurvey
	for ctx.Err() == nil {
		if e.turn(); next.Survey == nil {
			next = e.takeSurvey(e.Board.Clock().Now())
		}
		if next.paused {
			e.Board.PublishPaused(next.Survey)
		} else {
			e.Board.Publish(next.Survey)
		}
		next = e.awaitChange(ctx, next)
	}
}

// timedSurvey is a survey with what it cost.
type timedSurvey struct {
	*evaluate.Survey
	took   time.Duration
	paused bool
}

// turn tells the liveness check that the loop has come round.
func (e *Engine) turn() { e.lastTurn.Store(new(e.Board.Clock().Now())) }

// awaitInputs returns once the schedules and the cluster's kinds are known, and
// everything else is too, or has had its time.
func (e *Engine) awaitInputs(ctx context.Context) {
	kinds := e.kinds
	var impatient <-chan time.Time
	reminder := e.Board.Clock().NewTicker(startPatience)
	defer reminder.Stop()
	for {
		e.turn() // a restart would not bring the API server back
		schedules, all := e.Inputs.Listed()
		if schedules && all && kinds.answered() {
			return
		}
		if schedules && kinds.all() != nil && impatient == nil {
			impatient = e.Board.Clock().After(startPatience)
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

func (e *Engine) takeSurvey(at time.Time) timedSurvey {
	started := e.Board.Clock().Now()
	// Read before the world is, so that a world from the pause is never published as unpaused.
	paused := e.Inputs.gate.paused.Load() != nil
	world := e.Inputs.World()
	// The kinds' state is read before their objects: a list that ends in between must not count as done and empty.
	in := evaluate.Inputs{
		World: world, Pools: e.Board.Pools(), Databases: e.Board.Databases(), Wakers: e.Board.Wakers(), Previous: e.Board.Survey(),
		KindProblems: e.kinds.problems(), Listing: e.kinds.listing(world.Limits.Rules),
	}
	if !e.readOnly {
		in.Cluster = e.cluster.current()
	}
	var behind bool
	if in.Workloads, behind = e.kinds.roster.update(e.kinds.all(), e.Board, started, e.urgentNamespaces(in, at)); behind {
		e.kinds.objectChanged.Raise()
	}
	// Without its monotonic reading, the time compares with edges by the wall clock.
	taken := evaluate.Take(in, at.Round(0))
	return timedSurvey{taken, e.Board.Clock().Since(started), paused}
}

// urgentNamespaces names the only namespaces whose changed workloads a survey must see, or none if it must see all.
// In a rush nearly all have changed, and a hold or a request would wait for a survey of the whole cluster.
// The others may wait out their debounce, as long as no edge has come and no change of the world concerns them.
func (e *Engine) urgentNamespaces(in evaluate.Inputs, at time.Time) sets.Set[string] {
	last := in.Previous
	if !e.Board.Rushing() || last == nil || last.World == in.World || !last.Next.IsZero() && !at.Before(last.Next) {
		return nil
	}
	awaited := sets.KeySet(in.World.Awaited(at))
	for _, namespace := range in.World.Inputs.Namespaces {
		name := namespace.Name
		scheduled := len(in.World.Reaching(name))+len(last.World.Reaching(name)) > 0
		if scheduled && !awaited.Has(name) && in.World.NamespaceStamp(name) != last.World.NamespaceStamp(name) {
			return nil
		}
	}
	return awaited
}

// awaitChange returns when the next survey is due: at an edge, at once for a new input, and soon for a changed workload.
// At an edge it returns that survey, if it has taken it ahead.
func (e *Engine) awaitChange(ctx context.Context, latest timedSurvey) (ahead timedSurvey) {
	clock := e.Board.Clock()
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
	objectChanged, rest := e.kinds.objectChanged, max(shortestDebounce, restRatio*latest.took)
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
			objectChanged, debounced = nil, clock.After(min(rest, longestDebounce))
			continue
		case <-debounced:
			if e.Board.Rushing() && clock.Since(started) < min(rest, longestRushDebounce) {
				debounced = clock.After(longestDebounce)
				continue
			}
		case <-nearEdge:
			// In a rush no worker is free for a first write, and a hold would have to wait for this survey too.
			if !clock.Now().Before(latest.Next) || e.Board.Rushing() {
				continue
			}
			// The next survey of a change throws this one away, so it waits the longer the dearer this one was.
			ahead = e.takeSurvey(latest.Next)
			if rest = max(rest, restRatio*ahead.took); debounced != nil {
				debounced = clock.After(min(rest, longestDebounce))
			}
			continue
		case <-edge.C():
			// The clock may have jumped, or the process been frozen.
			if late := clock.Now().Round(0).Sub(latest.Next); ahead.Survey != nil && late >= 0 && late < lookAhead && ahead.World == e.Inputs.World() {
				if debounced != nil {
					e.kinds.objectChanged.Raise() // the change may have come after that survey
				}
				return ahead
			}
		case <-e.Inputs.Changed:
		case <-e.Board.PoolsChanged():
		case <-e.Board.WakersChanged():
		case <-e.kinds.kindChanged:
		case <-ctx.Done():
		}
		return timedSurvey{}
	}
}
