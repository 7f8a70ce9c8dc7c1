package ondemand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// probeTimeout is how long a waker has to see a slice and to listen.
const probeTimeout = 10 * time.Second

var (
	probeAgain = backoff.Exponential{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	probeRetry = backoff.Exponential{First: 2 * time.Second, Max: time.Minute}
)

// probeKey is one waker on the ports of one slice.
type probeKey struct {
	slice          types.UID
	address, ports string
	reach          bool
}

// probeResult is how a probe ended.
type probeResult struct {
	err      error
	failures int
	retryAt  time.Time
}

// sliceName starts with the Service's, or ingress-nginx would ignore the slice.
func sliceName(s *service, family discoveryv1.AddressType) types.NamespacedName {
	name := s.Name + "-turndown"
	if family == discoveryv1.AddressTypeIPv6 {
		name += ".v6" // no Service's name has a dot
	}
	return types.NamespacedName{Namespace: s.Namespace, Name: name}
}

// stateOf returns the state in a Service's slices, or nothing if it has none.
func (p *pass) stateOf(s *service) wakerapi.State {
	for _, family := range s.families {
		if slice := p.ours[sliceName(s, family)]; slice != nil {
			return slice.ServiceConfig.State
		}
	}
	return ""
}

// place works towards a slice for each of a Service's address families. Once that has settled, why says what keeps it from leading to a waker.
func (p *pass) place(s *service, serviceConfig wakerapi.ServiceConfig) (settled bool, why string) {
	if p.wakerPorts == (wakerapi.PortRange{}) {
		return true, "no waker has written the Lease " + wakerapi.PortsLease
	}
	ports := slices.Clone(s.ports)
	for i := range ports {
		var free bool
		if ports[i].Number, free = p.ports.allot(servicePort{s.NamespacedName, ports[i].Name}, p.wakerPorts, p.now); !free {
			return true, "all of the waker's ports are taken: widen its --ports"
		}
	}
	settled, why = true, "no waker has an address of its IP family"
	tried := false
	for _, family := range s.families {
		if len(p.wakers[family]) == 0 {
			continue
		}
		done, failure := p.placeFamily(s, family, ports, serviceConfig)
		if settled = settled && done; !tried || failure == "" {
			tried, why = true, failure
		}
	}
	return settled, why
}

// placeFamily first writes a slice without endpoints, from which the wakers learn to listen. Each is added when it answers there.
func (p *pass) placeFamily(s *service, family discoveryv1.AddressType, ports []wakerapi.Port, serviceConfig wakerapi.ServiceConfig) (settled bool, why string) {
	name := sliceName(s, family)
	p.kept.Insert(name)
	live := p.ours[name]
	var wakers []wakerapi.Endpoint
	var probing bool
	var failure error
	if live != nil && slices.Equal(live.Ports, ports) {
		for _, waker := range p.wakers[family] {
			if slices.ContainsFunc(live.Endpoints, func(e wakerapi.Endpoint) bool { return e.Address == waker.Address }) {
				wakers = append(wakers, waker)
			} else if last, ended := p.probe(live, waker.Address, serviceConfig.State == wakerapi.Awake); !ended {
				probing = true
			} else if last.err == nil {
				wakers = append(wakers, waker)
			} else if failure = last.err; last.failures == 2 && errors.Is(failure, syscall.ECONNREFUSED) && len(live.Endpoints) == 0 {
				for _, port := range ports { // something else may have one of them
					p.ports.giveUp(servicePort{s.NamespacedName, port.Name})
				}
			}
		}
	}
	wanted := p.build(s, name, family, ports, wakers, serviceConfig, live)
	if live == nil || !equality.Semantic.DeepEqual(wanted, live.Ours) {
		if err := p.write(wanted); err != nil {
			return true, "its EndpointSlice cannot be written: " + err.Error()
		}
		return false, ""
	}
	if len(wakers) == 0 && failure != nil && !probing {
		return true, fmt.Sprintf("no waker answers the controller on port %d: see turndown doctor", ports[0].Number)
	}
	return len(wakers) > 0, ""
}

func (p *pass) build(s *service, name types.NamespacedName, family discoveryv1.AddressType, ports []wakerapi.Port, wakers []wakerapi.Endpoint, serviceConfig wakerapi.ServiceConfig, live *wakerapi.Slice) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, AddressType: family}
	if live != nil {
		slice = live.Ours.DeepCopy()
	}
	// None of the Service's own labels is copied, since Argo CD tracks objects by them.
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelServiceName, s.Name)
	metav1.SetMetaDataLabel(&slice.ObjectMeta, discoveryv1.LabelManagedBy, wakerapi.ManagedBy)
	metav1.SetMetaDataAnnotation(&slice.ObjectMeta, wakerapi.OrdersAnnotation, serviceConfig.Encode())
	slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: s.Name, UID: s.uid, Controller: new(true)}}
	slice.Ports, slice.Endpoints = nil, nil
	for _, port := range ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Number, Protocol: new(corev1.ProtocolTCP), AppProtocol: unlessEmpty(port.AppProtocol)})
	}
	for _, waker := range wakers {
		// Traefik skips an endpoint whose conditions are unset.
		endpoint := discoveryv1.Endpoint{
			Addresses: []string{waker.Address}, NodeName: unlessEmpty(waker.Node),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
		}
		if p.NamePods && waker.Pod != "" {
			endpoint.TargetRef = &corev1.ObjectReference{Kind: "Pod", Namespace: v1alpha1.WakerNamespace, Name: waker.Pod}
		}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}

func unlessEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// probe returns how the last probe of a waker ended, if one has, and starts the next when that is due.
func (p *pass) probe(slice *wakerapi.Slice, address string, reach bool) (last probeResult, ended bool) {
	key := probeKey{slice.Ours.UID, address, fmt.Sprint(slice.Ports), reach}
	p.probed.Insert(key)
	if last, ended = p.answers[key]; ended && (last.err == nil || p.now.Before(last.retryAt)) {
		p.lookAgainAt(last.retryAt)
		return last, true
	}
	ctx := p.ctx
	p.probes.start(key, func() error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		var err error
		for _, port := range slice.Ports {
			err = cmp.Or(err, probeUntilAnswered(ctx, net.JoinHostPort(address, strconv.Itoa(int(port.Number))), key))
		}
		return err
	})
	return last, ended
}

// probeUntilAnswered waits for the network and for another process, so it goes by the real clock.
func probeUntilAnswered(ctx context.Context, address string, key probeKey) (err error) {
	for tries := 0; backoff.Sleep(ctx, clock.RealClock{}, probeAgain.After(tries)); tries++ {
		latest := wakerapi.Probe(ctx, address, key.slice, key.reach)
		if latest == nil {
			return nil
		}
		if err == nil || ctx.Err() == nil {
			err = latest
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (p *pass) collectProbes() {
	for key, err := range p.probes.collect() {
		result := probeResult{}
		if err != nil {
			failures := p.answers[key].failures + 1
			if result = (probeResult{err, failures, p.now.Add(probeRetry.After(failures))}); failures == 1 {
				log.FromContext(p.ctx).Error(err, "A waker is left out of a Service until it answers", "waker", key.address)
			}
		}
		p.answers[key] = result
	}
}
