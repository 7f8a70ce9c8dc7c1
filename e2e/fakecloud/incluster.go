package fakecloud

import (
	"context"
	"encoding/json"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// inCluster is a provider whose pools are objects on the API server.
type inCluster interface {
	object(p *pool) *unstructured.Unstructured
	create(ctx context.Context, p *pool) error
	resize(ctx context.Context, p *pool, size int32) error
}

// played is an inCluster provider whose controller is a fake too.
type played interface {
	// read takes the pools' sizes from the objects.
	read(ctx context.Context) error
	// write brings the objects in line with a pool's machines.
	write(ctx context.Context, p *pool) error
}

// install defines kinds that take any fields, and waits until they are served.
func (c *Cloud) install(ctx context.Context, scope apiextensionsv1.ResourceScope, kinds ...schema.GroupVersionKind) error {
	for _, kind := range kinds {
		plural := strings.ToLower(kind.Kind) + "s"
		crd := &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: kind.Group,
				Scope: scope,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: kind.Version, Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
					},
				}},
			},
		}
		if err := client.IgnoreAlreadyExists(c.client.Create(ctx, crd)); err != nil {
			return err
		}
	}
	return wait.PollUntilContextCancel(ctx, tick, true, func(ctx context.Context) (bool, error) {
		_, err := c.list(ctx, kinds...)
		return err == nil, nil
	})
}

func (c *Cloud) list(ctx context.Context, kinds ...schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	var items []unstructured.Unstructured
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err := c.client.List(ctx, list); err != nil {
			return nil, err
		}
		items = append(items, list.Items...)
	}
	return items, nil
}

func (c *Cloud) merge(ctx context.Context, obj client.Object, patch object) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, data))
}

func named(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
