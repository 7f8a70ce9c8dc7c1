package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
)

// Manifest is an object of a revision that is not a schedule.
type Manifest struct {
	// Name is Kind/name or Kind/namespace/name.
	Name    string
	Group   string
	Content map[string]any
	// Kept is true for a kind that is never pruned.
	Kept bool
}

// Object is a manifest that was added, changed or removed.
type Object struct {
	Name   string   `json:"name"`
	Path   string   `json:"path"`
	Change Change   `json:"change"`
	Fields []string `json:"fields,omitempty"`
	// Pruned is true if it is deleted from the cluster.
	Pruned bool `json:"pruned"`
}

func compareManifests(path string, before, after []Manifest) []Object {
	old := map[[2]string]Manifest{}
	for _, m := range before {
		old[[2]string{m.Group, m.Name}] = m
	}
	var objects []Object
	for _, m := range after {
		key := [2]string{m.Group, m.Name}
		if previous, existed := old[key]; !existed {
			objects = append(objects, Object{Name: m.Name, Path: path, Change: Added})
		} else if fields := changedFields("", previous.Content, m.Content); len(fields) > 0 {
			objects = append(objects, Object{Name: m.Name, Path: path, Change: Changed, Fields: fields})
		}
		delete(old, key)
	}
	for _, m := range old {
		objects = append(objects, Object{Name: m.Name, Path: path, Change: Removed, Pruned: !m.Kept})
	}
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Change, b.Change)) })
	return objects
}

func changedSpec(p pair) []string {
	if equality.Semantic.DeepEqual(p.before.Source.Spec, p.after.Source.Spec) {
		return nil
	}
	// A spec is plain data, so it always converts.
	before, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&p.before.Source.Spec)
	after, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&p.after.Source.Spec)
	return changedFields("", before, after)
}

// changedFields names what differs, as deep as both sides are mappings.
func changedFields(prefix string, before, after map[string]any) []string {
	names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(names)
	var fields []string
	for _, name := range slices.Compact(names) {
		was, wasMapping := before[name].(map[string]any)
		is, isMapping := after[name].(map[string]any)
		if wasMapping && isMapping {
			fields = append(fields, changedFields(prefix+name+".", was, is)...)
		} else if !reflect.DeepEqual(before[name], after[name]) {
			fields = append(fields, prefix+name)
		}
	}
	return fields
}
