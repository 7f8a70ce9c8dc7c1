// Package kustomize runs kustomize so that a build can be stopped, and takes
// time in proportion to its objects.
//
// Kustomize takes no context, so builds run in a child process that can be
// killed (process.go). It compares every object with every other, so a large
// build is divided into parts (parts.go), which learn of each other's names
// through stubs (references.go).
package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// Request is a kustomization and all that it reaches. Paths start at the checkout's root.
type Request struct {
	Dir string
	// Kustomizations names the kustomization file of each folder.
	Kustomizations map[string]string
	Files          map[string][]byte
	// Links resolves the references that pass through a symbolic link.
	Links map[string]string
	// Objects counts what each folder and each file of resources yields.
	Objects map[string]int
	// BuiltinSchema is needed to patch Kubernetes' own kinds, and slow to load.
	BuiltinSchema bool
}

// Output is what one part of a build yields.
type Output struct {
	// Folders are the kustomizations that had a hand in it.
	Folders map[string]bool
	Objects []Object
}

// Object is a built object. Kustomize forgets its origin once a patch has replaced its annotations.
type Object struct {
	Node *yaml.Node
	// File defines it. For what a generator or a transformer has marked, ConfiguredIn is set instead.
	File, ConfiguredIn string
	Generated          bool
}

// builder runs one build at a time, since kustomize keeps its schema in a global.
type builder struct {
	partSize int
	schema   schemaState
}

type schemaState int

const (
	schemaUnknown schemaState = iota
	schemaSuppressed
	schemaBuiltin
)

func (b *builder) build(request *Request) (outputs []Output, err error) {
	kustomizations, err := request.parse()
	if err != nil {
		return nil, err
	}
	b.prepareSchema(request.BuiltinSchema)
	for _, k := range kustomizations {
		if len(k.OpenAPI) > 0 {
			b.schema = schemaUnknown // or it would leak into the next build
		}
	}
	runs, err := buildInParts(request, kustomizations, b.partSize)
	if errors.Is(err, errIndivisible) {
		var whole run
		whole, err = request.run(map[string]*types.Kustomization{request.Dir: kustomizations[request.Dir]}, nil, nil)
		runs = []*run{&whole}
	}
	if err != nil {
		return nil, err
	}
	keepOrigins := slices.Contains(kustomizations[request.Dir].BuildMetadata, types.OriginAnnotations)
	for _, r := range runs {
		output, err := r.output(keepOrigins)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, output)
	}
	return outputs, nil
}

// prepareSchema keeps the built-in schema once it is loaded: loading takes
// longer than a small build, and a repository may hold hundreds of those.
func (b *builder) prepareSchema(builtin bool) {
	if b.schema == schemaBuiltin || b.schema == schemaSuppressed && !builtin {
		return
	}
	openapi.ResetOpenAPI()
	b.schema = schemaBuiltin
	if !builtin {
		openapi.SuppressBuiltInSchemaUse()
		b.schema = schemaSuppressed
	}
}

func (r *Request) parse() (map[string]*types.Kustomization, error) {
	parsed := make(map[string]*types.Kustomization, len(r.Kustomizations))
	for dir, name := range r.Kustomizations {
		k := &types.Kustomization{}
		if err := k.Unmarshal(r.Files[name]); err != nil {
			return nil, err
		}
		k.FixKustomization()
		parsed[dir] = k
	}
	return parsed, nil
}

// resolve returns the file or folder that a kustomization in dir refers to.
func (r *Request) resolve(dir, reference string) string {
	name := path.Join(dir, reference)
	if target, linked := r.Links[name]; linked {
		return target
	}
	return name
}

// run is the result of one call of kustomize.
type run struct {
	start     string // the folder that origins are relative to, as kustomize sees it
	folders   map[string]bool
	resources []*resource.Resource
}

// historyAnnotations are where kustomize notes an object's earlier names.
var historyAnnotations = slices.DeleteFunc(slices.Clone(resource.BuildAnnotations), func(key string) bool {
	return !slices.Contains([]string{"previousKinds", "previousNames", "previousNamespaces", "prefixes", "suffixes"}, path.Base(key))
})

// run builds with some kustomizations, the root among them, and some files
// replaced. Stubs, if any, join the objects after the root's transformers.
func (r *Request) run(kustomizations map[string]*types.Kustomization, files map[string][]byte, stubs []byte) (run, error) {
	m := newMount(r)
	for name, text := range files {
		m.replaced[path.Join(MountPoint, name)] = text
	}
	start := path.Join(MountPoint, r.Dir)
	for dir, k := range kustomizations {
		edited := *k
		if dir == r.Dir {
			edited.BuildMetadata = append(slices.Clone(k.BuildMetadata), types.OriginAnnotations)
		}
		text, err := json.Marshal(edited)
		if err != nil {
			return run{}, err
		}
		m.replaced[path.Join(MountPoint, r.Kustomizations[dir])] = text
	}
	if stubs != nil {
		m.replaced[stubFolder+"/stubs.yaml"] = stubs
		m.replaced[stubFolder+"/kustomization.yaml"] = fmt.Appendf(nil, "resources: [%q, stubs.yaml]\nbuildMetadata: [%s]",
			".."+start, types.OriginAnnotations)
		start = stubFolder
	}
	// Kustomize ends by removing the annotations on this list. The parts need the history, and output removes it.
	defer func(all []string) { resource.BuildAnnotations = all }(resource.BuildAnnotations)
	resource.BuildAnnotations = slices.DeleteFunc(slices.Clone(resource.BuildAnnotations), isHistory)

	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as in Flux: the mount is the limit
	built, err := runKustomize(options, m, start)
	if err != nil {
		return run{}, err
	}
	return run{start, m.folders, built.Resources()}, nil
}

// runKustomize turns a panic into an error: kustomize reports some mistakes in the files that way.
func runKustomize(options *krusty.Options, files filesys.FileSystem, dir string) (built resmap.ResMap, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	return krusty.MakeKustomizer(options).Run(files, dir)
}

func isHistory(key string) bool { return slices.Contains(historyAnnotations, key) }

func (r *run) output(keepOrigins bool) (Output, error) {
	output := Output{Folders: r.folders}
	for _, res := range r.resources {
		origin, err := res.GetOrigin()
		if err != nil {
			return output, fmt.Errorf("%s: %w", res.CurId(), err)
		}
		annotations := res.GetAnnotations()
		maps.DeleteFunc(annotations, func(key, _ string) bool { return isHistory(key) || key == originAnnotation && !keepOrigins })
		if err := res.SetAnnotations(annotations); err != nil {
			return output, fmt.Errorf("%s: %w", res.CurId(), err)
		}
		object := Object{Node: res.YNode()}
		if origin != nil {
			object.File, object.ConfiguredIn = r.fromRoot(origin.Path), r.fromRoot(origin.ConfiguredIn)
			object.Generated = strings.HasSuffix(origin.ConfiguredBy.Kind, "Generator")
		}
		output.Objects = append(output.Objects, object)
	}
	return output, nil
}

const originAnnotation = "config.kubernetes.io/origin"

func (r *run) fromRoot(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimPrefix(path.Join(r.start, filepath.ToSlash(name)), MountPoint+"/")
}
