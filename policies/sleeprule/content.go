package sleeprule

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// content is a part of a typed or an unstructured object, read where it lies:
// converting a whole workload costs more than all else that we do with it.
// The zero content is absent.
type content struct{ found value.Value }

func contentOf(obj runtime.Object) (content, error) {
	if untyped, ok := obj.(runtime.Unstructured); ok {
		return content{value.NewValueInterface(untyped.UnstructuredContent())}, nil
	}
	reflected, err := value.NewValueReflect(obj)
	return content{reflected}, err
}

// at follows a pointer. The empty one, which a rule has for what its kind lacks, leads nowhere.
func (c content) at(path Pointer) content {
	if path == "" {
		return content{}
	}
	return c.get(path.keys()...)
}

func (c content) get(keys ...string) content {
	for _, key := range keys {
		if !c.isObject() {
			return content{}
		}
		c.found, _ = c.found.AsMap().Get(key)
	}
	return c
}

func (c content) isObject() bool { return c.found != nil && c.found.IsMap() }

func (c content) hasOneField() bool { return c.isObject() && c.found.AsMap().Length() == 1 }

func (c content) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.get(key).value() != Absent })
}

func (c content) value() Value {
	if c.found == nil {
		return Absent
	}
	return valueOf(c.found.Unstructured())
}

func (c content) text() string {
	if c.found == nil || !c.found.IsString() {
		return ""
	}
	return c.found.AsString()
}

func (c content) integer() (int64, bool) {
	if c.found == nil || !c.found.IsInt() {
		return 0, false
	}
	return c.found.AsInt(), true
}

func (c content) labels() map[string]string {
	if !c.isObject() {
		return nil
	}
	labels := map[string]string{}
	c.found.AsMap().Iterate(func(key string, label value.Value) bool {
		labels[key] = content{label}.text()
		return true
	})
	return labels
}

func (c content) items() iter.Seq[content] {
	return func(yield func(content) bool) {
		if c.found == nil || !c.found.IsList() {
			return
		}
		for i, list := 0, c.found.AsList(); i < list.Length() && yield(content{list.At(i)}); i++ {
		}
	}
}
