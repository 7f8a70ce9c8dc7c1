package ondemand

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// cluster is the caches, arranged for one pass.
type cluster struct {
	servicesIn map[string][]*network.Service
	// ours has our slices by their names, and own all others by their Services'.
	ours map[types.NamespacedName]*wakerapi.Slice
	own  map[types.NamespacedName][]*wakerapi.Slice
	// wakers are ready, and leaving has the addresses of those that are not.
	wakers  map[discoveryv1.AddressType][]wakerapi.Endpoint
	leaving sets.Set[string]
	// justFinished has the addresses of the pods that have just run to their end, by namespace.
	justFinished map[string][]netip.Addr
	// wakerPorts is zero until a waker has said which it has.
	wakerPorts wakerapi.PortRange
	network    *network.View
	// unlisted names what that view lacks for now.
	unlisted string
}

func (p *pass) readCluster() {
	p.cluster = cluster{
		servicesIn: map[string][]*network.Service{}, ours: map[types.NamespacedName]*wakerapi.Slice{},
		own: map[types.NamespacedName][]*wakerapi.Slice{}, wakers: map[discoveryv1.AddressType][]wakerapi.Endpoint{}, leaving: sets.New[string](),
	}
	for _, s := range p.watches.services.List() {
		p.servicesIn[s.Namespace] = append(p.servicesIn[s.Namespace], s)
	}
	p.justFinished = map[string][]netip.Addr{}
	for _, pod := range p.watches.finished.List() {
		if namespace := pod.Workload.Namespace; p.watches.onDemand.Load().Has(namespace) && !p.passed(pod.At.Add(addressKept)) {
			p.justFinished[namespace] = append(p.justFinished[namespace], pod.IPs...)
		}
	}
	for _, slice := range p.watches.slices.List() {
		switch {
		case slice.Ours != nil:
			p.ours[types.NamespacedName{Namespace: slice.Ours.Namespace, Name: slice.Ours.Name}] = slice
			for _, port := range slice.Ports {
				p.ports.hold(servicePort{slice.Service, port.Name}, port.Number, p.now)
			}
		case slice.Service == wakerapi.WakerService:
			for _, waker := range slice.Endpoints {
				if waker.Ready {
					p.wakers[slice.Family] = append(p.wakers[slice.Family], waker)
				} else {
					p.leaving.Insert(waker.Address)
				}
			}
		default:
			p.own[slice.Service] = append(p.own[slice.Service], slice)
		}
	}
	p.ports.expire(p.now)
	for family, wakers := range p.wakers {
		slices.SortFunc(wakers, func(a, b wakerapi.Endpoint) int { return cmp.Compare(a.Address, b.Address) })
		p.wakers[family] = slices.CompactFunc(wakers, func(a, b wakerapi.Endpoint) bool { return a.Address == b.Address })
	}
	lease, _ := p.Store.Inputs().Leases().Get(types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: wakerapi.PortsLease})
	p.wakerPorts, _ = wakerapi.ReadPorts(lease)
}

// readNetwork reports whether all that it needs has been listed, or refused.
func (p *pass) readNetwork() bool {
	read, running := p.watches.read(), p.Store.Cluster()
	p.unlisted = read.unknown
	if read.listing || running.Listing {
		return false
	}
	var addresses [2]netip.Addr
	for i, family := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
		if wakers := p.wakers[family]; len(wakers) > 0 {
			addresses[i], _ = netip.ParseAddr(wakers[0].Address)
		}
	}
	ports := cmp.Or(p.wakerPorts, wakerapi.DefaultPorts)
	p.network = network.NewView(network.Inputs{
		Policies: p.watches.networkPolicies(p.evaluation.Config.Inputs.Namespaces), Signs: read.signs, Cluster: running,
		Waker: network.Waker(addresses), WakerPorts: network.Port{First: ports.First, Last: ports.Last}, NamePods: p.NamePods,
	})
	return true
}

// service is a Service in front of on-demand workloads, as one pass finds it.
type service struct {
	*network.Service
	*history
	behind []evaluate.OnDemandWorkload
	path   network.Path
	// uncovered says why the waker does not stand in for it.
	uncovered string
	// ready has the addresses of its own ready endpoints.
	ready sets.Set[string]
	// portless has those that it selects and does not lead to, as they have none of its named ports.
	portless sets.Set[string]
	// lacksPort is true if one of its ports has no ready endpoint, and partlyUp while that is still part of its wake.
	lacksPort, partlyUp bool
	// live are our slices for it.
	live []*wakerapi.Slice
}

// history is what earlier passes saw of a Service. A new leader starts without it, and so only waits longer.
type history struct {
	// backend is kept through a sleep, or a Service could be judged fit to sleep while awake, and unfit while asleep.
	backend network.Backend
	// servedAt is when it last had a ready endpoint of its own, and servingAt since when it has had one that will stay.
	servedAt, servingAt time.Time
	// leadingAt is since when it has led to a waker, and wakingAt since when it has waited for its wake.
	leadingAt, wakingAt time.Time

	// going is true while its pods are being taken away, and ending has those that are still ready.
	// They count as staying from trustAt, since a sleep that is undone at once may leave them be.
	going   bool
	ending  sets.Set[string]
	trustAt time.Time

	// noRejoin is why the last rejoin failed.
	noRejoin string
}

// findServices lists those that a sleep of the namespace would leave without pods, by name.
func (p *pass) findServices(n *namespace) (found []*service) {
	all, ports := p.servicesIn[n.name], 0
	slices.SortFunc(all, func(a, b *network.Service) int { return cmp.Compare(a.Name, b.Name) })
	for _, whole := range all {
		behind := slices.DeleteFunc(slices.Clone(n.workloads), func(w evaluate.OnDemandWorkload) bool { return !w.IsWokenBy(whole.Selector) })
		if len(behind) == 0 && len(whole.Selector) > 0 {
			continue
		}
		s := &service{Service: whole, history: cmp.Or(p.histories[whole.UID], &history{}), behind: behind, uncovered: whole.Unfit}
		p.seen[s.UID] = s.history
		if s.uncovered == "" && ports+len(s.Ports) > maxPorts {
			s.uncovered = fmt.Sprintf("a namespace may have %d of the waker's ports", maxPorts)
		} else if s.uncovered == "" {
			ports += len(s.Ports)
		}
		p.readEndpoints(s)
		s.path = p.network.Judge(whole, s.backend, n.sleepers)
		p.follow(s)
		found = append(found, s)
	}
	return found
}

func (p *pass) readEndpoints(s *service) {
	for _, family := range s.Families {
		if slice := p.ours[sliceName(s.NamespacedName, discoveryv1.AddressType(family))]; slice != nil {
			s.live = append(s.live, slice)
		}
	}
	if pods := p.network.PodsBehind(s.Service); len(pods) > 0 {
		s.backend.Pods = pods
	} else if len(s.backend.Pods) == 0 {
		for _, w := range s.behind {
			s.backend.Pods = append(s.backend.Pods, p.network.StandIn(s.Namespace, labels.Merge(w.PodLabels, s.Selector)))
		}
	}
	s.ready, s.portless = sets.New[string](), sets.New[string]()
	numbers, served := map[string]int32{}, map[string]int32{}
	for _, slice := range p.own[s.NamespacedName] {
		maps.Copy(numbers, slice.Numbers())
		for _, endpoint := range slice.Ready() {
			if len(slice.Ports) == 0 && len(s.Ports) > 0 {
				s.portless.Insert(endpoint.Address)
			} else {
				s.ready.Insert(endpoint.Address)
			}
		}
		if len(slice.Ready()) > 0 {
			maps.Copy(served, slice.Numbers())
		}
	}
	if len(numbers) > 0 {
		s.backend.Numbers = numbers
	}
	s.lacksPort = len(served) < len(s.Ports)
}
