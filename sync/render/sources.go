package render

import (
	"github.com/turndown-gitops/turndown/sync/render/kustomize"
)

// sources finds the document that a built object came from. Kustomize names
// only the file, and not even that once a patch has replaced the annotations.
type sources struct {
	build    *build
	first    map[sourceKey]*Object
	resolved map[string]string
}

// sourceKey has wildcard for a file, a namespace or a name that does not matter.
type sourceKey struct{ file, kind, namespace, name string }

const wildcard = "/"

func newSources(b *build) *sources {
	s := &sources{build: b, first: map[sourceKey]*Object{}, resolved: map[string]string{}}
	for _, o := range b.allResources() {
		for _, file := range []string{o.File, wildcard} {
			for _, namespace := range []string{o.GetNamespace(), wildcard} {
				for _, name := range []string{o.GetName(), wildcard} {
					if key := (sourceKey{file, o.GetKind(), namespace, name}); s.first[key] == nil {
						s.first[key] = o
					}
				}
			}
		}
	}
	return s
}

// definition takes the document with the longest name that is part of the
// object's, which prefixes and suffixes have grown, and prefers its namespace.
func (s *sources) definition(origin kustomize.Object, built *Object) *Object {
	if origin.Generated {
		return nil
	}
	file, known := s.resolved[origin.File]
	if !known {
		file, _, _ = s.build.tree.resolve(origin.File)
		if len(s.build.resources[file]) == 0 {
			file = wildcard
		}
		s.resolved[origin.File] = file
	}
	const maxName = 253
	kind, name := built.GetKind(), built.GetName()
	namespaces := []string{built.GetNamespace(), wildcard}
	for length := min(len(name), maxName); length > 0; length-- {
		for _, namespace := range namespaces {
			for start := 0; start+length <= min(len(name), maxName); start++ {
				if found := s.first[sourceKey{file, kind, namespace, name[start : start+length]}]; found != nil {
					return found
				}
			}
		}
	}
	if found := s.first[sourceKey{file, kind, namespaces[0], wildcard}]; found != nil {
		return found
	}
	return s.first[sourceKey{file, kind, wildcard, wildcard}]
}
