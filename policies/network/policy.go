// Package network judges the way from a Service's callers to its pods by way of the waker:
// what NetworkPolicies, meshes and front ends make of one more endpoint that is not one of those pods.
package network

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Peer is a pod at one end of a connection.
type Peer struct {
	Namespace string
	Labels    labels.Labels
	// IPs are zero where they are not known. No ipBlock matches those.
	IPs [2]netip.Addr
}

// PeerOf returns what policies read of a pod.
func PeerOf(pod *placement.Pod) Peer { return Peer{pod.Namespace, pod.Labels, pod.IPs} }

// Port is a TCP port of a pod, or a range of them. A port may be known only by its name, or only by its number.
type Port struct {
	Name        string
	First, Last int32
	// anyName lets every name stand for it, if it has none.
	anyName bool
}

type direction int

const (
	ingress direction = iota
	egress
)

// Policy is a NetworkPolicy, compiled.
type Policy struct {
	types.NamespacedName
	pods     labels.Selector
	isolates [2]bool
	rules    [2][]rule
}

// rule admits every peer if it has none, and every port if it has none.
type rule struct {
	peers []rulePeer
	ports []networkingv1.NetworkPolicyPort
}

// rulePeer has either a block or pods. Without namespaces, those are in the policy's own.
type rulePeer struct {
	namespaces, pods labels.Selector
	block            netip.Prefix
	except           []netip.Prefix
}

// NewPolicy compiles one that the API server has validated and defaulted.
func NewPolicy(whole *networkingv1.NetworkPolicy) *Policy {
	p := &Policy{NamespacedName: types.NamespacedName{Namespace: whole.Namespace, Name: whole.Name}, pods: compile(&whole.Spec.PodSelector)}
	p.isolates[ingress] = slices.Contains(whole.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
	p.isolates[egress] = slices.Contains(whole.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	for _, in := range whole.Spec.Ingress {
		p.rules[ingress] = append(p.rules[ingress], newRule(in.From, in.Ports))
	}
	for _, out := range whole.Spec.Egress {
		p.rules[egress] = append(p.rules[egress], newRule(out.To, out.Ports))
	}
	return p
}

func newRule(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) rule {
	r := rule{ports: ports, peers: make([]rulePeer, len(peers))}
	for i, peer := range peers {
		if peer.IPBlock != nil {
			r.peers[i].block, _ = netip.ParsePrefix(peer.IPBlock.CIDR) // the zero one contains nothing
			for _, cidr := range peer.IPBlock.Except {
				except, _ := netip.ParsePrefix(cidr)
				r.peers[i].except = append(r.peers[i].except, except)
			}
			continue
		}
		r.peers[i].pods = compile(cmp.Or(peer.PodSelector, &metav1.LabelSelector{}))
		if peer.NamespaceSelector != nil {
			r.peers[i].namespaces = compile(peer.NamespaceSelector)
		}
	}
	return r
}

func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

// Policies says what a cluster's NetworkPolicies allow. It is not safe for concurrent use.
type Policies struct {
	in         map[string][]*Policy
	namespaces map[string]labels.Set
	// senders remembers the answers of sendersTo.
	senders map[destination][]string
}

type destination struct {
	namespace string
	port      Port
}

// NewPolicies sorts the policies, so that no answer depends on their order.
func NewPolicies(policies []*Policy, namespaces []target.Namespace) *Policies {
	p := &Policies{in: map[string][]*Policy{}, namespaces: map[string]labels.Set{}, senders: map[destination][]string{}}
	slices.SortFunc(policies, func(a, b *Policy) int { return cmp.Compare(a.Name, b.Name) })
	for _, policy := range policies {
		p.in[policy.Namespace] = append(p.in[policy.Namespace], policy)
	}
	for _, namespace := range namespaces {
		p.namespaces[namespace.Name] = namespace.Labels
	}
	return p
}

// Allows reports whether the policies on both sides let one pod connect to another.
func (p *Policies) Allows(from, to Peer, port Port) bool {
	return p.refusing(from, egress, &to, port) == nil && p.refusing(to, ingress, &from, port) == nil
}

// refusing returns a policy that isolates a pod in one direction, unless there is a rule for the peer. A nil peer stands for everyone.
func (p *Policies) refusing(own Peer, d direction, peer *Peer, port Port) (isolating *Policy) {
	for _, policy := range p.in[own.Namespace] {
		if !policy.isolates[d] || !policy.pods.Matches(own.Labels) {
			continue
		}
		isolating = cmp.Or(isolating, policy)
		for _, r := range policy.rules[d] {
			if r.hasPort(port) && (len(r.peers) == 0 || peer != nil && p.hasPeer(r, own.Namespace, *peer)) {
				return nil
			}
		}
	}
	return isolating
}

func (p *Policies) hasPeer(r rule, home string, peer Peer) bool {
	return slices.ContainsFunc(r.peers, func(candidate rulePeer) bool {
		if candidate.pods != nil {
			return p.hasNamespace(candidate, home, peer.Namespace) && candidate.pods.Matches(peer.Labels)
		}
		return slices.ContainsFunc(peer.IPs[:], func(ip netip.Addr) bool {
			return candidate.block.Contains(ip) && !slices.ContainsFunc(candidate.except, func(e netip.Prefix) bool { return e.Contains(ip) })
		})
	})
}

func (p *Policies) hasNamespace(peer rulePeer, home, namespace string) bool {
	if peer.namespaces == nil {
		return namespace == home
	}
	return peer.namespaces.Matches(p.namespaces[namespace])
}

func (r rule) hasPort(port Port) bool {
	return len(r.ports) == 0 || slices.ContainsFunc(r.ports, func(candidate networkingv1.NetworkPolicyPort) bool {
		switch {
		case ptr.Deref(candidate.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP:
			return false
		case candidate.Port == nil:
			return true
		case candidate.Port.Type == intstr.String:
			return candidate.Port.StrVal == port.Name || port.Name == "" && port.anyName
		}
		return candidate.Port.IntVal <= port.First && port.Last <= ptr.Deref(candidate.EndPort, candidate.Port.IntVal)
	})
}

// sendersTo lists the namespaces that have an egress rule which may lead to a port in a namespace.
// Where each of many namespaces is confined to itself, that spares asking about each pair of their pods.
func (p *Policies) sendersTo(namespace string, port Port) []string {
	senders, known := p.senders[destination{namespace, port}]
	if known {
		return senders
	}
	for home, policies := range p.in {
		mayBeThere := func(peer rulePeer) bool { return peer.pods == nil || p.hasNamespace(peer, home, namespace) }
		leads := func(r rule) bool {
			return r.hasPort(port) && (len(r.peers) == 0 || slices.ContainsFunc(r.peers, mayBeThere))
		}
		if slices.ContainsFunc(policies, func(policy *Policy) bool { return slices.ContainsFunc(policy.rules[egress], leads) }) {
			senders = append(senders, home)
		}
	}
	slices.Sort(senders)
	p.senders[destination{namespace, port}] = senders
	return senders
}
