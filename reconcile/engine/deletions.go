package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// confirmTimeout is short, since the deletion that waits for the answer may be a wake's cause.
const confirmTimeout = 2 * time.Second

// deletions are those of the policies, overrides and local schedules that are gone and still in force, by UID.
//
// Deleting a CRD deletes its objects, and the two events arrive by different watches, in either order. An object that can
// forbid a sleep therefore stays in force until the sleep blocker is sure to know whether it went with its CRD.
type deletions map[types.UID]*deletion

type deletion struct {
	resource  schema.GroupVersionResource
	confirmed atomic.Bool
}

// keepUnconfirmed adds the objects of the last inputs whose deletion is yet to be confirmed, and returns those deletions.
func (w *Watcher) keepUnconfirmed(in *decide.Inputs, before decide.Inputs) deletions {
	pending := deletions{}
	locals := slices.DeleteFunc(slices.Clone(before.Schedules), func(s *v1alpha1.TurndownSchedule) bool { return !s.IsLocal() })
	in.Policies = withUnconfirmed(w, pending, kube.Policies, before.Policies, in.Policies)
	in.Overrides = withUnconfirmed(w, pending, kube.Overrides, before.Overrides, in.Overrides)
	in.Schedules = withUnconfirmed(w, pending, kube.LocalSchedules, locals, in.Schedules)
	return pending
}

func withUnconfirmed[T client.Object](w *Watcher, pending deletions, resource schema.GroupVersionResource, before, now []T) []T {
	if w.sleepBlocker.deleted(resource) {
		return now
	}
	present := sets.New[types.NamespacedName]()
	for _, object := range now {
		present.Insert(client.ObjectKeyFromObject(object))
	}
	for _, object := range before {
		// A policy with no UID is one that the record of guards has put back.
		if object.GetUID() == "" || present.Has(client.ObjectKeyFromObject(object)) {
			continue
		}
		gone := w.deletions[object.GetUID()]
		if gone == nil {
			gone = &deletion{resource: resource}
			w.objectDeleted.Raise()
		}
		if !gone.confirmed.Load() {
			pending[object.GetUID()], now = gone, append(now, object)
		}
	}
	return now
}

// followDeletions makes the requests, so that no evaluation waits for one.
func (w *Watcher) followDeletions(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.objectDeleted:
			w.confirmDeletions(ctx)
		}
	}
}

// confirmDeletions lets the next Config drop every object that had left the caches before the call.
func (w *Watcher) confirmDeletions(ctx context.Context) {
	w.Config() // which finds them
	w.mu.Lock()
	pending := w.deletions
	w.mu.Unlock()
	asked := sets.New[schema.GroupVersionResource]()
	for _, gone := range pending {
		if !asked.Has(gone.resource) {
			w.awaitCRD(ctx, gone.resource)
			asked.Insert(gone.resource)
		}
		if ctx.Err() != nil {
			return
		}
	}
	for _, gone := range pending {
		gone.confirmed.Store(true)
	}
	if len(pending) > 0 {
		w.invalidate()
	}
}

// awaitCRD returns once the cache of CRDs shows that a resource's CRD was deleted or replaced, if it was.
// With no answer, that cache is all that there is to go by.
func (w *Watcher) awaitCRD(ctx context.Context, resource schema.GroupVersionResource) {
	server, err := metadata.NewForConfig(w.caches.Config)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	name := types.NamespacedName{Name: resource.GroupResource().String()}
	known, _ := w.sleepBlocker.crds.Get(name)
	definition, err := server.Resource(crds).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && (definition.DeletionTimestamp != nil || definition.UID != known.uid) {
		_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
			cached, _ := w.sleepBlocker.crds.Get(name)
			return w.sleepBlocker.deleted(resource) || cached.uid != known.uid, nil
		})
	}
}
