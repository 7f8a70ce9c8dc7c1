package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// A source is one way to install a program.
type source interface {
	kind() string
	// installer is the command that install needs on the PATH.
	installer() string
	// location gives a folder name that changes with the version, and the program's path in that folder.
	location(Program) (folder, file string, err error)
	install(ctx context.Context, dir string, program Program) error
}

// conda is a package on conda-forge.
type conda struct{ pkg, version string }

func (conda) kind() string      { return "conda" }
func (conda) installer() string { return "micromamba" }

func (c conda) location(program Program) (folder, file string, err error) {
	return c.pkg + "-" + c.version, filepath.Join("bin", string(program)), nil
}

func (c conda) install(ctx context.Context, dir string, _ Program) error {
	// All environments share micromamba's package cache.
	unlock, err := Lock(filepath.Join(filepath.Dir(dir), "micromamba.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	_, err = run(ctx, "", "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", c.pkg+"="+c.version)
	return err
}

// npm is a file at the top of a package on npm.
type npm struct{ pkg, version string }

func (npm) kind() string      { return "npm" }
func (npm) installer() string { return "npm" }

func (n npm) location(program Program) (folder, file string, err error) {
	return n.pkg + "-" + n.version, filepath.Join("node_modules", n.pkg, string(program)), nil
}

func (n npm) install(ctx context.Context, dir string, _ Program) error {
	_, err := run(ctx, "", "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", n.pkg+"@"+n.version)
	return err
}

// goTool is a tool of one of the modules in e2e/tools/modules, which pin all its dependencies.
type goTool struct{ module, pkg, ldflags string }

func (goTool) kind() string      { return "go" }
func (goTool) installer() string { return "go" }

func (g goTool) dir() (string, error) {
	root, err := Root()
	return filepath.Join(root, "e2e", "tools", "modules", g.module), err
}

func (g goTool) location(program Program) (folder, file string, err error) {
	dir, err := g.dir()
	if err != nil {
		return "", "", err
	}
	gomod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return fmt.Sprintf("%s-%.6x", program, sha256.Sum256(append(gomod, g.ldflags...))), string(program), err
}

func (g goTool) install(ctx context.Context, dir string, program Program) error {
	module, err := g.dir()
	if err != nil {
		return err
	}
	_, err = run(ctx, module, "go", "build", "-ldflags", "-s -w "+g.ldflags, "-o", filepath.Join(dir, string(program)), g.pkg)
	return err
}

// goInstall is a command that builds from its own module as published.
type goInstall struct{ pkg, version string }

func (goInstall) kind() string      { return "go" }
func (goInstall) installer() string { return "go" }

func (g goInstall) location(program Program) (folder, file string, err error) {
	return string(program) + "-" + g.version, string(program), nil
}

func (g goInstall) install(ctx context.Context, dir string, _ Program) error {
	_, err := runWith(ctx, "", []string{"GOBIN=" + dir}, "go", "install", "-ldflags", "-s -w", g.pkg+"@"+g.version)
	return err
}

// commit is turndown itself, built from this repository's history.
type commit string

func (commit) kind() string      { return "go" }
func (commit) installer() string { return "git" }

func (c commit) location(Program) (folder, file string, err error) {
	return fmt.Sprintf("turndown-%.12s", string(c)), filepath.Join("bin", "turndown"), nil
}

func (c commit) install(ctx context.Context, dir string, _ Program) error {
	root, err := Root()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if _, err := run(ctx, root, "git", "archive", "--output", filepath.Join(dir, "source.tar"), string(c)); err != nil {
		return fmt.Errorf("this needs a clone with the commit %s, which `git fetch --unshallow` adds to a shallow one: %w", c, err)
	}
	_, err = run(ctx, dir, "sh", "-ec", "tar -xf source.tar; rm source.tar; go -C e2e/tools/modules/image mod download; make build")
	return err
}
