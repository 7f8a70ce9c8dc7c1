package operators

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// Zalando follows pkg/cluster/k8sres.go of zalando/postgres-operator. Its fields are the operator's configuration.
type Zalando struct {
	MinInstances     int32
	DeleteWhenScaled bool
	OwnerReferences  bool
}

func (Zalando) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "acid.zalan.do", Version: "v1", Kind: "postgresql"}
}

func (z Zalando) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	if err := z.keepPooler(ctx, c, obj); err != nil {
		return err
	}
	size := max(number(obj, "spec", "numberOfInstances"), z.MinInstances)
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(set), set); {
	case apierrors.IsNotFound(err):
		set.Labels = map[string]string{"application": "spilo", "cluster-name": set.Name, "team": text(obj, "spec", "teamId")}
		set.Spec.Replicas = &size
		set.Spec.Selector, set.Spec.Template = podsOf(set.Name)
		if z.DeleteWhenScaled {
			set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
				WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
			}
		}
		if z.OwnerReferences {
			set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(obj, obj.GroupVersionKind())}
		}
		return c.Create(ctx, set)
	case err != nil || *set.Spec.Replicas == size:
		return err
	}
	set.Spec.Replicas = &size
	return c.Update(ctx, set)
}

// keepPooler follows pkg/cluster/connection_pooler.go, which puts the default size back whatever the cluster's is.
func (z Zalando) keepPooler(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	if enabled, _, _ := unstructured.NestedBool(obj.Object, "spec", "enableConnectionPooler"); !enabled {
		return nil
	}
	const defaultSize = 2
	pooler := harness.Deployment(obj.GetNamespace(), obj.GetName()+"-pooler", defaultSize)
	pooler.Labels = map[string]string{"application": "db-connection-pooler", "cluster-name": obj.GetName(), "connection-pooler": pooler.Name}
	if z.OwnerReferences {
		pooler.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(obj, obj.GroupVersionKind())}
	}
	if err := c.Create(ctx, pooler); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return c.Patch(ctx, pooler, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, defaultSize)))
}

// CloudNativePG follows pkg/reconciler/hibernation of cloudnative-pg/cloudnative-pg.
type CloudNativePG struct {
	// Unhealthy keeps every cluster out of the healthy phase, which puts off a hibernation.
	Unhealthy bool
}

type clusterStatus struct {
	Instances      int32       `json:"instances"`
	ReadyInstances int32       `json:"readyInstances,omitempty"`
	Conditions     []condition `json:"conditions,omitempty"`
}

func (CloudNativePG) kind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "postgresql.cnpg.io", Version: "v1", Kind: "Cluster"}
}

func (p CloudNativePG) reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error {
	const hibernation = "cnpg.io/hibernation"
	// Instances counts volumes, so it stays as it is during a hibernation.
	status := clusterStatus{Instances: number(obj, "spec", "instances")}
	size, asked := status.Instances, obj.GetAnnotations()[hibernation] == "on"
	if asked && !p.Unhealthy {
		size = 0
	}
	pods, err := keepReplicaSet(ctx, c, obj, size)
	if err != nil {
		return err
	}
	switch status.ReadyInstances = pods.ReadyReplicas; {
	case !asked:
	case p.Unhealthy:
		status.Conditions = []condition{{hibernation, "False", "WaitingForHealthy", "the cluster must be healthy first"}}
	case pods.Replicas > 0:
		status.Conditions = []condition{{hibernation, "False", "DeletingPods", "pods are being deleted"}}
	default:
		status.Conditions = []condition{{hibernation, "True", "Hibernated", "no pod is left"}}
	}
	return setStatus(ctx, c, obj, status)
}
