package target

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// The values of Backend.Serves that name no one object.
const (
	// AllIngresses is what an ingress controller or a Gateway's proxy serves.
	AllIngresses = "Ingresses"
	// UnknownIngress is what a load balancer may serve while Ingresses cannot be listed.
	UnknownIngress = "Ingress/*"
)

// ingressLabels are those that the common ingress controllers and gateways get from their charts
// or operators. A key with no values counts with any. A proxy that restarts has no routes without its control plane.
var ingressLabels = map[string][]string{
	"app.kubernetes.io/name": {
		"ingress-nginx", "rke2-ingress-nginx", "nginx-ingress", "nginx-ingress-controller", "nginx-gateway-fabric", "traefik",
		"envoy", "contour", "kong", "haproxy-ingress", "kubernetes-ingress", "emissary-ingress", "apisix",
		"aws-load-balancer-controller",
	},
	"istio":                                  {"ingressgateway"},
	"control-plane":                          {"envoy-gateway"},
	"gateway.networking.k8s.io/gateway-name": nil,
}

// IsIngress reports whether labels are those of a well-known ingress controller or gateway.
func IsIngress(set labels.Labels) bool {
	for key, values := range ingressLabels {
		if value, has := set.Lookup(key); has && (values == nil || slices.Contains(values, value)) {
			return true
		}
	}
	return false
}
