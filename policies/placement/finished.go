package placement

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Finished is a pod that has run to its end, which a Cluster leaves out. A Job's may come and go before its address is reported.
type Finished struct {
	Workload target.Ref
	IPs      []netip.Addr
	// At is its last change.
	At time.Time
}

// NewFinished keeps only such a pod, and only if it had an address of its own.
func NewFinished(pod *corev1.Pod) (kept Finished, _ bool) {
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed || pod.Spec.HostNetwork {
		return kept, false
	}
	kept.Workload = WorkloadOf(pod)
	for _, address := range pod.Status.PodIPs {
		if ip, err := netip.ParseAddr(address.IP); err == nil {
			kept.IPs = append(kept.IPs, ip)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.LastTransitionTime.After(kept.At) {
			kept.At = condition.LastTransitionTime.Time
		}
	}
	return kept, len(kept.IPs) > 0
}
