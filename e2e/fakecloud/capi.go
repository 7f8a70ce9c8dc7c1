package fakecloud

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	capiMin = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	capiMax = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
)

var (
	machineKind           = schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Machine"}
	machineDeploymentKind = machineKind.GroupVersion().WithKind("MachineDeployment")
	machinePoolKind       = machineKind.GroupVersion().WithKind("MachinePool")
)

// capi plays Cluster API in a cluster that manages itself.
type capi struct{ *Cloud }

func startCAPI(ctx context.Context, c *Cloud) error {
	c.api = capi{c}
	return c.install(ctx, apiextensionsv1.NamespaceScoped, machineKind, machineDeploymentKind, machinePoolKind)
}

func (capi) cluster() string { return ClusterName }

func (capi) identify(_ *pool, machine string) (map[string]string, string) {
	return map[string]string{}, "kwok://" + machine
}

func (capi) object(p *pool) *unstructured.Unstructured {
	if p.Static {
		return named(machinePoolKind, metav1.NamespaceDefault, p.Name)
	}
	return named(machineDeploymentKind, metav1.NamespaceDefault, p.Name)
}

func (c capi) create(ctx context.Context, p *pool) error {
	p.annotations = map[string]string{
		"cluster.x-k8s.io/cluster-name": ClusterName, "cluster.x-k8s.io/cluster-namespace": metav1.NamespaceDefault,
	}
	obj, cluster := c.object(p), ClusterName
	if p.Foreign {
		cluster = "prod"
	}
	if p.Max > 0 {
		obj.SetAnnotations(map[string]string{capiMin: fmt.Sprint(p.Min), capiMax: fmt.Sprint(p.Max)})
	}
	obj.Object["spec"] = object{"clusterName": cluster, "replicas": int64(p.Size)}
	return c.client.Create(ctx, obj)
}

func (c capi) resize(ctx context.Context, p *pool, size int32) error {
	return c.merge(ctx, c.object(p), object{"spec": object{"replicas": size}})
}

func (c capi) read(ctx context.Context) error {
	objects, err := c.list(ctx, machineDeploymentKind, machinePoolKind)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, obj := range objects {
		if p := c.find(obj.GetName()); p != nil {
			replicas, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
			low, _ := strconv.ParseInt(obj.GetAnnotations()[capiMin], 10, 32)
			high, _ := strconv.ParseInt(obj.GetAnnotations()[capiMax], 10, 32)
			p.Size, p.Min, p.Max = int32(replicas), int32(low), int32(high)
		}
	}
	return err
}

// retain keeps the Machines that cannot be drained in deletion, and lets go of those that now can.
func (c capi) retain(ctx context.Context, before, now []string) error {
	for _, name := range slices.Concat(before, now) {
		machine := named(machineKind, metav1.NamespaceDefault, name)
		patch := object{"metadata": object{"finalizers": nil}}
		if slices.Contains(now, name) {
			patch = object{"metadata": object{"finalizers": []string{"machine.cluster.x-k8s.io"}}, "status": object{"conditions": []object{
				{"type": "Deleting", "status": "True", "reason": "DrainingNode", "message": "Drain not completed yet"},
			}}}
		}
		if err := c.merge(ctx, machine, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := c.client.Delete(ctx, machine); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (c capi) write(ctx context.Context, p *pool) error {
	var now published
	c.locked(func() { now = published{slices.Clone(p.machines), p.retained(), p.failed} })
	before := p.written
	if slices.Equal(before.machines, now.machines) && slices.Equal(before.retained, now.retained) && before.failed == now.failed {
		return nil
	}
	refs, conditions := []object{}, []object{}
	for _, name := range now.machines {
		if p.Static { // a MachinePool may have no Machines
			refs = append(refs, object{"name": name})
			continue
		}
		machine := named(machineKind, metav1.NamespaceDefault, name)
		machine.SetLabels(map[string]string{"cluster.x-k8s.io/cluster-name": ClusterName, "cluster.x-k8s.io/deployment-name": p.Name})
		machine.Object["status"] = object{"nodeRef": object{"name": name}}
		if err := c.client.Create(ctx, machine); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := c.retain(ctx, before.retained, now.retained); err != nil {
		return err
	}
	for _, name := range before.machines {
		if !slices.Contains(now.machines, name) {
			if err := c.client.Delete(ctx, named(machineKind, metav1.NamespaceDefault, name)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	if now.failed {
		conditions = append(conditions, object{"type": "MachinesReady", "status": "False", "message": awsStockOut})
	}
	status := object{"replicas": len(now.machines), "nodeRefs": refs, "conditions": conditions}
	if err := c.merge(ctx, c.object(p), object{"status": status}); client.IgnoreNotFound(err) != nil {
		return err
	}
	p.written = now
	return nil
}
