package target

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// platformNamespaces sleep only under a schedule that names them without a glob.
var platformNamespaces = Globs{"kube-*", "gke-*", "gmp-system", "flux-system", "argocd", "karpenter"}

// IsPlatform reports whether a namespace is out of reach of globs and namespace selectors.
func IsPlatform(namespace string) bool { return platformNamespaces.Match(namespace) }

// Backend is a Service without which the API server could not accept a wake, or an Ingress would fail.
type Backend struct {
	Namespace string
	// Selector is empty where only the Service itself is needed.
	Selector labels.Set
	// Serves names the webhook configuration, CRD, APIService or Ingress, as Kind/name, or is AllIngresses.
	Serves string
	// Name is the Service's.
	Name string
	// Webhook is the name of an admission webhook. AdmitsPods is true if that can keep nodes and pods from coming back.
	Webhook    string
	AdmitsPods bool
}

// Protections are the reasons, policies aside, for which a workload never sleeps.
type Protections struct {
	// ControllerNamespaces are the controller's own.
	ControllerNamespaces []string
	Backends             []Backend
	// OnDemand is true while any schedule has onDemand, so that requests must get through.
	OnDemand bool
}

// Protects says why an object never sleeps, or nothing.
func (p *Protections) Protects(object *Object, namespace Namespace) string {
	switch {
	case slices.Contains(p.ControllerNamespaces, object.Namespace):
		return "it is in the controller's own namespace"
	case object.Namespace == "kube-system":
		return "it is in kube-system"
	case object.Excluded:
		return "it is marked " + v1alpha1.ExcludeKey
	case namespace.Excluded:
		return "its namespace is marked " + v1alpha1.ExcludeKey
	case object.Labels["addonmanager.kubernetes.io/mode"] == "Reconcile":
		return "the cluster's addon manager reconciles it"
	case object.Owner != "":
		return OwnedBy(object.Owner)
	}
	return ""
}

// OwnedBy is what Protects says of an object that a controller owns.
func OwnedBy(owner string) string { return "it is owned by " + owner + "; select its owner instead" }

// Serves names what a Service or an object's pods serve, as Backend.Serves does, or nothing.
func (p *Protections) Serves(object *Object) string {
	for _, backend := range p.Backends {
		if backend.Namespace == object.Namespace && (object.Kind == Service && object.Name == backend.Name || Selects(backend.Selector, object)) {
			return backend.Serves
		}
	}
	// Its own labels count too, or the controller's load balancer would go.
	if p.OnDemand && (IsIngress(object.PodLabels) || IsIngress(object.Labels)) {
		return AllIngresses
	}
	return ""
}

// WhyAwake puts a result of Serves into words.
func WhyAwake(serves string) string {
	switch {
	case serves == AllIngresses:
		return "it is part of an ingress controller or a gateway, without which no request could wake a namespace under onDemand"
	case serves == UnknownIngress:
		return "Ingresses cannot be listed, and one may use its node ports: apply this version's roles"
	case strings.HasPrefix(serves, "Ingress/"):
		return "it is a backend of " + serves + ", which may need its node ports"
	}
	return "it serves " + serves + ", without which the cluster could not wake"
}
