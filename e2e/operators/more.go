package operators

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PerconaMongoDB follows pkg/controller/perconaservermongodb of percona/percona-server-mongodb-operator,
// for one replica set. A ConfigMap named after the cluster stands for its volumes.
type PerconaMongoDB struct{}

type perconaStatus struct {
	State              string `json:"state"`
	Size               int32  `json:"size"`
	Ready              int32  `json:"ready"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

func (PerconaMongoDB) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "psmdb.percona.com", Version: "v1", Kind: "PerconaServerMongoDB"}
}

func (PerconaMongoDB) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	sets, _, _ := unstructured.NestedSlice(obj.Object, "spec", "replsets")
	paused, _, _ := unstructured.NestedBool(obj.Object, "spec", "pause")
	status := perconaStatus{State: "initializing", ObservedGeneration: obj.GetGeneration()}
	if !paused {
		status.Size = number(&unstructured.Unstructured{Object: sets[0].(map[string]any)}, "size")
	}
	pods, err := keepReplicaSet(ctx, c, obj, status.Size)
	if err != nil {
		return err
	}
	// The operator deletes the claims that have no pod after a downscale. This assumes the worst: that a pause counts as one.
	if paused && slices.Contains(obj.GetFinalizers(), "percona.com/delete-psmdb-pvc") {
		volumes := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
		if err := c.Delete(ctx, volumes); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	switch status.Ready = pods.ReadyReplicas; {
	case paused && pods.Replicas > 0:
		status.State = "stopping"
	case paused:
		status.State = "paused"
	case status.Ready == status.Size:
		status.State = "ready"
	}
	return setStatus(ctx, c, obj, status)
}

// KubeVirt follows the VirtualMachine controller of kubevirt/kubevirt, for the strategies Always and Halted.
type KubeVirt struct{}

type machineStatus struct {
	Created         bool   `json:"created,omitempty"`
	Ready           bool   `json:"ready,omitempty"`
	PrintableStatus string `json:"printableStatus"`
}

func (KubeVirt) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "kubevirt.io", Version: "v1", Kind: "VirtualMachine"}
}

func (KubeVirt) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	var size int32
	if running, _, _ := unstructured.NestedBool(obj.Object, "spec", "running"); running || text(obj, "spec", "runStrategy") == "Always" {
		size = 1
	}
	pods, err := keepReplicaSet(ctx, c, obj, size)
	if err != nil {
		return err
	}
	status := machineStatus{Created: pods.Replicas > 0, Ready: pods.ReadyReplicas > 0, PrintableStatus: "Stopped"}
	switch {
	case size == 0 && status.Created:
		status.PrintableStatus = "Stopping"
	case status.Ready:
		status.PrintableStatus = "Running"
	case size > 0:
		status.PrintableStatus = "Starting"
	}
	return setStatus(ctx, c, obj, status)
}
