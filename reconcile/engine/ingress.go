package engine

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// albTargetType is `ip` where an AWS load balancer sends to pods. A Service's value holds over its Ingress's.
const albTargetType = "alb.ingress.kubernetes.io/target-type"

// albActionService finds the Services that an AWS action forwards to, which only an annotation names.
var albActionService = regexp.MustCompile(`(?i)"serviceName"\s*:\s*"([^"]+)"`)

// ingress is what is kept of an Ingress.
type ingress struct {
	types.NamespacedName
	services, addresses []string
	targetType          string
}

// balancer is what is kept of a Service that is a load balancer, or was until it fell asleep.
type balancer struct {
	types.NamespacedName
	selector   labels.Set
	addresses  []string
	targetType string
	// endpointGroups is true where GKE's Ingresses send to its pods.
	endpointGroups bool
}

// watchIngresses makes Ingresses no source of the sleep blocker: without the right to list them, only load balancers stay awake.
func (w *Watcher) watchIngresses() {
	changed := func(name types.NamespacedName) {
		if name.Name == "" { // the first evaluation may be waiting for this list
			w.invalidate()
		} else {
			w.invalidateSoon()
		}
	}
	w.ingresses = cache.New(w.caches, cache.Options[ingress]{
		Resource: networkingv1.SchemeGroupVersion.WithResource("ingresses"), Trim: trimIngress, OnChange: changed, Clock: w.clock,
		Equal: func(a, b ingress) bool { return reflect.DeepEqual(a, b) },
	})
	w.balancers = watch(w, cache.Options[balancer]{
		Resource: services, Trim: trimBalancer, OnChange: changed,
		Equal: func(a, b balancer) bool { return reflect.DeepEqual(a, b) },
	})
}

func (w *Watcher) ingressesAnswered() bool {
	listed, err := w.ingresses.Status()
	return listed || apierrors.IsForbidden(err)
}

func trimIngress(obj runtime.Object) (ingress, bool) {
	whole := obj.(*networkingv1.Ingress)
	named := sets.New(network.Backends(whole)...)
	kept := ingress{NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name}}
	for _, action := range sets.List(named) {
		for _, match := range albActionService.FindAllStringSubmatch(whole.Annotations["alb.ingress.kubernetes.io/actions."+action], -1) {
			named.Insert(match[1])
		}
	}
	for _, address := range whole.Status.LoadBalancer.Ingress {
		kept.addresses = append(kept.addresses, address.IP, address.Hostname)
	}
	kept.services, kept.targetType = sets.List(named), whole.Annotations[albTargetType]
	return kept, true
}

func trimBalancer(obj runtime.Object) (balancer, bool) {
	whole := obj.(*corev1.Service)
	if whole.Spec.Type != corev1.ServiceTypeLoadBalancer && whole.Annotations[v1alpha1.SavedAnnotation] == "" {
		return balancer{}, false
	}
	var groups struct{ Ingress bool }
	_ = json.Unmarshal([]byte(whole.Annotations["cloud.google.com/neg"]), &groups) // GKE makes none for what it cannot read
	kept := balancer{
		NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name},
		selector:       whole.Spec.Selector, targetType: whole.Annotations[albTargetType], endpointGroups: groups.Ingress,
	}
	for _, address := range whole.Status.LoadBalancer.Ingress {
		kept.addresses = append(kept.addresses, address.IP, address.Hostname)
	}
	return kept, true
}

// ingressBackends lists the load balancers whose node ports an Ingress may use and, for onDemand, those at which Ingresses are served.
func (w *Watcher) ingressBackends(schedules []*v1alpha1.TurndownSchedule) []target.Backend {
	listed, _ := w.ingresses.Status()
	onDemand := slices.ContainsFunc(schedules, func(s *v1alpha1.TurndownSchedule) bool {
		return s.Spec.OnDemand != nil && !s.Spec.Disabled && !s.Spec.DryRun
	})
	return ingressBackends(w.ingresses.List(), listed, w.balancers.List(), onDemand)
}

func ingressBackends(ingresses []ingress, listed bool, balancers []balancer, onDemand bool) (backends []target.Backend) {
	if len(balancers) == 0 {
		return nil
	}
	naming, addresses := map[types.NamespacedName][]ingress{}, sets.New[string]()
	for _, route := range ingresses {
		addresses.Insert(route.addresses...)
		for _, name := range route.services {
			service := types.NamespacedName{Namespace: route.Namespace, Name: name}
			naming[service] = append(naming[service], route)
		}
	}
	addresses.Delete("")
	for _, b := range balancers {
		add := func(serves string, pods labels.Set) {
			backends = append(backends, target.Backend{Namespace: b.Namespace, Name: b.Name, Selector: pods, Serves: serves})
		}
		var users []string
		for _, route := range naming[b.NamespacedName] {
			if !b.endpointGroups && cmp.Or(b.targetType, route.targetType) != "ip" {
				users = append(users, route.Name)
			}
		}
		switch {
		case !listed:
			add(target.UnknownIngress, nil)
		case onDemand && addresses.HasAny(b.addresses...):
			add(target.AllIngresses, b.selector)
		case len(users) > 0:
			add("Ingress/"+slices.Min(users), nil) // its pods may sleep
		}
	}
	slices.SortFunc(backends, func(a, b target.Backend) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return backends
}
