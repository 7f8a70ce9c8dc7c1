package cache

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const pageTimeout = time.Minute

// pageSize bounds how many untrimmed objects are in memory at once.
func pageSize(resource schema.GroupVersionResource) int64 {
	if resource.Resource == "customresourcedefinitions" {
		return 25 // a schema can take a megabyte
	}
	return 250
}

var codecs = serializer.NewCodecFactory(kube.Scheme).WithoutConversion()

// newSource picks the cheapest wire format: protobuf for metadata and for Kubernetes' own kinds.
func newSource(config *rest.Config, resource schema.GroupVersionResource, namespace string, metadataOnly bool) (*cache.ListWatch, error) {
	switch {
	case metadataOnly:
		client, err := metadata.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		return listWatch(client.Resource(resource).Namespace(namespace)), nil
	case !kube.Scheme.IsVersionRegistered(resource.GroupVersion()):
		client, err := dynamic.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		return listWatch(client.Resource(resource).Namespace(namespace)), nil
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath, config.NegotiatedSerializer = new(resource.GroupVersion()), "/apis", codecs
	if resource.Group == "" {
		config.APIPath = "/api"
	}
	if resource.Group != v1alpha1.GroupVersion.Group {
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return cache.NewFilteredListWatchFromClient(client, resource.Resource, namespace, func(*metav1.ListOptions) {}), nil
}

type resourceClient[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func listWatch[List runtime.Object](client resourceClient[List]) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
}

// eachPage calls visit for every object, and returns the version to watch from.
func eachPage(ctx context.Context, source *cache.ListWatch, options metav1.ListOptions, visit func(runtime.Object) error) (string, error) {
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := source.ListWithContext(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		// Each item is copied out, so that keeping one does not keep its page.
		if err := meta.EachListItemWithAlloc(page, visit); err != nil {
			return "", err
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}
