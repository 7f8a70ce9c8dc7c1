// Command image builds the Dockerfile's image for several platforms and pushes it, with no container engine.
// It is a module of its own, so that the product does not depend on its libraries. Run it with `make push-image`.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

var (
	root       = flag.String("root", ".", "the checkout")
	target     = flag.String("image", "", "where to push, as REGISTRY/NAME:TAG")
	platforms  = flag.String("platforms", "", "such as linux/amd64,linux/arm64")
	version    = flag.String("version", "", "the version that the binary prints")
	buildFlags = flag.String("build", "", "the other arguments of go build, with the package last")
)

func main() {
	flag.Parse()
	if err := push(); err != nil {
		fmt.Fprintln(os.Stderr, "push-image:", err)
		os.Exit(1)
	}
}

func push() error {
	// Without a registry in the name, the library would pick a public one.
	tag, err := name.NewTag(*target, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("IMAGE must be REGISTRY/NAME:TAG, and is %q: %w", *target, err)
	}
	wanted, err := parsePlatforms(*platforms)
	if err != nil {
		return err
	}
	// Compiling takes minutes, so a refusal comes first.
	if err := remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport); err != nil {
		return fmt.Errorf("cannot push to %s: %w", tag.Context(), err)
	}
	var index v1.ImageIndex = empty.Index
	for _, platform := range wanted {
		fmt.Fprintln(os.Stderr, "Building for", platform)
		binary, err := compile(platform)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		image, err := assemble(platform, binary)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return err
}

func parsePlatforms(list string) (parsed []v1.Platform, err error) {
	for _, entry := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		architecture, isLinux := strings.CutPrefix(entry, "linux/")
		if !isLinux || architecture == "" || strings.Contains(architecture, "/") {
			return nil, fmt.Errorf("PLATFORMS has %q, which is not linux/ARCHITECTURE", entry)
		}
		parsed = append(parsed, v1.Platform{OS: "linux", Architecture: architecture})
	}
	if len(parsed) == 0 {
		return nil, errors.New("PLATFORMS is empty")
	}
	return parsed, nil
}

func compile(platform v1.Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "turndown-image")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "turndown")
	build := exec.Command("go",
		append([]string{"build", "-ldflags", "-s -w -X main.version=" + *version, "-o", binary}, strings.Fields(*buildFlags)...)...)
	build.Dir, build.Stderr = *root, os.Stderr
	build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}
