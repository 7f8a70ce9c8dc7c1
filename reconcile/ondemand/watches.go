package ondemand

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

var (
	services        = corev1.SchemeGroupVersion.WithResource("services")
	pods            = corev1.SchemeGroupVersion.WithResource("pods")
	networkPolicies = networkingv1.SchemeGroupVersion.WithResource("networkpolicies")
	ingresses       = networkingv1.SchemeGroupVersion.WithResource("ingresses")
	ingressClasses  = networkingv1.SchemeGroupVersion.WithResource("ingressclasses")
	crds            = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	apiServices     = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	// openShiftRoutes is the one kind of interest that has no CRD.
	openShiftRoutes = schema.GroupVersionResource{Group: "route.openshift.io", Version: "v1", Resource: "routes"}
)

type status interface {
	Status() (listed bool, err error)
}

// watches are the caches that run while the component on-demand is there to grant the rights.
type watches struct {
	ctx        context.Context
	stop       context.CancelFunc
	controller *Controller
	// onDemand has the namespaces whose Services and slices are worth a pass.
	onDemand atomic.Pointer[sets.Set[string]]

	services  *cache.Cache[*network.Service]
	slices    *cache.Cache[*wakerapi.Slice]
	finished  *cache.Cache[placement.Finished]
	policies  *cache.Cache[*network.Policy]
	ingresses *cache.Cache[network.Ingress]
	classes   *cache.Cache[*networkingv1.IngressClass]
	// crds and aggregated say which of network.Kinds are served. Only those are listed, so an absent one is never taken for forbidden.
	crds, aggregated *cache.Cache[schema.GroupVersionResource]
	kinds            map[schema.GroupVersionResource]*kindWatch

	// compiled is made anew when a policy or a namespace has changed.
	compiled   *network.Policies
	namespaces []target.Namespace
	outdated   atomic.Bool
}

type kindWatch struct {
	*cache.Cache[[]network.Sign]
	kind network.Kind
	stop context.CancelFunc
}

func newWatches(ctx context.Context, c *Controller) *watches {
	w := &watches{controller: c, kinds: map[schema.GroupVersionResource]*kindWatch{}}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.onDemand.Store(new(sets.New[string]()))
	w.services = watch(w.ctx, w, services, w.changedIn, func(whole *corev1.Service) (*network.Service, bool) {
		return network.NewService(whole), whole.DeletionTimestamp == nil
	})
	w.slices = watch(w.ctx, w, wakerapi.Slices, w.changedIn, wakerapi.TrimSlice)
	w.finished = watch(w.ctx, w, pods, w.changedIn, placement.NewFinished)
	policyChanged := func(name types.NamespacedName) {
		w.outdated.Store(true)
		w.changed(name)
	}
	w.policies = watch(w.ctx, w, networkPolicies, policyChanged, func(whole *networkingv1.NetworkPolicy) (*network.Policy, bool) {
		return network.NewPolicy(whole), true
	})
	w.ingresses = watch(w.ctx, w, ingresses, w.changedIn, func(whole *networkingv1.Ingress) (network.Ingress, bool) {
		return network.NewIngress(whole), true
	})
	w.classes = watch(w.ctx, w, ingressClasses, w.changed, cache.Keep[*networkingv1.IngressClass])
	w.crds = watch(w.ctx, w, crds, w.changed, servedResource)
	w.aggregated = watch(w.ctx, w, apiServices, w.changed, func(meta metav1.Object) (schema.GroupVersionResource, bool) {
		return openShiftRoutes, meta.GetName() == openShiftRoutes.Version+"."+openShiftRoutes.Group
	})
	return w
}

func watch[Object, T any](
	ctx context.Context, w *watches, resource schema.GroupVersionResource, changed func(types.NamespacedName), trim func(Object) (T, bool),
) *cache.Cache[T] {
	m := cache.New(w.controller.Caches, cache.Options[T]{
		Resource: resource, OnChange: changed, Clock: w.controller.Store.Clock(), MetadataOnly: resource == apiServices,
		Trim:  func(obj runtime.Object) (T, bool) { return trim(obj.(Object)) },
		Equal: func(a, b T) bool { return reflect.DeepEqual(a, b) },
	})
	go m.Run(ctx)
	return m
}

func (w *watches) changed(types.NamespacedName) { w.controller.changed.Raise() }

// changedIn spares a pass for each pod of the cluster that comes or goes.
func (w *watches) changedIn(name types.NamespacedName) {
	if name.Namespace == "" || name.Namespace == v1alpha1.WakerNamespace || w.onDemand.Load().Has(name.Namespace) || isOurSlice(name) {
		w.changed(name)
	}
}

func kindOf(resource schema.GroupResource) (network.Kind, bool) {
	i := slices.IndexFunc(network.Kinds, func(kind network.Kind) bool { return kind.GroupResource == resource })
	return network.Kinds[max(i, 0)], i >= 0
}

// servedResource prefers the version that is stored, which needs no conversion.
func servedResource(crd *apiextensionsv1.CustomResourceDefinition) (served schema.GroupVersionResource, ok bool) {
	kind, known := kindOf(schema.ParseGroupResource(crd.Name))
	for _, version := range crd.Spec.Versions {
		if version.Served && (version.Storage || served.Empty()) {
			served = kind.WithVersion(version.Name)
		}
	}
	return served, known && !served.Empty() && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
}

// followKinds watches the other projects' kinds that are served, and no others.
func (w *watches) followKinds() {
	served := sets.New(w.crds.List()...)
	if _, hasCRD := w.crds.Get(types.NamespacedName{Name: openShiftRoutes.GroupResource().String()}); !hasCRD {
		served.Insert(w.aggregated.List()...)
	}
	for resource, running := range w.kinds {
		if !served.Has(resource) {
			running.stop()
			delete(w.kinds, resource)
		}
	}
	for resource := range served.Difference(sets.KeySet(w.kinds)) {
		kind, _ := kindOf(resource.GroupResource())
		ctx, stop := context.WithCancel(w.ctx)
		w.kinds[resource] = &kindWatch{kind: kind, stop: stop, Cache: watch(ctx, w, resource, w.changed,
			func(whole *unstructured.Unstructured) ([]network.Sign, bool) {
				signs := kind.Signs(whole)
				return signs, len(signs) > 0
			})}
	}
}

// reading is what front ends and other projects' policies mean for the waker.
type reading struct {
	signs []network.Sign
	// listing is true while a first list has yet to answer, and unknown names one that has failed.
	listing bool
	unknown string
}

// allowed reports whether a resource may be listed. After any other error the objects of the last list stay,
// and with none the namespaces stay as they are: an API server that is away for a moment must not wake them all.
func (r *reading) allowed(m status, resource schema.GroupVersionResource) bool {
	switch listed, err := m.Status(); {
	case apierrors.IsForbidden(err):
		return false
	case listed:
	case err == nil:
		r.listing = true
	default:
		r.unknown = max(r.unknown, resource.GroupResource().String()+" cannot be listed: see the controller's log")
	}
	return true
}

// add takes a resource that may not be listed at its worst.
func (r *reading) add(m status, resource schema.GroupVersionResource, worst network.Effect) {
	if !r.allowed(m, resource) {
		r.signs = append(r.signs, network.Unlisted(resource.GroupResource(), worst))
	} else if listed, _ := m.Status(); !listed && worst == network.Guarded {
		r.signs = append(r.signs, network.Sign{Effect: worst, Why: resource.GroupResource().String() + " cannot be listed"})
	}
}

func (w *watches) read() (r reading) {
	r.add(w.policies, networkPolicies, network.NoWake)
	r.add(w.policies, networkPolicies, network.Guarded)
	r.add(w.ingresses, ingresses, network.NoWake)
	r.add(w.crds, crds, network.Guarded)
	r.allowed(w.aggregated, apiServices) // without that right no sleep starts at all
	w.followKinds()
	for resource, running := range w.kinds {
		r.add(running, resource, running.kind.Worst)
		r.signs = append(r.signs, slices.Concat(running.List()...)...)
	}
	controllers, classesKnown := map[string]string{}, r.allowed(w.classes, ingressClasses)
	for _, class := range w.classes.List() {
		controllers[class.Name] = class.Spec.Controller
		if class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			controllers[""] = max(controllers[""], class.Spec.Controller)
		}
	}
	for _, ingress := range w.ingresses.List() {
		for _, sign := range ingress.Signs(controllers) {
			r.signs = append(r.signs, sign)
			if !classesKnown && sign.Effect == network.Routed {
				unlisted := network.Unlisted(ingressClasses.GroupResource(), network.NoWake)
				unlisted.Service = sign.Service
				r.signs = append(r.signs, unlisted)
			}
		}
	}
	return r
}

func (w *watches) networkPolicies(namespaces []target.Namespace) *network.Policies {
	if w.outdated.Swap(false) || w.compiled == nil || !slices.EqualFunc(namespaces, w.namespaces, target.Namespace.Equal) {
		w.compiled, w.namespaces = network.NewPolicies(w.policies.List(), namespaces), namespaces
	}
	return w.compiled
}
