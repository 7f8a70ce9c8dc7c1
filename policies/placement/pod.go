package placement

import (
	"iter"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"

	"github.com/turndown-gitops/turndown/policies/target"
)

// The annotations with which a pod or a node asks an autoscaler to leave it alone.
const (
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// maxPartBytes bounds what is kept of a pod's labels, of its claims and of its scheduling rules, which anyone who may
// create pods can inflate.
const maxPartBytes = 4 << 10

// PodKind is the kind of a pod's Workload if it has no owner.
var PodKind = schema.GroupKind{Kind: "Pod"}

var (
	nodeKind       = schema.GroupKind{Kind: "Node"}
	daemonSetKind  = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	replicaSetKind = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}

	// hashLabels has the kinds that name their ReplicaSets after themselves and a hash, by the label with that hash.
	hashLabels = map[string]schema.GroupKind{
		appsv1.DefaultDeploymentUniqueLabelKey: {Group: "apps", Kind: "Deployment"},
		"rollouts-pod-template-hash":           {Group: "argoproj.io", Kind: "Rollout"},
	}
)

// Pod is what is kept of a pod. There may be tens of thousands, so replicas share what they have in common.
// Two pods that are == are the same for every answer.
type Pod struct {
	Namespace, Name string
	// Node is empty until the pod is scheduled.
	Node   string
	Labels Labels
	// IPs has its address in each family that it has one in. A pod on the host's network has none of its own.
	IPs [2]netip.Addr
	// MilliCPU, MemoryBytes and GPUs are its requests, as the scheduler adds them up.
	MilliCPU, MemoryBytes, GPUs int64

	Ready, Terminating bool
	// Unschedulable is true once the scheduler has found no node for it.
	Unschedulable bool
	// Excluded is true if the pod itself carries our mark.
	Excluded bool
	// Batch is true for a pod that runs until its work is done, as those of Jobs, Workflows and TaskRuns do.
	Batch bool

	doNotDisrupt, notSafeToEvict, started bool
	trouble                               *Trouble
	forAutoscaler                         unique.Handle[podTerms]

	created  int64
	workload unique.Handle[target.Ref]
	// claims has the names of its PersistentVolumeClaims, with a comma after each.
	claims  string
	spec    packedSpec
	network unique.Handle[Network]
}

// NewPod trims a pod. One that has finished takes no room and can come to no harm, so it is left out.
func NewPod(pod *corev1.Pod) (*Pod, bool) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil, false
	}
	requests, workload := resource.PodRequests(pod, resource.PodResourcesOptions{}), WorkloadOf(pod)
	restarts := pod.Spec.RestartPolicy == "" || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	p := &Pod{
		Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, Labels: newLabels(pod.Labels),
		MilliCPU: requests.Cpu().MilliValue(), MemoryBytes: requests.Memory().Value(), GPUs: countGPUs(requests),
		Terminating: pod.DeletionTimestamp != nil, Excluded: target.NewObject(PodKind, pod).Excluded,
		Batch:        !restarts && workload.Kind != PodKind && workload.Kind != nodeKind,
		doNotDisrupt: forbidsDisruption(pod.Annotations), notSafeToEvict: pod.Annotations[safeToEvict] == "false",
		created: pod.CreationTimestamp.Unix(), workload: unique.Make(workload), spec: pack(&pod.Spec, requests),
		started: hasStarted(pod), trouble: troubleOf(pod),
		network: unique.Make(newNetwork(&pod.Spec)), forAutoscaler: unique.Make(newPodTerms(pod)),
	}
	for i, address := range pod.Status.PodIPs {
		if i < len(p.IPs) && !pod.Spec.HostNetwork {
			p.IPs[i], _ = netip.ParseAddr(address.IP) // the API server has validated it
		}
	}
	for _, condition := range pod.Status.Conditions {
		p.Ready = p.Ready || condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			p.Unschedulable = p.Node == "" && !p.Terminating
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && len(p.claims) < maxPartBytes {
			p.claims += claim.ClaimName + ","
		}
	}
	return p, true
}

// forbidsDisruption takes a duration, which Karpenter also allows, for "true".
func forbidsDisruption(annotations map[string]string) bool {
	return annotations[doNotDisrupt] != "" && annotations[doNotDisrupt] != "false"
}

// WorkloadOf is what Pod.Workload returns, for a pod that is not trimmed.
func WorkloadOf(pod *corev1.Pod) target.Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		return target.Ref{Kind: nodeKind, Namespace: pod.Namespace, Name: pod.Spec.NodeName}
	case owner == nil:
		return target.Ref{Kind: PodKind, Namespace: pod.Namespace, Name: pod.Name}
	}
	ref := target.Ref{Kind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Namespace: pod.Namespace, Name: owner.Name}
	for label, kind := range hashLabels {
		if name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[label]); hashed && ref.Kind == replicaSetKind {
			return target.Ref{Kind: kind, Namespace: pod.Namespace, Name: name}
		}
	}
	return ref
}

// Workload names what would replace the pod: its controller, or the Deployment or Rollout behind that.
// A pod with no owner is its own workload.
func (p *Pod) Workload() target.Ref {
	if p.workload == (unique.Handle[target.Ref]{}) {
		return target.Ref{Kind: PodKind, Namespace: p.Namespace, Name: p.Name}
	}
	return p.workload.Value()
}

// HasOwner reports whether anything would replace the pod.
func (p *Pod) HasOwner() bool { return p.Workload().Kind != PodKind }

// GoesWithNode is true for the pod of a DaemonSet and for a static pod, which serve only their node.
func (p *Pod) GoesWithNode() bool {
	kind := p.Workload().Kind
	return kind == daemonSetKind || kind == nodeKind
}

// Created is when the pod was created, to the second.
func (p *Pod) Created() time.Time { return time.Unix(p.created, 0) }

func (p *Pod) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

func (p *Pod) mounts(claim types.NamespacedName) bool {
	return p.claims != "" && slices.Contains(slices.Collect(p.claimNames()), claim)
}

func (p *Pod) claimNames() iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		for name := range strings.SplitSeq(p.claims, ",") {
			if name != "" && !yield(types.NamespacedName{Namespace: p.Namespace, Name: name}) {
				return
			}
		}
	}
}

// Labels are a pod's labels as one text, "a=b,c=d", since a map would cost more than all the rest of the pod.
type Labels struct{ text unique.Handle[string] }

func newLabels(all labels.Set) Labels {
	text := all.String()
	if len(text) > maxPartBytes {
		text = text[:max(0, strings.LastIndex(text[:maxPartBytes], ","))]
	}
	return Labels{unique.Make(text)}
}

// Lookup implements labels.Labels.
func (l Labels) Lookup(key string) (string, bool) {
	if l == (Labels{}) {
		return "", false
	}
	for pair := range strings.SplitSeq(l.text.Value(), ",") {
		if name, value, isPair := strings.Cut(pair, "="); isPair && name == key {
			return value, true
		}
	}
	return "", false
}

// Has implements labels.Labels.
func (l Labels) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

// Get implements labels.Labels.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
