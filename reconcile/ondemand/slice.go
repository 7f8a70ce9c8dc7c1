package ondemand

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// A slice's name starts with its Service's, or ingress-nginx would ignore it. No Service's name has a dot.
const suffix, suffixV6 = "-turndown", "-turndown.v6"

// unreached is why a waker that answers cannot rejoin a Service.
const unreached = "it cannot connect to the pods"

func sliceName(service types.NamespacedName, family discoveryv1.AddressType) types.NamespacedName {
	if family == discoveryv1.AddressTypeIPv6 {
		return types.NamespacedName{Namespace: service.Namespace, Name: service.Name + suffixV6}
	}
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name + suffix}
}

func isOurSlice(name types.NamespacedName) bool {
	return strings.HasSuffix(name.Name, suffix) || strings.HasSuffix(name.Name, suffixV6)
}

// place works towards a slice for each of a Service's address families.
// Once that has settled, why says what keeps it from leading to a waker.
func (p *pass) place(s *service, config wakerapi.ServiceConfig) (settled bool, why string) {
	if p.wakerPorts == (wakerapi.PortRange{}) {
		return true, "no waker has written the Lease " + wakerapi.PortsLease
	}
	var ports []wakerapi.Port
	for _, port := range s.Ports {
		number, err := p.ports.allot(servicePort{s.NamespacedName, port.Name}, p.wakerPorts, p.now)
		if err != nil {
			return true, err.Error()
		}
		ports = append(ports, wakerapi.Port{Name: port.Name, AppProtocol: port.AppProtocol, Number: number})
	}
	settled, why = true, "no waker has an address of its IP family"
	tried := false
	for _, family := range s.Families {
		if len(p.wakers[discoveryv1.AddressType(family)]) == 0 {
			continue
		}
		done, failure := p.placeFamily(s, discoveryv1.AddressType(family), ports, config)
		if !tried || failure == "" {
			why = failure
		}
		settled, tried = settled && done, true
	}
	return settled, why
}

// placeFamily first writes a slice without endpoints, from which the wakers learn to listen. Each is added when it answers there.
func (p *pass) placeFamily(
	s *service, family discoveryv1.AddressType, ports []wakerapi.Port, config wakerapi.ServiceConfig,
) (bool, string) {
	name := sliceName(s.NamespacedName, family)
	p.kept.Insert(name)
	live := p.ours[name]
	wanted := newSlice(s, family, ports, live)
	setConfig(wanted, config)
	var wakers []wakerapi.Endpoint
	var failure error
	if live != nil && slices.Equal(live.Ports, ports) {
		wakers, failure = p.answering(s, live, config.State == wakerapi.Awake)
		for _, waker := range wakers {
			wanted.Endpoints = append(wanted.Endpoints, newEndpoint(waker, s.path.NamePod))
		}
		wanted.Endpoints = append(wanted.Endpoints, p.terminating(live, wakers)...)
	}
	switch {
	case !same(wanted, live):
		if err := p.write(wanted); err != nil {
			return true, "its EndpointSlice cannot be written: " + err.Error()
		}
		return false, ""
	case len(wakers) > 0 || failure == nil:
		return len(wakers) > 0, ""
	case errors.Is(failure, wakerapi.ErrUnreached):
		return true, unreached
	}
	return true, fmt.Sprintf("no waker answers the controller on port %d: see turndown doctor", ports[0].Number)
}

// answering lists the wakers that serve a slice, and with reach only those that can pass connections on.
// There is no failure while a first probe is under way.
func (p *pass) answering(s *service, live *wakerapi.Slice, reach bool) (wakers []wakerapi.Endpoint, failure error) {
	probing := false
	for _, waker := range p.wakers[live.Family] {
		i := slices.IndexFunc(live.Endpoints, func(e wakerapi.Endpoint) bool { return e.Address == waker.Address })
		if i >= 0 && (!reach || live.Endpoints[i].Ready) {
			wakers = append(wakers, waker)
			continue
		}
		last, ended := p.probe(live, waker.Address, reach)
		if ended && last.err == nil {
			wakers = append(wakers, waker)
		}
		probing, failure = probing || !ended, cmp.Or(failure, last.err)
		if last.failures == 2 && errors.Is(last.err, syscall.ECONNREFUSED) && len(live.Endpoints) == 0 {
			for _, port := range live.Ports { // something else may have one of them
				p.ports.giveUp(servicePort{s.NamespacedName, port.Name})
			}
		}
	}
	if probing {
		return wakers, nil
	}
	return wakers, failure
}

// terminating returns a slice's endpoints as ones that take no new connection, less those that stay and those whose waker has gone.
func (p *pass) terminating(live *wakerapi.Slice, staying []wakerapi.Endpoint) (endpoints []discoveryv1.Endpoint) {
	for _, listed := range live.Endpoints {
		is := func(waker wakerapi.Endpoint) bool { return waker.Address == listed.Address }
		if !slices.ContainsFunc(staying, is) && (p.leaving.Has(listed.Address) || slices.ContainsFunc(p.wakers[live.Family], is)) {
			listed.Ready = false
			endpoints = append(endpoints, newEndpoint(listed, true))
		}
	}
	return endpoints
}

// newSlice has neither endpoints nor a config.
func newSlice(s *service, family discoveryv1.AddressType, ports []wakerapi.Port, live *wakerapi.Slice) *discoveryv1.EndpointSlice {
	name := sliceName(s.NamespacedName, family)
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, AddressType: family}
	if live != nil {
		slice = live.Ours.DeepCopy()
	}
	// None of the Service's own labels is copied, since Argo CD tracks objects by them.
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelServiceName, s.Name)
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelManagedBy, wakerapi.ManagedBy)
	slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: s.Name, UID: s.UID, Controller: new(true)}}
	slice.Ports, slice.Endpoints = nil, nil
	for _, port := range ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
			Name: &port.Name, Port: &port.Number, Protocol: new(corev1.ProtocolTCP), AppProtocol: unlessEmpty(port.AppProtocol),
		})
	}
	return slice
}

func setConfig(slice *discoveryv1.EndpointSlice, config wakerapi.ServiceConfig) {
	metav1.SetMetaDataAnnotation(&slice.ObjectMeta, wakerapi.OrdersAnnotation, config.Encode())
}

func same(wanted *discoveryv1.EndpointSlice, live *wakerapi.Slice) bool {
	return live != nil && equality.Semantic.DeepEqual(wanted, live.Ours)
}

func newEndpoint(waker wakerapi.Endpoint, namePod bool) discoveryv1.Endpoint {
	// Traefik skips an endpoint whose conditions are unset, and a proxy that prefers its own zone one that has none.
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{waker.Address}, NodeName: unlessEmpty(waker.Node), Zone: unlessEmpty(waker.Zone),
		Conditions: discoveryv1.EndpointConditions{Ready: new(waker.Ready), Serving: new(true), Terminating: new(!waker.Ready)},
	}
	if namePod && waker.Pod != "" {
		endpoint.TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: v1alpha1.WakerNamespace, Name: waker.Pod}
	}
	return endpoint
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
