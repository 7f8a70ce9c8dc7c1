package placement

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Node is what is kept of a Node.
type Node struct {
	Name        string
	ProviderID  string
	Labels      labels.Set
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList
	// Size is that of the whole machine.
	Size Load

	Ready, Cordoned bool
	// Pinned is the annotation, if any, with which the node itself asks not to be removed.
	Pinned string
	// OurPin is that annotation if we have set it, which keeps off only the autoscaler.
	OurPin string
}

// NewNode trims a Node.
func NewNode(node *corev1.Node) Node {
	n := Node{
		Name: node.Name, ProviderID: node.Spec.ProviderID, Labels: node.Labels, Taints: node.Spec.Taints,
		Allocatable: node.Status.Allocatable, Cordoned: node.Spec.Unschedulable,
		Ready: node.DeletionTimestamp == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}),
	}
	capacity, allocatable := loadOf(node.Status.Capacity), n.Room()
	n.Size = Load{
		MilliCPU: max(capacity.MilliCPU, allocatable.MilliCPU), MemoryBytes: max(capacity.MemoryBytes, allocatable.MemoryBytes),
		GPUs: max(capacity.GPUs, allocatable.GPUs),
	}
	switch {
	case forbidsDisruption(node.Annotations):
		n.Pinned = doNotDisrupt
	case node.Annotations[scaleDownDisabled] == "true":
		n.Pinned = scaleDownDisabled
	}
	if ours := node.Annotations[v1alpha1.PinnedAnnotation]; ours != "" && ours == n.Pinned {
		n.Pinned, n.OurPin = "", ours
	}
	return n
}

// PinKey is the annotation that, set to "true", keeps the node's autoscaler from removing it.
func (n Node) PinKey() string {
	if n.Labels.Has(karpenterLabel) {
		return doNotDisrupt
	}
	return scaleDownDisabled
}

// poolLabels name a node's pool.
var poolLabels = []string{
	karpenterLabel, "cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/agentpool",
	"alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup",
}

// Pool names the node's pool. Nodes that do not say theirs make one pool for each instance type.
func (n Node) Pool() string {
	return cmp.Or(n.labelledPool(), n.Labels[corev1.LabelInstanceTypeStable], "(unnamed)")
}

func (n Node) labelledPool() string {
	for _, label := range poolLabels {
		if pool := n.Labels[label]; pool != "" {
			return pool
		}
	}
	return ""
}

// IsKarpenters reports whether Karpenter has launched the node.
func (n Node) IsKarpenters() bool { return n.Labels.Has(karpenterLabel) }

// Room is what pods may request of the node.
func (n Node) Room() Load { return loadOf(n.Allocatable) }

// InstanceID is the last part of the node's provider ID.
func (n Node) InstanceID() string { return path.Base(n.ProviderID) }

// TakesPods reports whether the scheduler would put a new pod on the node.
func (n Node) TakesPods() bool { return n.Ready && !n.Cordoned }

// object is as much of the Node as a selector reads.
func (n Node) object() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

// Names returns the nodes' names.
func Names(nodes []Node) sets.Set[string] {
	names := make(sets.Set[string], len(nodes))
	for _, node := range nodes {
		names.Insert(node.Name)
	}
	return names
}

// Without returns the nodes that are not named.
func Without(nodes []Node, names sets.Set[string]) []Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node Node) bool { return names.Has(node.Name) })
}
