package doctor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

type pod struct {
	namespace string
	labels    labels.Set
}

// network says what NetworkPolicies allow.
type network struct {
	policies   map[string][]networkingv1.NetworkPolicy
	namespaces map[string]labels.Set
}

func newNetwork(policies []networkingv1.NetworkPolicy, namespaces []target.Namespace) network {
	n := network{map[string][]networkingv1.NetworkPolicy{}, map[string]labels.Set{}}
	for _, policy := range policies {
		n.policies[policy.Namespace] = append(n.policies[policy.Namespace], policy)
	}
	for _, namespace := range namespaces {
		n.namespaces[namespace.Name] = namespace.Labels
	}
	return n
}

// allows takes the zero range for a port whose number is not known.
func (n network) allows(from, to pod, ports wakerapi.PortRange) bool {
	return n.admits(from, networkingv1.PolicyTypeEgress, to, ports) && n.admits(to, networkingv1.PolicyTypeIngress, from, ports)
}

// admits is true for a pod that no policy isolates in that direction, or that has a rule for the peer.
func (n network) admits(own pod, direction networkingv1.PolicyType, peer pod, ports wakerapi.PortRange) bool {
	isolated := false
	for _, policy := range n.policies[own.namespace] {
		if !slices.Contains(policy.Spec.PolicyTypes, direction) || !matches(&policy.Spec.PodSelector, own.labels) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			if direction == networkingv1.PolicyTypeIngress && n.hasPeer(rule.From, own.namespace, peer) && hasPorts(rule.Ports, ports) {
				return true
			}
		}
		for _, rule := range policy.Spec.Egress {
			if direction == networkingv1.PolicyTypeEgress && n.hasPeer(rule.To, own.namespace, peer) && hasPorts(rule.Ports, ports) {
				return true
			}
		}
	}
	return !isolated
}

func (n network) hasPeer(peers []networkingv1.NetworkPolicyPeer, home string, p pod) bool {
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		inNamespace := p.namespace == home
		if peer.NamespaceSelector != nil {
			inNamespace = matches(peer.NamespaceSelector, n.namespaces[p.namespace])
		}
		return peer.IPBlock != nil || inNamespace && (peer.PodSelector == nil || matches(peer.PodSelector, p.labels))
	})
}

func hasPorts(rules []networkingv1.NetworkPolicyPort, ports wakerapi.PortRange) bool {
	return len(rules) == 0 || slices.ContainsFunc(rules, func(rule networkingv1.NetworkPolicyPort) bool {
		switch {
		case ptr.Deref(rule.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP:
			return false
		case rule.Port == nil || ports.First == 0:
			return true
		case rule.Port.StrVal != "": // a name may stand for any one port
			return ports.First == ports.Last
		}
		return rule.Port.IntVal <= ports.First && ports.Last <= ptr.Deref(rule.EndPort, rule.Port.IntVal)
	})
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(set)
}
