package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Scheduler answers where else a pod could run, by the rules that bind kube-scheduler. It remembers
// its answers, so that two pods are not promised the same room. It is not safe for concurrent use.
type Scheduler struct {
	cluster *Cluster
	absent  func(*Pod) bool
	specs   map[packedSpec]*spec
	// present has the pods of each node that has been asked about, less those that are absent and with those that were placed.
	present map[string][]*Pod
	used    map[string]corev1.ResourceList
}

// NewScheduler returns a scheduler for the cluster as it will be without the pods that are absent.
func (c *Cluster) NewScheduler(absent func(*Pod) bool) *Scheduler {
	return &Scheduler{
		cluster: c, absent: absent, specs: map[packedSpec]*spec{}, present: map[string][]*Pod{}, used: map[string]corev1.ResourceList{},
	}
}

// Place puts the pod's replacement on the first of the nodes that would take it, and names that node.
func (s *Scheduler) Place(pod *Pod, nodes []Node) (node string, placed bool) {
	return s.placeAmong(pod, slices.Values(nodes))
}

func (s *Scheduler) placeAmong(pod *Pod, nodes iter.Seq[Node]) (node string, placed bool) {
	rules := s.neighbourRules(pod)
	for candidate := range nodes {
		refuses := func(rule func(Node) bool) bool { return !rule(candidate) }
		if s.Admits(pod, candidate) && s.hasRoom(pod, candidate) && !slices.ContainsFunc(rules, refuses) {
			s.reset(candidate.Name, append(s.podsOn(candidate.Name), pod))
			return candidate.Name, true
		}
	}
	return "", false
}

// forget is for a node on which nothing was placed, and whose pods have ceased to be absent.
func (s *Scheduler) forget(node string) {
	delete(s.present, node)
	delete(s.used, node)
}

// reset says which pods a node has from now on.
func (s *Scheduler) reset(node string, pods []*Pod) {
	s.present[node] = pods
	delete(s.used, node)
}

// Admits reports whether the pod could run on the node if that were empty and took pods.
func (s *Scheduler) Admits(pod *Pod, node Node) bool {
	spec := s.spec(pod)
	if !spec.selects(node) || !tolerates(spec.constraints.Tolerations, node.Taints) || !fits(spec.requests, nil, node) {
		return false
	}
	for claim := range pod.claimNames() {
		if volume := s.cluster.index().volumes[claim]; volume != nil && !s.cluster.reaches(node, volume) {
			return false
		}
	}
	return true
}

func (s *Scheduler) spec(pod *Pod) *spec {
	if s.specs[pod.spec] == nil {
		s.specs[pod.spec] = pod.spec.unpack()
	}
	return s.specs[pod.spec]
}

func (s *Scheduler) podsOn(node string) []*Pod {
	if _, known := s.present[node]; !known {
		s.present[node] = slices.DeleteFunc(slices.Clone(s.cluster.PodsOn(node)), s.absent)
	}
	return s.present[node]
}

// hasRoom weighs what the node's other pods take: resources, host ports, and the node itself by their anti-affinity.
func (s *Scheduler) hasRoom(pod *Pod, node Node) bool {
	present, own := s.podsOn(node.Name), s.spec(pod)
	if most, limited := node.Allocatable[corev1.ResourcePods]; limited && int64(len(present)) >= most.Value() {
		return false
	}
	if !fits(own.requests, s.usedOn(node.Name), node) {
		return false
	}
	return !slices.ContainsFunc(present, func(other *Pod) bool {
		theirs := s.spec(other)
		return slices.ContainsFunc(theirs.hostPorts, func(port corev1.ContainerPort) bool { return slices.Contains(own.hostPorts, port) }) ||
			slices.ContainsFunc(theirs.antiAffinity, func(term corev1.PodAffinityTerm) bool { return matcher(other, term)(pod) })
	})
}

func (s *Scheduler) usedOn(node string) corev1.ResourceList {
	if s.used[node] == nil {
		used := corev1.ResourceList{}
		for _, pod := range s.podsOn(node) {
			for name, request := range s.spec(pod).requests {
				sum := used[name]
				sum.Add(request)
				used[name] = sum
			}
		}
		s.used[node] = used
	}
	return s.used[node]
}

// fits takes a node that states nothing allocatable, such as one that is only planned, for large enough.
func fits(requests, used corev1.ResourceList, node Node) bool {
	for name, request := range requests {
		sum := used[name].DeepCopy()
		sum.Add(request)
		if len(node.Allocatable) > 0 && !request.IsZero() && sum.Cmp(node.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

// neighbourRules returns a test of a node for each of the pod's affinities, anti-affinities and spread constraints.
func (s *Scheduler) neighbourRules(pod *Pod) (rules []func(Node) bool) {
	own := s.spec(pod)
	for _, term := range own.antiAffinity {
		counts := s.countByDomain(term.TopologyKey, s.cluster.Nodes, matcher(pod, term))
		rules = append(rules, func(node Node) bool { return counts[node.Labels[term.TopologyKey]] == 0 })
	}
	for _, term := range own.affinity {
		counts := s.countByDomain(term.TopologyKey, s.cluster.Nodes, matcher(pod, term))
		rules = append(rules, func(node Node) bool { return counts[node.Labels[term.TopologyKey]] > 0 })
	}
	for _, constraint := range own.spread {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			rules = append(rules, s.spreadRule(pod, constraint))
		}
	}
	return rules
}

// spreadRule counts a cordoned node's domain too, as the scheduler does, so a drain can leave a pod with no place.
func (s *Scheduler) spreadRule(pod *Pod, constraint corev1.TopologySpreadConstraint) func(Node) bool {
	eligible := slices.DeleteFunc(slices.Clone(s.cluster.Nodes), func(node Node) bool { return !s.spec(pod).selects(node) })
	counts := s.countByDomain(constraint.TopologyKey, eligible, matcher(pod, corev1.PodAffinityTerm{LabelSelector: constraint.LabelSelector}))
	fewest := len(s.cluster.Pods)
	for _, count := range counts {
		fewest = min(fewest, count)
	}
	if len(counts) < int(ptr.Deref(constraint.MinDomains, 1)) {
		fewest = 0
	}
	return func(node Node) bool {
		domain, has := node.Labels[constraint.TopologyKey]
		return has && counts[domain]+1-fewest <= int(constraint.MaxSkew)
	}
}

// countByDomain counts the pods that match, for each value that the nodes have for a label.
func (s *Scheduler) countByDomain(label string, nodes []Node, matches func(*Pod) bool) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		domain, has := node.Labels[label]
		if !has {
			continue
		}
		count := counts[domain]
		for _, pod := range s.podsOn(node.Name) {
			if matches(pod) {
				count++
			}
		}
		counts[domain] = count
	}
	return counts
}

// matcher tests other pods against a term of this one. The view has no Namespaces, so a selector of those takes all.
func matcher(pod *Pod, term corev1.PodAffinityTerm) func(*Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		selector = labels.Nothing()
	}
	return func(other *Pod) bool {
		inScope := term.NamespaceSelector != nil || slices.Contains(term.Namespaces, other.Namespace) ||
			len(term.Namespaces) == 0 && other.Namespace == pod.Namespace
		return inScope && selector.Matches(other.Labels)
	}
}
