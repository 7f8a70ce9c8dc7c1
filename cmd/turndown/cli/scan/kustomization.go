package scan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/initrepo"
	"github.com/turndown-gitops/turndown/sync/render"
)

// change is one to a file that scan has not written.
type change struct{ name, before, after string }

// apply shows the change first.
func (c *change) apply(out io.Writer) error {
	fmt.Fprintln(out, "Changed", c.name)
	diff := difflib.UnifiedDiff{
		FromFile: c.name, ToFile: c.name, A: difflib.SplitLines(strings.TrimSuffix(c.before, "\n")),
		B: difflib.SplitLines(strings.TrimSuffix(c.after, "\n")), Context: 2,
	}
	if err := difflib.WriteUnifiedDiff(out, diff); err != nil {
		return err
	}
	return os.WriteFile(c.name, []byte(c.after), 0o644)
}

// kustomizationFor adds the manifests to the outermost kustomization above them, which would otherwise hide them.
// It is nil if there is none.
func (r *Repo) kustomizationFor(files []initrepo.File) (*change, error) {
	for _, folder := range []string{"", path.Dir(initrepo.SchedulePath("any")) + "/"} {
		entries, _ := os.ReadDir(filepath.Join(r.dir, folder)) // it may not exist yet
		at := slices.IndexFunc(entries, func(entry os.DirEntry) bool { return render.IsKustomizationFile(entry.Name()) })
		if at < 0 {
			continue
		}
		var manifests []string
		for _, file := range files {
			if name, below := strings.CutPrefix(file.Name, folder); below && isManifest(file) {
				manifests = append(manifests, name)
			}
		}
		name := filepath.Join(r.dir, folder, entries[at].Name())
		before, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		after, err := withResources(string(before), manifests)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be added to: %w", name, err)
		}
		return &change{name, string(before), after}, nil
	}
	return nil, nil
}

// withResources edits the text, so that all else in a kustomization stays as its author wrote it.
func withResources(whole string, names []string) (string, error) {
	text, newline := strings.TrimPrefix(whole, "\ufeff"), "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	var before, after struct{ Resources yaml.Node }
	if err := yaml.Unmarshal([]byte(text), &before); err != nil {
		return "", err
	}
	list, lines := before.Resources, strings.SplitAfter(text, "\n")
	entries := func(indent int) string {
		dash := strings.Repeat(" ", indent) + "- "
		return dash + strings.Join(names, newline+dash) + newline
	}
	endLine := func(i int) {
		if lines[i] != "" && !strings.HasSuffix(lines[i], "\n") {
			lines[i] += newline
		}
	}
	switch at := list.Line - 1; {
	case list.Kind == 0:
		endLine(len(lines) - 1)
		lines = append(lines, "resources:"+newline+entries(0))
	case list.Kind != yaml.SequenceNode:
		endLine(at)
		lines[at] += entries(0)
	case list.Style&yaml.FlowStyle == 0:
		lines[at] = entries(list.Column-1) + lines[at]
	default:
		line, added := []rune(lines[at]), `"`+strings.Join(names, `", "`)+`"`
		if len(list.Content) > 0 {
			added += ", "
		}
		split := min(list.Column, len(line))
		lines[at] = string(line[:split]) + added + string(line[split:])
	}
	edited := strings.Join(lines, "")
	if yaml.Unmarshal([]byte(edited), &after) != nil || len(after.Resources.Content) != len(list.Content)+len(names) {
		return "", errors.New("its resources are not a plain list")
	}
	return strings.TrimSuffix(whole, text) + edited, nil
}
