package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/initrepo"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/review"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// repo is the folder of --write.
type repo struct {
	dir string
	out io.Writer
	// config is what it has, with its dry runs taken for real. It is nil if the folder has no manifests.
	config *decide.Config
	names  sets.Set[string]
}

// Write adds the proposal to a folder, and says what it has done. It replaces no file, and changes only a kustomization.
func Write(ctx context.Context, dir string, result *scan.Result, out io.Writer) error {
	r := &repo{dir: dir, out: out, names: sets.New[string]()}
	if err := r.open(ctx, result); err != nil {
		return err
	}
	files, err := r.files(result)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		_, err := fmt.Fprintf(out, "Nothing was written to %s, as there is nothing to add.\n", dir)
		return err
	}
	result.Files, err = initrepo.Write(dir, files)
	for _, name := range result.Files {
		fmt.Fprintln(out, "Wrote", name)
	}
	if err != nil {
		return err
	}
	if err := r.addToKustomization(files); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\nNothing sleeps until you delete a schedule's dryRun line. Next:\n\n  %s\n", strings.Join(r.next(result), "\n  "))
	return err
}

func (r *repo) open(ctx context.Context, result *scan.Result) error {
	switch info, err := os.Stat(r.dir); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("--write needs a folder, and %s is a file", r.dir)
	}
	rendered, err := review.Paths{Names: []string{r.dir}}.Render(ctx)
	if err != nil {
		return err
	}
	if len(rendered) > 1 {
		return fmt.Errorf("%s has several clusters, so nothing was written: give --write this one's folder, such as %s", r.dir, rendered[0].Path)
	}
	if len(rendered[0].Objects) == 0 && !slices.ContainsFunc(rendered[0].Findings, render.Finding.IsError) {
		return nil
	}
	revision := validate.Rendered(rendered[0], result.Time)
	if err := revision.Err(); err != nil {
		return fmt.Errorf("%s does not pass turndown check, so nothing was written: %w", r.dir, err)
	}
	in := revision.Config.Inputs
	in.Namespaces = result.Proposal.Namespaces
	for _, schedule := range in.Schedules {
		r.names.Insert(schedule.ID())
	}
	if r.config = decide.NewConfig(in); r.config.DryRun != nil {
		r.config = r.config.DryRun
	}
	return nil
}

// files returns those to add.
func (r *repo) files(result *scan.Result) (files []initrepo.File, err error) {
	options := initrepo.Options{CI: "github"}
	for _, schedule := range result.Proposal.Schedules {
		schedule, err := r.remainder(schedule, result)
		if err != nil {
			return nil, err
		}
		if schedule != nil {
			options.Schedules = append(options.Schedules, schedule)
		}
	}
	if len(options.Schedules) == 0 {
		return nil, nil
	}
	if policy := result.Proposal.Policy; policy != nil {
		options.Protect, options.TeamLabel = policy.Spec.Protect.Namespaces, policy.Spec.TeamLabel
	}
	all, err := initrepo.Files(options)
	for i, file := range all {
		wanted := r.config == nil
		if file.Name == initrepo.PolicyFile {
			wanted = result.Proposal.Policy != nil && (r.config == nil || len(r.config.Policies) == 0)
		}
		switch {
		case i < len(options.Schedules), wanted && !r.has(file.Name):
			files = append(files, file)
		case wanted && file.Name == initrepo.PolicyFile:
			files = append(files, initrepo.File{Name: "turndown-" + file.Name, Content: file.Content})
		}
	}
	return files, err
}

// remainder returns as much of a schedule as the repo lacks, under a free name, or nil.
func (r *repo) remainder(schedule *v1alpha1.TurndownSchedule, result *scan.Result) (*v1alpha1.TurndownSchedule, error) {
	schedule = schedule.DeepCopy()
	var covered, lacking []string
	if i := slices.IndexFunc(result.Schedules, func(s scan.Schedule) bool { return s.Name == schedule.Name }); i >= 0 && r.config != nil {
		for _, namespace := range result.Schedules[i].Namespaces {
			if slices.ContainsFunc(r.config.Reaching(namespace), (*decide.Schedule).GivesHours) {
				covered = append(covered, namespace)
			} else {
				lacking = append(lacking, namespace)
			}
		}
	} else if r.names.Has(schedule.Name) { // a keepAwake that an earlier review has written
		covered = schedule.Spec.Workloads.Namespaces
	}
	if len(covered) > 0 {
		fmt.Fprintf(r.out, "%s already has a schedule for %s, which stays as it is.\n", r.dir, text.Some(covered))
		if len(lacking) == 0 {
			return nil, r.showDifference(schedule)
		}
		schedule.Spec.Workloads.Namespaces = lacking
	}
	for {
		schedule.Name = proposal.FreeName(schedule.Name, r.names)
		r.names.Insert(schedule.Name)
		if !r.has(initrepo.SchedulePath(schedule.Name)) {
			return schedule, nil
		}
	}
}

func (r *repo) has(name string) bool {
	_, err := os.Lstat(filepath.Join(r.dir, name))
	return err == nil
}

// showDifference compares a proposed schedule with the repo's file of the same name, if there is one.
func (r *repo) showDifference(schedule *v1alpha1.TurndownSchedule) error {
	files, err := initrepo.Files(initrepo.Options{Schedules: []*v1alpha1.TurndownSchedule{schedule}})
	if err != nil {
		return err
	}
	name := filepath.Join(r.dir, files[0].Name)
	present, err := os.ReadFile(name)
	if err != nil || bytes.Equal(present, files[0].Content) {
		return nil
	}
	fmt.Fprintf(r.out, "To take this proposal instead, delete %s and scan again:\n", name)
	return r.diff(name, present, files[0].Content)
}

func (r *repo) diff(name string, before, after []byte) error {
	return difflib.WriteUnifiedDiff(r.out, difflib.UnifiedDiff{
		FromFile: name, ToFile: name, A: slices.Collect(strings.Lines(string(before))), B: slices.Collect(strings.Lines(string(after))), Context: 2,
	})
}

var plainWord = regexp.MustCompile(`^[\w./][\w./-]*$`)

// next returns the three commands to run.
func (r *repo) next(result *scan.Result) []string {
	dir := r.dir
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	if !plainWord.MatchString(dir) {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	if r.config != nil || result.Review != nil {
		return []string{"turndown check " + dir, "turndown plan --live " + dir, "git -C " + dir + " add . && git -C " + dir + " commit"}
	}
	install := `turndown manifests --image "$IMAGE" --git-url "$REPO"`
	if slices.ContainsFunc(result.Schedules, func(s scan.Schedule) bool { return s.OnDemand != nil }) {
		install += " --component on-demand"
	}
	return []string{
		"turndown plan --live " + dir,
		"(cd " + dir + ` && git init -b main && git add . && git commit -m "Sleep when idle" && git push "$REPO" main)`,
		install + " | kubectl apply --server-side -f -  # docs/install.md has the image and Git's token",
	}
}
