// Package review runs check and plan over the paths of a command line.
package review

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/sync/apply"
	"github.com/turndown-gitops/turndown/sync/render"
)

// stdin is the path that stands for standard input.
const stdin = "-"

// Paths are the files and folders to review.
type Paths struct {
	Names []string
	Stdin io.Reader
	// FromRoot names files from their repository's root, not as they were typed.
	FromRoot bool
	// Namespace, if set, is that of the namespaced objects that name none.
	Namespace string
	// ApplyKinds are the controller's. Nil stands for all.
	ApplyKinds *apply.Kinds
}

// place is one of the paths.
type place struct {
	// root is the repository's, or outside any the file system's.
	root  string
	inGit bool
	// name is the path from root, with slashes.
	name string
	// plainFile is true for a file that is not a kustomization.
	plainFile bool
	// label turns a path from root into the one to show.
	label func(string) string
}

// Render renders the paths as they are on disk.
func (p Paths) Render(ctx context.Context) ([]*render.Result, error) {
	places, err := p.places()
	if err != nil {
		return nil, err
	}
	return p.render(ctx, places, onDisk)
}

func (p Paths) places() ([]place, error) {
	names := p.Names
	if len(names) == 0 {
		names = []string{"."}
	}
	var places []place
	for _, typed := range names {
		found, err := p.locate(typed)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: no such file or folder", typed)
		} else if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(places, func(other place) bool { return other.root == found.root && other.name == found.name }) {
			places = append(places, found)
		}
	}
	return places, nil
}

func (p Paths) locate(typed string) (place, error) {
	if typed == stdin {
		return place{name: stdin, plainFile: true, label: func(string) string { return "stdin" }}, nil
	}
	target, err := realPath(typed)
	if err != nil {
		return place{}, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return place{}, err
	}
	here, err := realPath(".")
	if err != nil {
		return place{}, err
	}
	found := place{plainFile: !info.IsDir() && !render.IsKustomizationFile(info.Name())}
	found.root, found.inGit = rootOf(target)
	name, err := filepath.Rel(found.root, target)
	found.name = filepath.ToSlash(name)
	found.label = func(name string) string {
		if p.FromRoot && found.inGit {
			return name
		}
		absolute := filepath.Join(found.root, name)
		if relative, err := filepath.Rel(here, absolute); err == nil && !filepath.IsAbs(typed) {
			return filepath.ToSlash(relative)
		}
		return absolute
	}
	return found, err
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func rootOf(name string) (root string, inGit bool) {
	for {
		if _, err := os.Lstat(filepath.Join(name, ".git")); err == nil {
			return name, true
		}
		if filepath.Dir(name) == name {
			return name, false
		}
		name = filepath.Dir(name)
	}
}

// render renders each overlay of each folder on its own. Plain files that are
// named one by one make one revision together, as they would for kubectl.
// checkout gives the content of a place, or nil if it has none.
func (p Paths) render(ctx context.Context, places []place, checkout func(place) (fs.FS, error)) ([]*render.Result, error) {
	var results []*render.Result
	var files *render.Result
	var batch render.Batch
	defer batch.Close()
	for _, at := range places {
		found, err := p.renderPlace(ctx, &batch, at, checkout)
		if err != nil {
			return nil, err
		}
		for _, result := range found {
			result.Rename(at.label)
			switch {
			case !at.plainFile:
				results = append(results, result)
			case files == nil:
				files, results = result, append(results, result)
				files.Path = pathOfFiles(places)
			default:
				files.Objects, files.Findings = append(files.Objects, result.Objects...), append(files.Findings, result.Findings...)
			}
		}
	}
	return results, ctx.Err()
}

func (p Paths) renderPlace(
	ctx context.Context, batch *render.Batch, at place, checkout func(place) (fs.FS, error),
) ([]*render.Result, error) {
	files, err := checkout(at)
	switch {
	case err != nil || files == nil:
		return nil, err
	case at.root == "":
		content, err := io.ReadAll(io.LimitReader(p.Stdin, render.MaxFileBytes+1))
		return []*render.Result{render.Text(ctx, stdin, content)}, err
	}
	return batch.Each(ctx, files, at.name), nil
}

// pathOfFiles is the first plain file's, whether or not a base has that file.
func pathOfFiles(places []place) string {
	first := places[slices.IndexFunc(places, func(at place) bool { return at.plainFile })]
	return first.label(first.name)
}

func onDisk(at place) (fs.FS, error) { return os.DirFS(at.root), nil }

// within reports whether a file is at or below a path, both named in the same way.
func within(file, path string) bool {
	relative, err := filepath.Rel(path, file)
	return err == nil && !strings.HasPrefix(filepath.ToSlash(relative)+"/", "../")
}
