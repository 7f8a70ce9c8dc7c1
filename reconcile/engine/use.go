package engine

import (
	"context"
	"maps"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// use is the Watcher's part for onDemand. It is no source of the sleep blocker: what it cannot read holds up no other schedule.
type use struct {
	// leases is empty while the cluster lacks the component on-demand.
	leases *cache.Cache[*coordinationv1.Lease]

	doubts            atomic.Pointer[map[string]state.StayAwakeReasons]
	namespacesChanged kube.Signal
}

func (w *Watcher) setUpUse() {
	w.namespacesChanged = kube.NewSignal()
	w.leases = cache.New(w.caches, cache.Options[*coordinationv1.Lease]{
		Resource: wakerapi.Leases, Namespace: v1alpha1.WakerNamespace, Clock: w.clock,
		Trim: cache.Keep[*coordinationv1.Lease], OnChange: func(types.NamespacedName) { w.invalidate() },
	})
}

// Leases implements state.Inputs.
func (w *Watcher) Leases() *cache.Cache[*coordinationv1.Lease] { return w.leases }

// HasWaker reports whether the component on-demand is installed. Until it is, nothing is asked that needs its rights.
func (w *Watcher) HasWaker() bool {
	namespace, exists := w.namespaces.Get(types.NamespacedName{Name: v1alpha1.WakerNamespace})
	return exists && !namespace.Terminating
}

// watchLeases runs their cache while the component is installed.
func (w *Watcher) watchLeases(ctx context.Context) {
	await := func(installed bool) {
		for ctx.Err() == nil && w.HasWaker() != installed {
			select {
			case <-w.namespacesChanged:
			case <-ctx.Done():
			}
		}
	}
	for await(true); ctx.Err() == nil; await(true) {
		installed, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			await(false)
		}()
		w.leases.Run(installed)
	}
}

func (w *Watcher) leasesAnswered() bool {
	listed, err := w.leases.Status()
	return listed || err != nil || !w.HasWaker()
}

// SetStayAwakeReasons implements state.Inputs.
func (w *Watcher) SetStayAwakeReasons(doubts map[string]state.StayAwakeReasons) {
	previous := w.doubts.Swap(&doubts)
	if previous == nil && len(doubts) > 0 || previous != nil && !maps.Equal(*previous, doubts) {
		w.invalidate()
	}
}

func (w *Watcher) readUse() map[string]decide.Use {
	uses := map[string]decide.Use{}
	for _, lease := range w.leases.List() {
		if record, err := wakerapi.ReadRecord(lease); err != nil {
			uses[lease.Name] = decide.Use{Unknown: err.Error()}
		} else if lease.Name != wakerapi.PortsLease {
			uses[lease.Name] = record.Use
		}
	}
	if doubts := w.doubts.Load(); doubts != nil {
		for namespace, doubt := range *doubts {
			own := uses[namespace]
			own.Unknown, own.CannotWake = doubt.Unknown, doubt.CannotWake
			uses[namespace] = own
		}
	}
	return uses
}

// loadUse reads the Leases once, for a command, and says why it could not. It takes the controller's place in saying what is missing.
func (w *Watcher) loadUse(ctx context.Context) (unread string) {
	wanted := false
	for _, schedule := range w.AllSchedules() {
		wanted = wanted || schedule.Spec.OnDemand != nil
	}
	var doubt state.StayAwakeReasons
	switch listed, _ := w.namespaces.Status(); {
	case !wanted:
		return ""
	case listed && !w.HasWaker():
		doubt = state.StayAwakeReasons{Unknown: state.NoWaker, CannotWake: state.NoWaker}
	case w.leases.Load(ctx) != nil:
		unread = "you cannot list the Leases in namespace " + v1alpha1.WakerNamespace
		doubt.Unknown = unread
	default:
		return ""
	}
	doubts := map[string]state.StayAwakeReasons{}
	for _, namespace := range w.namespaces.List() {
		doubts[namespace.Name] = doubt
	}
	w.SetStayAwakeReasons(doubts)
	return unread
}
