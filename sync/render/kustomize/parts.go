package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// partSize balances the cost of starting kustomize against that of comparing a part's objects with each other.
const partSize = 100

// errIndivisible means that only one whole build is sure to give kustomize's result.
var errIndivisible = errors.New("the build cannot be divided")

// division is a build in parts. Each part is the same tree of kustomizations
// with most resources left out. That gives the same objects as long as each
// transformer treats an object without regard to the others, and:
//   - what names one object, such as a patch, goes to the part that has it (edits.go);
//   - no two parts yield the same object;
//   - each part knows the objects that it may refer to (references.go).
type division struct {
	request        *Request
	kustomizations map[string]*types.Kustomization
	partSize       int
	levels         []*level
	parts          []*part
	// deletes is set where a patch may delete objects, so that the output does not show all that was there.
	deletes bool
}

// level is one use of a kustomization whose resources are divided.
type level struct {
	dir       string
	parent    *level
	reference string              // as the parent lists it
	common    types.Kustomization // less the resources and the edits
	edits     []*edit
	parts     []*part // its own, and those of the levels below
}

// part is some of a level's resources.
type part struct {
	level      *level
	references []string
	files      map[string][]byte // some of the documents of a large file
	stubs      []byte

	stale   bool
	built   run
	objects []*identity
}

func buildInParts(request *Request, kustomizations map[string]*types.Kustomization, partSize int) ([]*run, error) {
	d := &division{request: request, kustomizations: kustomizations, partSize: partSize}
	if request.Objects[request.Dir] <= partSize || d.hasGlobalSettings() || !d.divide(request.Dir, nil, "") {
		return nil, errIndivisible
	}
	for _, step := range []func() error{d.placeEdits, d.checkUnique, d.addStubs} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	runs := make([]*run, len(d.parts))
	for i, p := range d.parts {
		runs[i] = &p.built
	}
	return runs, nil
}

// hasGlobalSettings looks for what reaches from one folder into all the others.
func (d *division) hasGlobalSettings() bool {
	for _, k := range d.kustomizations {
		if len(k.Vars)+len(k.Configurations)+len(k.Crds)+len(k.OpenAPI) > 0 { //nolint:staticcheck // users still have vars
			return true
		}
	}
	// A local object can be referred to, but is missing from the output that stubs are made of.
	for _, text := range d.request.Files {
		if bytes.Contains(text, []byte(konfig.IgnoredByKustomizeAnnotation)) {
			return true
		}
	}
	return len(d.kustomizations[d.request.Dir].BuildMetadata) > 0
}

// divide adds the parts of a kustomization, or reports that it must stay whole.
func (d *division) divide(dir string, parent *level, reference string) bool {
	for above := parent; above != nil; above = above.parent {
		if above.dir == dir {
			return false // a cycle, which kustomize reports
		}
	}
	l := &level{dir: dir, parent: parent, reference: reference}
	if k := d.kustomizations[dir]; k.Kind == types.ComponentKind || len(k.Resources) == 0 || !d.readEdits(l) {
		return false
	}
	d.levels = append(d.levels, l)
	var open *part
	size := 0
	for _, reference := range d.kustomizations[dir].Resources {
		name := d.request.resolve(dir, reference)
		objects := max(d.request.Objects[name], 1)
		if objects > d.partSize && d.divideResource(l, reference, name) {
			open = nil
			continue
		}
		if open == nil || size+objects > d.partSize {
			open, size = d.addPart(l), 0
		}
		open.references, size = append(open.references, reference), size+objects
	}
	return true
}

var (
	separator = regexp.MustCompile(`(?m)^---[ \r]*\n`)
	// Kustomize reads a list differently where it is a file's only document, and an alias may reach into an earlier one.
	listOrAlias = regexp.MustCompile(`kind["']?\s*:\s*["']?\w*List\b|(?m)(^|[\s\[{,])&[\w-]+(\s|$)`)
)

func (d *division) divideResource(l *level, reference, name string) bool {
	if d.kustomizations[name] != nil {
		return d.divide(name, l, reference)
	}
	text := d.request.Files[name]
	if listOrAlias.Match(text) {
		return false
	}
	for documents := range slices.Chunk(separator.Split(string(text), -1), d.partSize) {
		p := d.addPart(l)
		p.references, p.files = []string{reference}, map[string][]byte{name: []byte(strings.Join(documents, "---\n"))}
	}
	return true
}

func (d *division) addPart(l *level) *part {
	p := &part{level: l, stale: true}
	d.parts = append(d.parts, p)
	for ; l != nil; l = l.parent {
		l.parts = append(l.parts, p)
	}
	return p
}

// buildStale returns an error of kustomize's only where the whole build would fail too.
func (d *division) buildStale(certain bool) error {
	for _, p := range d.parts {
		if !p.stale {
			continue
		}
		edited, references, complete := map[string]*types.Kustomization{}, p.references, true
		for l := p.level; l != nil; l = l.parent {
			k := l.common
			k.Resources = references
			for _, e := range l.edits {
				if d.appliesTo(e, p) {
					e.add(&k)
				}
				complete = complete && e.name == ""
			}
			edited[l.dir], references = &k, []string{l.reference}
		}
		var err error
		if p.built, err = d.request.run(edited, p.files, p.stubs); err != nil {
			// A reference that is ambiguous here may not be among all the objects.
			if certain || complete && !isAmbiguous(err) || d.liesBelow(p, err) {
				return err
			}
			return errIndivisible
		}
		p.stale, p.objects = false, identify(p)
	}
	return nil
}

// liesBelow reports whether an error comes from a folder that the part has whole.
func (d *division) liesBelow(p *part, err error) bool {
	return slices.ContainsFunc(p.references, func(reference string) bool {
		return aroseIn(err, d.request.resolve(p.level.dir, reference))
	})
}

// hashLength is that of the suffix of a generated object's name, with its dash.
const hashLength = 11

func (d *division) checkUnique() error {
	type key struct{ apiVersion, kind, namespace, name string }
	keyOf := func(id resid.ResId) key { return key{id.ApiVersion(), id.Kind, id.EffectiveNamespace(), id.Name} }
	final, unhashed := map[key]bool{}, map[key]*part{}
	for _, p := range d.parts {
		for _, o := range p.objects {
			if final[keyOf(o.id)] {
				return fmt.Errorf("may not add resource with an already registered id: %s", o.id)
			}
			final[keyOf(o.id)] = true
			// Kustomize looks for duplicates before it adds hashes to names.
			id := o.id
			if n := len(o.earlier); n > 0 && (id.Kind == "ConfigMap" || id.Kind == "Secret") && len(id.Name) == len(o.earlier[n-1].Name)+hashLength {
				id = o.earlier[n-1]
			}
			if other := unhashed[keyOf(id)]; other != nil && other != p {
				return errIndivisible
			}
			unhashed[keyOf(id)] = p
		}
	}
	return nil
}
