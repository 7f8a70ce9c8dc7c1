package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	configMapKind  = schema.GroupKind{Kind: "ConfigMap"}
	secretKind     = schema.GroupKind{Kind: "Secret"}
	podKind        = schema.GroupKind{Kind: "Pod"}
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
)

// A Source has the objects that an import reads.
type Source interface {
	// list returns a kind's objects in the order of their names.
	list(ctx context.Context, kind schema.GroupKind) ([]*unstructured.Unstructured, error)
	// get returns nil for an object that is not there.
	get(ctx context.Context, kind schema.GroupKind, name types.NamespacedName) (*unstructured.Unstructured, error)
}

type files []*unstructured.Unstructured

// Files is a source of objects that were read from files. Those that name no
// namespace are taken to be in the given one.
func Files(objects []*unstructured.Unstructured, namespace string) (Source, error) {
	for _, obj := range objects {
		// The accessors would return no annotations at all if one were not a string.
		for _, field := range []string{"annotations", "labels"} {
			if _, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field); err != nil {
				return nil, fmt.Errorf("%s: one of its %s is not a string: put values such as true and 0 in quotes", describe(obj), field)
			}
		}
		if obj.GetNamespace() == "" && obj.GroupVersionKind().GroupKind() != namespaceKind {
			obj.SetNamespace(namespace)
		}
	}
	slices.SortStableFunc(objects, byName)
	return files(objects), nil
}

func byName(a, b *unstructured.Unstructured) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

func (f files) list(_ context.Context, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, obj := range f {
		if obj.GroupVersionKind().GroupKind() != kind {
			continue
		}
		if len(found) > 0 && byName(found[len(found)-1], obj) == 0 {
			return nil, fmt.Errorf("%s is given twice: pass one cluster's objects, after kustomize or Helm has rendered them", describe(obj))
		}
		found = append(found, obj)
	}
	return found, nil
}

func (f files) get(_ context.Context, kind schema.GroupKind, name types.NamespacedName) (*unstructured.Unstructured, error) {
	for _, obj := range f {
		if client.ObjectKeyFromObject(obj) == name && obj.GroupVersionKind().GroupKind() == kind {
			return obj, nil
		}
	}
	return nil, nil
}

type cluster struct{ client client.Client }

// Cluster is a source that reads a live cluster.
func Cluster(c client.Client) Source { return cluster{c} }

func (c cluster) list(ctx context.Context, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	mapping, err := c.client.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []*unstructured.Unstructured
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(mapping.GroupVersionKind)
		return page, c.client.List(ctx, page, client.Limit(options.Limit), client.Continue(options.Continue))
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj := item.(*unstructured.Unstructured)
		obj.SetManagedFields(nil)
		found = append(found, obj)
		return nil
	})
	slices.SortFunc(found, byName)
	return found, err
}

func (c cluster) get(ctx context.Context, kind schema.GroupKind, name types.NamespacedName) (*unstructured.Unstructured, error) {
	mapping, err := c.client.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.client.Get(ctx, name, obj); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return obj, nil
}

func convert[T any](content map[string]any) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
}

func noNamespace(obj *unstructured.Unstructured) error {
	return fmt.Errorf("%s names no namespace: give one with -n, or pass the output of kustomize or Helm", describe(obj))
}
