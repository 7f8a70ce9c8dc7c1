package ondemand

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

var services = corev1.SchemeGroupVersion.WithResource("services")

// service is what is kept of a Service.
type service struct {
	types.NamespacedName
	uid      types.UID
	selector map[string]string
	families []discoveryv1.AddressType
	// ports are those of TCP, without their numbers.
	ports []wakerapi.Port
	// unfit says why the waker cannot stand in for it, and partly why it can for only some of it.
	unfit, partly string
}

func trimService(obj runtime.Object) (*service, bool) {
	whole := obj.(*corev1.Service)
	spec := &whole.Spec
	s := &service{NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name}, uid: whole.UID, selector: spec.Selector}
	for _, family := range spec.IPFamilies {
		s.families = append(s.families, discoveryv1.AddressType(family))
	}
	for _, port := range spec.Ports {
		if port.Protocol != corev1.ProtocolTCP {
			s.partly = "its " + string(port.Protocol) + " ports have no connection to hold"
		} else if s.ports = append(s.ports, wakerapi.Port{Name: port.Name}); port.AppProtocol != nil {
			s.ports[len(s.ports)-1].AppProtocol = *port.AppProtocol
		}
	}
	switch {
	case spec.Type == corev1.ServiceTypeExternalName:
		s.unfit = "it is an ExternalName, which has no endpoints"
	case spec.ClusterIP == corev1.ClusterIPNone:
		s.unfit = "it is headless, so its clients dial the pods' own ports"
	case len(spec.Selector) == 0:
		s.unfit = "it has no selector, so its endpoints are someone else's to set"
	case len(s.ports) == 0:
		s.unfit = s.partly
	case spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal || ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		s.partly = "its traffic policy is Local, so only the nodes that run a waker lead to one"
	}
	return s, whole.DeletionTimestamp == nil
}

// cluster is the caches, arranged for one pass.
type cluster struct {
	servicesIn map[string][]*service
	ours       map[types.NamespacedName]*wakerapi.Slice
	// serving are the Services that have a ready endpoint of their own.
	serving sets.Set[types.NamespacedName]
	wakers  map[discoveryv1.AddressType][]wakerapi.Endpoint
	// wakerPorts is zero until a waker has said which it has.
	wakerPorts wakerapi.PortRange
	// withPolicy are the namespaces that have a NetworkPolicy. It is nil while that is unknown.
	withPolicy sets.Set[string]
}

func (p *pass) readCluster() {
	p.cluster = cluster{
		servicesIn: map[string][]*service{}, ours: map[types.NamespacedName]*wakerapi.Slice{},
		serving: sets.New[types.NamespacedName](), wakers: map[discoveryv1.AddressType][]wakerapi.Endpoint{},
	}
	for _, s := range p.services.List() {
		p.servicesIn[s.Namespace] = append(p.servicesIn[s.Namespace], s)
	}
	for _, slice := range p.slices.List() {
		switch ready := slice.Ready(); {
		case slice.Ours != nil:
			p.ours[types.NamespacedName{Namespace: slice.Ours.Namespace, Name: slice.Ours.Name}] = slice
			for _, port := range slice.Ports {
				p.ports.hold(servicePort{slice.Service, port.Name}, port.Number, p.now)
			}
		case len(ready) == 0:
		case slice.Service == wakerapi.WakerService:
			p.wakers[slice.Family] = append(p.wakers[slice.Family], ready...)
		default:
			p.serving.Insert(slice.Service)
		}
	}
	p.ports.expire(p.now)
	for family, wakers := range p.wakers {
		slices.SortFunc(wakers, func(a, b wakerapi.Endpoint) int { return cmp.Compare(a.Address, b.Address) })
		p.wakers[family] = slices.CompactFunc(wakers, func(a, b wakerapi.Endpoint) bool { return a.Address == b.Address })
	}
	lease, _ := p.Store.Inputs().Leases().Get(types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: wakerapi.PortsLease})
	p.wakerPorts, _ = wakerapi.ReadPorts(lease)
	if listed, err := p.guarded.Status(); listed && err == nil {
		p.withPolicy = sets.New(p.guarded.List()...)
	}
}
