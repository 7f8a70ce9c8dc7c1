package scan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/initrepo"
	"github.com/turndown-gitops/turndown/sync/render"
)

// resourceList matches the start of a kustomization's list of resources, up to the dash of its first entry.
var resourceList = regexp.MustCompile(`(?m)^(resources:[^\[\n]*?(\r?\n))(?:\s*#.*\n|\s*\n)*( *)-`)

// addToKustomization edits the text, so that all else in the file stays as its author wrote it.
func (r *repo) addToKustomization(files []initrepo.File) error {
	entries, err := os.ReadDir(r.dir)
	at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return render.IsKustomizationFile(entry.Name()) })
	if err != nil || at < 0 {
		return err
	}
	name := filepath.Join(r.dir, entries[at].Name())
	before, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var manifests []string
	for _, file := range files {
		if strings.HasSuffix(file.Name, ".yaml") && !strings.HasPrefix(file.Name, ".") {
			manifests = append(manifests, file.Name)
		}
	}
	match := resourceList.FindSubmatchIndex(before)
	if match == nil {
		_, err := fmt.Fprintf(r.out, "Add %s to the resources of %s.\n", strings.Join(manifests, " and "), name)
		return err
	}
	after, newline, indent := slices.Clone(before[:match[3]]), before[match[4]:match[5]], before[match[6]:match[7]]
	for _, manifest := range manifests {
		after = fmt.Appendf(after, "%s- %s%s", indent, manifest, newline)
	}
	after = append(after, before[match[3]:]...)
	fmt.Fprintln(r.out, "Changed", name)
	return errors.Join(r.diff(name, before, after), os.WriteFile(name, after, 0o644))
}
