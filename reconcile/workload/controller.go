// Package workload puts workloads to sleep and wakes them, one object at a time.
package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// handover is how long a workload that no schedule selects any more stays
// asleep. Moving it to another schedule takes two writes, in either order.
const handover = time.Second

// maxRefusals is how often a write may meet a 429 before status tells of it.
const maxRefusals = 10

// A failed wake is tried again sooner than any other write.
var (
	wakeRetry  = backoff.Exponential{First: 100 * time.Millisecond, Max: 5 * time.Second}
	otherRetry = backoff.Exponential{First: 100 * time.Millisecond, Max: 30 * time.Second}
)

// Controller makes the writes that the latest evaluation finds due.
type Controller struct {
	store    *state.Store
	flux     *fluxReader
	metadata metadata.Interface
	queue    *queue

	mu sync.Mutex
	// attempts has an entry only for a workload that is due, and whose write must wait.
	attempts map[target.Ref]attempt
}

// attempt is how far the write that a workload needs has got.
type attempt struct {
	action   sleeprule.Action
	failures int
	refusals int
	retryAt  time.Time
	// unselectedAt is when a sleeping workload was first seen without a schedule.
	unselectedAt time.Time
}

// New returns a controller that acts on a store's evaluations.
func New(config *rest.Config, store *state.Store) (*Controller, error) {
	metadataClient, metadataErr := metadata.NewForConfig(throttled(config))
	flux, fluxErr := newFluxReader(config, store.Clock())
	c := &Controller{store: store, metadata: metadataClient, flux: flux, attempts: map[target.Ref]attempt{}}
	return c, errors.Join(metadataErr, fluxErr)
}

// Register adds the controller to mgr.
func (c *Controller) Register(mgr manager.Manager) error {
	logger := mgr.GetLogger().WithName("workload")
	runner, err := controller.NewTyped("workload", mgr, controller.TypedOptions[target.Ref]{
		Reconciler:              c,
		MaxConcurrentReconciles: maxWorkers, ReconciliationTimeout: writeTimeout,
		LogConstructor: func(*target.Ref) logr.Logger { return logger },
		NewQueue: func(string, workqueue.TypedRateLimiter[target.Ref]) workqueue.TypedRateLimitingInterface[target.Ref] {
			c.queue = newQueue()
			return c.queue
		},
	})
	if err != nil {
		return err
	}
	return runner.Watch(source.TypedFunc[target.Ref](func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[target.Ref]) error {
		go c.follow(ctx)
		return nil
	}))
}

// follow queues each evaluation's due workloads.
func (c *Controller) follow(ctx context.Context) {
	for evaluations := c.store.Subscribe(); ; {
		select {
		case <-ctx.Done():
			return
		case <-evaluations:
		}
		latest := c.store.Evaluation()
		due := inOrder(latest.Config, c.writable(latest.Due), latest.Config.Prioritized(latest.Time))
		c.forgetAllBut(due)
		c.queue.addInOrder(due)
	}
}

// writable leaves out what Reconcile could do nothing for.
func (c *Controller) writable(all []evaluate.Due) []evaluate.Due {
	return slices.DeleteFunc(slices.Clone(all), func(due evaluate.Due) bool {
		// An evaluation may be behind our writes. One that is made would take its next step ahead of the others' wakes.
		// An earlier failure takes a Reconcile to clear.
		return due.HeldBack && due.Failure == nil || c.store.Overwritten(due.Object)
	})
}

func (c *Controller) forgetAllBut(due []target.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.attempts) == 0 {
		return
	}
	kept := map[target.Ref]attempt{}
	for _, ref := range due {
		if a, ok := c.attempts[ref]; ok {
			kept[ref] = a
		}
	}
	c.attempts = kept
}

// Reconcile makes the one write that an object needs next.
// Its result arrives through the watch, and so leads to the next evaluation.
func (c *Controller) Reconcile(ctx context.Context, ref target.Ref) (result reconcile.Result, _ error) {
	ctx = context.WithValue(ctx, backOffKey{}, backOffFunc(func(retryAfter time.Duration) { c.queue.backOff(ctx, ref, retryAfter) }))
	c.store.WithWorkload(ref, func(w state.Workload) state.History {
		// Until the cache shows our last write, another would only conflict.
		if w.History.WrittenOn == w.ResourceVersion {
			return w.History
		}
		c.mu.Lock()
		a := c.attempts[ref]
		c.mu.Unlock()
		result.RequeueAfter = c.advance(ctx, &w, &a)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.attempts[ref] = a
		if a.retryAt.IsZero() && a.unselectedAt.IsZero() {
			delete(c.attempts, ref)
		}
		return w.History
	})
	return result, nil
}

// advance updates the workload's history and the attempt, and returns how soon to come back unasked.
func (c *Controller) advance(ctx context.Context, w *state.Workload, a *attempt) time.Duration {
	now, latest := c.store.Clock().Now(), c.store.Evaluation()
	plan := latest.Plan(evaluate.Workload{Object: w.Object, Memory: w.History.Memory}, now)
	step := plan.Step

	if step.Action != a.action {
		*a, w.History.Failure = attempt{action: step.Action}, nil
	}
	if step.Action != sleeprule.Wake || plan.Verdict.Reason != decide.ReasonNotSelected {
		a.unselectedAt = time.Time{}
	} else if a.unselectedAt.IsZero() {
		a.unselectedAt = now
	}
	switch notBefore := window.Latest(a.retryAt, a.unselectedAt.Add(handover)); {
	case step.Action == sleeprule.None:
		w.History.Memory = step.Memory
		return 0
	case plan.Waiting != "":
		return 0 // the end of what it waits for leads to an evaluation
	case step.Action == sleeprule.Sleep && step.State != sleeprule.Asleep && c.store.SleepBlocked(plan.Verdict) != "":
		return 0 // so does the end of the block
	case now.Before(notBefore):
		return notBefore.Sub(now)
	}

	if step.Action == sleeprule.Wake && c.flux.wouldBeGone(ctx, w.Object, w.Resource) {
		step = w.LeaveAsleep()
		plan.Step, plan.Verdict.Message = step, "Git has removed it, so it is left asleep"
	}
	reason, err := c.write(ctx, w, plan, latest.Config.Limits.FluxHold)
	switch {
	case err == nil:
		*a, w.History = attempt{}, state.History{Memory: step.Memory, WrittenOn: w.ResourceVersion, Notice: w.History.Notice}
		if step.Action == sleeprule.Wake {
			w.History.Notice = c.flux.orphaned(ctx, w.Object)
		}
		log.FromContext(ctx).V(logged[step.Action].level).Info(logged[step.Action].message, "object", w.String(), "why", plan.Verdict.Message)
		return 0
	case errors.Is(err, context.Canceled):
		return 0
	case errors.Is(err, errThrottled) && a.refusals < maxRefusals:
		a.refusals++
		a.retryAt = now
		return time.Millisecond
	case overtaken(err):
		// The watch is about to bring the new version. Should it not, try again.
		a.retryAt = now.Add(wakeRetry.First)
		return time.Second
	}
	return c.fail(ctx, w, a, step, v1alpha1.Problem{Object: w.String(), Reason: reason, Message: err.Error()})
}

var logged = map[sleeprule.Action]struct {
	message string
	level   int
}{
	sleeprule.Sleep:   {"Put to sleep", 0},
	sleeprule.Wake:    {"Woke", 0},
	sleeprule.Note:    {"Noted a change in mid-sleep", 0},
	sleeprule.Release: {"Dropped the claim on its fields", 1},
}

func (c *Controller) fail(ctx context.Context, w *state.Workload, a *attempt, step sleeprule.Step, failure v1alpha1.Problem) time.Duration {
	retry := otherRetry
	if step.Action == sleeprule.Wake {
		// The write may have gone through, with only its reply lost.
		retry, w.History.Memory = wakeRetry, step.Memory
	}
	if w.History.Failure == nil || *w.History.Failure != failure {
		w.History.Failure = &failure
		log.FromContext(ctx).Error(errors.New(failure.Message), "A write failed and will be retried",
			"object", failure.Object, "reason", failure.Reason)
	}
	a.failures++
	delay := retry.After(a.failures)
	a.retryAt = c.store.Clock().Now().Add(delay)
	return delay
}

// write carries out a plan. With an error, it returns the problem's reason.
func (c *Controller) write(ctx context.Context, w *state.Workload, plan evaluate.Plan, fluxHold bool) (string, error) {
	writer, step := newWriter(c.metadata, w.Resource, w.Object), plan.Step
	// One namespace's slow webhook is no reason for status and reports to give way.
	if (step.Action == sleeprule.Sleep || step.Action == sleeprule.Wake) && !c.queue.isSlow(w.Namespace) {
		defer c.store.Resizing()()
	}
	switch step.Action {
	case sleeprule.Wake:
		sleepEnd := c.store.Clock().Now()
		// A run that fell due while the CronJob waited for its turn was not missed in the sleep.
		if plan.Verdict.Reason == decide.ReasonOutsideWindow && sleepEnd.Sub(plan.Verdict.Since) < time.Hour {
			sleepEnd = plan.Verdict.Since
		}
		return "WakeFailed", writer.do(ctx, step, sleepEnd)
	case sleeprule.Sleep:
		for _, hold := range step.Holds() {
			if fluxHold && c.flux.wouldRevert(ctx, hold, w.Object, w.Resource.Version) {
				hold.Prunes = c.flux.prunes(ctx, hold, w.Object)
				step = step.WithHold(hold)
			}
		}
		// Without admission or a CRD's own rules, a server that takes the sleep takes the wake.
		mayRefuse := c.store.Inputs().Guarded(w.Resource.GroupResource()) || !kube.Scheme.IsGroupRegistered(w.Kind.Group)
		if step.State == sleeprule.Awake && mayRefuse {
			if err := writer.tryWake(ctx, step); err != nil {
				return "WakeCheckFailed", fmt.Errorf("stays awake, since a dry run of its wake failed: %w", err)
			}
		}
		return "SleepFailed", writer.do(ctx, step, time.Time{})
	}
	return "WriteFailed", writer.do(ctx, step, time.Time{})
}
