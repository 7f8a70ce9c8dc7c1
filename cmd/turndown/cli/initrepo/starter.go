// Package initrepo writes a new config repo.
package initrepo

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

//go:embed files
var embedded embed.FS

// Options say what the first schedules do, and where pull requests are checked.
type Options struct {
	// Schedules are written as dry runs.
	Schedules []*v1alpha1.TurndownSchedule
	// Protect and TeamLabel are the policy's.
	Protect   []string
	TeamLabel string
	// CI is github, gitlab or none.
	CI string
	// Clusters, if any, each get an overlay on a common base.
	Clusters []Cluster
}

// Cluster is one of a fleet. Its TimeZone is empty if it has the base's.
type Cluster struct{ Name, TimeZone string }

// File is one file of the repo.
type File struct {
	Name    string
	Content []byte
}

const readme = "README.md"

// PolicyFile is the policy's name in a repo for one cluster.
const PolicyFile = "policy.yaml"

// SchedulePath is a schedule's name in a repo for one cluster.
func SchedulePath(name string) string { return "schedules/" + name + ".yaml" }

// Files returns the repo, its schedules first. All but its manifests are in dot-folders or are not YAML.
func Files(options Options) ([]File, error) {
	// A source is a template, or with no data a file to copy.
	type source struct {
		name, from string
		data       any
	}
	var sources []source
	for _, schedule := range options.Schedules {
		sources = append(sources, source{SchedulePath(schedule.Name), "schedule.yaml", schedule})
	}
	sources = append(sources, source{PolicyFile, "policy.yaml", options})
	if len(options.Clusters) > 0 {
		for i := range sources {
			sources[i].name = "base/" + path.Base(sources[i].name)
		}
		sources = append(sources, source{"base/kustomization.yaml", "base.yaml", nil})
	}
	for _, cluster := range options.Clusters {
		sources = append(sources, source{"clusters/" + cluster.Name + "/kustomization.yaml", "overlay.yaml", cluster})
	}
	sources = append(sources, source{readme, readme, options})
	switch options.CI {
	case "github":
		sources = append(sources, source{".github/workflows/turndown.yaml", "github.yaml", nil})
	case "gitlab":
		sources = append(sources, source{".gitlab-ci.yml", "gitlab.yaml", nil})
	}
	var files []File
	for _, s := range sources {
		content, err := embedded.ReadFile("files/" + s.from)
		if err == nil && s.data != nil {
			content, err = fill(content, s.data)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, File{s.name, content})
	}
	schema, err := Schema()
	return append(files, File{".turndown/schema.json", schema}), err
}

func fill(text []byte, data any) ([]byte, error) {
	funcs := template.FuncMap{"quote": strconv.Quote, "moment": moment, "days": strings.HasPrefix}
	parsed, err := template.New("").Funcs(funcs).Parse(string(text))
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	err = parsed.Execute(&filled, data)
	return filled.Bytes(), err
}

// moment quotes only what YAML could take for something else.
func moment(typed string) string {
	if typed = strings.Join(strings.Fields(typed), " "); typed != "" && unicode.IsLetter(rune(typed[0])) {
		return typed
	}
	return strconv.Quote(typed)
}

// Write puts the files into dir and returns their names. It replaces nothing:
// a README that is there stays, and any other clash stops it before it starts.
func Write(dir string, files []File) ([]string, error) {
	var missing []File
	for _, file := range files {
		switch _, err := os.Lstat(filepath.Join(dir, file.Name)); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, file)
		case err != nil:
			return nil, err
		case file.Name != readme:
			return nil, fmt.Errorf("%s exists, so nothing was written: move it away, or give another folder", filepath.Join(dir, file.Name))
		}
	}
	var written []string
	for _, file := range missing {
		name := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return written, err
		}
		if err := os.WriteFile(name, file.Content, 0o644); err != nil {
			return written, err
		}
		written = append(written, name)
	}
	return written, nil
}
