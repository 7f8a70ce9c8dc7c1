package network

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Kind is one of another project's, which a cluster may or may not have.
type Kind struct {
	schema.GroupResource
	// Worst is what its objects must be taken to mean while they cannot be listed.
	Worst Effect
	read  func(object) []Sign
}

// Kinds are all that bear on the waker. Those whose Worst is Guarded are network policies.
var Kinds = []Kind{
	kind("ciliumnetworkpolicies.cilium.io", Guarded, foreignPolicy),
	kind("ciliumclusterwidenetworkpolicies.cilium.io", Guarded, foreignPolicy),
	kind("networkpolicies.crd.projectcalico.org", Guarded, foreignPolicy),
	kind("globalnetworkpolicies.crd.projectcalico.org", Guarded, foreignPolicy),
	kind("adminnetworkpolicies.policy.networking.k8s.io", Guarded, foreignPolicy),
	kind("baselineadminnetworkpolicies.policy.networking.k8s.io", Guarded, foreignPolicy),
	kind("clusternetworkpolicies.policy.networking.k8s.io", Guarded, foreignPolicy),
	kind("targetgroupbindings.elbv2.k8s.aws", NoWake, targetGroupBinding),
	kind("targetgroupbindings.eks.amazonaws.com", NoWake, targetGroupBinding),
	kind("destinationrules.networking.istio.io", NoWake, destinationRule),
	kind("routes.route.openshift.io", NoWake, openShiftRoute),
	kind("virtualservers.k8s.nginx.org", NoWake, virtualServer),
	kind("httproutes.gateway.networking.k8s.io", NoRejoin, httpRoute),
	kind("ingressroutes.traefik.io", NoRejoin, ingressRoute),
}

func kind(resource string, worst Effect, read func(object) []Sign) Kind {
	return Kind{schema.ParseGroupResource(resource), worst, read}
}

// Signs reads one of the kind's objects.
func (k Kind) Signs(whole *unstructured.Unstructured) []Sign {
	return k.read(object{whole.Object, whole.GetKind(), whole.GetNamespace(), whole.GetName()})
}

// Unlisted is the sign for a resource that the controller may not list.
func Unlisted(resource schema.GroupResource, worst Effect) Sign {
	return Sign{Effect: worst, Why: "the controller may not list " + resource.String() + ", as this version's component on-demand allows"}
}

// fields are a part of an object whose schema is another project's.
type fields map[string]any

func (f fields) value(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
	return value
}

func (f fields) text(path ...string) string {
	text, _ := f.value(path...).(string)
	return text
}

// each returns the entries of a list, or the one object that is there.
func (f fields) each(path ...string) (found []fields) {
	entries, isList := f.value(path...).([]any)
	if !isList {
		entries = []any{f.value(path...)}
	}
	for _, entry := range entries {
		if part, ok := entry.(map[string]any); ok {
			found = append(found, part)
		}
	}
	return found
}

type object struct {
	fields
	kind, namespace, name string
}

// sign puts the object's name before what is said of it. An empty namespace is the object's own.
func (o object) sign(namespace, service string, effect Effect, does string) Sign {
	name := o.kind + " " + o.name
	if namespace == "" {
		namespace = o.namespace
	} else if namespace != o.namespace {
		name = "another namespace's " + o.kind
	}
	return Sign{Service: types.NamespacedName{Namespace: namespace, Name: service}, Effect: effect, Why: name + does}
}

func targetGroupBinding(o object) []Sign {
	service := o.text("spec", "serviceRef", "name")
	if service == "" || o.text("spec", "targetType") == "instance" {
		return nil
	}
	return []Sign{o.sign("", service, ToPods, "")}
}

func destinationRule(o object) []Sign {
	// A short name is in the rule's namespace. Any other is taken as it is written, and may start with a wildcard.
	host, namespace := strings.Split(o.text("spec", "host"), "."), ""
	switch {
	case len(host) > 2 && host[2] == "svc":
		namespace = host[1]
	case len(host) > 1 || host[0] == "":
		return nil
	}
	service := strings.TrimPrefix(host[0], "*")
	switch {
	case len(o.each("spec", "subsets")) > 0:
		return []Sign{o.sign(namespace, service, NoWake, " has subsets, and the waker is in none: give each version a Service instead")}
	case o.value("spec", "trafficPolicy", "loadBalancer", "consistentHash") != nil:
		return []Sign{o.sign(namespace, service, NoRejoin, " has sticky sessions")}
	}
	return nil
}

func openShiftRoute(o object) (signs []Sign) {
	_, numbered := o.value("spec", "port", "targetPort").(int64)
	for _, to := range slices.Concat(o.each("spec", "to"), o.each("spec", "alternateBackends")) {
		service := to.text("name")
		signs = append(signs, o.sign("", service, Routed, ""))
		if numbered {
			signs = append(signs, o.sign("", service, NoWake, " takes only endpoints with its targetPort's number: name the port there"))
		} else if o.text("metadata", "annotations", "haproxy.router.openshift.io/disable_cookies") != "true" {
			signs = append(signs, o.sign("", service, NoRejoin, " has sticky sessions"))
		}
	}
	return signs
}

func virtualServer(o object) (signs []Sign) {
	for _, upstream := range o.each("spec", "upstreams") {
		if upstream.value("use-cluster-ip") != true {
			signs = append(signs, o.sign("", upstream.text("service"), NoWake, " ignores the waker: give its upstream use-cluster-ip: true"))
		}
	}
	return signs
}

func httpRoute(o object) []Sign { return routes(o, "rules", "backendRefs", "sessionPersistence") }

func ingressRoute(o object) []Sign { return routes(o, "routes", "services", "sticky") }

// routes reads a kind whose spec has rules with backends, either of which may have a field that makes it sticky.
func routes(o object, rules, backends, sticky string) (signs []Sign) {
	for _, rule := range o.each("spec", rules) {
		for _, backend := range rule.each(backends) {
			namespace, service := backend.text("namespace"), backend.text("name")
			if kind := backend.text("kind"); kind != "" && kind != "Service" || service == "" {
				continue
			}
			signs = append(signs, o.sign(namespace, service, Routed, ""))
			if rule[sticky] != nil || backend[sticky] != nil {
				signs = append(signs, o.sign(namespace, service, NoRejoin, " has sticky sessions"))
			}
		}
	}
	return signs
}
