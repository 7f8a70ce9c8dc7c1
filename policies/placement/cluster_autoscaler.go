package placement

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeGroups has the minimum size of each of cluster-autoscaler's node groups, by the cloud's name for it.
type NodeGroups map[string]int

// groupFields finds names and minimums in the YAML of today's status, and in the text of older releases.
var groupFields = regexp.MustCompile(`(?m)^[- ]*[Nn]ame:\s+(\S+)|minSize[:=]\s*(\d+)`)

// NewNodeGroups reads the ConfigMap cluster-autoscaler-status.
func NewNodeGroups(status *corev1.ConfigMap) NodeGroups {
	groups, name := NodeGroups{}, ""
	for _, field := range groupFields.FindAllStringSubmatch(status.Data["status"], -1) {
		if name = cmp.Or(field[1], name); name != "" {
			groups[path.Base(name)], _ = strconv.Atoi(field[2]) // zero until the minimum follows
		}
	}
	return groups
}

// minimums adds up the groups' minimums by pool. No node names its group, but the clouds name a group after its pool or its nodes.
func (g NodeGroups) minimums(nodes []Node) map[string]int {
	minimums := map[string]int{}
	for group, minimum := range g {
		best := ""
		for _, node := range nodes {
			pool := node.Pool()
			named := strings.HasPrefix(node.Name, strings.TrimSuffix(group, "grp")) ||
				strings.Contains("-"+group+"-", "-"+pool+"-") || strings.HasPrefix(group, pool+".")
			if named && len(pool) > len(best) {
				best = pool
			}
		}
		if best != "" {
			minimums[best] += minimum
		}
	}
	return minimums
}

// clusterAutoscaler is its settings for one pool.
type clusterAutoscaler struct {
	scalesDown, ignoresDaemonSets                    bool
	sparesSystem, sparesLocalStorage, sparesOperated bool
	threshold, gpuThreshold                          float64
	unneeded, systemTimeout                          time.Duration
	least                                            int
}

// newClusterAutoscaler reads its arguments, which are joined by newlines. One that cannot be read keeps its default.
func newClusterAutoscaler(arguments string) (a clusterAutoscaler) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.BoolVar(&a.scalesDown, "scale-down-enabled", true, "")
	flags.BoolVar(&a.ignoresDaemonSets, "ignore-daemonsets-utilization", false, "")
	flags.BoolVar(&a.sparesSystem, "skip-nodes-with-system-pods", true, "")
	flags.BoolVar(&a.sparesLocalStorage, "skip-nodes-with-local-storage", true, "")
	flags.BoolVar(&a.sparesOperated, "skip-nodes-with-custom-controller-pods", true, "")
	flags.Float64Var(&a.threshold, "scale-down-utilization-threshold", 0.5, "")
	flags.Float64Var(&a.gpuThreshold, "scale-down-gpu-utilization-threshold", 0.5, "")
	flags.DurationVar(&a.unneeded, "scale-down-unneeded-time", 10*time.Minute, "")
	flags.DurationVar(&a.systemTimeout, "blocking-system-pod-distruption-timeout", time.Hour, "") // as it spells it
	words := strings.Split(arguments, "\n")
	for i, word := range words {
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flag := flags.Lookup(name)
		if flag == nil {
			continue
		}
		if !joined {
			value = cmp.Or(flag.NoOptDefVal, words[min(i+1, len(words)-1)])
		}
		if flag.Value.Set(value) != nil { // such as $(THRESHOLD), which only the kubelet fills in
			_ = flag.Value.Set(flag.DefValue)
		}
	}
	return a
}

func (a clusterAutoscaler) minimum() int { return a.least }

func (a clusterAutoscaler) keep(node Node, reason Reason, why, cure string) Keep {
	return Keep{Node: node.Name, Object: "NodePool/" + node.Pool(), Reason: reason, Message: "cluster-autoscaler " + why, Cure: cure}
}

func (a clusterAutoscaler) keeps(c *Cluster, node Node, pods []*Pod, now time.Time) (keeps []Keep) {
	switch {
	case !a.scalesDown:
		keeps = append(keeps, a.keep(node, ReasonScaleDownOff, "has --scale-down-enabled=false", "remove that flag, or "+cureNamePool))
	case a.unneeded >= longWait:
		keeps = append(keeps, a.keep(node, ReasonScaleDownOff, "has --scale-down-unneeded-time="+a.unneeded.String(),
			"set that to some minutes, or "+cureNamePool))
	}
	if node.Pinned == scaleDownDisabled {
		keeps = append(keeps, node.pinnedKeep())
	}
	for _, pod := range pods {
		if keep, blocks := a.podKeep(c, pod, now); blocks {
			keeps = append(keeps, keep)
		}
	}
	threshold := a.threshold
	if node.Room().GPUs > 0 {
		threshold = a.gpuThreshold
	}
	daemons := slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool { return !pod.GoesWithNode() })
	passed := fmt.Sprintf("removes no node of which %.0f%% is requested", 100*threshold)
	switch {
	case a.utilization(node, daemons) >= threshold:
		keeps = append(keeps, a.keep(node, ReasonDaemonSets, passed+", and DaemonSets alone request that much",
			"give it --ignore-daemonsets-utilization, or lower the DaemonSets' requests"))
	case a.utilization(node, pods) >= threshold:
		keeps = append(keeps, a.keep(node, ReasonThreshold, passed, "raise its --scale-down-utilization-threshold"))
	}
	return keeps
}

// utilization goes by a node's GPUs if it has any, and else by CPU or memory.
func (a clusterAutoscaler) utilization(node Node, pods []*Pod) float64 {
	room, used := node.Room(), Load{}
	for _, pod := range pods {
		if a.ignoresDaemonSets && pod.Workload().Kind == daemonSetKind {
			room = room.Plus(pod.Load(), -1)
		} else {
			used = used.Plus(pod.Load(), 1)
		}
	}
	if room.GPUs > 0 {
		return used.Fills(Load{GPUs: room.GPUs})
	}
	return used.Fills(Load{MilliCPU: room.MilliCPU, MemoryBytes: room.MemoryBytes})
}

// podKeep has cluster-autoscaler's rules for a drain, in its order.
func (a clusterAutoscaler) podKeep(c *Cluster, pod *Pod, now time.Time) (Keep, bool) {
	const markSafe = "annotate its pods with " + safeToEvict + `: "true"`
	budgets := slices.Clone(c.index().budgets[pod.Namespace])
	budgets = slices.DeleteFunc(budgets, func(b Budget) bool { return !b.selector.Matches(pod.Labels) })
	system := a.sparesSystem && pod.Namespace == metav1.NamespaceSystem && len(budgets) == 0
	switch terms := pod.terms(); {
	case pod.GoesWithNode():
		return Keep{}, false
	case terms.safeToEvict:
	case !pod.HasOwner():
		return pod.keep(ReasonNoOwner, "has no owner", cures[ReasonNoOwner]), true
	case a.sparesOperated && terms.operated:
		return pod.keep(ReasonNoOwner, "is a controller that cluster-autoscaler does not know", markSafe), true
	case system && now.Sub(pod.Created()) <= a.systemTimeout:
		return pod.keep(ReasonSystemPod, "is in kube-system, and has no PodDisruptionBudget", "give it a budget that allows an eviction"), true
	case system:
	case pod.notSafeToEvict:
		return pod.keep(ReasonDoNotDisrupt, "has the annotation "+safeToEvict+`: "false"`, cureAnnotation), true
	case a.sparesLocalStorage && terms.localStorage:
		return pod.keep(ReasonLocalStorage, "has an emptyDir or a hostPath", markSafe), true
	}
	if i := slices.IndexFunc(budgets, func(b Budget) bool { return !b.forReady }); i >= 0 {
		return budgets[i].keep(pod), true
	}
	return Keep{}, false
}

func (a clusterAutoscaler) pace(node Node) Keep {
	return a.keep(node, ReasonPace, "has yet to remove nodes that nothing keeps: it waits "+a.unneeded.String(),
		"shorten its --scale-down-unneeded-time, or "+cureNamePool)
}
