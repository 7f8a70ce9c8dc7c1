package render

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// Each renders every overlay below a folder on its own, since each is some
// cluster's path, and then the plain files that none of them uses. An overlay
// is a kustomization that no other refers to.
//
// It is the same as Path for a folder that one cluster would take whole: one
// with a kustomization file, with no overlay, or with plain files beside
// kustomizations that share nothing.
func Each(ctx context.Context, checkout fs.FS, name string) []*Result {
	var batch Batch
	defer batch.Close()
	return batch.Each(ctx, checkout, name)
}

// Each is the function Each, within the batch.
func (b *Batch) Each(ctx context.Context, checkout fs.FS, name string) []*Result {
	var overlays []string
	var rest inventory
	whole := true
	evaluation := b.run(ctx, checkout, name, func(r *renderer) {
		if found, _ := r.scan(r.result.Path); !slices.Contains(found.kustomizations, r.result.Path) {
			var shared bool
			overlays, rest.files, shared = r.findOverlays(found)
			whole, rest.charts = len(overlays) == 0 || len(rest.files) > 0 && !shared, found.charts
		}
	})
	if whole || slices.ContainsFunc(evaluation.Findings, Finding.IsError) {
		return []*Result{b.path(ctx, checkout, name)}
	}
	var results []*Result
	for _, dir := range overlays {
		results = append(results, b.path(ctx, checkout, dir))
	}
	if len(rest.files)+len(rest.charts) > 0 {
		results = append(results, b.run(ctx, checkout, name, func(r *renderer) { r.renderAll(rest) }))
	}
	return results
}

// findOverlays also returns the manifests that no kustomization uses, and
// whether any kustomization uses what lies outside its own folder.
func (r *renderer) findOverlays(found inventory) (overlays, plain []string, shared bool) {
	if len(found.kustomizations) == 0 {
		return nil, found.files, false
	}
	used, dirs := map[string]bool{}, map[string]bool{}
	for _, top := range found.kustomizations {
		for _, dir := range r.kustomizationsBelow(top) {
			b := r.quietBuild()
			k := b.follow(dir, Position{})
			dirs[dir] = k == nil || k.Kind != types.ComponentKind
			for _, name := range slices.Concat(slices.Collect(maps.Keys(b.files)), slices.Collect(maps.Keys(b.data))) {
				used[name] = true
				shared = shared || !strings.HasPrefix(name, top+"/")
			}
			for base := range b.kustomizations {
				used[base] = used[base] || base != dir
			}
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if dirs[dir] && !used[dir] {
			overlays = append(overlays, dir)
		}
	}
	return overlays, slices.DeleteFunc(found.files, func(name string) bool {
		if used[name] {
			return true
		}
		f := r.quietBuild().load(name, Position{})
		return !f.broken && !slices.ContainsFunc(f.documents, document.mayBeManifest)
	}), shared
}

func (r *renderer) kustomizationsBelow(top string) (dirs []string) {
	// What cannot be listed is reported if a kustomization needs it.
	_ = fs.WalkDir(r.tree.fsys, top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != top && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err == nil && IsKustomizationFile(name) {
			dirs = append(dirs, path.Dir(name))
		}
		return r.ctx.Err()
	})
	return dirs
}

// quietBuild reads ahead. Its findings come up again when the same files are rendered.
func (r *renderer) quietBuild() *build {
	return newBuild(&renderer{ctx: r.ctx, stop: func() {}, tree: r.tree, result: &Result{}})
}

func (r *renderer) isComponent(dir string) bool {
	k := r.quietBuild().readKustomization(dir, Position{})
	return k != nil && k.Kind == types.ComponentKind
}
