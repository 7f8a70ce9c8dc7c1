package workload

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// pruneCheckTimeout is the longest that a wake waits to hear from Flux.
const pruneCheckTimeout = 5 * time.Second

var pruneKey = delivery.Kustomize.Group + "/prune"

type inventoryEntry struct {
	ID string `json:"id"`
}

func (m *fluxManager) lists(object *sleeprule.Object) bool {
	id := strings.Join([]string{object.Namespace, object.Name, object.Kind.Group, object.Kind.Kind}, "_")
	return m != nil && m.Status.Inventory != nil && slices.Contains(m.Status.Inventory.Entries, inventoryEntry{id})
}

// prunes reports whether a hold is about to keep a Kustomization from deleting an object that Git removes.
func (f *fluxReader) prunes(ctx context.Context, hold sleeprule.Hold, object *sleeprule.Object) bool {
	if hold.Helm {
		return false
	}
	manager := f.get(ctx, kustomizations, hold.Manager)
	return manager.lists(object) && manager.Spec.Prune && manager.Spec.DeletionPolicy != "Orphan"
}

// wouldBeGone reports whether Flux would have deleted a sleeping object but for our hold. In doubt it would not.
func (f *fluxReader) wouldBeGone(ctx context.Context, object *sleeprule.Object, resource schema.GroupVersionResource) bool {
	if !object.FluxWouldPrune() || !object.Sleeps() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, pruneCheckTimeout)
	defer cancel()
	name, _ := object.HeldFrom()
	if own := f.get(ctx, kustomizations, name); own != nil && (own.lists(object) || !own.Spec.Prune || own.Status.Inventory == nil) {
		return false
	}
	// A held object that has moved to another Kustomization still has the labels of the old one.
	all, err := f.all(ctx)
	if err != nil || slices.ContainsFunc(all, func(manager *fluxManager) bool { return manager.lists(object) }) {
		return false
	}
	live, err := f.client.Resource(resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
	return err == nil && !strings.EqualFold(live.GetLabels()[pruneKey], "disabled") &&
		!strings.EqualFold(live.GetAnnotations()[pruneKey], "disabled")
}

// all returns every Kustomization.
func (f *fluxReader) all(ctx context.Context) ([]*fluxManager, error) {
	return recently(f, kustomizations.Resource, sync.OnceValues(func() ([]*fluxManager, error) {
		list, err := f.client.Resource(kustomizations).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		managers := make([]*fluxManager, len(list.Items))
		for i, item := range list.Items {
			managers[i] = &fluxManager{}
			err = errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, managers[i]))
		}
		return managers, err
	}))()
}

// orphaned reports a woken object that left Flux's inventory while it was held.
func (f *fluxReader) orphaned(ctx context.Context, object *sleeprule.Object) *v1alpha1.Problem {
	name, held := object.HeldFrom()
	if !held {
		return nil
	}
	if manager := f.get(ctx, kustomizations, name); manager == nil || manager.Status.Inventory == nil || manager.lists(object) {
		return nil
	}
	return &v1alpha1.Problem{
		Object: object.String(), Reason: string(evaluate.ReasonLeftFlux), Warning: true,
		Message: "it left the inventory of Kustomization " + name.String() +
			" while asleep, so Flux will not prune it: delete it if it is not wanted",
	}
}
