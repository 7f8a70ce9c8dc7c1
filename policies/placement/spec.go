package placement

import (
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// packedSpec is the part of a PodSpec that binds the scheduler, in protobuf. Few pods are ever asked
// about, and this form is a tenth of the size, can be compared, and is shared by replicas.
type packedSpec struct{ encoded unique.Handle[string] }

func pack(whole *corev1.PodSpec, requests corev1.ResourceList) packedSpec {
	all := corev1.Container{Resources: corev1.ResourceRequirements{Requests: requests}}
	for _, container := range whole.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				all.Ports = append(all.Ports, corev1.ContainerPort{HostPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	encoded, err := (&corev1.PodSpec{
		NodeSelector: whole.NodeSelector, Affinity: whole.Affinity, Tolerations: whole.Tolerations,
		TopologySpreadConstraints: whole.TopologySpreadConstraints, Containers: []corev1.Container{all},
	}).Marshal()
	utilruntime.Must(err)
	if len(encoded) > maxPartBytes {
		// Its rules are unknown, so it is promised no other place. The room that it takes still counts.
		nowhere := &corev1.PodSpec{NodeSelector: map[string]string{"turndown.kubecost.com/unknown": "true"}}
		return pack(nowhere, corev1.ResourceList{corev1.ResourceCPU: *requests.Cpu(), corev1.ResourceMemory: *requests.Memory()})
	}
	return packedSpec{unique.Make(string(encoded))}
}

// spec is a packedSpec, unpacked.
type spec struct {
	constraints            Constraints
	nodeAffinity           nodeaffinity.RequiredNodeAffinity
	requests               corev1.ResourceList
	hostPorts              []corev1.ContainerPort
	affinity, antiAffinity []corev1.PodAffinityTerm
	spread                 []corev1.TopologySpreadConstraint
}

func (p packedSpec) unpack() *spec {
	var pod corev1.Pod
	if p == (packedSpec{}) {
		return &spec{}
	}
	utilruntime.Must(pod.Spec.Unmarshal([]byte(p.encoded.Value())))
	s := &spec{
		nodeAffinity: nodeaffinity.GetRequiredNodeAffinity(&pod),
		constraints:  Constraints{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations},
		spread:       pod.Spec.TopologySpreadConstraints,
		requests:     pod.Spec.Containers[0].Resources.Requests, hostPorts: pod.Spec.Containers[0].Ports,
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		s.constraints.NodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		s.affinity = affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		s.antiAffinity = affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return s
}

// selects checks the node selector and the required node affinity.
func (s *spec) selects(node Node) bool {
	matches, err := s.nodeAffinity.Match(node.object())
	return err == nil && matches
}

// ignoresCordons reports whether the scheduler may put the pod straight back on the node that it is evicted from.
func (s *spec) ignoresCordons() bool {
	cordon := &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return scheduling.TolerationsTolerateTaint(logr.Discard(), s.constraints.Tolerations, cordon, true)
}

// tolerates leaves out the taint of a cordon, which is for the caller to weigh.
func tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	repels := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), taints, tolerations, repels, true)
	return !repelled
}
