// Package custom reads and patches the custom resources of in-cluster
// providers, without depending on their Go types.
package custom

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// List decodes a kind's objects, at the server's preferred version, into T.
func List[T any](ctx context.Context, c client.Client, kind schema.GroupKind, options ...client.ListOption) ([]T, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nodepool.ErrNotInstalled
	}
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.List(ctx, list, options...); apierrors.IsNotFound(err) {
		return nil, nodepool.ErrNotInstalled
	} else if err != nil {
		return nil, err
	}
	data, err := list.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var typed struct{ Items []T }
	err = json.Unmarshal(data, &typed)
	return typed.Items, err
}

// Object is what every custom resource has.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

// Patch is a JSON merge patch, in which nil removes a field.
type Patch struct {
	Annotations map[string]*string
	Spec        map[string]any
	// managedFields replaces the list, unless it is nil.
	managedFields []metav1.ManagedFieldsEntry
}

// Patch changes the object, unless it has changed since it was read.
func (o *Object) Patch(ctx context.Context, c client.Client, patch Patch) error {
	metadata := map[string]any{"resourceVersion": o.ResourceVersion}
	body := map[string]any{"metadata": metadata}
	if len(patch.Annotations) > 0 {
		metadata["annotations"] = patch.Annotations
	}
	if patch.managedFields != nil {
		metadata["managedFields"] = patch.managedFields
	}
	if len(patch.Spec) > 0 {
		body["spec"] = patch.Spec
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	err = c.Patch(ctx, o.target(), client.RawPatch(types.MergePatchType, data), client.FieldOwner(v1alpha1.FieldManager))
	if apierrors.IsConflict(err) {
		return external.Busy(err)
	}
	return err
}

// Delete deletes the object, if it is still there.
func (o *Object) Delete(ctx context.Context, c client.Client) error {
	return client.IgnoreNotFound(c.Delete(ctx, o.target()))
}

func (o *Object) target() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(o.GroupVersionKind())
	obj.SetNamespace(o.Namespace)
	obj.SetName(o.Name)
	return obj
}
