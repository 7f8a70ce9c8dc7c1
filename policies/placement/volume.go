package placement

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	storage "k8s.io/component-helpers/storage/volume"
)

// Claim is what is kept of a PersistentVolumeClaim.
type Claim struct {
	types.NamespacedName
	// node is the one for which its volume was first made, if the scheduler chose one.
	node string
	// ephemeral is true for a claim that is deleted with its pod.
	ephemeral bool
}

// NewClaim trims a claim.
func NewClaim(claim metav1.Object) Claim {
	owner := metav1.GetControllerOfNoCopy(claim)
	return Claim{
		NamespacedName: types.NamespacedName{Namespace: claim.GetNamespace(), Name: claim.GetName()},
		node:           claim.GetAnnotations()[storage.AnnSelectedNode], ephemeral: owner != nil && owner.Kind == PodKind.Kind,
	}
}

// Volume is what is kept of a PersistentVolume that is bound, and that not every node can use.
type Volume struct {
	Name  string
	Claim types.NamespacedName
	// Local is true if its data is on a node's own disk. Any other is tied to a zone, or the like.
	Local bool
	// affinity is nil for a host path that does not say where it is.
	affinity *nodeaffinity.LazyErrorNodeSelector
}

// NewVolume trims a volume, or leaves it out if it has no bearing on any node.
func NewVolume(volume *corev1.PersistentVolume) (*Volume, bool) {
	claim, phase := volume.Spec.ClaimRef, volume.Status.Phase
	if claim == nil || phase == corev1.VolumeReleased || phase == corev1.VolumeFailed {
		return nil, false
	}
	v := &Volume{
		Name: volume.Name, Claim: types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name},
		Local: volume.Spec.Local != nil || volume.Spec.HostPath != nil,
	}
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		v.affinity = nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
		v.Local = v.Local || slices.ContainsFunc(affinity.Required.NodeSelectorTerms, namesNodes)
	}
	return v, v.Local || v.affinity != nil
}

// namesNodes tells a local CSI driver's topology from a cloud's. That one node matches proves nothing, as it may be the
// only one in a disk's zone. Each driver has a key of its own: topology.topolvm.io/node, openebs.io/nodename and so on.
func namesNodes(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		name := strings.ToLower(path.Base(r.Key))
		ofOne := strings.Contains(name, "host") || strings.Contains(name, "node") || strings.Contains(name, "instanceid")
		return r.Operator == corev1.NodeSelectorOpIn && ofOne && !strings.Contains(name, "pool") && !strings.Contains(name, "group")
	})
}

// reaches reports whether a pod on the node gets at the volume's data.
func (c *Cluster) reaches(node Node, volume *Volume) bool {
	if volume.affinity != nil {
		matches, _ := volume.affinity.Match(node.object()) // the API server has validated it
		return matches
	}
	if selected := c.index().claims[volume.Claim].node; selected != "" {
		return selected == node.Name
	}
	// Only its pods show where such a host path has its data. Once they sleep, it may be on any node.
	mounted := false
	for _, pod := range c.PodsIn(volume.Claim.Namespace) {
		if pod.Node != "" && pod.mounts(volume.Claim) {
			if pod.Node == node.Name {
				return true
			}
			mounted = true
		}
	}
	return !mounted
}
