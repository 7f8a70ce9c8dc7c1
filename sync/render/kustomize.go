package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// turn admits one build at a time, since kustomize keeps its schema in a global.
var turn = make(chan struct{}, 1)

func (r *renderer) kustomize(dir string) {
	b := newBuild(r)
	root := b.follow(dir, Position{File: dir})
	if b.refused || !r.admit(root.start(), root.objects) {
		return
	}
	withOrigins := root.Kustomization
	withOrigins.BuildMetadata = append(slices.Clone(root.BuildMetadata), types.OriginAnnotations)
	text, err := json.Marshal(withOrigins)
	if err != nil {
		r.errorf(root.start(), "%v", err)
		return
	}
	files, partial := b.mount(r.ctx)
	files.texts[root.file.name] = text
	r.waited = r.waited || len(turn) > 0
	built, err := runKustomize(r.ctx, files, dir, b.needsBuiltinSchema())
	switch {
	case r.ctx.Err() != nil, err != nil && partial: // the cause is already reported
	case err != nil:
		b.explain(root, err)
	default:
		slices.Reverse(b.patches)
		for _, res := range built.Resources() {
			b.addBuilt(root, res)
		}
	}
}

// needsBuiltinSchema is false where only turndown's kinds are patched. Loading
// the schema of Kubernetes' own kinds takes longer than all the rest of such a build.
func (b *build) needsBuiltinSchema() bool {
	for _, k := range b.kustomizations {
		if len(k.Transformers)+len(k.Generators)+len(k.ConfigMapGenerator)+len(k.SecretGenerator)+len(k.OpenAPI) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(b.allResources(), func(o *Object) bool {
		return o.GroupVersionKind().Group != v1alpha1.GroupVersion.Group &&
			slices.ContainsFunc(b.patches, func(p *patch) bool { return p.kind.MatchString(o.GetKind()) })
	})
}

// runKustomize returns when ctx ends. Kustomize cannot be stopped, but its next read then fails.
func runKustomize(ctx context.Context, files *mount, dir string, builtinSchema bool) (resmap.ResMap, error) {
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type outcome struct {
		built resmap.ResMap
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var result outcome
		defer func() {
			if cause := recover(); cause != nil {
				result.err = fmt.Errorf("kustomize failed: %v", cause)
			}
			openapi.ResetOpenAPI() // a custom schema would leak into the next build
			<-turn
			done <- result
		}()
		if !builtinSchema {
			openapi.SuppressBuiltInSchemaUse()
		}
		options := krusty.MakeDefaultOptions()
		options.LoadRestrictions = types.LoadRestrictionsNone // as in Flux: the mount is the limit
		result.built, result.err = krusty.MakeKustomizer(options).Run(files, path.Join(mountPoint, dir))
	}()
	select {
	case result := <-done:
		return result.built, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *build) addBuilt(root *kustomization, res *resource.Resource) {
	object := &Object{Position: root.start()}
	origin, err := res.GetOrigin()
	if err == nil && !slices.Contains(root.BuildMetadata, types.OriginAnnotations) {
		err = res.SetOrigin(nil)
	}
	if err != nil {
		b.errorf(object.Position, "%s: %v", res.CurId(), err)
		return
	}
	value, failure := b.valueOf(res.YNode(), 0, false)
	if failure != nil {
		b.errorf(object.Position, "%s: %v", res.CurId(), failure)
		return
	}
	fields, _ := value.(map[string]any)
	object.Unstructured = &unstructured.Unstructured{Object: fields}

	writtenName := object.GetName()
	if written := b.definition(root, origin, object); written != nil {
		object.Position, object.node, writtenName = written.Position, written.node, written.GetName()
	} else if origin != nil && origin.ConfiguredIn != "" {
		object.Position = Position{path.Join(root.dir, filepath.ToSlash(origin.ConfiguredIn)), 1}
	}
	for _, p := range b.patches {
		if p.mayChange(object, writtenName) {
			object.patches = append(object.patches, p)
		}
	}
	if b.identified(object) {
		b.add(object)
	}
}

// definition finds the document that a built object came from. Kustomize names
// only the file, and not even that once a patch has replaced the annotations.
func (b *build) definition(root *kustomization, origin *resource.Origin, built *Object) *Object {
	var candidates []*Object
	if origin != nil && strings.HasSuffix(origin.ConfiguredBy.Kind, "Generator") {
		return nil
	} else if origin != nil {
		name, _, _ := b.tree.resolve(path.Join(root.dir, filepath.ToSlash(origin.Path)))
		candidates = b.resources[name]
	}
	if len(candidates) == 0 {
		candidates = b.allResources()
	}
	var best *Object
	bestScore := -1
	for _, candidate := range candidates {
		if candidate.GetKind() != built.GetKind() {
			continue
		}
		score := 0
		if strings.Contains(built.GetName(), candidate.GetName()) { // prefixes and suffixes aside
			score = 2 * len(candidate.GetName())
		}
		if candidate.GetNamespace() == built.GetNamespace() {
			score++
		}
		if score > bestScore {
			best, bestScore = candidate, score
		}
	}
	return best
}

func (b *build) allResources() []*Object {
	var all []*Object
	for _, name := range slices.Sorted(maps.Keys(b.resources)) {
		all = append(all, b.resources[name]...)
	}
	return all
}

var (
	// Kustomize wraps an error once for each base on the way to it.
	wrapping = regexp.MustCompile(`(?s)^.*recursed (?:accumulation of|merging from) path '` + mountPoint + `/?([^']*)': `)
	// An ID is Kind.version.group/name.namespace.
	resourceID = regexp.MustCompile(`(\w+)\.\w+\.[\w.\[\]-]+/([^\s;']+)\.[\w\[\]-]+`)
)

// explain reports kustomize's error at the place that it is about, as nearly as that can be told.
func (b *build) explain(root *kustomization, err error) {
	at, message := root.start(), err.Error()
	if match := wrapping.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if k := b.kustomizations[match[1]]; k != nil {
			at = k.start()
		}
	}
	if id := resourceID.FindStringSubmatch(message); id != nil && strings.Contains(message, "already registered") {
		twins := slices.DeleteFunc(b.allResources(), func(o *Object) bool { return o.GetKind() != id[1] || o.GetName() != id[2] })
		if len(twins) > 1 {
			b.result.Findings = append(b.result.Findings, Duplicate(twins[0], twins[1]))
			return
		}
		message = fmt.Sprintf("%s/%s is included twice", id[1], id[2])
	} else if id != nil {
		for _, p := range b.patches {
			if p.name != anything && p.kind.MatchString(id[1]) && p.name.MatchString(id[2]) {
				at = p.position()
			}
		}
	}
	b.errorf(at, "kustomize: %s", strings.Join(strings.Fields(strings.ReplaceAll(message, mountPoint+"/", "")), " "))
}

// Duplicate is the finding for an object that is defined a second time.
func Duplicate(first, second *Object) Finding {
	cited := first.Locate("metadata.name")
	return Finding{second.Locate("metadata.name"), Error, fmt.Sprintf("duplicate name: %s is already defined at %s", second, cited), cited}
}
