// Package tools provides the programs that the build and the tests run.
//
// A program is taken from the folder that E2E_TOOLS_DIR names, if it is there.
// Otherwise it is installed once into the user's cache folder: from conda-forge
// where micromamba is on the PATH, else from its Go module.
// E2E_TOOLS_FROM (conda or go) allows only that source.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Find returns the path of a program, and installs it first if need be.
// Concurrent callers, in any process, wait for one installation.
func Find(ctx context.Context, program Program) (string, error) {
	if dir := os.Getenv("E2E_TOOLS_DIR"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, string(program))); err == nil {
			return filepath.Abs(path)
		}
	}
	if packaged, ok := debian[program]; ok {
		path, err := exec.LookPath(packaged.command)
		if err != nil {
			return "", fmt.Errorf("%w: install Debian's package %s, or put %s in E2E_TOOLS_DIR", err, packaged.pkg, program)
		}
		return path, nil
	}
	sources, known := catalog[program]
	if !known {
		return "", fmt.Errorf("%q is not in the catalog in e2e/tools", program)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return findIn(ctx, filepath.Join(cache, "turndown", "tools"), program, sources)
}

func findIn(ctx context.Context, cache string, program Program, sources []source) (string, error) {
	problems := []error{fmt.Errorf("cannot provide %s: put it in a folder and name that in E2E_TOOLS_DIR", program)}
	for _, source := range sources {
		if only := os.Getenv("E2E_TOOLS_FROM"); only != "" && only != source.kind() {
			continue
		}
		path, err := installOnce(ctx, cache, program, source)
		if err == nil {
			return path, nil
		}
		problems = append(problems, fmt.Errorf("from %s: %w", source.kind(), err))
	}
	return "", errors.Join(problems...)
}

func installOnce(ctx context.Context, cache string, program Program, source source) (string, error) {
	folder, file, err := source.location(program)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, source.kind(), folder)
	// The marker is written last, so an interrupted installation starts again.
	path, marker := filepath.Join(dir, file), filepath.Join(dir, ".installed")
	if exists(marker) {
		return path, nil
	}
	if _, err := exec.LookPath(source.installer()); err != nil {
		return "", err
	}
	unlock, err := Lock(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(marker) {
		return path, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	done := progress(fmt.Sprintf("Installing %s (%s)", program, source.kind()))
	err = source.install(ctx, dir, program)
	done(err)
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(marker, nil, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// progress reports on a long step until the returned function is called.
func progress(step string) func(error) {
	fmt.Fprintf(os.Stderr, "%s ...\n", step)
	start, finished := time.Now(), make(chan struct{})
	go func() {
		for tick := time.Tick(30 * time.Second); ; {
			select {
			case <-tick:
				fmt.Fprintf(os.Stderr, "%s: %s so far\n", step, time.Since(start).Round(time.Second))
			case <-finished:
				return
			}
		}
	}()
	return func(err error) {
		close(finished)
		result := "done"
		if err != nil {
			result = "failed"
		}
		fmt.Fprintf(os.Stderr, "%s: %s after %s\n", step, result, time.Since(start).Round(time.Second))
	}
}

// Lock waits for an exclusive lock on a file. The lock ends with the process at the latest.
func Lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// Root returns the root of the checkout that the working directory is in.
func Root() (string, error) { return root() }

var root = sync.OnceValues(func() (string, error) {
	gomod, err := run(context.Background(), "", "go", "env", "GOMOD")
	if err == nil && filepath.Base(gomod) != "go.mod" {
		err = errors.New("run this from inside a checkout of turndown")
	}
	return filepath.Dir(gomod), err
})

// KwokStages returns the files that make kwok bring nodes and pods up and down at once.
func KwokStages(ctx context.Context) ([]string, error) {
	dir, err := goTool{module: "helpers"}.dir()
	if err != nil {
		return nil, err
	}
	module, err := run(ctx, dir, "go", "list", "-find", "-f", "{{.Module.Dir}}", "sigs.k8s.io/kwok/cmd/kwok")
	if err != nil {
		return nil, err
	}
	var files []string
	for _, stage := range []string{
		"node/fast/node-initialize.yaml", "node/heartbeat-with-lease/node-heartbeat-with-lease.yaml",
		"pod/fast/pod-ready.yaml", "pod/fast/pod-complete.yaml", "pod/fast/pod-delete.yaml",
	} {
		files = append(files, filepath.Join(module, "kustomize", "stage", stage))
	}
	return files, nil
}

// Turndown returns the binary that E2E_TURNDOWN names or, without one, builds this checkout's.
func Turndown(ctx context.Context) (string, error) {
	if path := os.Getenv("E2E_TURNDOWN"); path != "" {
		return path, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	unlock, err := Lock(filepath.Join(root, "bin", ".lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	_, err = run(ctx, root, "make", "build")
	return filepath.Join(root, "bin", "turndown"), err
}

func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	return runWith(ctx, dir, nil, name, args...)
}

func runWith(ctx context.Context, dir string, env []string, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(append(cmd.Environ(), "CGO_ENABLED=0"), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
