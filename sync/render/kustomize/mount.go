package kustomize

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// MountPoint is where kustomize sees the checkout, and so what its errors call
// it. It is not the root, at which .. would stop unnoticed.
const MountPoint = "/.checkout"

// stubFolder holds the kustomization that adds stubs to a part.
const stubFolder = "/.stubs"

var errNotNamed = errors.New("not a file that the kustomization names")

// mount is kustomize's file system: only the files of a request.
type mount struct {
	filesys.FileSystem // empty; a build calls only the methods below

	request  *Request
	replaced map[string][]byte // by absolute path
	folders  map[string]bool   // the kustomizations that were read
}

func newMount(request *Request) *mount {
	return &mount{FileSystem: filesys.MakeEmptyDirInMemory(), request: request, replaced: map[string][]byte{}, folders: map[string]bool{}}
}

// resolve returns a path from the checkout's root, or "" for one outside it.
func (m *mount) resolve(name string) string {
	rest, inside := strings.CutPrefix(path.Clean(filepath.ToSlash(name))+"/", MountPoint+"/")
	if !inside {
		return ""
	}
	return m.request.resolve(".", rest)
}

func (m *mount) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if filepath.ToSlash(name) == stubFolder {
		return filesys.ConfirmedDir(name), "", nil
	}
	dir, base := m.resolve(name), ""
	if _, isFile := m.request.Files[dir]; isFile {
		dir, base = path.Split(dir)
	} else if m.request.Kustomizations[dir] == "" {
		return "", "", fmt.Errorf("%s: %w", name, errNotNamed)
	}
	return filesys.ConfirmedDir(filepath.FromSlash(path.Join(MountPoint, dir))), base, nil
}

func (m *mount) ReadFile(name string) ([]byte, error) {
	resolved := m.resolve(name)
	if dir := path.Dir(resolved); resolved != "" && m.request.Kustomizations[dir] == resolved {
		m.folders[dir] = true
	}
	if resolved != "" {
		name = path.Join(MountPoint, resolved)
	}
	if text, ok := m.replaced[filepath.ToSlash(name)]; ok {
		return text, nil
	}
	if text, ok := m.request.Files[resolved]; ok {
		return text, nil
	}
	return nil, errNotNamed
}
