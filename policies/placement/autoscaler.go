package placement

import (
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// longWait is an autoscaler's wait that takes much of a night, and so counts as never.
	longWait = 4 * time.Hour
	forever  = time.Duration(math.MaxInt64)

	cureNamePool   = "name the pool in a schedule's nodePools"
	cureAnnotation = "remove the annotation, or let its workload sleep"
)

// autoscaler is what removes a pool's nodes once they are not needed.
type autoscaler interface {
	// keeps lists what keeps it from removing a node with these pods, however much room there is elsewhere.
	keeps(c *Cluster, node Node, pods []*Pod, now time.Time) []Keep
	// pace says why a node that nothing keeps is still there.
	pace(node Node) Keep
	minimum() int
}

// autoscalers returns the autoscaler of each pool that has one.
func (c *Cluster) autoscalers() map[string]autoscaler {
	runs, arguments := c.NodeGroups != nil, ""
	for _, pod := range c.Pods {
		if terms := pod.terms(); terms.isAutoscaler {
			runs, arguments = true, max(arguments, terms.arguments)
		}
	}
	settings, minimums := newClusterAutoscaler(arguments), c.NodeGroups.minimums(c.Nodes)
	byPool := map[string]autoscaler{}
	for _, node := range c.Nodes {
		pool := node.Pool()
		least, listed := minimums[pool]
		// Only where other pools were found in its list does a pool's absence prove anything.
		unlisted := !listed && len(minimums) > 0 && node.labelledPool() != ""
		switch {
		case node.IsKarpenters():
			byPool[pool] = NodePool{Name: pool}
		case runs && !unlisted:
			settings.least = least
			byPool[pool] = settings
		}
	}
	for _, pool := range c.NodePools {
		if _, launched := byPool[pool.Name].(NodePool); launched {
			byPool[pool.Name] = pool
		}
	}
	return byPool
}

// Elastic names the pools to which an autoscaler adds nodes.
func (c *Cluster) Elastic() map[string]bool {
	elastic := map[string]bool{}
	for name, scaler := range c.autoscalers() {
		pool, isKarpenter := scaler.(NodePool)
		elastic[name] = !isKarpenter || pool.Replicas == nil
	}
	return elastic
}

// ElasticTemplates describes the nodes that autoscalers would add, by pool. Of a NodePool that has none, only the name is known.
func (c *Cluster) ElasticTemplates() map[string]Template {
	templates, nodes, elastic := map[string]Template{}, map[string][]Node{}, c.Elastic()
	for _, pool := range c.NodePools {
		if pool.Replicas == nil {
			templates[pool.Name] = Template{Labels: map[string]string{karpenterLabel: pool.Name}}
		}
	}
	for _, node := range c.Nodes {
		if pool := node.Pool(); elastic[pool] {
			nodes[pool] = append(nodes[pool], node)
		}
	}
	for pool := range nodes {
		templates[pool] = NewTemplate(nodes[pool])
	}
	return templates
}

// podTerms are what only autoscalers read of a pod. Few pods differ in them.
type podTerms struct {
	// undisturbedFor is how long after its start Karpenter leaves it alone.
	undisturbedFor time.Duration
	// operated is true if its controller is of a kind that cluster-autoscaler does not know.
	safeToEvict, localStorage, operated bool
	// isAutoscaler is true for cluster-autoscaler's own pod, which has its arguments here.
	isAutoscaler bool
	arguments    string
}

func (p *Pod) terms() podTerms {
	if p.forAutoscaler == (unique.Handle[podTerms]{}) {
		return podTerms{}
	}
	return p.forAutoscaler.Value()
}

func newPodTerms(pod *corev1.Pod) podTerms {
	t := podTerms{safeToEvict: pod.Annotations[safeToEvict] == "true"}
	if asked := pod.Annotations[doNotDisrupt]; asked == "true" {
		t.undisturbedFor = forever
	} else if asked != "" {
		t.undisturbedFor, _ = time.ParseDuration(asked) // Karpenter ignores any other value
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		t.operated = !slices.Contains([]string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}, owner.Kind)
	}
	disposable := strings.Split(pod.Annotations[safeToEvict+"-local-volumes"], ",")
	t.localStorage = slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		onDisk := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return onDisk && !slices.Contains(disposable, v.Name)
	})
	if t.isAutoscaler = isClusterAutoscaler(labels.Set(pod.Labels)); t.isAutoscaler && len(pod.Spec.Containers) > 0 {
		arguments := strings.Join(slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args), "\n")
		t.arguments = arguments[:min(len(arguments), maxPartBytes)]
	}
	return t
}

func (p *Pod) keep(reason Reason, why, cure string) Keep {
	object := p.Workload().String()
	return Keep{Node: p.Node, Object: object, Reason: reason, Message: object + " " + why, Cure: cure}
}

func (b Budget) keep(pod *Pod) Keep {
	object := "PodDisruptionBudget/" + b.String()
	return keep(pod.Node, object, ReasonBudget, object+" allows no eviction of "+pod.Workload().String())
}

func (n Node) pinnedKeep() Keep {
	pinned := keep(n.Name, "Node/"+n.Name, ReasonDoNotDisrupt, "node "+n.Name+" has the annotation "+n.Pinned)
	pinned.Cure = "remove the annotation"
	return pinned
}
