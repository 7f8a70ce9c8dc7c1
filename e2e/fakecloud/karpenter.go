package fakecloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
)

// KarpenterType is the instance type that the real Karpenter must have been started with.
var KarpenterType = karpenter.InstanceType{Name: InstanceType, CPU: cpuPerNode, MemoryGiB: 16, Price: 0.134}

const (
	// demandNamespace has a Deployment for each NodePool, with one pod for each node that the pool is to have.
	demandNamespace = "demand"
	// slowFinalizer keeps a Node as a machine does that is slow to end.
	slowFinalizer = "example.com/slow"
)

// nodePools is the owner of NodePools under the real Karpenter, which adds and removes the Nodes.
// It plays only what the kwok provider cannot: a stock-out, and machines that take their time to go.
type nodePools struct{ *Cloud }

func startKarpenter(ctx context.Context, c *Cloud) error {
	c.api = nodePools{c}
	if _, err := c.list(ctx, karpenter.PoolKind); err != nil {
		return fmt.Errorf("karpenter.Start must come first: %w", err)
	}
	return client.IgnoreAlreadyExists(c.client.Create(ctx, harness.Namespace(demandNamespace)))
}

func (nodePools) cluster() string { return ClusterName }

func (nodePools) identify(*pool, string) (map[string]string, string) { return nil, "" }

func (nodePools) object(p *pool) *unstructured.Unstructured {
	return named(karpenter.PoolKind, "", p.Name)
}

func demand(p *pool) *appsv1.Deployment {
	deployment := harness.Deployment(demandNamespace, p.Name, p.Size)
	pod := &deployment.Spec.Template.Spec
	pod.NodeSelector = map[string]string{karpenter.PoolLabel: p.Name}
	pod.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(cpuPerNode-1, resource.DecimalSI)
	return deployment
}

func (k nodePools) create(ctx context.Context, p *pool) error {
	spec := karpenter.NodePool{
		Name: p.Name, NodeLabels: p.Labels, InstanceType: InstanceType, NodeClass: p.Name, ConsolidateAfter: "Never",
	}
	if p.Static {
		spec.Replicas = &p.Size
	} else if p.Max > 0 {
		spec.Limits = map[string]string{"cpu": fmt.Sprint(p.Max * cpuPerNode), "memory": "1000Gi"}
	}
	obj := spec.Object()
	if p.Managed {
		obj.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "eks"})
	}
	if err := errors.Join(k.client.Create(ctx, karpenter.NodeClass(p.Name)), k.client.Create(ctx, obj)); err != nil || p.Static {
		return err
	}
	// Pods that Karpenter has once found no pool for wait ten seconds for its next look.
	if err := k.awaitReady(ctx, p, metav1.ConditionTrue); err != nil {
		return err
	}
	// The demand ends with its pool.
	deployment := demand(p)
	return errors.Join(controllerutil.SetOwnerReference(obj, deployment, k.client.Scheme()), k.client.Create(ctx, deployment))
}

func (k nodePools) awaitReady(ctx context.Context, p *pool, want metav1.ConditionStatus) error {
	return wait.PollUntilContextTimeout(ctx, 2*tick, harness.Patience, true, func(ctx context.Context) (bool, error) {
		obj := k.object(p)
		err := k.client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(condition any) bool {
			fields, _ := condition.(object)
			return fields["type"] == "Ready" && fields["status"] == string(want)
		}), err
	})
}

func (k nodePools) resize(ctx context.Context, p *pool, size int32) error {
	replicas := object{"spec": object{"replicas": size}}
	if p.Static {
		return k.merge(ctx, k.object(p), replicas)
	}
	now, _ := k.Pool(p.Name)
	k.locked(func() { p.Size = size })
	limit := object{"spec": object{"limits": object{"cpu": fmt.Sprint(max(size, now.Max) * cpuPerNode)}}}
	return errors.Join(k.merge(ctx, k.object(p), limit), k.merge(ctx, demand(p), replicas))
}

// follow brings one pool and the cluster in step, if that is Karpenter's. A call that fails is made again.
func (c *Cloud) follow(name string) {
	k, isKarpenter := c.api.(nodePools)
	var p *pool
	c.locked(func() { p = c.find(name) })
	if isKarpenter && p != nil {
		_ = wait.PollUntilContextTimeout(context.Background(), tick, 10*time.Second, true, func(ctx context.Context) (bool, error) {
			return client.IgnoreNotFound(k.readPool(ctx, p)) == nil && k.followNodes(ctx, p) == nil && k.followStock(ctx, p) == nil, nil
		})
	}
}

func (k nodePools) readPool(ctx context.Context, p *pool) error {
	obj := k.object(p)
	if err := k.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	replicas, static, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	limit, _, _ := unstructured.NestedString(obj.Object, "spec", "limits", "cpu")
	cpu, _ := resource.ParseQuantity(limit)
	k.locked(func() {
		p.Max = int32(cpu.Value() / cpuPerNode)
		if static {
			p.Size = int32(replicas)
		}
	})
	return nil
}

func (k nodePools) followNodes(ctx context.Context, p *pool) error {
	var nodes corev1.NodeList
	if err := k.client.List(ctx, &nodes, client.MatchingLabels{karpenter.PoolLabel: p.Name}); err != nil {
		return err
	}
	change, names := controllerutil.RemoveFinalizer, map[string]bool{}
	k.locked(func() {
		if p.occupied {
			change = controllerutil.AddFinalizer
		}
	})
	for _, node := range nodes.Items {
		names[node.Name] = true
		if change(&node, slowFinalizer) {
			if err := k.client.Update(ctx, &node); err != nil {
				return err
			}
		}
	}
	k.locked(func() { p.machines = slices.Sorted(maps.Keys(names)) })
	return nil
}

// followStock takes the pool's class away for a stock-out, and writes the Event that a launch in vain leaves.
func (k nodePools) followStock(ctx context.Context, p *pool) (err error) {
	var stockOut, failed bool
	k.locked(func() { stockOut, failed = p.stockOut, p.failed })
	class, claim := karpenter.NodeClass(p.Name), p.Name+"-"+rand.String(5)
	switch {
	case stockOut == failed:
	case stockOut:
		err = errors.Join(client.IgnoreNotFound(k.client.Delete(ctx, class)), k.awaitReady(ctx, p, metav1.ConditionFalse),
			k.client.Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: claim + "."},
				InvolvedObject: corev1.ObjectReference{APIVersion: "karpenter.sh/v1", Kind: karpenter.ClaimKind.Kind, Name: claim},
				Type:           corev1.EventTypeWarning,
				Reason:         "InsufficientCapacityError",
				Message:        "NodeClaim " + claim + " event: " + awsStockOut,
			}))
	default:
		err = client.IgnoreAlreadyExists(k.client.Create(ctx, class))
	}
	if err == nil {
		k.locked(func() { p.failed = stockOut })
	}
	return err
}
