package feed

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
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
