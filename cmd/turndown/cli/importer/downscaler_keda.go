package importer

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/target"
)

var scaledObjectKind = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}

func scaledObjectsByTarget(objects []*unstructured.Unstructured) map[target.Ref]*unstructured.Unstructured {
	byTarget := map[target.Ref]*unstructured.Unstructured{}
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind() == scaledObjectKind {
			ref, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "scaleTargetRef")
			kind := schema.FromAPIVersionAndKind(cmp.Or(ref["apiVersion"], "apps/v1"), cmp.Or(ref["kind"], deploymentKind.Kind))
			byTarget[target.Ref{Kind: kind.GroupKind(), Namespace: obj.GetNamespace(), Name: ref["name"]}] = obj
		}
	}
	return byTarget
}

// underScaledObject returns the behaviour of a workload, given its own. In
// turndown a ScaledObject follows its target. A downscaler that includes
// ScaledObjects goes by their settings, so a target that differs is not selected.
func (d *downscaler) underScaledObject(obj *unstructured.Unstructured, own behaviour, wide *group) behaviour {
	scaler := d.scaledBy[target.Ref{Kind: obj.GroupVersionKind().GroupKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}]
	if scaler == nil || len(own) == 0 {
		return own
	}
	if !slices.Contains(d.filter.kinds, scaledObjectKind) {
		d.result.warn(describe(obj), "turndown also pauses %s, so KEDA cannot raise it in mid-sleep as it could under the downscaler",
			describe(scaler))
		return own
	}
	// Equal is not enough where the ScaledObject is named: the wide group excludes it, which would keep it from following.
	if scalers, _ := d.behaviourFor(scaler, wide); !reflect.DeepEqual(scalers, own) {
		d.result.warn(describe(obj), "its size is left to %s, so it stays awake whenever that does", describe(scaler))
	} else if wide.behavesAs(own) && !d.filter.mustName(scaler) {
		return own
	}
	return nil
}
