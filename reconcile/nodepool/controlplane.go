package nodepool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	rolePrefix = "node-role.kubernetes.io/"
	// legacyRoleLabel has the role as its value, on older kops clusters.
	legacyRoleLabel = "kubernetes.io/role"
)

// controlPlaneRoles are those of kubeadm, k3s and RKE2, then RKE's spelling, then kops's API server nodes.
var controlPlaneRoles = []string{"control-plane", "master", "etcd", "controlplane", "api-server"}

// controlPlaneRole returns the Node's part in the control plane, if it has one.
// A taint counts too: a kubelet registers with it, and the label comes later.
func controlPlaneRole(n Node) string {
	for _, role := range controlPlaneRoles {
		value, labelled := n.Labels[rolePrefix+role]
		tainted := slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == rolePrefix+role })
		if labelled && value != "false" || tainted || n.Labels[legacyRoleLabel] == role {
			return role
		}
	}
	return ""
}

// controlPlaneRefusal says why a pool must be left alone for the control plane's sake, if it must. It takes all of the cluster's Nodes.
func controlPlaneRefusal(provider v1alpha1.Provider, pool Ref, all []Node) string {
	nodes := filter(all, pool.Owns)
	for _, node := range nodes {
		if role := controlPlaneRole(node); role != "" {
			return fmt.Sprintf("its node %s has the role %s, and the cluster cannot run without its control plane", node.Name, role)
		}
	}
	if provider != v1alpha1.ProviderASG || len(nodes) > 0 || len(pool.Members) == 0 {
		return ""
	}
	// Only a provider ID ties a Node to an instance. Without AWS's cloud
	// controller it is empty, or k3s's or RKE2's own.
	for _, node := range all {
		if controlPlaneRole(node) != "" && !strings.HasPrefix(node.ProviderID, "aws://") {
			return fmt.Sprintf("it may hold the control plane: none of its instances is known as a Node, and node %s has no AWS provider ID",
				node.Name)
		}
	}
	return ""
}

// spareControlPlane fails if the pool holds part of the control plane. It reads
// the Nodes afresh, since one can join or gain its role at any time.
func (m *machine) spareControlPlane(ctx context.Context, pool *Pool) error {
	all, err := listNodes(ctx, m.client, nil)
	if why := controlPlaneRefusal(m.key.provider, pool.Ref, all); why != "" {
		return staysUp(reasonRefused, "%s", why)
	}
	return err
}
