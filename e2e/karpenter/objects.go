package karpenter

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// PoolLabel names the NodePool of a Node or a NodeClaim.
const PoolLabel = "karpenter.sh/nodepool"

const defaultClass = "default"

// The kinds of Karpenter.
var (
	PoolKind  = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}
	ClaimKind = PoolKind.GroupVersion().WithKind("NodeClaim")
	classKind = schema.GroupVersionKind{Group: "karpenter.kwok.sh", Version: "v1alpha1", Kind: "KWOKNodeClass"}
)

// NodePool describes one. What is left out has Karpenter's default.
type NodePool struct {
	Name string
	// NodeLabels go on its Nodes.
	NodeLabels map[string]string
	// Limits are by resource, such as cpu.
	Limits map[string]string
	// InstanceType is the only one that it may launch, or several with commas between them.
	InstanceType string
	// Replicas makes it a static one, for which the kwok provider needs an InstanceType.
	Replicas *int32
	// ConsolidateAfter is a duration, or Never, with which Karpenter removes no node by itself.
	ConsolidateAfter string
	// AtOnce has it remove any number of nodes with no wait, and launch only on-demand ones.
	AtOnce bool
	// NodeClass names another than the one that Start makes.
	NodeClass string
}

type object = map[string]any

// Object builds the NodePool.
func (p NodePool) Object() *unstructured.Unstructured {
	requirements := []any{}
	if p.InstanceType != "" {
		var types []any
		for name := range strings.SplitSeq(p.InstanceType, ",") {
			types = append(types, name)
		}
		requirements = []any{object{"key": corev1.LabelInstanceTypeStable, "operator": "In", "values": types}}
	}
	// Without this, Karpenter asks for a spot instance as each replacement, and its kwok provider panics where none is offered.
	if p.AtOnce {
		requirements = append(requirements, object{"key": "karpenter.sh/capacity-type", "operator": "In", "values": []any{"on-demand"}})
	}
	spec := object{"template": object{
		"metadata": object{"labels": fields(p.NodeLabels)},
		"spec": object{
			"nodeClassRef": object{"group": classKind.Group, "kind": classKind.Kind, "name": cmp.Or(p.NodeClass, defaultClass)},
			"requirements": requirements,
		},
	}}
	if p.Limits != nil {
		spec["limits"] = fields(p.Limits)
	}
	if p.Replicas != nil {
		spec["replicas"] = int64(*p.Replicas)
	}
	if p.ConsolidateAfter != "" {
		spec["disruption"] = object{"consolidateAfter": p.ConsolidateAfter}
	}
	if p.AtOnce {
		spec["disruption"] = object{"consolidateAfter": "0s", "budgets": []any{object{"nodes": "100%"}}}
	}
	return build(PoolKind, p.Name, spec)
}

// NodeClass builds a KWOKNodeClass. A NodePool launches nothing while its class is missing.
func NodeClass(name string) *unstructured.Unstructured { return build(classKind, name, object{}) }

func build(kind schema.GroupVersionKind, name string, spec object) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: object{"spec": spec}}
	obj.SetGroupVersionKind(kind)
	obj.SetName(name)
	return obj
}

func fields(values map[string]string) object {
	all := object{}
	for key, value := range values {
		all[key] = value
	}
	return all
}
