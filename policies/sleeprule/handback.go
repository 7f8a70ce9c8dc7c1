package sleeprule

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// taken is a field that a write of ours takes from someone who applies it server-side. Unless
// it is handed back, nobody owns it afterwards, and it stays when they leave it out.
type taken struct {
	Manager    string `json:"manager"`
	APIVersion string `json:"apiVersion,omitempty"`
	// Field is the changed field, or the atomic parent that is owned as a whole.
	Field Pointer `json:"field"`
}

// applier is an entry of the managed fields, as far as a hand-back needs it.
type applier struct {
	manager string
	index   int
	// depths counts, for each field that we own, the keys of its path that the entry has.
	depths map[Pointer]int
}

func applies(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.FieldsV1 != nil
}

// readAppliers finds nothing in an object on which we have no claim, which is most of them.
func (c *claims) readAppliers(managed []metav1.ManagedFieldsEntry, paths, dropped []Pointer) {
	for _, index := range c.ours {
		for _, path := range paths {
			if set := managed[index].FieldsV1; set != nil {
				if owned := ownedPart(set.GetRawBytes(), path); owned != "" {
					c.owned = append(c.owned, owned)
				}
			}
		}
	}
	if len(c.owned) > 0 {
		// Nobody owns a field that we have removed, but it is to be handed back all the same.
		for _, path := range dropped {
			if !slices.Contains(c.owned, path) {
				c.owned = append(c.owned, path)
			}
		}
	}
	for index, entry := range managed {
		if len(c.owned) == 0 || !applies(entry) {
			continue
		}
		a := applier{entry.Manager, index, map[Pointer]int{}}
		for _, field := range c.owned {
			set := gjson.ParseBytes(entry.FieldsV1.GetRawBytes())
			for _, key := range field.keys() {
				if set = set.Get(gjson.Escape("f:" + key)); !set.Exists() {
					break
				}
				a.depths[field]++
			}
		}
		c.appliers = append(c.appliers, a)
	}
}

// takenAfter lists what we hold of others' fields once the changes are made.
func (o *Object) takenAfter(changes []change, earlier ...[]taken) []taken {
	var all []taken
	add := func(t taken) {
		if !slices.Contains(all, t) {
			all = append(all, t)
		}
	}
	for _, t := range slices.Concat(earlier...) {
		if slices.Contains(o.claims.owned, t.Field) && t.Manager != v1alpha1.FieldManager {
			add(t)
		}
	}
	for _, c := range changes {
		for _, t := range o.live(c.path).appliers {
			add(t)
		}
	}
	return all
}

// ReleasePatch is the JSON patch of a Release. It drops our claim, and hands each field back to those who applied it.
func (s Step) ReleasePatch() []byte {
	back := append(parseMemo(s.Memory.taken).Taken, s.object.memo.Taken...)
	if s.Memory.FluxField != "" {
		back = append(back, taken{Manager: fluxManager, Field: s.Memory.FluxField})
	}
	return s.object.releasePatch(s.object.takenAfter(nil, back))
}

// handBack returns the operations that add fields to their managers' entries. It
// makes the entries and the parents that the server dropped when they became empty.
func (c claims) handBack(back []taken) []jsonPatchOp {
	var ops []jsonPatchOp
	made, entries := map[string]int{}, c.entries
	added := map[string]bool{}
	for _, t := range back {
		index, depth := 0, 0
		if at := slices.IndexFunc(c.appliers, func(a applier) bool { return a.manager == t.Manager }); at >= 0 {
			index, depth = c.appliers[at].index, c.appliers[at].depths[t.Field]
		} else if index = made[t.Manager]; index == 0 {
			if t.APIVersion == "" {
				continue
			}
			index, made[t.Manager], entries = entries, entries, entries+1
			ops = append(ops, jsonPatchOp{"add", "/metadata/managedFields/-", valueOf(metav1.ManagedFieldsEntry{
				Manager: t.Manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: t.APIVersion,
				FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1("{}"),
			})})
		}
		path := fmt.Sprintf("/metadata/managedFields/%d/fieldsV1", index)
		for i, key := range t.Field.keys() {
			path += string(pointerTo("f:" + key))
			if i >= depth && !added[path] {
				ops, added[path] = append(ops, jsonPatchOp{"add", path, "{}"}), true
			}
		}
	}
	return ops
}
