package kustomize

import (
	"bytes"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// edit is a patch, a generator or a replica count of a divided kustomization.
// Most fail in a part that lacks the object they name, so they are left out
// until a build of the part has shown that name.
type edit struct {
	add func(*types.Kustomization)
	// name is empty for an edit that selects by other means, and so goes to every part.
	name string
	// id is set for an edit that needs exactly one object.
	id *resid.ResId
	// optional is set for a patch that may select nothing, and creates for a generator that needs no object.
	optional, creates bool

	parts map[*part]bool
}

func (d *division) appliesTo(e *edit, p *part) bool {
	return e.name == "" || e.parts[p] || e.optional && d.deletes
}

// readEdits fills in a level. It returns false if its kustomization lets one object change another.
func (d *division) readEdits(l *level) bool {
	k := d.kustomizations[l.dir]
	edits, ok := d.editsOf(l.dir, k, map[string]bool{})
	l.edits, l.common = edits, *k
	l.common.Patches, l.common.PatchesJson6902, l.common.PatchesStrategicMerge = nil, nil, nil //nolint:staticcheck // kustomize still honours them
	l.common.ConfigMapGenerator, l.common.SecretGenerator, l.common.Replicas = nil, nil, nil
	return ok
}

//nolint:staticcheck // kustomize still honours the deprecated kinds of patch
func (d *division) editsOf(dir string, k *types.Kustomization, components map[string]bool) (edits []*edit, ok bool) {
	ok = len(k.Replacements)+len(k.Generators)+len(k.Transformers)+len(k.Validators) == 0
	for _, reference := range k.Components {
		ok = ok && d.fitsEveryPart(d.request.resolve(dir, reference), components)
	}
	for _, entry := range k.PatchesStrategicMerge {
		text, isFile := d.request.Files[d.request.resolve(dir, string(entry))]
		if !isFile {
			text = []byte(entry)
		}
		merges := d.mergePatches(text, func(k *types.Kustomization, patch string) {
			k.PatchesStrategicMerge = append(k.PatchesStrategicMerge, types.PatchStrategicMerge(patch))
		})
		edits, ok = append(edits, merges...), ok && merges != nil
	}
	for _, p := range k.Patches {
		if p.Target != nil {
			edits = append(edits, d.selectingPatch(dir, p, func(k *types.Kustomization) { k.Patches = append(k.Patches, p) }))
			continue
		}
		merges := d.mergePatches(d.textOf(dir, p), func(k *types.Kustomization, patch string) {
			k.Patches = append(k.Patches, types.Patch{Patch: patch, Options: p.Options})
		})
		edits, ok = append(edits, merges...), ok && merges != nil && (p.Path == "" || p.Patch == "")
	}
	for _, p := range k.PatchesJson6902 {
		// This kind of patch renames an object without noting the old name.
		if p.Target == nil || renames.Match(d.textOf(dir, p)) {
			return nil, false
		}
		edits = append(edits, d.selectingPatch(dir, p, func(k *types.Kustomization) { k.PatchesJson6902 = append(k.PatchesJson6902, p) }))
	}
	for _, g := range k.ConfigMapGenerator {
		edits = append(edits, generator("ConfigMap", g.GeneratorArgs, func(k *types.Kustomization) {
			k.ConfigMapGenerator = append(k.ConfigMapGenerator, g)
		}))
	}
	for _, g := range k.SecretGenerator {
		edits = append(edits, generator("Secret", g.GeneratorArgs, func(k *types.Kustomization) {
			k.SecretGenerator = append(k.SecretGenerator, g)
		}))
	}
	for _, count := range k.Replicas {
		edits = append(edits, &edit{name: count.Name, add: func(k *types.Kustomization) { k.Replicas = append(k.Replicas, count) }})
	}
	return edits, ok
}

// fitsEveryPart is true for a component that adds no object and needs none.
func (d *division) fitsEveryPart(dir string, above map[string]bool) bool {
	k := d.kustomizations[dir]
	if k == nil || above[dir] || len(k.Resources) > 0 {
		return false
	}
	above[dir] = true
	defer delete(above, dir)
	edits, ok := d.editsOf(dir, k, above)
	return ok && !slices.ContainsFunc(edits, func(e *edit) bool { return !e.optional })
}

var (
	renames = regexp.MustCompile(`(?m)/(metadata(/name|/namespace)?|kind|apiVersion)["']?\s*([,}#]|$)`)
	// Dropping an object's annotations drops its earlier names too.
	deletes = regexp.MustCompile(`\$patch|annotations["']?\s*:\s*(null|~)`)
)

func (d *division) textOf(dir string, p types.Patch) []byte {
	if p.Path != "" {
		return d.request.Files[d.request.resolve(dir, p.Path)]
	}
	return []byte(p.Patch)
}

func (d *division) selectingPatch(dir string, p types.Patch, add func(*types.Kustomization)) *edit {
	d.deletes = d.deletes || deletes.Match(d.textOf(dir, p))
	e := &edit{add: add, optional: true}
	if name := p.Target.Name; regexp.QuoteMeta(name) == name {
		e.name = name
	}
	return e
}

// mergePatches returns an edit for each document of a strategic merge patch, or nil if it is invalid.
func (d *division) mergePatches(text []byte, add func(*types.Kustomization, string)) (edits []*edit) {
	d.deletes = d.deletes || deletes.Match(text)
	patches, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(bytes.TrimSpace(text))
	if err != nil {
		return nil
	}
	for _, patch := range patches {
		document, id := string(text), patch.OrgId()
		if len(patches) > 1 {
			// Without the marker, a last value would lose its line breaks when kustomize trims the text.
			if document, err = patch.RNode.String(); err != nil {
				return nil
			}
			document += "---\n"
		}
		edits = append(edits, &edit{name: id.Name, id: &id, add: func(k *types.Kustomization) { add(k, document) }})
	}
	return edits
}

func generator(kind string, args types.GeneratorArgs, add func(*types.Kustomization)) *edit {
	id := resid.NewResIdWithNamespace(resid.NewGvk("", "v1", kind), args.Name, args.Namespace)
	behavior := types.NewGenerationBehavior(args.Behavior)
	return &edit{add: add, name: id.Name, id: &id, creates: behavior != types.BehaviorMerge && behavior != types.BehaviorReplace}
}

func (e *edit) place(p *part) (isNew bool) {
	if e.parts == nil {
		e.parts = map[*part]bool{}
	}
	isNew = !e.parts[p]
	e.parts[p], p.stale = true, p.stale || isNew
	return isNew
}

// placeEdits builds the parts until each has the edits that name its objects.
// One edit can bring about the name that another needs, so that may take a few rounds.
func (d *division) placeEdits() error {
	for _, l := range d.levels {
		for _, e := range l.edits {
			if e.creates {
				e.place(l.parts[len(l.parts)-1]) // generated objects follow the resources
			}
		}
	}
	for placed := true; placed; {
		err := d.buildStale(false)
		if err == nil {
			placed, err = d.placeByName()
		}
		if err != nil {
			return err
		}
	}
	// What names no object goes anywhere, for kustomize to judge.
	for _, l := range d.levels {
		for _, e := range l.edits {
			if e.name != "" && len(e.parts) == 0 {
				e.place(l.parts[0])
			}
		}
	}
	return d.buildStale(!d.deletes)
}

func (d *division) placeByName() (placed bool, err error) {
	for _, l := range d.levels {
		byName := map[string][]*edit{}
		for _, e := range l.edits {
			byName[e.name] = append(byName[e.name], e)
		}
		for _, p := range l.parts {
			for _, o := range p.objects {
				for _, id := range append(slices.Clip(o.earlier), o.id) {
					for _, e := range byName[id.Name] {
						if e.id != nil && !e.id.Equals(id) || e.id == nil && !e.optional && !slices.Contains(scalable, id.Kind) {
							continue
						}
						placed = e.place(p) || placed
						if e.id != nil && len(e.parts) > 1 {
							return false, errIndivisible
						}
					}
				}
			}
		}
	}
	return placed, nil
}

// scalable are the kinds that a kustomization's replica counts apply to.
var scalable = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}
