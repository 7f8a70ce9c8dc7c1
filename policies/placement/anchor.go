package placement

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/policies/target"
)

const karpenterLabel = "karpenter.sh/nodepool"

// autoscalerLabels are on the nodes of Karpenter, and of the clouds whose cluster-autoscaler runs out of sight.
var autoscalerLabels = []string{karpenterLabel, "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool"}

// Anchors says, for each workload that must not lose its pods, why. Its pod alone keeps an autoscaler
// from removing a node that has its data: no autoscaler looks at the volumes of a node that is empty.
func (c *Cluster) Anchors() map[target.Ref]string { return c.anchors() }

func (c *Cluster) findAnchors() map[target.Ref]string {
	if !slices.ContainsFunc(c.Volumes, func(volume *Volume) bool { return volume.Local }) {
		return nil
	}
	hasAutoscaler := slices.ContainsFunc(c.Pods, func(pod *Pod) bool { return isClusterAutoscaler(pod.Labels) })
	mayGo := func(node Node) bool {
		return node.Pinned == "" && (hasAutoscaler || slices.ContainsFunc(autoscalerLabels, node.Labels.Has))
	}
	anchors := map[target.Ref]string{}
	for _, volume := range c.Volumes {
		if !volume.Local || c.index().claims[volume.Claim].ephemeral {
			continue
		}
		for _, pod := range c.PodsIn(volume.Claim.Namespace) {
			if pod.GoesWithNode() || !pod.mounts(volume.Claim) {
				continue
			}
			// A pod that is being replaced has no node for a moment.
			i := slices.IndexFunc(c.Nodes, func(node Node) bool { return node.Name == pod.Node || pod.Node == "" && c.reaches(node, volume) })
			if i < 0 || !mayGo(c.Nodes[i]) {
				continue
			}
			why := "its claim " + volume.Claim.Name + " has its data on the disk of node " +
				c.Nodes[i].Name + ", which an autoscaler would remove " +
				"once it is empty; move the data to a network volume, or give the node the annotation " + c.Nodes[i].PinKey() + "=true"
			if known := anchors[pod.Workload()]; known == "" || why < known {
				anchors[pod.Workload()] = why
			}
		}
	}
	return anchors
}

func isClusterAutoscaler(of labels.Labels) bool {
	return slices.ContainsFunc([]string{"app", "app.kubernetes.io/name", "k8s-app"}, func(key string) bool {
		return strings.HasSuffix(of.Get(key), "cluster-autoscaler") // its chart puts the cloud's name first
	})
}
