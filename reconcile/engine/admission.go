package engine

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
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/policies/target"
)

var (
	namespaces        = corev1.SchemeGroupVersion.WithResource("namespaces")
	services          = corev1.SchemeGroupVersion.WithResource("services")
	admissionPolicies = admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")

	extensionResources = []schema.GroupVersionResource{
		admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"),
		admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"),
		admissionPolicies,
		{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
	}
)

// extension is something that the API server consults: a webhook configuration, an admission policy or an APIService.
type extension struct {
	name string
	// services must answer, or requests fail.
	services []target.Backend
	// rules say which requests it can refuse.
	rules []admissionv1.RuleWithOperations
}

func trimExtension(obj runtime.Object) (extension, bool) {
	var e extension
	switch obj := obj.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		e.name = "ValidatingWebhookConfiguration/" + obj.Name
		for _, webhook := range obj.Webhooks {
			e.addWebhook(webhook.Name, webhook.ClientConfig, webhook.FailurePolicy, webhook.Rules)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		e.name = "MutatingWebhookConfiguration/" + obj.Name
		for _, webhook := range obj.Webhooks {
			e.addWebhook(webhook.Name, webhook.ClientConfig, webhook.FailurePolicy, webhook.Rules)
		}
	case *admissionv1.ValidatingAdmissionPolicy:
		if constraints := obj.Spec.MatchConstraints; constraints != nil {
			for _, rule := range constraints.ResourceRules {
				e.rules = append(e.rules, rule.RuleWithOperations)
			}
		}
	case *unstructured.Unstructured:
		e.name = "APIService/" + obj.GetName()
		namespace, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "namespace")
		if name, _, _ := unstructured.NestedString(obj.Object, "spec", "service", "name"); name != "" {
			e.services = append(e.services, target.Backend{Namespace: namespace, Name: name})
		}
	}
	return e, len(e.services)+len(e.rules) > 0
}

func (e *extension) addWebhook(
	name string, client admissionv1.WebhookClientConfig, onFailure *admissionv1.FailurePolicyType, rules []admissionv1.RuleWithOperations,
) {
	add := func(namespace, service string) {
		e.services = append(e.services, target.Backend{
			Namespace: namespace, Name: service, Webhook: name, AdmitsPods: slices.ContainsFunc(rules, admitsPods),
		})
	}
	e.rules = append(e.rules, rules...)
	switch {
	case onFailure != nil && *onFailure == admissionv1.Ignore:
	case client.Service != nil:
		add(client.Service.Namespace, client.Service.Name)
	default:
		if service, ok := serviceAt(client.URL); ok {
			add(service.Namespace, service.Name)
		}
	}
}

// admitsPods reports whether a rule covers what nodes and pods need in order to come back.
func admitsPods(rule admissionv1.RuleWithOperations) bool {
	return containsAny(rule.APIGroups, "*", "", "coordination.k8s.io") &&
		containsAny(rule.Resources, "*", "*/*", "pods", "pods/*", "pods/binding", "nodes", "nodes/*", "configmaps", "leases")
}

// serviceAt reads a webhook's URL of the form https://NAME.NAMESPACE.svc.
func serviceAt(rawURL *string) (types.NamespacedName, bool) {
	if address, err := url.Parse(ptr.Deref(rawURL, "")); err == nil {
		if host := strings.Split(address.Hostname(), "."); len(host) >= 3 && host[2] == "svc" {
			return types.NamespacedName{Namespace: host[1], Name: host[0]}, true
		}
	}
	return types.NamespacedName{}, false
}

func trimService(obj runtime.Object) (labels.Set, bool) {
	selector := obj.(*corev1.Service).Spec.Selector
	return selector, len(selector) > 0
}

// backends lists the pods without which the API server would refuse a read or a write.
func (w *Watcher) backends() []target.Backend {
	var backends []target.Backend
	add := func(backend target.Backend, serves string) {
		// A Service without a selector protects only itself.
		backend.Selector, _ = w.services.Get(types.NamespacedName{Namespace: backend.Namespace, Name: backend.Name})
		backend.Serves = serves
		backends = append(backends, backend)
	}
	for _, extensions := range w.extensions {
		for _, e := range extensions.List() {
			for _, service := range e.services {
				add(service, e.name)
			}
		}
	}
	for _, definition := range w.sleepBlocker.crds.List() {
		if definition.converter.Name != "" {
			add(target.Backend{Namespace: definition.converter.Namespace, Name: definition.converter.Name},
				"CustomResourceDefinition/"+definition.name)
		}
	}
	slices.SortFunc(backends, func(a, b target.Backend) int {
		return cmp.Or(cmp.Compare(a.Serves, b.Serves), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Webhook, b.Webhook))
	})
	return backends
}

// Guarded reports whether a webhook or an admission policy could refuse an update of the resource.
func (w *Watcher) Guarded(resource schema.GroupResource) bool {
	matches := func(rule admissionv1.RuleWithOperations) bool {
		return containsAny(rule.Operations, admissionv1.Update, admissionv1.OperationAll) &&
			containsAny(rule.APIGroups, resource.Group, "*") && containsAny(rule.Resources, resource.Resource, resource.Resource+"/*", "*", "*/*")
	}
	for _, extensions := range w.extensions {
		if listed, _ := extensions.Status(); !listed || slices.ContainsFunc(extensions.List(), func(e extension) bool {
			return slices.ContainsFunc(e.rules, matches)
		}) {
			return true
		}
	}
	return false
}

func containsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}
