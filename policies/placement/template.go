package placement

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
)

// Template is what all of a pool's nodes have in common, and so what its next ones will have.
// The zero value is a pool of which nothing is known.
type Template struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

// Constraints are those of a workload's pod template.
type Constraints struct {
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	Tolerations  []corev1.Toleration
}

// Keys lists the labels of a node that the constraints read.
func (c Constraints) Keys() []string {
	keys := slices.Collect(maps.Keys(c.NodeSelector))
	for _, term := range ptr.Deref(c.NodeAffinity, corev1.NodeSelector{}).NodeSelectorTerms {
		for _, requirement := range term.MatchExpressions {
			keys = append(keys, requirement.Key)
		}
	}
	return keys
}

var (
	// perNodeLabels begin the labels that may differ between the nodes of one pool, whatever its present nodes say.
	perNodeLabels = []string{
		corev1.LabelHostname, corev1.LabelArchStable, corev1.LabelInstanceTypeStable, "beta.kubernetes.io/", "topology.", "failure-domain.",
		"karpenter.sh/capacity-type", "karpenter.k8s.aws/", "karpenter.azure.com/",
	}
	// passingTaints are parts of the keys with which Kubernetes, autoscalers and agents mark a node that is starting, ailing or leaving.
	passingTaints = []string{
		"node.kubernetes.io/", "node.cloudprovider.", "node.cluster.x-k8s.io/", "karpenter.sh/", "ClusterAutoscaler", "not-ready",
	}
)

// NewTemplate finds the labels that all the nodes share, and the taints that keep pods off all of them for good.
func NewTemplate(nodes []Node) (t Template) {
	if len(nodes) == 0 {
		return t
	}
	t.Labels = maps.Clone(nodes[0].Labels)
	delete(t.Labels, corev1.LabelHostname)
	for _, node := range nodes {
		maps.DeleteFunc(t.Labels, func(name, value string) bool { return node.Labels[name] != value })
	}
	for _, taint := range nodes[0].Taints {
		passing := slices.ContainsFunc(passingTaints, func(part string) bool { return strings.Contains(taint.Key, part) })
		lacks := func(node Node) bool {
			return !slices.ContainsFunc(node.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value })
		}
		if !passing && taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(nodes, lacks) {
			t.Taints = append(t.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return t
}

// MayRun is false only if the constraints rule out every node that the pool could have.
func (t Template) MayRun(c Constraints) bool {
	for key, wanted := range c.NodeSelector {
		if t.decides(key) && t.Labels[key] != wanted {
			return false
		}
	}
	if c.NodeAffinity != nil && !slices.ContainsFunc(c.NodeAffinity.NodeSelectorTerms, t.mayMatch) {
		return false
	}
	return tolerates(c.Tolerations, t.Taints)
}

// MayRunPod is MayRun for a pod that exists.
func (t Template) MayRunPod(pod *Pod) bool { return t.MayRun(pod.spec.unpack().constraints) }

// decides reports whether the template knows a label's value, or its absence, for every node.
func (t Template) decides(key string) bool {
	return len(t.Labels) > 0 && !IsPerNode(key)
}

// IsPerNode reports whether a label may differ between the nodes of one pool.
func IsPerNode(key string) bool {
	return slices.ContainsFunc(perNodeLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func (t Template) mayMatch(term corev1.NodeSelectorTerm) bool {
	decided := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool { return !t.decides(r.Key) })
	if len(decided) == 0 {
		return true
	}
	selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: decided}}}
	matches, err := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(Node{Labels: t.Labels}.object())
	return matches || err != nil
}
