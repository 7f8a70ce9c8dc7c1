package sleeprule

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Preserve edits desired so that applying it does not wake live, if live is
// asleep. A value other than the saved one passes: that is a deploy.
func Preserve(desired, live *unstructured.Unstructured) {
	var record Record
	if live == nil || json.Unmarshal([]byte(live.GetAnnotations()[v1alpha1.SavedAnnotation]), &record) != nil {
		return
	}
	for _, saved := range record.Fields {
		if !saved.Path.Settable() || valueOf(saved.Path.in(desired)) != saved.Was {
			continue
		}
		// Even a field that desired leaves out is named, as its parent may be applied as a whole.
		keys := saved.Path.keys()
		parent, declared := pointerTo(keys[:len(keys)-1]...).in(desired).(map[string]any)
		if present := saved.Path.in(live); declared && present != nil {
			parent[keys[len(keys)-1]] = present
		}
	}
	preserveRelease(desired, live, &record)
}

func (p Pointer) in(obj *unstructured.Unstructured) any {
	found, _, _ := unstructured.NestedFieldNoCopy(obj.Object, p.keys()...)
	return found
}
