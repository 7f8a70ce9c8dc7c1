package tools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// unpacked is a set of Debian's packages with all that they depend on. They are only unpacked into a folder,
// which takes no root and starts nothing.
type unpacked struct {
	packages []string
	// commands are their programs that this machine runs, with their paths in the packages.
	commands map[Program]string
}

func (unpacked) kind() string      { return "debian" }
func (unpacked) installer() string { return "apt-get" }

func (u unpacked) location(program Program) (folder, file string, err error) {
	return fmt.Sprintf("%s-%.6x", u.packages[0], sha256.Sum256(fmt.Append(nil, u))), string(program), nil
}

func (u unpacked) install(ctx context.Context, dir string, _ Program) error {
	apt, root := filepath.Join(dir, "apt"), filepath.Join(dir, string(NodeFiles))
	for _, folder := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(apt, folder), 0o755); err != nil {
			return err
		}
	}
	// With a state of its own, apt takes nothing for installed, and leaves the machine's lists alone.
	if err := os.WriteFile(filepath.Join(apt, "status"), nil, 0o644); err != nil {
		return err
	}
	options := []string{
		"-qq", "-o", "Dir::State=" + apt, "-o", "Dir::State::status=" + filepath.Join(apt, "status"), "-o", "Dir::Cache=" + apt,
		"-o", "Debug::NoLocking=true", "-o", "Acquire::Retries=3",
	}
	// A third party's source that fails is no reason to stop, so this error counts only if the download fails too.
	_, stale := run(ctx, dir, "apt-get", append(options, "update")...)
	download := append(options, "install", "--download-only", "--no-install-recommends")
	if _, err := run(ctx, dir, "apt-get", append(download, u.packages...)...); err != nil {
		return errors.Join(stale, err)
	}
	archives, err := filepath.Glob(filepath.Join(apt, "archives", "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := run(ctx, dir, "dpkg-deb", "--extract", archive, root); err != nil {
			return err
		}
	}
	for name, path := range u.commands {
		if err := os.WriteFile(filepath.Join(dir, string(name)), launcher(root, path), 0o755); err != nil {
			return err
		}
	}
	return os.RemoveAll(apt)
}

// launcher is a script that runs an unpacked program with the libraries that were unpacked with it.
func launcher(root, path string) []byte {
	return fmt.Appendf(nil, `#!/bin/sh
root='%s' lib=lib/x86_64-linux-gnu
export QEMU_MODULE_DIR="$root/usr/$lib/qemu"
exec "$root/$lib/ld-linux-x86-64.so.2" --argv0 "$0" --library-path "$root/$lib:$root/usr/$lib" "$root/%s" "$@"
`, strings.ReplaceAll(root, "'", `'\''`), path)
}
