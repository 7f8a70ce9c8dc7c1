package render

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Object is a rendered object. Its position is the start of the document that defines it.
type Object struct {
	*unstructured.Unstructured
	Position

	node    *yaml.Node // nil for what a kustomization generates
	patches []*patch   // those that may have changed it, the last applied first
}

// String is Kind/name or Kind/namespace/name.
func (o *Object) String() string {
	if o.GetNamespace() == "" {
		return o.GetKind() + "/" + o.GetName()
	}
	return o.GetKind() + "/" + o.GetNamespace() + "/" + o.GetName()
}

var manifestKeys = []string{"apiversion", "kind", "metadata", "spec"}

// mayBeManifest is false only for a mapping with none of a manifest's keys.
// Anything else may be a damaged manifest, whose object must not be pruned.
func (d document) mayBeManifest() bool {
	fields, ok := d.value.(map[string]any)
	for name := range fields {
		if slices.Contains(manifestKeys, strings.ToLower(name)) {
			return true
		}
	}
	return !ok
}

// objectsIn returns a file's objects, with lists flattened.
func (r *renderer) objectsIn(f *file) []*Object {
	var objects []*Object
	var visit func(document)
	visit = func(d document) {
		fields, _ := d.value.(map[string]any)
		object := &Object{Unstructured: &unstructured.Unstructured{Object: fields}, Position: d.position(), node: d.node}
		if _, items := child(d.node, "items"); items != nil && strings.HasSuffix(object.GetKind(), "List") {
			values, _ := fields["items"].([]any)
			for i, value := range values {
				visit(document{d.file, unalias(items.Content[i]), value})
			}
		} else if r.identified(object) {
			objects = append(objects, object)
		} else {
			f.broken = true
		}
	}
	for _, d := range f.documents {
		visit(d)
	}
	return objects
}

// identified reports whether the object says what it is, and what it lacks if not.
func (r *renderer) identified(o *Object) bool {
	if o.Object == nil {
		r.errorf(o.Position, "not a Kubernetes manifest: expected apiVersion, kind and metadata")
		return false
	}
	before := len(r.result.Findings)
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(field, ".")...)
		if text, isText := value.(string); value != nil && !isText {
			r.errorf(o.Locate(field), "%s must be text: put it in quotes", field)
		} else if text == "" {
			r.errorf(o.Locate(field), "%s is missing%s", field, misspelt(o.Object, field))
		}
	}
	if _, err := schema.ParseGroupVersion(o.GetAPIVersion()); err != nil {
		r.errorf(o.Locate("apiVersion"), "apiVersion %q is not GROUP/VERSION", o.GetAPIVersion())
	}
	if kind := o.GetKind(); kind != "" && len(validation.IsDNS1035Label(strings.ToLower(kind))) > 0 {
		r.errorf(o.Locate("kind"), "kind %q is not a name of ASCII letters and digits", kind)
	}
	return len(r.result.Findings) == before
}

// misspelt names a key that differs from the field's only in case or spaces.
func misspelt(fields map[string]any, field string) string {
	name, rest, nested := strings.Cut(field, ".")
	if inner, ok := fields[name].(map[string]any); ok && nested {
		return misspelt(inner, rest)
	}
	for key := range fields {
		if key != name && strings.EqualFold(strings.Trim(key, " \u00a0\ufeff"), name) {
			return fmt.Sprintf(": write %+q as %s", key, name)
		}
	}
	return ""
}
