// Package hook calls a schedule's hooks: those about its own sleep and wake, which follow
// its status, and the messages about its namespaces, which follow the evaluation. It holds
// back nothing, so no hook can delay a wake.
package hook

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const (
	workers      = 8
	fieldManager = "turndown-hooks"
	// onceTimeout is the longest wait for a retry that --once sits through.
	onceTimeout = 5 * time.Second
	// recordTimeout is how long a call's result is worth trying to record.
	recordTimeout = 15 * time.Second
)

var (
	queueRetry  = backoff.Exponential{First: 100 * time.Millisecond, Max: time.Minute}
	recordRetry = backoff.Exponential{First: time.Second / 4, Max: 4 * time.Second}
)

// +kubebuilder:rbac:groups="",namespace=turndown,resources=secrets,verbs=get
// +kubebuilder:rbac:groups=kubecost.com,resources=turndownschedules/status,verbs=patch

// Controller is the only writer of status.hooks.
type Controller struct {
	Caches          *cache.Factory
	Client          client.Client
	Store           *state.Store
	SystemNamespace string
	ClusterName     string
	// PageURL is the address of turndown ui, with no slash at its end. It may be empty.
	PageURL string
}

// scheduleID outlives the schedule, and tells it from a later one of the same name.
type scheduleID struct {
	name string
	uid  types.UID
}

func idOf(schedule *v1alpha1.TurndownSchedule) scheduleID {
	return scheduleID{schedule.Name, schedule.UID}
}

// A task is either a schedule, for its Sleep and Wake hooks, or the hooks.Key of a hook that sends messages.
type task struct {
	schedule scheduleID
	messages string
}

// run is the controller at work.
type run struct {
	*Controller
	schedules *cache.Cache[*v1alpha1.TurndownSchedule]
	owed      *cache.Cache[owedRecord]
	sent      *cache.Cache[sentMessages]
	pacer     *pacer
	// recorded is told of each change of a schedule's records. Those of a deleted one can be read nowhere afterwards.
	recorded func([]v1alpha1.HookStatus)
}

// newRun calls changed whenever a schedule that has or had hooks may need a look.
func (c *Controller) newRun(changed func()) *run {
	onChange := func(types.NamespacedName) { changed() }
	return &run{
		Controller: c,
		recorded:   func([]v1alpha1.HookStatus) {},
		owed:       cache.Records(c.Caches, c.SystemNamespace, owedKind.Label, decodeOwed, onChange),
		sent:       cache.Records(c.Caches, c.SystemNamespace, sentKind.Label, decodeSent, onChange),
		pacer:      newPacer(c.Store.Clock()),
		schedules: cache.New(c.Caches, cache.Options[*v1alpha1.TurndownSchedule]{
			Resource: kube.Schedules, OnChange: onChange,
			Trim: func(obj runtime.Object) (*v1alpha1.TurndownSchedule, bool) {
				schedule := obj.(*v1alpha1.TurndownSchedule)
				return schedule, len(schedule.Spec.Hooks)+len(schedule.Status.Hooks) > 0
			},
		}),
	}
}

// all lists the schedules that have hooks, and the deleted ones that are owed some, and likewise the hooks that send or have sent messages.
func (r *run) all() []task {
	tasks := sets.New[task]()
	for _, schedule := range r.schedules.List() {
		tasks.Insert(task{schedule: idOf(schedule)})
	}
	if latest := r.Store.Evaluation(); latest != nil {
		for key := range latest.Config.MessageHooks() {
			tasks.Insert(task{messages: key})
		}
	}
	for _, stored := range r.sent.List() {
		if stored.err == nil {
			tasks.Insert(task{messages: stored.key})
		}
	}
	for _, record := range r.owed.List() {
		if record.err == nil {
			tasks.Insert(task{schedule: idOf(record.schedule)})
		}
	}
	return tasks.UnsortedList()
}

// Start calls hooks until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(backoff.RateLimiter[task](queueRetry),
		workqueue.TypedRateLimitingQueueConfig[task]{Clock: c.Store.Clock()})
	changed := kube.NewSignal()
	r := c.newRun(changed.Raise)
	var running sync.WaitGroup
	defer running.Wait()
	defer queue.ShutDown()
	running.Go(func() { r.schedules.Run(ctx) })
	running.Go(func() { r.owed.Run(ctx) })
	running.Go(func() { r.sent.Run(ctx) })
	for range workers {
		running.Go(func() {
			for r.work(ctx, queue) {
			}
		})
	}
	for evaluated := c.Store.Subscribe(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-evaluated: // a policy may have changed, or the clock jumped
		case <-changed:
		}
		for _, id := range r.all() {
			queue.Add(id)
		}
	}
}

func (r *run) work(ctx context.Context, queue workqueue.TypedRateLimitingInterface[task]) bool {
	id, closed := queue.Get()
	if closed {
		return false
	}
	defer queue.Done(id)
	retryAt, err := r.do(ctx, id)
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not record a schedule's hooks", "schedule", id.schedule.name, "messages", id.messages)
		queue.AddRateLimited(id)
		return true
	}
	queue.Forget(id)
	if !retryAt.IsZero() {
		queue.AddAfter(id, retryAt.Sub(r.Store.Clock().Now()))
	}
	return true
}

// Once makes the calls that are due, with their first few retries.
func (c *Controller) Once(ctx context.Context) error {
	r := c.newRun(func() {})
	errs := errors.Join(client.IgnoreNotFound(r.schedules.Load(ctx)), r.owed.Load(ctx), r.sent.Load(ctx))
	for _, id := range r.all() {
		errs = errors.Join(errs, r.settle(ctx, id))
	}
	return errors.Join(errs, ctx.Err())
}

// settle does a task, and sits through the retries that come soon.
func (r *run) settle(ctx context.Context, t task) error {
	for clock := r.Store.Clock(); ; {
		retryAt, err := r.do(ctx, t)
		wait := retryAt.Sub(clock.Now())
		if err != nil || retryAt.IsZero() || wait > onceTimeout || !backoff.Sleep(ctx, clock, wait) {
			return err
		}
	}
}

// do returns when the task is next due, or zero.
func (r *run) do(ctx context.Context, t task) (time.Time, error) {
	if t.messages != "" {
		return r.tell(ctx, t.messages)
	}
	return r.reconcile(ctx, t.schedule)
}

// next leaves hooks that are invalid as they are, since status names the fault already.
func (r *run) next(schedule *v1alpha1.TurndownSchedule, hosts []string) hooks.Step {
	if len(hooks.Validate(schedule.Spec.Hooks, nil)) > 0 {
		return hooks.Step{Records: schedule.Status.Hooks}
	}
	return hooks.Next(r.withMessages(schedule), r.ClusterName, hosts, r.Store.Clock().Now())
}

// reconcile makes every call that is due, and returns when the next one is.
func (r *run) reconcile(ctx context.Context, id scheduleID) (time.Time, error) {
	latest := r.Store.Evaluation()
	if latest == nil {
		return time.Time{}, nil
	}
	hosts := latest.Config.Limits.HookHosts
	if seen := r.cached(id); seen != nil {
		if step := r.next(seen.schedule, hosts); step.Call == nil && r.isRecorded(seen, step.Records) {
			return step.RetryAt, nil
		}
	}
	for ctx.Err() == nil {
		// A stale copy could repeat a call that is on record.
		subject, err := r.read(ctx, id)
		if subject == nil {
			return time.Time{}, err
		}
		step := r.next(subject.schedule, hosts)
		// The try is on record before it is made, so that a crash cannot add tries,
		// and under a lock, so that two replicas cannot both make it.
		switch err := r.record(ctx, subject, step.Records, true); {
		case apierrors.IsConflict(err), apierrors.IsNotFound(err) && !subject.deleted:
			continue
		case err != nil || step.Call == nil:
			return step.RetryAt, err
		}
		// A call that has begun is finished and recorded, even during a shutdown.
		if err := r.callAndRecord(context.WithoutCancel(ctx), subject, step, hosts); client.IgnoreNotFound(err) != nil {
			return time.Time{}, err
		}
	}
	return time.Time{}, nil
}

func (r *run) callAndRecord(ctx context.Context, subject *subject, step hooks.Step, hosts []string) error {
	logger := log.FromContext(ctx).WithValues(
		"schedule", subject.schedule.Name, "hook", step.Call.Hook.Name, "attempt", step.Call.Record.Attempts)
	if captured, err := r.call(log.IntoContext(ctx, logger), subject.schedule, step.Call, hosts); err != nil {
		logger.Error(err, "A hook failed")
		failure := r.failure(err)
		step.Call.Failed(failure.Message, failure.Final, r.Store.Clock().Now())
		step.Call.NotBefore(failure.NotBefore)
	} else {
		logger.Info("Called a hook")
		step.Call.Succeeded(captured)
	}
	return r.persist(ctx, func(ctx context.Context) error { return r.record(ctx, subject, step.Records, false) })
}

func (r *run) call(ctx context.Context, schedule *v1alpha1.TurndownSchedule, due *hooks.Call, hosts []string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	secrets, err := r.readSecrets(ctx, due.Hook)
	if err != nil {
		return nil, err
	}
	try, err := secrets.address(due.Hook, due.Request, "", hosts)
	if err != nil {
		return nil, err
	}
	try.key = idempotencyKey(string(schedule.UID), due.Hook.Name, due.Record.For.Time)
	// A channel's rate is shared with the messages that go to it.
	if due.Hook.Format != "" {
		if err := r.pacer.await(ctx, try); err != nil {
			return nil, err
		}
	}
	return r.send(ctx, try)
}

// idempotencyKey is the same for all tries of one call.
func idempotencyKey(owner, subject string, at time.Time) string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%s/%d", owner, subject, at.Unix())).String()
}

// send makes every call, whatever its event.
func (r *run) send(ctx context.Context, try call) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := r.Store.AwaitLease(ctx); err != nil {
		return nil, err
	}
	try.now = r.Store.Clock().Now()
	captured, err := try.do(ctx)
	r.pacer.answered(try, err)
	return captured, err
}

// failure puts a call's error in the terms of the hooks package.
func (r *run) failure(err error) hooks.Failure {
	var busy busyError
	errors.As(err, &busy)
	return hooks.Failure{
		Message: text.Cut(text.Plain(err.Error()), 300), Final: errors.As(err, &finalError{}), NotBefore: r.Store.Clock().Now().Add(busy.wait),
	}
}

// persist repeats the write of a call's result, which nothing else remembers.
func (r *run) persist(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	for failures := 1; ; failures++ {
		err := write(ctx)
		settled := client.IgnoreNotFound(err) == nil || errors.Is(err, leader.ErrLost) || apierrors.IsConflict(err)
		if settled || !backoff.Sleep(ctx, r.Store.Clock(), recordRetry.After(failures)) {
			return err
		}
	}
}
