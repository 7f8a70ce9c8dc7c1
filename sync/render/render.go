// Package render turns a path in a checkout into Kubernetes objects, and
// remembers where each field was written.
//
// It reads nothing outside the checkout and opens no connection. Kustomize runs
// in a child process, a copy of the calling program, so that it can be stopped.
package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/sync/render/kustomize"
)

// The limits of one rendering.
const (
	MaxFileBytes = 4 << 20
	maxObjects   = 10_000
	timeLimit    = 30 * time.Second
)

var errTooSlow = fmt.Errorf("rendering took more than %s, the limit: split large kustomizations, or use plain files", timeLimit)

// ErrBusy is no fault of the files, so they may render on another try.
var ErrBusy = errors.New("kustomize is busy with another build, or its process was killed")

// Position is a place in the checkout. Line is 0 for a file or folder as a whole.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Severity says whether a finding stops a revision.
type Severity string

// An error stops a revision from being applied. A warning does not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is something wrong at one place.
type Finding struct {
	Position
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`

	cited Position // the one that Message ends with, if any
}

// IsError reports whether the finding stops its revision.
func (f Finding) IsError() bool { return f.Severity == Error }

func (f Finding) String() string {
	if f.Severity == Warning {
		return fmt.Sprintf("%s: warning: %s", f.Position, f.Message)
	}
	return fmt.Sprintf("%s: %s", f.Position, f.Message)
}

// Result is what one path renders to. With an error among the findings, the
// objects are only those that could be read, and must not be applied.
type Result struct {
	Path     string
	Objects  []*Object
	Findings []Finding
	// Busy is true if another try may go better: kustomize was killed, or the
	// time ran out and some of it went on waiting for another rendering.
	Busy bool
}

// Rename changes how files are named, such as from the working directory and not the checkout's root.
func (r *Result) Rename(rename func(string) string) {
	r.Path = rename(r.Path)
	for i := range r.Findings {
		f := &r.Findings[i]
		f.File = rename(f.File)
		if rest, cites := strings.CutSuffix(f.Message, f.cited.String()); cites && f.cited.File != "" {
			f.cited.File = rename(f.cited.File)
			f.Message = rest + f.cited.String()
		}
	}
	renamed := map[*patch]bool{}
	for _, object := range r.Objects {
		object.File = rename(object.File)
		for _, p := range object.patches {
			if !renamed[p] {
				p.file, renamed[p] = rename(p.file), true
			}
		}
	}
}

// Path renders a file or folder of the checkout, as the controller does. A
// folder with a kustomization file is built by kustomize. Any other gives the
// YAML files and kustomizations below it, less names that start with a dot.
func Path(ctx context.Context, checkout fs.FS, name string) *Result {
	var batch Batch
	defer batch.Close()
	return batch.path(ctx, checkout, name)
}

// Batch renders many paths, one at a time, and starts kustomize only once for them all.
// The zero value is ready to use.
type Batch struct {
	process kustomize.Process
}

// Close ends kustomize's process.
func (b *Batch) Close() { b.process.Stop() }

func (b *Batch) path(ctx context.Context, checkout fs.FS, name string) *Result {
	return b.run(ctx, checkout, name, func(r *renderer) {
		if found, ok := r.scan(r.result.Path); ok {
			r.renderAll(found)
		}
	})
}

// Text renders the content of one plain file.
func Text(ctx context.Context, name string, content []byte) *Result {
	return new(Batch).run(ctx, nil, name, func(r *renderer) { r.addManifests(r.parseFile(name, content)) })
}

// renderer is the state of one rendering.
type renderer struct {
	ctx        context.Context
	stop       context.CancelFunc
	tree       tree
	process    *kustomize.Process
	result     *Result
	aliasBytes int
	waited     bool
}

func (b *Batch) run(ctx context.Context, checkout fs.FS, name string, work func(*renderer)) *Result {
	limited, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooSlow)
	defer cancel()
	stoppable, stop := context.WithCancel(limited)
	defer stop()
	r := &renderer{
		ctx: stoppable, stop: stop, tree: tree{checkout}, process: &b.process, result: &Result{Path: path.Clean(strings.TrimLeft(name, "/"))},
	}
	work(r)
	if err := context.Cause(limited); err != nil {
		r.result.Busy = r.waited
		if r.waited {
			err = ErrBusy
		}
		r.errorf(Position{File: r.result.Path}, "%v", err)
	}
	return r.result
}

func (r *renderer) renderAll(found inventory) {
	// An error, since to skip a chart would prune what was applied from its folder.
	for _, dir := range found.charts {
		r.errorf(Position{path.Join(dir, chartFile), 1}, "%s", chartMessage)
	}
	for _, name := range found.files {
		if r.ctx.Err() != nil {
			return
		}
		content, err := r.tree.read(name)
		if err != nil {
			r.errorf(Position{File: name}, "%v", err)
			continue
		}
		r.addManifests(r.parseFile(name, content))
	}
	for _, dir := range found.kustomizations {
		if r.ctx.Err() == nil && !r.isComponent(dir) {
			r.kustomize(dir)
		}
	}
}

// addManifests adds a plain file's objects. A repository also holds settings
// for other tools, so a file with no trace of a manifest is passed over.
func (r *renderer) addManifests(f *file) {
	if len(f.documents) > 0 && !f.broken && !slices.ContainsFunc(f.documents, document.mayBeManifest) {
		r.warnf(f.documents[0].position(), "skipped: it has no apiVersion or kind, so it is not a Kubernetes manifest")
		return
	}
	for _, object := range r.objectsIn(f) {
		r.add(object)
	}
}

func (r *renderer) add(object *Object) {
	if r.admit(object.Position, 1) {
		r.result.Objects = append(r.result.Objects, object)
	}
}

// admit reports whether there is room for more objects, and ends the rendering if not.
func (r *renderer) admit(at Position, more int) bool {
	if r.ctx.Err() == nil && len(r.result.Objects)+more > maxObjects {
		r.errorf(at, "the revision has more than 10,000 objects, the limit")
		r.stop()
	}
	return r.ctx.Err() == nil
}

func (r *renderer) errorf(at Position, format string, args ...any) {
	r.result.Findings = append(r.result.Findings, Finding{Position: at, Severity: Error, Message: fmt.Sprintf(format, args...)})
}

func (r *renderer) warnf(at Position, format string, args ...any) {
	r.result.Findings = append(r.result.Findings, Finding{Position: at, Severity: Warning, Message: fmt.Sprintf(format, args...)})
}

// inventory is what a folder holds.
type inventory struct {
	files          []string // YAML files outside any kustomization's folder
	kustomizations []string // the outermost folders with a kustomization file
	charts         []string // the outermost folders with a Helm chart
}

func (r *renderer) scan(name string) (found inventory, ok bool) {
	resolved, info, err := r.tree.resolve(name)
	switch {
	case err != nil:
		r.errorf(Position{File: name}, "%v", err)
		return found, false
	case info.IsDir():
		r.scanFolder(resolved, &found, map[string]bool{})
	case IsKustomizationFile(name):
		found.kustomizations = []string{path.Dir(resolved)}
	default:
		found.files = []string{resolved}
	}
	if len(found.files) == 0 && len(found.kustomizations) == 1 && r.isComponent(found.kustomizations[0]) {
		r.errorf(Position{File: name}, "is a kustomize component: give the path of an overlay that uses it")
		return found, false
	}
	return found, true
}

// scanFolder takes each file and folder once, however many links lead to it.
func (r *renderer) scanFolder(dir string, found *inventory, seen map[string]bool) {
	if seen[dir] || r.ctx.Err() != nil {
		return
	}
	seen[dir] = true
	entries, err := fs.ReadDir(r.tree.fsys, dir)
	if err != nil {
		r.errorf(Position{File: dir}, "%v", withoutPath(err))
		return
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return IsKustomizationFile(e.Name()) }) {
		found.kustomizations = append(found.kustomizations, dir)
		return
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == chartFile }) && r.isChart(dir) {
		found.charts = append(found.charts, dir)
		return
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || entry.Type().IsRegular() && !isYAML(name) {
			continue
		}
		resolved, info, err := r.tree.resolve(name)
		switch {
		case err != nil && (isYAML(name) || !errors.Is(err, errMissing) && !errors.Is(err, errOutside)):
			r.errorf(Position{File: name}, "%v", err)
		case err != nil:
			r.warnf(Position{File: name}, "skipped: %v", err)
		case info.IsDir():
			r.scanFolder(resolved, found, seen)
		case isYAML(name) && !seen[resolved]:
			seen[resolved] = true
			found.files = append(found.files, resolved)
		}
	}
}

func isYAML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}
