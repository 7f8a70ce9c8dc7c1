package external

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// ControllerOptions hold what differs between the kinds of resource.
type ControllerOptions[R Record] struct {
	Caches  *cache.Factory
	Store   *state.Store
	Records Store[R]
	// Plural names the resources in errors.
	Plural string
	// DiscoveryReason is that of the problem that the records cannot be listed.
	DiscoveryReason string
	// ManualWake tells a person how to wake a resource whose record cannot be used.
	ManualWake string
	// Reconcile is one round. It gets the records that can be used, and the problems with the others, and ends with EndRound.
	Reconcile func(context.Context, []*R, []v1alpha1.Problem)
}

// Controller runs a round after each evaluation, and whenever Changed is raised.
type Controller[K, G comparable, T Trigger[T], R Record] struct {
	Changed kube.Signal
	Workers *Workers[K, G, T, R]

	options ControllerOptions[R]
	records *cache.Cache[*R]
	running sync.WaitGroup
	// idle is nil unless the last round left nothing under way.
	idle atomic.Pointer[round]
}

type round struct {
	evaluation *evaluate.Evaluation
	problems   []v1alpha1.Problem
}

// NewController makes no request.
func NewController[K, G comparable, T Trigger[T], R Record](options ControllerOptions[R]) *Controller[K, G, T, R] {
	changed, store := kube.NewSignal(), options.Records
	raise := func(types.NamespacedName) { changed.Raise() }
	return &Controller[K, G, T, R]{
		Changed: changed, Workers: NewWorkers[K, G, T, R](changed), options: options,
		records: cache.Records(options.Caches, store.Namespace, store.Kind.Label, store.Decode, raise),
	}
}

// Run runs the rounds, and the tasks beside them, until ctx ends.
func (c *Controller[K, G, T, R]) Run(ctx context.Context, tasks ...func(context.Context)) error {
	ctx = WithEngine(ctx, c.options.Store)
	defer c.running.Wait()
	defer c.Workers.Wait()
	c.Go(ctx, c.records.Run)
	for _, task := range tasks {
		c.Go(ctx, task)
	}
	evaluations := c.options.Store.Subscribe()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-evaluations:
		case <-c.Changed:
		}
		c.reconcile(ctx)
	}
}

// Go starts a task that Run waits for.
func (c *Controller[K, G, T, R]) Go(ctx context.Context, task func(context.Context)) {
	c.running.Go(func() { task(ctx) })
}

func (c *Controller[K, G, T, R]) reconcile(ctx context.Context) {
	listed, err := c.records.Status()
	if !listed && err == nil { // a sleeping resource would pass for awake
		return
	}
	var problems []v1alpha1.Problem
	if err != nil {
		message := fmt.Sprintf("the %s records cannot be listed: %v", c.options.Records.Kind.Label, err)
		problems = append(problems, v1alpha1.Problem{Object: "ConfigMap", Reason: c.options.DiscoveryReason, Message: Plain(message)})
	}
	records := usable(c.records.List(), func(object string, err error) {
		message := fmt.Sprintf("%v; %s, then remove the record's finalizer and delete it", err, c.options.ManualWake)
		problems = append(problems, v1alpha1.Problem{Object: object, Reason: ReasonUnreadable, Message: Plain(message)})
	})
	c.options.Reconcile(ctx, records, problems)
}

// EndRound takes a round's result. idle is true if nothing is under way for that evaluation.
func (c *Controller[K, G, T, R]) EndRound(idle bool, s *evaluate.Evaluation, problems []v1alpha1.Problem) {
	if idle {
		c.idle.Store(&round{s, problems})
	} else {
		c.idle.Store(nil)
	}
}

// AwaitIdle returns when no resource has anything left to do or to try.
func (c *Controller[K, G, T, R]) AwaitIdle(ctx context.Context) error {
	_, err := c.awaitIdle(ctx)
	return err
}

// Converge is AwaitIdle, with an error for each problem that is no warning.
func (c *Controller[K, G, T, R]) Converge(ctx context.Context) error {
	problems, err := c.awaitIdle(ctx)
	for _, problem := range problems {
		if !problem.Warning {
			err = errors.Join(err, fmt.Errorf("%s: %s", problem.Object, problem.Message))
		}
	}
	return err
}

func (c *Controller[K, G, T, R]) awaitIdle(ctx context.Context) ([]v1alpha1.Problem, error) {
	var last *round
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		last = c.idle.Load()
		return last != nil && last.evaluation == c.options.Store.Evaluation() && last.evaluation.Settled(), nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", c.options.Plural, err)
	}
	return last.problems, nil
}
