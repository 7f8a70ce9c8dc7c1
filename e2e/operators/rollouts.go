package operators

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Rollouts follows the package rollout of argoproj/argo-rollouts, for a Rollout at its first
// revision. A paused or aborted one still follows spec.replicas, and is not healthy.
type Rollouts struct{}

type rolloutStatus struct {
	ObservedGeneration string `json:"observedGeneration"`
	Replicas           int32  `json:"replicas,omitempty"`
	ReadyReplicas      int32  `json:"readyReplicas,omitempty"`
	Phase              string `json:"phase"`
	Message            string `json:"message,omitempty"`
	Abort              bool   `json:"abort,omitempty"`
	StableRS           string `json:"stableRS,omitempty"`
}

func (Rollouts) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}
}

func (Rollouts) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	size := number(obj, "spec", "replicas")
	pods, err := keepReplicaSet(ctx, c, obj, size)
	if err != nil {
		return err
	}
	status := rolloutStatus{
		ObservedGeneration: strconv.FormatInt(obj.GetGeneration(), 10), Replicas: pods.Replicas, ReadyReplicas: pods.ReadyReplicas,
		Phase: "Progressing", StableRS: text(obj, "status", "stableRS"),
	}
	status.Abort, _, _ = unstructured.NestedBool(obj.Object, "status", "abort")
	switch paused, _, _ := unstructured.NestedBool(obj.Object, "spec", "paused"); {
	case status.Abort:
		status.Phase, status.Message = "Degraded", "RolloutAborted"
	case paused:
		status.Phase, status.Message = "Paused", "manually paused"
	case pods.Replicas == size && pods.ReadyReplicas == size:
		status.Phase = "Healthy"
	}
	switch mode := text(obj, "spec", "workloadRef", "scaleDown"); {
	case status.StableRS != "":
	case mode == "progressively" && (pods.ReadyReplicas > 0 || pods.Replicas > size):
		err = scaleWorkloadRef(ctx, c, obj, max(size-pods.ReadyReplicas, 0))
	case mode == "onsuccess" && status.Phase == "Healthy":
		err = scaleWorkloadRef(ctx, c, obj, 0)
	}
	if err != nil {
		return err
	}
	if status.Phase == "Healthy" {
		status.StableRS = "first"
	}
	return setStatus(ctx, c, obj, status)
}

// scaleWorkloadRef updates the Deployment itself, as the real controller does, and not its scale.
func scaleWorkloadRef(ctx context.Context, c client.Client, rollout *unstructured.Unstructured, size int32) error {
	deployment := &appsv1.Deployment{}
	err := c.Get(ctx, client.ObjectKey{Namespace: rollout.GetNamespace(), Name: text(rollout, "spec", "workloadRef", "name")}, deployment)
	if err != nil || *deployment.Spec.Replicas == size {
		return err
	}
	deployment.Spec.Replicas = &size
	return c.Update(ctx, deployment)
}
