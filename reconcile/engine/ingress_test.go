package engine

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/target"
)

func TestWhichLoadBalancersIngressesNeed(t *testing.T) {
	const (
		byRule   = "spec: {rules: [{host: a}, {http: {paths: [{backend: {service: {name: web}}}]}}]}"
		byAction = `alb.ingress.kubernetes.io/actions.split: '{"forwardConfig": {"targetGroups": [{"serviceName": "web"}]}}'`
		address  = "status: {loadBalancer: {ingress: [{ip: 192.0.2.%d}]}}"
		toPods   = albTargetType + ": ip"
	)
	for name, test := range map[string]struct {
		ingress, onIngress, onService string
		onDemand, unlisted            bool
		want                          string
	}{
		"a rule":                {ingress: byRule, want: "Ingress/site"},
		"the default backend":   {ingress: "spec: {defaultBackend: {service: {name: web}}}", want: "Ingress/site"},
		"an action":             {ingress: "spec: {defaultBackend: {service: {name: split}}}", onIngress: byAction, want: "Ingress/site"},
		"another Service":       {ingress: "spec: {defaultBackend: {service: {name: api}}}"},
		"IP targets":            {ingress: byRule, onIngress: toPods},
		"the Service says no":   {ingress: byRule, onIngress: toPods, onService: albTargetType + ": instance", want: "Ingress/site"},
		"endpoint groups":       {ingress: byRule, onService: `cloud.google.com/neg: '{"ingress": true}'`},
		"standalone groups":     {ingress: byRule, onService: `cloud.google.com/neg: '{"exposed_ports": {"80": {}}}'`, want: "Ingress/site"},
		"unknown":               {unlisted: true, want: target.UnknownIngress},
		"its address":           {ingress: fmt.Sprintf(address, 1), onDemand: true, want: target.AllIngresses},
		"its address, by clock": {ingress: fmt.Sprintf(address, 1)},
		"another address":       {ingress: fmt.Sprintf(address, 2), onDemand: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var site networkingv1.Ingress
			var web corev1.Service
			const form = "{metadata: {namespace: dev, name: %s, annotations: {%s}}, %s}"
			spec := "spec: {type: LoadBalancer, selector: {app: web}}, " + fmt.Sprintf(address, 1)
			g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, form, "site", test.onIngress, test.ingress), &site)).To(Succeed())
			g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, form, "web", test.onService, spec), &web)).To(Succeed())
			route, _ := trimIngress(&site)
			service, _ := trimBalancer(&web)
			var want []target.Backend
			if test.want != "" {
				want = []target.Backend{{Namespace: "dev", Name: "web", Serves: test.want}}
			}
			if test.want == target.AllIngresses {
				want[0].Selector = web.Spec.Selector
			}
			g.Expect(ingressBackends([]ingress{route}, !test.unlisted, []balancer{service}, test.onDemand)).To(Equal(want))
		})
	}
}
