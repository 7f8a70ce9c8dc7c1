package placement

import (
	"cmp"
	"slices"
	"strings"
)

// Reason is the kind of thing that keeps a node.
type Reason string

// The reasons. They are public, as the reasons of problems and in plans.
const (
	// ReasonLastPlace is something that a wake needs, and ReasonProtected a protected or excluded pod, with no other place.
	ReasonLastPlace Reason = "LastPlace"
	ReasonProtected Reason = "ProtectedPod"

	ReasonDoNotDisrupt Reason = "DoNotDisrupt"
	ReasonNoOwner      Reason = "NoOwner"
	ReasonLosesData    Reason = "LosesData"
	ReasonRunningJob   Reason = "RunningJob"
	ReasonLocalVolume  Reason = "LocalVolume"
	ReasonZonalVolume  Reason = "ZonalVolume"
	ReasonBudget       Reason = "DisruptionBudget"

	// These keep a node only from an autoscaler.
	ReasonNoAutoscaler  Reason = "NoAutoscaler"
	ReasonScaleDownOff  Reason = "ScaleDownOff"
	ReasonPoolMinimum   Reason = "PoolMinimum"
	ReasonPoolBudget    Reason = "NodePoolBudget"
	ReasonOnlyWhenEmpty Reason = "OnlyWhenEmpty"
	ReasonThreshold     Reason = "UtilizationThreshold"
	ReasonDaemonSets    Reason = "DaemonSets"
	ReasonSystemPod     Reason = "SystemPod"
	ReasonLocalStorage  Reason = "LocalStorage"
	ReasonNoOtherPlace  Reason = "NoOtherPlace"
	// ReasonPace is that of a node that nothing keeps, and that its autoscaler has yet to remove.
	ReasonPace Reason = "AutoscalerPace"
)

var cures = map[Reason]string{
	ReasonLastPlace:    "give it room on a node that stays",
	ReasonProtected:    "give it room on a node that stays",
	ReasonDoNotDisrupt: "remove the annotation, or have it run on a node that stays",
	ReasonNoOwner:      "delete the pod, or run it from a Deployment",
	ReasonLosesData:    "give it a persistent volume, or have it run on a node that stays",
	ReasonRunningJob:   "the node goes when it ends",
	ReasonLocalVolume:  "delete the claim, or move its data to a network volume",
	ReasonZonalVolume:  "use one pool for each zone, or at least as many nodes as zones",
	ReasonBudget:       "let the budget allow an eviction, or let its workload sleep",
}

// Keep is one thing that keeps a node from being removed.
type Keep struct {
	Node string `json:"node,omitempty"`
	// Object is Kind/namespace/name. For a pod that has an owner it names the workload, which outlasts its pods.
	Object  string `json:"object"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Cure    string `json:"cure"`
}

// Namespace is that of the object, if it has one.
func (k Keep) Namespace() string {
	if parts := strings.Split(k.Object, "/"); len(parts) == 3 {
		return parts[1]
	}
	return ""
}

func keep(node, object string, reason Reason, message string) Keep {
	return Keep{Node: node, Object: object, Reason: reason, Message: message, Cure: cures[reason]}
}

// sorted puts what a wake needs first, and names the replicas on one node once.
func sorted(keeps []Keep) []Keep {
	rank := func(k Keep) int { return slices.Index([]bool{k.Reason == ReasonLastPlace, true}, true) }
	slices.SortFunc(keeps, func(a, b Keep) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Object, b.Object),
			cmp.Compare(a.Node, b.Node), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(keeps)
}

// Standing is what schedules and policies say of a pod.
type Standing struct {
	// Sleeps is true if the pod goes anyway, with its workload's sleep.
	Sleeps bool
	// Protected says why the pod must go on running somewhere, and LosesData why it must not even be restarted.
	Protected, LosesData string
}

// Essential is something without which the cluster could not wake. One Ready pod of it is enough.
type Essential struct {
	What string
	Pods []*Pod
}

// Guards say what must come to no harm when nodes go.
type Guards struct {
	Standing   func(*Pod) Standing
	Essentials []Essential
	// Force drops every guard but the essentials and the budgets.
	Force bool
}

// leaves reports whether a pod is as good as gone.
func (g Guards) leaves(pod *Pod) bool { return pod.Terminating || g.Standing(pod).Sleeps }

// mustRun reports whether a pod needs another place before it loses its own.
func (g Guards) mustRun(pod *Pod) bool {
	return !g.Force && !pod.GoesWithNode() && !g.leaves(pod) && g.Standing(pod).Protected != ""
}

// Pins lists what keeps the nodes however much room there is elsewhere.
func (c *Cluster) Pins(nodes []Node, g Guards) (keeps []Keep) {
	if g.Force {
		return nil
	}
	for _, node := range nodes {
		if node.Pinned != "" {
			keeps = append(keeps, keep(node.Name, "Node/"+node.Name, ReasonDoNotDisrupt, "node "+node.Name+" has the annotation "+node.Pinned))
		}
		for _, pod := range c.PodsOn(node.Name) {
			if reason, why := g.pin(pod); reason != "" {
				object := pod.Workload().String()
				keeps = append(keeps, keep(node.Name, object, reason, object+" "+why))
			}
		}
	}
	for _, volume := range c.Volumes {
		if !volume.Local || c.index().claims[volume.Claim].ephemeral {
			continue
		}
		for _, node := range nodes {
			if c.reaches(node, volume) {
				keeps = append(keeps, volume.keep(node, ReasonLocalVolume, "has its data on the node's own disk"))
			}
		}
	}
	return keeps
}

func (g Guards) pin(pod *Pod) (Reason, string) {
	switch {
	case g.leaves(pod):
	case pod.doNotDisrupt: // Karpenter honours it even on a DaemonSet's pod, and would never end the drain
		return ReasonDoNotDisrupt, "has the annotation " + doNotDisrupt
	case pod.GoesWithNode():
	case pod.notSafeToEvict:
		return ReasonDoNotDisrupt, "has the annotation " + safeToEvict + `: "false"`
	case pod.Batch:
		return ReasonRunningJob, "is running"
	case !pod.HasOwner():
		return ReasonNoOwner, "has no owner, so nothing would bring it back"
	case g.Standing(pod).LosesData != "":
		return ReasonLosesData, "would lose data: " + g.Standing(pod).LosesData
	}
	return "", ""
}

func (v *Volume) keep(node Node, reason Reason, why string) Keep {
	object := "PersistentVolumeClaim/" + v.Claim.String()
	return keep(node.Name, object, reason, object+" (volume "+v.Name+") "+why)
}
