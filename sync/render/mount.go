package render

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// mountPoint is where kustomize sees the checkout. It is not the root, at which .. would stop unnoticed.
const mountPoint = "/.checkout"

// mount is kustomize's file system: only the files that a build has vetted.
type mount struct {
	filesys.FileSystem // empty; a build calls only the methods below

	ctx   context.Context
	tree  tree
	texts map[string][]byte
	data  map[string]bool
}

// mount leaves out the content of broken manifests, so that the findings in
// the others come up in the same run. partial says whether it did.
func (b *build) mount(ctx context.Context) (m *mount, partial bool) {
	m = &mount{FileSystem: filesys.MakeEmptyDirInMemory(), ctx: ctx, tree: b.tree, texts: map[string][]byte{}, data: b.data}
	for name, f := range b.files {
		m.texts[name] = f.text
		if f.broken {
			m.texts[name], partial = nil, true
		}
	}
	return m, partial
}

func (m *mount) relative(name string) (string, error) {
	rest, inside := strings.CutPrefix(path.Clean(filepath.ToSlash(name))+"/", mountPoint+"/")
	if !inside {
		return "", fmt.Errorf("%s: %w", name, errOutside)
	}
	return path.Clean(rest), m.ctx.Err()
}

func (m *mount) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	relative, err := m.relative(name)
	if err != nil {
		return "", "", err
	}
	resolved, info, err := m.tree.resolve(relative)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", relative, err)
	}
	dir, base := resolved, ""
	if !info.IsDir() {
		dir, base = path.Split(resolved)
	}
	return filesys.ConfirmedDir(filepath.FromSlash(path.Join(mountPoint, dir))), base, nil
}

func (m *mount) ReadFile(name string) ([]byte, error) {
	relative, err := m.relative(name)
	if err != nil {
		return nil, err
	}
	if text, ok := m.texts[relative]; ok {
		return text, nil
	}
	resolved, _, err := m.tree.resolve(relative)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", relative, err)
	}
	if text, ok := m.texts[resolved]; ok {
		return text, nil
	}
	if !m.data[resolved] {
		return nil, errors.New("not a file that the kustomization names")
	}
	return m.tree.read(resolved)
}
