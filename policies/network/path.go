package network

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Waker returns a waker as policies see it, at those of these addresses that are known.
func Waker(ips [2]netip.Addr) Peer {
	return Peer{v1alpha1.WakerNamespace, labels.Set{"app.kubernetes.io/name": "turndown-waker"}, ips}
}

// Inputs are all that the way to any Service depends on.
type Inputs struct {
	Policies *Policies
	Signs    []Sign
	Cluster  *placement.Cluster
	Waker    Peer
	// WakerPorts is its whole range, since a Service may get any of them.
	WakerPorts Port
	// NamePods is true if the endpoints may name the waker's Pod.
	NamePods bool
}

// View judges Services.
type View struct {
	Inputs
	signs map[types.NamespacedName][]Sign
	// mentioning has the other signs, by what they mention.
	mentioning map[string][]Sign
	// confined has one pod for each kind of caller that an egress policy limits, by namespace.
	confined map[string][]caller
	// passing are those of them that may reach the waker, and shutOut the ingress controllers that the waker's own policy refuses.
	passing, shutOut []caller
}

type caller struct {
	pod *placement.Pod
	// refused has the policy that keeps it from the waker, if one does, under each reading of ipBlocks.
	refused [2]*Policy
}

// readings has the two ways in which network plugins read an ipBlock: most match pods by it, and Cilium never does.
var readings = [2]func(Peer) Peer{
	func(p Peer) Peer { return p },
	func(p Peer) Peer { return Peer{Namespace: p.Namespace, Labels: p.Labels} },
}

// NewView works out once what is the same for all Services.
func NewView(in Inputs) *View {
	v := &View{Inputs: in, signs: map[types.NamespacedName][]Sign{}, mentioning: map[string][]Sign{}, confined: map[string][]caller{}}
	slices.SortFunc(in.Signs, func(a, b Sign) int { return cmp.Compare(a.Why, b.Why) })
	for _, sign := range in.Signs {
		if sign.Mentions != "" {
			v.mentioning[sign.Mentions] = append(v.mentioning[sign.Mentions], sign)
		} else {
			v.signs[sign.Service] = append(v.signs[sign.Service], sign)
		}
	}
	note := func(why string) {
		v.signs[types.NamespacedName{}] = append(v.signs[types.NamespacedName{}], Sign{Effect: NoRejoin, Why: why})
	}
	if in.Policies.refusing(in.Waker, ingress, nil, in.WakerPorts) != nil {
		note("a NetworkPolicy keeps some callers from the waker")
		for _, pod := range in.Cluster.Select("", target.IsIngress) {
			if policy := in.Policies.refusing(in.Waker, ingress, new(PeerOf(pod)), in.WakerPorts); policy != nil {
				v.shutOut = append(v.shutOut, caller{pod, [2]*Policy{policy}})
			}
		}
	}
	for namespace, policies := range in.Policies.in {
		if namespace == in.Waker.Namespace || !slices.ContainsFunc(policies, func(p *Policy) bool { return p.isolates[egress] }) {
			continue
		}
		v.addCallers(namespace)
		if in.Cluster.Unknown != "" {
			note("an egress policy may keep a caller from the waker, and " + in.Cluster.Unknown)
		}
	}
	return v
}

func (v *View) addCallers(namespace string) {
	type kin struct {
		workload target.Ref
		labels   placement.Labels
	}
	seen := map[kin]bool{}
	for _, pod := range v.Cluster.PodsIn(namespace) {
		key := kin{pod.Workload(), pod.Labels}
		if pod.Terminating || seen[key] || v.Policies.refusing(PeerOf(pod), egress, nil, Port{First: 1, Last: 65535}) == nil {
			continue
		}
		seen[key] = true
		c := caller{pod: pod}
		for i, read := range readings {
			c.refused[i] = v.Policies.refusing(PeerOf(pod), egress, new(read(v.Waker)), v.WakerPorts)
		}
		v.confined[namespace] = append(v.confined[namespace], c)
		if c.refused[0] == nil {
			v.passing = append(v.passing, c)
		}
	}
}

// Backend is what is behind a Service, or will be after its wake.
type Backend struct {
	Pods []Peer
	// Numbers has the pods' number for each of the Service's ports, by its name there. Only a named targetPort needs it.
	Numbers map[string]int32
}

// Target returns the pods' port that one of the Service's leads to.
func (b Backend) Target(port ServicePort) Port {
	number := cmp.Or(port.Target.First, b.Numbers[port.Name])
	return Port{Name: port.Target.Name, First: number, Last: number}
}

// Path is what the waker can do for a Service.
type Path struct {
	// NoWake says why some caller's request would wake nothing, with the cure. Blocker is the NetworkPolicy, if one is the cause.
	NoWake  string
	Blocker types.NamespacedName
	// NoRejoin says why the waker must stay out of the Service while that is awake.
	NoRejoin string
	// Redirect names the ports on which it must keep away from the pods.
	Redirect []string
	// ToPods is true behind a cloud load balancer that sends straight to pods, and NamePod if the endpoints should name the waker's.
	ToPods, NamePod bool
}

// Judge takes the pods of the Service's namespace that sleep with it. Those need no way to wake it.
func (v *View) Judge(s *Service, backend Backend, sleepers []*placement.Pod) (path Path) {
	namespace := v.Policies.namespaces[s.Namespace]
	anyHas := func(has func(labels.Labels) bool) bool {
		return has(namespace) || slices.ContainsFunc(backend.Pods, func(pod Peer) bool { return has(pod.Labels) })
	}
	signs := slices.Concat(s.signs, v.signs[s.NamespacedName], v.signs[types.NamespacedName{Namespace: s.Namespace}])
	signs = append(signs, v.signs[types.NamespacedName{}]...)
	for _, value := range slices.Sorted(maps.Values(namespace)) {
		signs = append(signs, v.mentioning[value]...)
	}
	if anyHas(isMeshed) { // it may demand mutual TLS, and the waker has no identity
		signs = append(signs, Sign{Effect: Guarded, Why: "its pods are in a service mesh"})
	}
	for _, sign := range signs {
		v.weigh(&path, s, sign)
	}
	if s.Unfit != "" {
		return path
	}
	path.NamePod = v.NamePods && (path.ToPods || !anyHas(isAmbient)) // ambient mode ignores the port of an endpoint that names a pod
	guarded := slices.ContainsFunc(signs, func(sign Sign) bool { return sign.Effect == Guarded })
	for _, port := range s.Ports {
		barred := guarded
		for _, pod := range backend.Pods {
			if why := v.barrier(pod, backend.Target(port)); why != "" {
				barred, path.NoRejoin = true, cmp.Or(path.NoRejoin, why)
			}
			v.weighCallers(&path, pod, backend.Target(port), sleepers)
		}
		if barred {
			path.Redirect = append(path.Redirect, port.Name)
		}
	}
	return path
}

func (v *View) weigh(path *Path, s *Service, sign Sign) {
	var noWake, noRejoin string
	switch sign.Effect {
	case NoRejoin, Guarded:
		noRejoin = sign.Why
	case NoWake:
		noWake = sign.Why
	case ToPods:
		path.ToPods, noRejoin = true, sign.Why+" sends straight to its pods"
		if !v.NamePods {
			noWake = noRejoin + ", and ignores the waker: put an ingress controller behind it, or run the controller with --waker-target-ref"
		}
	case Routed:
		if s.Unfit != "" && len(s.Selector) > 0 {
			noWake = sign.Why + " leads to it, and " + s.Unfit + ": lead that to a Service with a cluster IP"
		}
	case MixesPorts:
		if len(s.Ports) > 1 && slices.ContainsFunc(s.Ports, func(port ServicePort) bool { return port.Target.Name == "" }) {
			noRejoin = sign.Why
		}
	}
	if s.Unfit == "" || sign.Effect == Routed {
		path.NoWake, path.NoRejoin = cmp.Or(path.NoWake, noWake), cmp.Or(path.NoRejoin, noRejoin)
	}
}

// barrier says why the waker must not connect to a pod: it could not, or it would do so for a caller who may not.
func (v *View) barrier(pod Peer, port Port) string {
	if policy := v.Policies.refusing(pod, ingress, nil, port); policy != nil {
		return "NetworkPolicy " + policy.Name + " guards its pods"
	}
	for i, read := range readings {
		to := read(pod)
		if v.Policies.refusing(v.Waker, egress, &to, port) != nil {
			return "a NetworkPolicy keeps the waker from its pods"
		}
		bypasses := func(c caller) bool {
			return c.refused[i] == nil && v.Policies.refusing(PeerOf(c.pod), egress, &to, port) != nil
		}
		if slices.ContainsFunc(v.passing, bypasses) {
			return "an egress policy lets a caller reach the waker and not its pods"
		}
	}
	return ""
}

// weighCallers looks for one who may connect to a pod and not to the waker.
func (v *View) weighCallers(path *Path, pod Peer, port Port, sleepers []*placement.Pod) {
	port.anyName = true
	weigh := func(c caller) {
		for i, read := range readings {
			if path.NoWake != "" || c.refused[i] == nil || !v.Policies.Allows(read(PeerOf(c.pod)), read(pod), port) {
				continue
			}
			name := "a NetworkPolicy of another namespace"
			if c.refused[i].Namespace == pod.Namespace {
				name = "NetworkPolicy " + c.refused[i].Name
			}
			why := name + " keeps one of its callers from the waker"
			path.NoRejoin = cmp.Or(path.NoRejoin, why)
			if !slices.Contains(sleepers, c.pod) {
				path.NoWake = fmt.Sprintf("%s: let that caller reach TCP %d-%d in namespace %s",
					why, v.WakerPorts.First, v.WakerPorts.Last, v.Waker.Namespace)
				path.Blocker = c.refused[i].NamespacedName
			}
		}
	}
	for _, namespace := range v.Policies.sendersTo(pod.Namespace, port) {
		for _, c := range v.confined[namespace] {
			weigh(c)
		}
	}
	for _, c := range v.shutOut {
		weigh(c)
	}
}

// PodsBehind returns one pod of each kind that a Service selects.
func (v *View) PodsBehind(s *Service) (peers []Peer) {
	seen := map[placement.Labels]bool{}
	for _, pod := range v.Pods(s) {
		if peer := PeerOf(pod); !seen[pod.Labels] {
			seen[pod.Labels], peer.IPs = true, cmp.Or(peer.IPs, v.Waker.IPs)
			peers = append(peers, peer)
		}
	}
	return peers
}

// StandIn returns a pod that does not run yet. It has the waker's address, since that is in the pods' network.
func (v *View) StandIn(namespace string, template labels.Set) Peer {
	return Peer{namespace, template, v.Waker.IPs}
}

// Pods lists those that a Service selects, and that are not terminating.
func (v *View) Pods(s *Service) []*placement.Pod {
	if len(s.Selector) == 0 {
		return nil
	}
	return v.Cluster.Select(s.Namespace, labels.ValidatedSetSelector(s.Selector).Matches)
}
