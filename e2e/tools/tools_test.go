package tools

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// countingSource installs an empty file, and then fails if it has an error.
type countingSource struct {
	name     string
	err      error
	installs atomic.Int32
}

func (s *countingSource) kind() string    { return s.name }
func (*countingSource) installer() string { return "go" }

func (*countingSource) location(program Program) (folder, file string, err error) {
	return "v1", string(program), nil
}

func (s *countingSource) install(_ context.Context, dir string, program Program) error {
	s.installs.Add(1)
	return errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, string(program)), nil, 0o755), s.err)
}

func TestConcurrentCallersShareOneInstallation(t *testing.T) {
	t.Setenv("E2E_TOOLS_FROM", "")
	cache, only := t.TempDir(), &countingSource{name: "only"}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if path, err := findIn(t.Context(), cache, Helm, []source{only}); err != nil || !exists(path) {
				t.Errorf("got %q, %v", path, err)
			}
		})
	}
	callers.Wait()
	if n := only.installs.Load(); n != 1 {
		t.Errorf("installed %d times", n)
	}
}

func TestFailedInstallationIsNeverUsed(t *testing.T) {
	t.Setenv("E2E_TOOLS_FROM", "")
	cache := t.TempDir()
	broken, sound := &countingSource{name: "broken", err: errors.New("no network")}, &countingSource{name: "sound"}
	if _, err := findIn(t.Context(), cache, Helm, []source{broken}); err == nil || !strings.Contains(err.Error(), "no network") {
		t.Errorf("with no sound source, got %v", err)
	}
	path, err := findIn(t.Context(), cache, Helm, []source{broken, sound})
	if err != nil || path != filepath.Join(cache, "sound", "v1", "helm") {
		t.Errorf("got %q, %v", path, err)
	}
}

func TestNamedFolderComesFirst(t *testing.T) {
	own := filepath.Join(t.TempDir(), "helm")
	if err := os.WriteFile(own, nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("E2E_TOOLS_DIR", filepath.Dir(own))
	if path, err := Find(t.Context(), Helm); path != own {
		t.Errorf("got %q, %v", path, err)
	}
}
