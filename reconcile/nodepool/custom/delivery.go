package custom

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
)

// FluxApplies reports whether a Kustomization delivers the object, and is not told to leave it alone.
func (o *Object) FluxApplies() bool {
	// A pool's record has no room for an annotation's earlier value, so one that is there stays as it is.
	return delivery.Kustomize.NeedsHold(o.Labels, "") && !metav1.HasAnnotation(o.ObjectMeta, delivery.Kustomize.HoldKey)
}

// Delivery implements nodepool.Delivered for a provider that can read its pools' objects.
type Delivery struct {
	client client.Client
	read   func(ctx context.Context, name string) (*Object, error)
}

func (o *Object) object() *Object { return o }

// NewDelivery takes the provider's own way to read a pool, whose type embeds Object.
func NewDelivery[T interface{ object() *Object }](c client.Client, read func(context.Context, string) (T, error)) Delivery {
	return Delivery{c, func(ctx context.Context, name string) (*Object, error) {
		pool, err := read(ctx, name)
		if err != nil {
			return nil, err
		}
		return pool.object(), nil
	}}
}

// HoldFromFlux sets Flux's own annotation.
func (d Delivery) HoldFromFlux(ctx context.Context, name string) error {
	o, err := d.read(ctx, name)
	if err != nil || !o.FluxApplies() {
		return err
	}
	return o.Patch(ctx, d.client, Patch{Annotations: map[string]*string{delivery.Kustomize.HoldKey: new(delivery.Held)}})
}

// Release leaves nothing for the next server-side apply to conflict with.
func (d Delivery) Release(ctx context.Context, name string, ours bool) error {
	o, err := d.read(ctx, name)
	if err != nil {
		return err
	}
	var patch Patch
	if ours && o.Annotations[delivery.Kustomize.HoldKey] == delivery.Held {
		patch.Annotations = map[string]*string{delivery.Kustomize.HoldKey: nil}
	}
	others := slices.DeleteFunc(slices.Clone(o.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == v1alpha1.FieldManager
	})
	switch {
	case len(others) == len(o.ManagedFields) && patch.Annotations == nil:
		return nil
	case len(others) == 0: // the server ignores an empty list; one empty entry clears it
		others = []metav1.ManagedFieldsEntry{{}}
	}
	patch.managedFields = others
	return o.Patch(ctx, d.client, patch)
}
