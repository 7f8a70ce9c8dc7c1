// Package schedule writes each schedule's status and Events from the latest evaluation.
package schedule

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
)

const (
	kubecostFinalizer = "finalizer.kubecost.com"
	workers           = 4
	// touchPause gathers the echoes of status writes, each of which has every schedule looked at.
	touchPause = 100 * time.Millisecond
)

var writeRetry = backoff.Exponential{First: 100 * time.Millisecond, Max: 10 * time.Second}

// Controller is the only writer of a schedule's status, hooks aside.
type Controller struct {
	client   client.Client
	store    *state.Store
	recorder events.EventRecorder
	pace     *pace.Trickle
	// With a thousand schedules on one edge, Events would cost more than the sleep itself.
	eventBudget *rate.Limiter

	// drafts holds a *lastStatus for each schedule's name.
	drafts sync.Map
}

// New returns a controller that reads a store's evaluations.
func New(c client.Client, store *state.Store) *Controller {
	return &Controller{client: c, store: store, pace: pace.NewTrickle(store), eventBudget: rate.NewLimiter(1, 100)}
}

// Register adds the controller to mgr.
func (c *Controller) Register(mgr manager.Manager) error {
	c.recorder = mgr.GetEventRecorder("turndown")
	queue, err := controller.New("schedule", mgr, controller.Options{
		Reconciler: c, MaxConcurrentReconciles: workers, ReconciliationTimeout: time.Minute,
		RateLimiter: backoff.RateLimiter[reconcile.Request](writeRetry),
	})
	if err != nil {
		return err
	}
	return queue.Watch(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go c.enqueueAll(ctx, queue)
		return nil
	}))
}

func (c *Controller) enqueueAll(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	evaluations := c.store.Subscribe()
	for {
		select {
		case <-ctx.Done():
			return
		case <-evaluations:
		case <-c.store.Inputs().SchedulesTouched():
			backoff.Sleep(ctx, c.store.Clock(), touchPause)
		}
		c.drafts.Range(func(name, _ any) bool {
			if _, ok := c.store.Inputs().Schedule(name.(types.NamespacedName)); !ok {
				c.drafts.Delete(name)
			}
			return true
		})
		latest := c.store.Snapshot()
		for _, schedule := range c.store.Inputs().AllSchedules() {
			name := client.ObjectKeyFromObject(schedule)
			if s, drafted := c.drafts.Load(name); !drafted || !describes(latest, schedule) || !s.(*lastStatus).passOver(schedule, latest) {
				queue.Add(reconcile.Request{NamespacedName: name})
			}
		}
	}
}

// Reconcile brings one schedule's status up to the latest evaluation.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	live, ok := c.store.Inputs().Schedule(request.NamespacedName)
	if !ok {
		return reconcile.Result{}, nil
	}
	if live.DeletionTimestamp != nil {
		return reconcile.Result{}, c.removeFinalizer(ctx, live)
	}
	latest := c.store.Snapshot()
	if !describes(latest, live) {
		return reconcile.Result{}, nil // the next evaluation will
	}
	s := c.stateOf(live)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp(live, latest)
	if s.stored {
		return reconcile.Result{}, nil
	}
	if wait := s.yieldUntil().Sub(c.store.Clock().Now()); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if wait := c.pace.Delay(s.onlyProgress(), s.phaseSentAt()); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if err := c.write(ctx, live, s); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	s.stored = true
	return reconcile.Result{}, nil
}

// describes reports whether an evaluation has seen this generation of a schedule, and all its targets.
// One from a pause does not count: it would tell of a sleep that the next revision may call off.
func describes(s *state.Snapshot, live *v1alpha1.TurndownSchedule) bool {
	if s == nil || s.Paused || !s.Config.Has(live) {
		return false
	}
	scheduleProgress := s.ScheduleProgress(live.ID())
	return scheduleProgress == nil || !scheduleProgress.Incomplete
}

func (c *Controller) stateOf(live *v1alpha1.TurndownSchedule) *lastStatus {
	name := client.ObjectKeyFromObject(live)
	if found, ok := c.drafts.Load(name); ok && found.(*lastStatus).uid == live.UID {
		return found.(*lastStatus)
	}
	stored := withoutHooks(live.Status)
	s := &lastStatus{uid: live.UID, status: stored, sent: stored}
	c.drafts.Store(name, s)
	return s
}

func (c *Controller) write(ctx context.Context, live *v1alpha1.TurndownSchedule, s *lastStatus) error {
	patch, err := statusPatch(live.UID, s.status)
	if err != nil {
		return err
	}
	written, status := storedAs(live)
	err = c.client.Status().Patch(ctx, written, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(v1alpha1.FieldManager))
	if err != nil {
		return err
	}
	if status.Phase == "" && s.sentAt.IsZero() {
		c.event(ctx, written, corev1.EventTypeWarning, "OutdatedCRD",
			"the installed CRD is Kubecost's, which drops turndown's fields: "+
				"upgrade it with `turndown manifests | kubectl apply --server-side --force-conflicts -f -`")
	}
	c.announce(ctx, written, s.sent, s.status)
	s.wrote(written.GetResourceVersion(), c.store.Clock().Now())
	return nil
}

// storedAs returns an empty object with a schedule's own kind and name, and that object's status.
func storedAs(live *v1alpha1.TurndownSchedule) (client.Object, *v1alpha1.ScheduleStatus) {
	name := metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name}
	if live.IsLocal() {
		local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: name}
		return local, &local.Status
	}
	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: name}
	return schedule, &schedule.Status
}

// removeFinalizer lets go of a schedule from Kubecost's examples. Waking needs none: records outlive their schedule.
func (c *Controller) removeFinalizer(ctx context.Context, live *v1alpha1.TurndownSchedule) error {
	freed := live.DeepCopy()
	if live.IsLocal() || !controllerutil.RemoveFinalizer(freed, kubecostFinalizer) {
		return nil
	}
	patch := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{})
	return client.IgnoreNotFound(c.client.Patch(ctx, freed, patch, client.FieldOwner(v1alpha1.FieldManager)))
}
