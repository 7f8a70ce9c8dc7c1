package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/sync/render/kustomize"
)

// turn admits one build at a time, since each may take half of the memory.
var turn = make(chan struct{}, 1)

func (r *renderer) kustomize(dir string) {
	b := newBuild(r)
	root := b.follow(dir, Position{File: dir})
	if b.refused || !r.admit(root.start(), root.objects) {
		return
	}
	request, partial := b.request(dir)
	if b.refused {
		return
	}
	outputs, err := r.runKustomize(request)
	switch {
	case errors.Is(err, kustomize.ErrKilled):
		r.result.Busy = true
		r.errorf(root.start(), "kustomize: %v", err)
	case r.ctx.Err() != nil, err != nil && partial: // the cause is already reported
	case err != nil:
		b.explain(root, err)
	default:
		slices.Reverse(b.patches)
		sources := newSources(b)
		for _, output := range outputs {
			patches := slices.DeleteFunc(slices.Clone(b.patches), func(p *patch) bool { return !output.Folders[p.dir] })
			for _, built := range output.Objects {
				b.addBuilt(root, built, sources, patches)
			}
		}
	}
}

// request holds only the files that the build has vetted. It leaves out the content of broken
// manifests, so that the findings in the others come up in the same run. partial says whether it did.
func (b *build) request(dir string) (request *kustomize.Request, partial bool) {
	request = &kustomize.Request{
		Dir: dir, Links: b.links, BuiltinSchema: b.needsBuiltinSchema(),
		Kustomizations: map[string]string{}, Files: map[string][]byte{}, Objects: map[string]int{},
	}
	for name, from := range b.data {
		content, err := b.tree.read(name)
		request.Files[name] = content
		if err != nil {
			b.refuse(from, "%s: %v", name, err)
		}
	}
	for name, f := range b.files {
		request.Files[name], request.Objects[name] = f.text, len(b.resources[name])
		if f.broken {
			request.Files[name], partial = nil, true
		}
	}
	for dir, k := range b.kustomizations {
		request.Kustomizations[dir], request.Objects[dir] = k.file.name, k.objects
	}
	return request, partial
}

// needsBuiltinSchema is false where only turndown's kinds are patched. Loading
// the schema of Kubernetes' own kinds takes longer than all the rest of such a build.
func (b *build) needsBuiltinSchema() bool {
	for _, k := range b.kustomizations {
		if len(k.Transformers)+len(k.Generators)+len(k.ConfigMapGenerator)+len(k.SecretGenerator)+len(k.OpenAPI) > 0 {
			return true
		}
	}
	kinds := map[string]bool{}
	for _, o := range b.allResources() {
		if o.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
			kinds[o.GetKind()] = true
		}
	}
	for kind := range kinds {
		if slices.ContainsFunc(b.patches, func(p *patch) bool { return p.kind.MatchString(kind) }) {
			return true
		}
	}
	return false
}

func (r *renderer) runKustomize(request *kustomize.Request) ([]kustomize.Output, error) {
	r.waited = r.waited || len(turn) > 0
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return r.process.Build(r.ctx, request)
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
}

func (b *build) addBuilt(root *kustomization, built kustomize.Object, sources *sources, patches []*patch) {
	object := &Object{Position: root.start()}
	value, failure := b.valueOf(built.Node, 0, false)
	if failure != nil {
		b.errorf(object.Position, "what kustomize built from %s: %v", cmp.Or(built.File, built.ConfiguredIn), failure)
		return
	}
	fields, _ := value.(map[string]any)
	object.Unstructured = &unstructured.Unstructured{Object: fields}

	writtenName := object.GetName()
	if written := sources.definition(built, object); written != nil {
		object.Position, object.node, writtenName = written.Position, written.node, written.GetName()
	} else if built.ConfiguredIn != "" {
		object.Position = Position{built.ConfiguredIn, 1}
	}
	for _, p := range patches {
		if p.mayChange(object, writtenName) {
			object.patches = append(object.patches, p)
		}
	}
	if b.identified(object) {
		b.add(object)
	}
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
	wrapping = regexp.MustCompile(`(?s)^.*recursed (?:accumulation of|merging from) path '` + kustomize.MountPoint + `/?([^']*)': `)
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
	b.errorf(at, "kustomize: %s", strings.Join(strings.Fields(strings.ReplaceAll(message, kustomize.MountPoint+"/", "")), " "))
}

// Duplicate is the finding for an object that is defined a second time.
func Duplicate(first, second *Object) Finding {
	cited := first.Locate("metadata.name")
	return Finding{second.Locate("metadata.name"), Error, fmt.Sprintf("duplicate name: %s is already defined at %s", second, cited), cited}
}
