package network

import (
	"cmp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Effect is what something in the cluster means for the waker.
type Effect int

// The effects.
const (
	// NoRejoin keeps the waker out of a Service that is awake: it would hurt a caller there, or miss one.
	NoRejoin Effect = iota
	// Guarded also keeps it away from the pods.
	Guarded
	// NoWake is a front end whose requests never come to the waker.
	NoWake
	// ToPods is a cloud load balancer that sends straight to pods. It takes only endpoints that name one, and is slow to follow them.
	ToPods
	// Routed is a front end that names the Service, and so depends on its being covered.
	Routed
	// MixesPorts is a front end that also sends to the numbered targetPorts of a Service with several, on the waker's address.
	MixesPorts
)

// Sign is one such thing.
type Sign struct {
	// Service has no name for all Services of a namespace, and no namespace either for all of the cluster.
	Service types.NamespacedName
	// Mentions, in its place, is for all Services of each namespace that has a label with this value. One label holds the name.
	Mentions string
	Effect   Effect
	// Why goes into what a team reads, so it names nothing of another namespace.
	// It is a clause, but for ToPods and Routed, where it is the front end's name.
	Why string
}

// stickyAnnotations pin a client to an endpoint in ingress-nginx, F5's NGINX, Traefik and both HAProxy controllers.
var stickyAnnotations = []string{
	"nginx.ingress.kubernetes.io/affinity", "nginx.ingress.kubernetes.io/upstream-hash-by", "nginx.com/sticky-cookie-services",
	"nginx.org/sticky-cookie-services", "traefik.ingress.kubernetes.io/service.sticky.cookie", "haproxy.org/cookie-persistence",
	"haproxy-ingress.github.io/affinity", "ingress.kubernetes.io/affinity",
}

func isSticky(annotations map[string]string) bool {
	return slices.ContainsFunc(stickyAnnotations, func(key string) bool { return annotations[key] != "" && annotations[key] != "false" })
}

// meshLabels are those by which a namespace asks for a mesh, or that a mesh gives a pod.
var meshLabels = []string{
	"istio-injection", "istio.io/rev", "istio.io/dataplane-mode", "sidecar.istio.io/inject", "security.istio.io/tlsMode",
	"linkerd.io/control-plane-ns", "kuma.io/sidecar-injection", "consul.hashicorp.com/connect-inject-status",
}

func isMeshed(set labels.Labels) bool {
	return slices.ContainsFunc(meshLabels, func(key string) bool {
		return !slices.Contains([]string{"", "disabled", "false", "none"}, set.Get(key))
	})
}

func isAmbient(set labels.Labels) bool { return set.Get("istio.io/dataplane-mode") == "ambient" }

// Ingress is what is kept of an Ingress.
type Ingress struct {
	types.NamespacedName
	// Class is empty for the cluster's default one.
	Class    string
	services []string
	sticky   bool
	// byClusterIP is true if F5's NGINX is told to send to the Service's own address.
	byClusterIP bool
}

// NewIngress trims an Ingress.
func NewIngress(whole *networkingv1.Ingress) Ingress {
	kept := Ingress{
		NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name},
		Class:          whole.Annotations["kubernetes.io/ingress.class"], services: Backends(whole),
		sticky: isSticky(whole.Annotations), byClusterIP: whole.Annotations["nginx.org/use-cluster-ip"] == "true",
	}
	if whole.Spec.IngressClassName != nil {
		kept.Class = *whole.Spec.IngressClassName
	}
	return kept
}

// Backends lists the Services that an Ingress's spec names.
func Backends(whole *networkingv1.Ingress) (services []string) {
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			services = append(services, backend.Service.Name)
		}
	}
	add(whole.Spec.DefaultBackend)
	for _, rule := range whole.Spec.Rules {
		for _, path := range cmp.Or(rule.HTTP, &networkingv1.HTTPIngressRuleValue{}).Paths {
			add(&path.Backend)
		}
	}
	slices.Sort(services)
	return slices.Compact(services)
}

// Signs takes the controller of each IngressClass by its name, and that of the default one under the empty name.
func (i Ingress) Signs(controllers map[string]string) (signs []Sign) {
	name := "Ingress " + i.Name
	sign := func(effect Effect, why string) {
		for _, service := range i.services {
			signs = append(signs, Sign{Service: types.NamespacedName{Namespace: i.Namespace, Name: service}, Effect: effect, Why: why})
		}
	}
	sign(Routed, name)
	// Azure's controller is also known by its own name in the annotation.
	switch controller := cmp.Or(controllers[i.Class], i.Class); {
	case controller == "nginx.org/ingress-controller" && !i.byClusterIP:
		sign(NoWake, "F5's NGINX serves "+name+`, and ignores the waker: give it the annotation nginx.org/use-cluster-ip: "true"`)
	case controller == "azure/application-gateway":
		sign(NoWake, "Azure's Application Gateway serves "+name+", and reads no EndpointSlices: put an ingress controller behind it")
	case strings.HasPrefix(controller, "haproxy.org/ingress-controller"):
		sign(NoRejoin, "HAProxy serves "+name+", and before 3.2.7 it mixes up the ports of two slices")
	case controller == "k8s.io/ingress-nginx":
		sign(MixesPorts, "ingress-nginx serves "+name+", and mixes up its ports unless each targetPort is a name")
	}
	if i.sticky {
		sign(NoRejoin, name+" has sticky sessions")
	}
	return signs
}
