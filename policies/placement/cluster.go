// Package placement knows what runs where. It answers two questions about a Cluster: where else a pod
// could run (Scheduler), and what keeps a node, from our own Drain or from an autoscaler (Consolidate).
//
// It knows nothing of schedules. What those say about a pod comes in as its Standing.
package placement

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Objects are the trimmed objects of a cluster, in any order.
type Objects struct {
	Nodes []Node
	Pods  []*Pod
	// Jobs has the next pod of each Job that has work left.
	Jobs    []*Pod
	Claims  []Claim
	Volumes []*Volume
	Budgets []Budget
	// Warnings only ever add to what is said, so Unknown does not cover them.
	Warnings []Warning
	// NodePools are Karpenter's, and NodeGroups cluster-autoscaler's. Where they cannot be read, the autoscalers' defaults stand in.
	NodePools  []NodePool
	NodeGroups NodeGroups
	// Unknown says which of these could not be read, if any. The others then prove nothing.
	Unknown string
	// Listing is true if that is only because a first list has not ended, and Forbidden if it is for lack of permission.
	Listing, Forbidden bool
}

// Cluster is one view of the objects, with its nodes by name. It never changes, and is safe for concurrent use.
type Cluster struct {
	Objects
	// These are worked out when they are first needed, since most views are replaced before anything asks.
	index    func() *index
	anchors  func() map[target.Ref]string
	troubles func() map[target.Ref][]Trouble
}

type index struct {
	onNode, inNamespace map[string][]*Pod
	claims              map[types.NamespacedName]Claim
	volumes             map[types.NamespacedName]*Volume
	budgets             map[string][]Budget
}

// NewCluster takes over the objects.
func NewCluster(objects Objects) *Cluster {
	slices.SortFunc(objects.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	objects.Pods = withNextPods(objects.Pods, objects.Jobs)
	return newCluster(objects)
}

func newCluster(objects Objects) *Cluster {
	c := &Cluster{Objects: objects, index: sync.OnceValue(objects.newIndex)}
	c.anchors, c.troubles = sync.OnceValue(c.findAnchors), sync.OnceValue(c.findTroubles)
	return c
}

// newIndex sorts what it lists, so that no answer depends on the order in which the objects came.
func (o Objects) newIndex() *index {
	i := &index{
		onNode: map[string][]*Pod{}, inNamespace: map[string][]*Pod{}, budgets: map[string][]Budget{},
		claims: make(map[types.NamespacedName]Claim, len(o.Claims)), volumes: make(map[types.NamespacedName]*Volume, len(o.Volumes)),
	}
	for _, pod := range slices.SortedFunc(slices.Values(o.Pods), comparePods) {
		i.onNode[pod.Node] = append(i.onNode[pod.Node], pod)
		i.inNamespace[pod.Namespace] = append(i.inNamespace[pod.Namespace], pod)
	}
	for _, claim := range o.Claims {
		i.claims[claim.NamespacedName] = claim
	}
	for _, volume := range o.Volumes {
		i.volumes[volume.Claim] = volume
	}
	for _, budget := range slices.SortedFunc(slices.Values(o.Budgets), func(a, b Budget) int { return cmp.Compare(a.Name, b.Name) }) {
		i.budgets[budget.Namespace] = append(i.budgets[budget.Namespace], budget)
	}
	return i
}

func comparePods(a, b *Pod) int {
	if a.Namespace != b.Namespace {
		return cmp.Compare(a.Namespace, b.Namespace)
	}
	return cmp.Compare(a.Name, b.Name)
}

// PodsOn lists a node's pods. With no name, it lists those that wait for a node. The caller must not change the list.
func (c *Cluster) PodsOn(node string) []*Pod { return c.index().onNode[node] }

// PodsIn lists a namespace's pods. The caller must not change the list.
func (c *Cluster) PodsIn(namespace string) []*Pod { return c.index().inNamespace[namespace] }

// Select lists the pods that match and are not terminating, in one namespace or, with no name, in all.
func (c *Cluster) Select(namespace string, matches func(labels.Labels) bool) (selected []*Pod) {
	pods := c.Pods
	if namespace != "" {
		pods = c.PodsIn(namespace)
	}
	for _, pod := range pods {
		if !pod.Terminating && matches(pod.Labels) {
			selected = append(selected, pod)
		}
	}
	slices.SortFunc(selected, comparePods)
	return selected
}

// WithPods returns the cluster with a newer list of the pods on some nodes.
func (c *Cluster) WithPods(nodes []Node, pods []*Pod) *Cluster {
	objects, replaced := c.Objects, Names(nodes)
	newer := make(map[types.NamespacedName]bool, len(pods))
	for _, pod := range pods {
		newer[pod.key()] = true
	}
	objects.Pods = slices.DeleteFunc(slices.Clone(c.Pods), func(pod *Pod) bool { return replaced.Has(pod.Node) || newer[pod.key()] })
	objects.Pods = withNextPods(append(objects.Pods, pods...), objects.Jobs)
	return newCluster(objects)
}
