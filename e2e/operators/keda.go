package operators

import (
	"cmp"
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KEDA follows pkg/scaling/executor/scale_scaledobjects.go of kedacore/keda, without the
// HPA that takes a target above its minimum. Every trigger is active, unless spec.failing is true.
type KEDA struct{}

func (KEDA) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "keda.sh", Version: "v1alpha1", Kind: "ScaledObject"}
}

func (KEDA) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	name := metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: text(obj, "spec", "scaleTargetRef", "name")}
	var target client.Object = &appsv1.Deployment{ObjectMeta: name}
	if text(obj, "spec", "scaleTargetRef", "kind") == "StatefulSet" {
		target = &appsv1.StatefulSet{ObjectMeta: name}
	}
	scale := &autoscalingv1.Scale{}
	if err := c.SubResource("scale").Get(ctx, target, scale); err != nil {
		return err
	}
	annotations, size := obj.GetAnnotations(), scale.Spec.Replicas
	failing, _, _ := unstructured.NestedBool(obj.Object, "spec", "failing")
	ready := condition{Type: "Ready", Status: "True"}
	switch held, err := strconv.ParseInt(annotations["autoscaling.keda.sh/paused-replicas"], 10, 32); {
	case err == nil:
		size = int32(held)
	case annotations["autoscaling.keda.sh/paused"] == "true":
	case failing:
		ready = condition{"Ready", "False", "TriggerError", "a trigger does not work"}
	case size == 0 && annotations["autoscaling.keda.sh/paused-scale-out"] != "true":
		size = cmp.Or(number(obj, "spec", "minReplicaCount"), 1)
	}
	if size != scale.Spec.Replicas {
		scale.Spec.Replicas = size
		if err := c.SubResource("scale").Update(ctx, target, client.WithSubResourceBody(scale)); err != nil {
			return err
		}
	}
	if conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions"); len(conditions) > 0 && !failing {
		return nil
	}
	return setStatus(ctx, c, obj, map[string][]condition{"conditions": {ready}})
}
