package inputs

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/target"
)

var (
	namespaces        = corev1.SchemeGroupVersion.WithResource("namespaces")
	services          = corev1.SchemeGroupVersion.WithResource("services")
	admissionPolicies = admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")

	gateResources = []schema.GroupVersionResource{
		admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"),
		admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"),
		admissionPolicies,
		{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
	}
)

// gate is something that the API server consults: a webhook configuration, an admission policy or an APIService.
type gate struct {
	name string
	// services must answer, or requests fail.
	services []types.NamespacedName
	// rules say which requests it can refuse.
	rules []admissionv1.RuleWithOperations
}

func trimGate(obj runtime.Object) (gate, bool) {
	var g gate
	switch obj := obj.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		g.name = "ValidatingWebhookConfiguration/" + obj.Name
		for _, webhook := range obj.Webhooks {
			g.addWebhook(webhook.ClientConfig, webhook.FailurePolicy, webhook.Rules)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		g.name = "MutatingWebhookConfiguration/" + obj.Name
		for _, webhook := range obj.Webhooks {
			g.addWebhook(webhook.ClientConfig, webhook.FailurePolicy, webhook.Rules)
		}
	case *admissionv1.ValidatingAdmissionPolicy:
		if constraints := obj.Spec.MatchConstraints; constraints != nil {
			for _, rule := range constraints.ResourceRules {
				g.rules = append(g.rules, rule.RuleWithOperations)
			}
		}
	case *unstructured.Unstructured:
		g.name = "APIService/" + obj.GetName()
		namespace, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "namespace")
		if name, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "name"); name != "" {
			g.services = append(g.services, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return g, len(g.services)+len(g.rules) > 0
}

func (g *gate) addWebhook(client admissionv1.WebhookClientConfig, onFailure *admissionv1.FailurePolicyType, rules []admissionv1.RuleWithOperations) {
	g.rules = append(g.rules, rules...)
	switch {
	case onFailure != nil && *onFailure == admissionv1.Ignore:
	case client.Service != nil:
		g.services = append(g.services, types.NamespacedName{Namespace: client.Service.Namespace, Name: client.Service.Name})
	case client.URL != nil:
		if address, err := url.Parse(*client.URL); err == nil {
			if host := strings.Split(address.Hostname(), "."); len(host) >= 3 && host[2] == "svc" {
				g.services = append(g.services, types.NamespacedName{Namespace: host[1], Name: host[0]})
			}
		}
	}
}

func trimService(obj runtime.Object) (labels.Set, bool) {
	selector := obj.(*corev1.Service).Spec.Selector
	return selector, len(selector) > 0
}

func (w *Watcher) backends() []target.Backend {
	var backends []target.Backend
	for _, gates := range w.gates {
		for _, g := range gates.List() {
			for _, service := range g.services {
				if selector, ok := w.services.Get(service); ok {
					backends = append(backends, target.Backend{Namespace: service.Namespace, Selector: selector, Serves: g.name})
				}
			}
		}
	}
	slices.SortFunc(backends, func(a, b target.Backend) int { return cmp.Compare(a.Serves, b.Serves) })
	return backends
}

// Guarded reports whether a webhook or an admission policy could refuse an update of the resource.
func (w *Watcher) Guarded(resource schema.GroupResource) bool {
	matches := func(rule admissionv1.RuleWithOperations) bool {
		return containsAny(rule.Operations, admissionv1.Update, admissionv1.OperationAll) &&
			containsAny(rule.APIGroups, resource.Group, "*") && containsAny(rule.Resources, resource.Resource, resource.Resource+"/*", "*", "*/*")
	}
	for _, gates := range w.gates {
		if listed, _ := gates.Status(); !listed || slices.ContainsFunc(gates.List(), func(g gate) bool { return slices.ContainsFunc(g.rules, matches) }) {
			return true
		}
	}
	return false
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}
