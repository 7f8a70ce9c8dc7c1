package sleeprule

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// The field managers of GitOps controllers.
const (
	fluxManager = "kustomize-controller"
	helmManager = "helm-controller"
	argoManager = "argocd-controller"
)

// claims is what we keep of an object's managed fields.
type claims struct {
	entries int
	// ours are the positions of our entries.
	ours []int
	// obstructs is true if someone applies the object server-side and would conflict with us.
	obstructs bool
	// owned are the rule's fields that we own, or their atomic parents.
	owned    []Pointer
	appliers []applier
	// underArgo has every entry but the memo, for an object of Argo CD's that has a wake ahead.
	underArgo []metav1.ManagedFieldsEntry
}

func readClaims(managed []metav1.ManagedFieldsEntry) claims {
	c := claims{entries: len(managed)}
	for i, entry := range managed {
		switch {
		case entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationUpdate:
			c.ours = append(c.ours, i)
		case applies(entry) && entry.Manager != fluxManager && entry.Manager != v1alpha1.SyncFieldManager: // which both force
			c.obstructs = true
		}
	}
	// Argo CD needs our claim to tell a sleep from drift, whoever else has applied the object.
	c.obstructs = c.obstructs && !slices.ContainsFunc(managed, isArgos)
	return c
}

// ownership says who else has set a field.
type ownership struct {
	manager string
	// deployed is true if the field was set on the object itself, and not through its scale subresource.
	deployed bool
	// flux is the field, this one or a parent, that kustomize-controller applies.
	flux Pointer
	// whole is true if someone owns a parent of the field as a whole.
	whole bool
	// appliers are those who apply the field server-side, kustomize-controller aside.
	appliers []taken
}

func readOwnership(managed []metav1.ManagedFieldsEntry, path Pointer) ownership {
	var o ownership
	scaled := false
	for _, entry := range managed {
		if entry.Subresource == "status" || entry.Manager == v1alpha1.FieldManager || entry.FieldsV1 == nil {
			continue
		}
		owned := ownedPart(entry.FieldsV1.GetRawBytes(), path)
		if owned == "" {
			continue
		}
		if entry.Manager == fluxManager {
			o.flux = owned
		} else if applies(entry) {
			o.appliers = append(o.appliers, taken{entry.Manager, entry.APIVersion, owned})
		}
		o.whole = o.whole || owned != path
		// Argo CD and Flux re-apply the live value of a field that they ignore,
		// which must not turn scaling by hand into a deploy.
		if !scaled {
			scaled = entry.Subresource == "scale"
			o.manager, o.deployed = entry.Manager, !scaled
		}
	}
	return o
}

// ownedPart returns path if a field set holds it, or the parent that the set holds as a whole.
func ownedPart(fieldSet []byte, path Pointer) Pointer {
	keys, set := path.keys(), gjson.ParseBytes(fieldSet)
	for depth, key := range keys {
		if set = set.Get(gjson.Escape("f:" + key)); !set.Exists() {
			return ""
		}
		if set.Raw == "{}" {
			return pointerTo(keys[:depth+1]...)
		}
	}
	return path
}

type jsonPatchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value Value  `json:"value,omitempty"`
}

// ReleasePatch is the JSON patch that drops our claim on the object's fields.
// It hands fluxField, if given, back to kustomize-controller, which would not
// take it back unless the value drifted; the next sleep could then not tell
// that Flux would revert it.
func (o *Object) ReleasePatch(fluxField Pointer) []byte {
	return Step{object: o, Memory: Memory{FluxField: fluxField}}.ReleasePatch()
}

// BareReleasePatch drops our claim and hands nothing back.
func (o *Object) BareReleasePatch() []byte { return o.releasePatch(nil) }

func (o *Object) releasePatch(back []taken) []byte {
	handBack := o.claims.handBack(back)
	ops := append([]jsonPatchOp{{"replace", "/metadata/resourceVersion", valueOf(o.ResourceVersion)}}, handBack...)
	if o.Record == nil && o.memoText != "" {
		ops = append(ops, jsonPatchOp{Op: "remove", Path: string(annotation(memoAnnotation))})
	}
	for _, index := range slices.Backward(o.claims.ours) {
		ops = append(ops, jsonPatchOp{Op: "remove", Path: fmt.Sprintf("/metadata/managedFields/%d", index)})
	}
	if len(o.claims.ours) == o.claims.entries && len(handBack) == 0 {
		// The server ignores an empty list; one empty entry clears it.
		ops = append(ops, jsonPatchOp{"replace", "/metadata/managedFields", "[{}]"})
	}
	patch, _ := json.Marshal(ops) // its Values are JSON already
	return patch
}

// Cure says how to stop a field manager from raising a sleeping workload.
func Cure(manager string) string {
	switch manager {
	case argoManager:
		return "have Argo CD ignore the field manager turndown (ignoreDifferences), with the sync option RespectIgnoreDifferences=true"
	case fluxManager, helmManager:
		return "leave fluxHold on, or add a Flux ignore rule for the field"
	}
	return "stop it from setting the field, put its own resource to sleep with a policy's kinds, " +
		"or keep the workload awake with turndown wake or " + v1alpha1.ExcludeKey
}
