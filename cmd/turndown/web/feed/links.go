package feed

import (
	"context"
	"slices"
	"strings"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// links are the addresses that one object serves.
type links struct {
	namespace string
	urls      []string
}

var linkSources = map[schema.GroupVersionResource]func(runtime.Object) (links, bool){
	networkingv1.SchemeGroupVersion.WithResource("ingresses"):                   ingressLinks,
	{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}: routeLinks,
}

// linkCaches follow the sources. One that cannot be listed is left out.
type linkCaches struct {
	changed kube.Signal
	sources []*cache.Cache[links]
}

func watchLinks(ctx context.Context, running *sync.WaitGroup, caches *cache.Factory, namespace string) *linkCaches {
	c := &linkCaches{changed: kube.NewSignal()}
	for resource, trim := range linkSources {
		source := cache.New(caches, cache.Options[links]{
			Resource: resource, Namespace: namespace, Trim: trim, Equal: links.equal, OnChange: func(types.NamespacedName) { c.changed.Raise() },
		})
		c.sources = append(c.sources, source)
		running.Go(func() { source.Run(ctx) })
	}
	return c
}

func (c *linkCaches) byNamespace() map[string][]string {
	urls := map[string][]string{}
	for _, source := range c.sources {
		for _, found := range source.List() {
			urls[found.namespace] = append(urls[found.namespace], found.urls...)
		}
	}
	return urls
}

func (l links) equal(other links) bool { return slices.Equal(l.urls, other.urls) }

// add leaves out a wildcard, and anything else that is not a plain host name.
func (l *links) add(scheme, host string) {
	if len(validation.IsDNS1123Subdomain(host)) == 0 {
		l.urls = append(l.urls, scheme+"://"+host)
	}
}

func ingressLinks(obj runtime.Object) (links, bool) {
	ingress := obj.(*networkingv1.Ingress)
	found := links{namespace: ingress.Namespace}
	for _, rule := range ingress.Spec.Rules {
		_, parent, _ := strings.Cut(rule.Host, ".")
		covers := func(tls networkingv1.IngressTLS) bool {
			return len(tls.Hosts) == 0 || slices.Contains(tls.Hosts, rule.Host) || slices.Contains(tls.Hosts, "*."+parent)
		}
		if slices.ContainsFunc(ingress.Spec.TLS, covers) {
			found.add("https", rule.Host)
		} else {
			found.add("http", rule.Host)
		}
	}
	return found, len(found.urls) > 0
}

// routeLinks takes every route for HTTPS, since only its Gateway knows.
func routeLinks(obj runtime.Object) (links, bool) {
	route := obj.(*unstructured.Unstructured)
	found := links{namespace: route.GetNamespace()}
	hosts, _, _ := unstructured.NestedStringSlice(route.Object, "spec", "hostnames")
	for _, host := range hosts {
		found.add("https", host)
	}
	return found, len(found.urls) > 0
}
