package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/initrepo"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// Repo is the folder of --write.
type Repo struct {
	// Inputs are the schedules and policies that it has.
	decide.Inputs
	dir                    string
	hasFiles, hasManifests bool
}

// OpenRepo reads a folder, which need not exist.
func OpenRepo(ctx context.Context, dir string, now time.Time) (*Repo, error) {
	r := &Repo{dir: dir}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return r, nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("--write needs a folder, and %s is a file", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	rendered, err := review.Paths{Names: []string{dir}}.Render(ctx)
	if err != nil {
		return nil, err
	}
	if len(rendered) > 1 {
		return nil, fmt.Errorf("%s has several clusters: give --write this one's folder, such as %s", dir, rendered[0].Path)
	}
	r.hasFiles, r.hasManifests = len(entries) > 0, len(rendered[0].Objects) > 0
	if !r.hasManifests && !slices.ContainsFunc(rendered[0].Findings, render.Finding.IsError) {
		return r, nil
	}
	revision := validate.Rendered(rendered[0], now)
	if err := revision.Err(); err != nil {
		return nil, fmt.Errorf("%s does not pass turndown check: %w", dir, err)
	}
	r.Inputs = revision.Config.Inputs
	return r, nil
}

// Write adds the proposal, and says what it has done. It replaces no file, and changes only a kustomization.
func (r *Repo) Write(ctx context.Context, result *scan.Result, out io.Writer) error {
	if len(result.Proposal.Schedules) == 0 {
		hint := ""
		if len(r.Schedules) > 0 {
			hint = " Its schedules stay as they are: to have one proposed anew, delete it there."
		}
		_, err := fmt.Fprintf(out, "Nothing was written to %s, as there is nothing to add.%s\n", r.dir, hint)
		return err
	}
	files, err := r.files(result.Proposal)
	if err != nil {
		return err
	}
	change, err := r.kustomizationFor(files)
	if err != nil {
		return fmt.Errorf("%w, so nothing was written", err)
	}
	result.Files, err = initrepo.Write(r.dir, files)
	for _, name := range result.Files {
		fmt.Fprintln(out, "Wrote", name)
	}
	if err == nil && change != nil {
		result.Files, err = append(result.Files, change.name), change.apply(out)
	}
	if err != nil {
		return err
	}
	if err := r.verify(ctx, result); err != nil {
		return err
	}
	commands := strings.Join(r.next(result), "\n  ")
	_, err = fmt.Fprintf(out, "\nNothing sleeps until you delete a schedule's dryRun line. Next:\n\n  %s\n", commands)
	return err
}

// files returns the proposal's manifests under names that are free, and for a new repo what else it lacks.
func (r *Repo) files(proposal scan.Proposal) (files []initrepo.File, err error) {
	options := initrepo.Options{CI: "github", Schedules: proposal.Schedules}
	if policy := proposal.Policy; policy != nil {
		options.Protect, options.TeamLabel = policy.Spec.Protect.Namespaces, policy.Spec.TeamLabel
	}
	all, err := initrepo.Files(options)
	taken := func(name string) bool {
		_, err := os.Lstat(filepath.Join(r.dir, name))
		return err == nil || slices.ContainsFunc(files, func(f initrepo.File) bool { return f.Name == name })
	}
	for _, file := range all {
		switch {
		case file.Name == initrepo.PolicyFile && proposal.Policy == nil:
		case isManifest(file):
			for number, stem := 2, strings.TrimSuffix(file.Name, ".yaml"); taken(file.Name); number++ {
				file.Name = fmt.Sprint(stem, "-", number, ".yaml")
			}
			files = append(files, file)
		case !r.hasManifests && !taken(file.Name):
			files = append(files, file)
		}
	}
	return files, err
}

func isManifest(file initrepo.File) bool {
	return path.Ext(file.Name) == ".yaml" && !strings.HasPrefix(file.Name, ".")
}

// verify reads the folder again, as the controller would.
func (r *Repo) verify(ctx context.Context, result *scan.Result) error {
	after, err := OpenRepo(ctx, r.dir, result.Time)
	if err != nil {
		return fmt.Errorf("with the new files, %w", err)
	}
	if len(after.Schedules) < len(r.Schedules)+len(result.Proposal.Schedules) {
		return fmt.Errorf("%s leaves out a new %s: move the files to where it has its others", r.dir, v1alpha1.ScheduleKind)
	}
	return nil
}

// next returns the three commands to run. They add only what was written, as the folder may have private files.
func (r *Repo) next(result *scan.Result) []string {
	dir, added := shellWord(r.dir), []string{"."}
	if r.hasFiles {
		added = nil
		for _, name := range result.Files {
			name, _ = filepath.Rel(r.dir, name) // it was joined to that
			added = append(added, shellWord(name))
		}
	}
	commit := "git add " + strings.Join(added, " ") + " && git commit"
	if r.hasManifests {
		return []string{"turndown check " + dir, "turndown plan --live " + dir, "(cd " + dir + " && " + commit + ")"}
	}
	install := `turndown manifests --image "$IMAGE" --git-url "$REPO"`
	if slices.ContainsFunc(result.Schedules, func(s scan.Schedule) bool { return s.OnDemand != nil }) {
		install += " --component on-demand"
	}
	return []string{
		"turndown plan --live " + dir,
		"(cd " + dir + " && git init -b main && " + commit + ` -m "Sleep when idle" && git push "$REPO" main)`,
		install + " | kubectl apply --server-side -f -  # docs/install.md has the image and Git's token",
	}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(name string) string {
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
