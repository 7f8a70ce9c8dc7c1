package network

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Service is what is kept of a Service.
type Service struct {
	types.NamespacedName
	UID      types.UID
	Selector labels.Set
	Families []corev1.IPFamily
	// Ports are those of TCP.
	Ports []ServicePort
	// Unfit says why the waker cannot stand in for it, and Partly why it can for only some of it.
	Unfit, Partly string

	signs []Sign
}

// ServicePort has the Service's name for a port, and the pods' port that it leads to.
type ServicePort struct {
	Name, AppProtocol string
	Target            Port
}

// NewService trims a Service.
func NewService(whole *corev1.Service) *Service {
	spec := &whole.Spec
	s := &Service{
		NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name},
		UID:            whole.UID, Selector: spec.Selector, Families: spec.IPFamilies,
	}
	for _, port := range spec.Ports {
		if port.Protocol != corev1.ProtocolTCP {
			s.Partly = "its " + string(port.Protocol) + " ports have no connection to hold"
			continue
		}
		target := Port{Name: port.TargetPort.StrVal, First: port.TargetPort.IntVal, Last: port.TargetPort.IntVal}
		s.Ports = append(s.Ports, ServicePort{port.Name, ptr.Deref(port.AppProtocol, ""), target})
	}
	sign := func(effect Effect, why string) {
		s.signs = append(s.signs, Sign{Service: s.NamespacedName, Effect: effect, Why: why})
	}
	switch {
	case spec.Type == corev1.ServiceTypeExternalName:
		s.Unfit = "it is an ExternalName, which has no endpoints"
	case spec.ClusterIP == corev1.ClusterIPNone:
		s.Unfit = "it is headless, so its clients dial the pods' own ports"
	case len(spec.Selector) == 0:
		s.Unfit = "it has no selector, so its endpoints are someone else's to set"
	case len(s.Ports) == 0:
		s.Unfit = s.Partly
	case spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		s.Partly = "its traffic policy is Local, so only the nodes that run a waker lead to one"
		sign(NoRejoin, "its traffic policy is Local")
	}
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		sign(NoRejoin, "it has session affinity")
	}
	if isSticky(whole.Annotations) {
		sign(NoRejoin, "it has sticky sessions")
	}
	if whole.Annotations["cloud.google.com/neg-status"] != "" {
		sign(ToPods, "a Google load balancer")
	}
	return s
}
