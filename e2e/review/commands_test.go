package review_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/policies/plan"
)

// example returns the files of an example repo.
func example(t *testing.T, name string) harness.Files {
	t.Helper()
	files, dir := harness.Files{}, filepath.Join(harness.Root(t), "examples", name)
	harness.Check(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")] = read(t, path)
		}
		return err
	}))
	return files
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	harness.Check(t, err)
	return string(content)
}

func planOf(t *testing.T, result harness.Result) (p plan.Plan) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(result.Want(t, 0).Stdout), &p))
	return p
}

func TestCheck(t *testing.T) {
	g := NewWithT(t)
	repo, files := harness.NewRepo(t), example(t, "fleet")
	files["clusters/dev-eu/nights.yaml"] = strings.Replace(files["clusters/dev-eu/nights.yaml"], "Berlin", "Berln", 1)
	files["base/nights.yaml"] = strings.Replace(files["base/nights.yaml"], "Mon-Fri 07:00", "Mon-Fri 100%", 1)
	harness.WriteFiles(t, repo.Clone, files)

	atRoot, below := harness.Command{Dir: repo.Clone}, harness.Command{Dir: filepath.Join(repo.Clone, "clusters")}
	g.Expect(strings.Split(atRoot.Run(t, "check").Want(t, 1, "2 errors").Stdout, "\n")).To(HaveExactElements(
		And(HavePrefix("base/nights.yaml:8: "), HaveSuffix("(in clusters/dev-eu, clusters/dev-us)")),
		And(HavePrefix("clusters/dev-eu/nights.yaml:6: "), HaveSuffix("did you mean Europe/Berlin?")),
		BeEmpty()))
	below.Run(t, "check", "staging").Want(t, 0, "2 objects in 1 path: 0 errors")
	below.Run(t, "check", "dev-us").Want(t, 1, "../base/nights.yaml:8: ")
	below.Run(t, "check", "dev-us", "-o", "github").Want(t, 1, "::error file=base/nights.yaml,line=8,title=turndown::", "100%25")
	atRoot.Run(t, "check", "-o", "json").Want(t, 1, `"file": "clusters/dev-eu/nights.yaml"`, `"line": 6`, `"severity": "error"`)
	atRoot.Run(t, "check", "nowhere").Want(t, 1, "nowhere: no such file")
	atRoot.Run(t, "check", "-o", "yaml").Want(t, 2)
	atRoot.Run(t, "plan", "-o", "markdown").Want(t, 1, "would refuse this revision", "did you mean Europe/Berlin?")
	g.Expect(atRoot.Run(t, "plan", "-o", "json").Want(t, 1).Stdout).To(BeEmpty())

	past := "{apiVersion: kubecost.com/v1alpha1, kind: TurndownSchedule, metadata: {name: a}, spec: {start: 2020-01-01T00:00:00Z, end: 2020-01-02T00:00:00Z}}"
	harness.Command{Stdin: past}.Run(t, "check", "-").Want(t, 0, "stdin:1: warning: TurndownSchedule/a: it is over")
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	harness.Command{Stdin: config}.Run(t, "check", "-").Want(t, 0, "no ConfigMap is applied")
	harness.Command{Stdin: config}.Run(t, "check", "-", "--apply-kinds", "*").Want(t, 0, "0 warnings")
	outsideGit := harness.Command{Dir: t.TempDir()}
	harness.WriteFiles(t, outsideGit.Dir, harness.Files{"a.yaml": past, "b.yaml": past})
	outsideGit.Run(t, "check", "a.yaml", "b.yaml").Want(t, 1, "b.yaml:1: duplicate name: TurndownSchedule/a is already defined at a.yaml:1")
	outsideGit.Run(t, "plan", "a.yaml", "--base", "main").Want(t, 1, "--base needs a Git repository")
}

func TestPlanAgainstABase(t *testing.T) {
	g := NewWithT(t)
	repo, files := harness.NewRepo(t), example(t, "single-cluster")
	repo.Push(t, files)
	repo.Git(t, "tag", "-a", "-m", "A release", "v1")
	repo.Push(t, harness.Files{
		"schedules/dev-nights.yaml": strings.NewReplacer("20:00", "19:00", "[dev-*]", "[dev-*, qa]").Replace(files["schedules/dev-nights.yaml"]),
	}, "schedules/staging-weekends.yaml", "namespaces.yaml", "policy.yaml")

	// As CI jobs have it, as a linked worktree, and as it is.
	shallow, borrowing, linked := t.TempDir(), t.TempDir(), t.TempDir()
	repo.Git(t, "clone", "--shared", "-c", "extensions.worktreeConfig=true", repo.URL, borrowing)
	repo.Git(t, "clone", "--depth=2", "file://"+repo.URL, shallow)
	repo.Git(t, "worktree", "add", "--detach", linked)
	for dir, base := range map[string]string{shallow: "HEAD^1", borrowing: "HEAD~", linked: "v1", repo.Clone: "origin/main~1"} {
		p := planOf(t, harness.Command{Dir: dir}.Run(t, "plan", "--base", base, "--from", "2027-01-09T12:00:00+01:00", "-o", "json"))
		g.Expect(p.Schedules).To(HaveExactElements(
			And(HaveField("Name", "dev-nights"), HaveField("HoursGained", 5.0), HaveField("Targets.Change", plan.Widened), HaveField("SleepsOnMerge", true)),
			And(HaveField("Change", plan.Removed), HaveField("HoursLost", 56.0), HaveField("WakesOnMerge", true))))
		g.Expect(p.Objects).To(HaveExactElements(HaveField("Pruned", false), HaveField("Pruned", false), And(HaveField("Name", "TurndownPolicy/default"), HaveField("Pruned", true))))
	}

	here := harness.Command{Dir: repo.Clone}
	easter := []string{"plan", "--base", "v1", "--from", "2027-03-25"}
	g.Expect(here.Run(t, easter...).Want(t, 0, "Widened from", "Thu 25 Mar 19:00 to 20:00", "Karfreitag", "go forward 1 h", "pruned").Stdout).NotTo(ContainSubstring("\x1b"))
	for format, want := range map[string]string{"markdown": "| dev-nights | changed", "svg": "<svg ", "ics": "DTEND:20270330T050000Z"} {
		here.Run(t, append(easter, "-o", format)...).Want(t, 0, want)
	}
	here.Run(t, "plan", "--base", "HEAD").Want(t, 0, "No schedule changes")
	here.Run(t, "plan", "schedules", "--base", "HEAD~2").Want(t, 0, "dev-nights: added")
	here.Run(t, "plan", "--base", "nothing").Want(t, 1, "no such branch")
	harness.Command{Dir: shallow}.Run(t, "plan", "--base", "HEAD~2").Want(t, 1, "to be deeper")
	for _, wrong := range [][]string{{"--days", "0"}, {"--from", "01/02/2027"}, {"--base", ""}} {
		here.Run(t, append([]string{"plan"}, wrong...)...).Want(t, 2, wrong[0])
	}

	repo.Push(t, harness.Files{"broken.yaml": "{"})
	harness.Check(t, os.Remove(filepath.Join(repo.Clone, "broken.yaml")))
	here.Run(t, "plan", "--base", "HEAD").Want(t, 0, "HEAD is invalid")
}

func TestInit(t *testing.T) {
	for host, workflow := range map[string][2]string{"github": {".github/workflows/turndown.yaml", "github-actions.yaml"}, "gitlab": {".gitlab-ci.yml", "gitlab-ci.yaml"}} {
		g := NewWithT(t)
		here := harness.Command{Dir: t.TempDir()}
		harness.WriteFiles(t, here.Dir, harness.Files{"README.md": "mine"})
		here.Run(t, "init", "--ci", host, "--time-zone", "Asia/Kolkata", "--namespaces", "*-dev,no").Want(t, 0)
		here.Run(t, "check").Want(t, 0, "2 objects in 1 path: 0 errors, 0 warnings")
		here.Run(t, "plan").Want(t, 0, "Asia/Kolkata", "*-dev, no")
		g.Expect(read(t, here.Dir, "README.md")).To(Equal("mine"))
		g.Expect(read(t, here.Dir, workflow[0])).To(Equal(example(t, "pull-requests")[workflow[1]]))
		g.Expect(read(t, here.Dir, ".turndown/schema.json")).To(Equal(here.Run(t, "init", "--schema").Stdout))

		here.Run(t, "init").Want(t, 1, "nothing was written")
		here.Run(t, "init", "new", "--time-zone", "Berlin").Want(t, 2, "did you mean Europe/Berlin?")
		g.Expect(read(t, here.Dir, "schedules/nights-and-weekends.yaml")).To(ContainSubstring("Asia/Kolkata"))
	}
}

func TestEditorSchema(t *testing.T) {
	g := NewWithT(t)
	var schema spec.Schema
	harness.Check(t, json.Unmarshal([]byte(harness.Turndown(t, "init", "--schema").Want(t, 0).Stdout), &schema))
	conforms := func(content string) error {
		return validate.AgainstSchema(&schema, harness.Objects(t, content)[0].Object, strfmt.Default)
	}
	files := example(t, "single-cluster")
	g.Expect(conforms(files["policy.yaml"])).To(Succeed())
	g.Expect(conforms(files["schedules/dev-nights.yaml"])).To(Succeed())
	g.Expect(conforms(strings.Replace(files["schedules/dev-nights.yaml"], "kinds:", "kind:", 1))).NotTo(Succeed())
	g.Expect(conforms(strings.Replace(files["policy.yaml"], "TurndownPolicy", "TurndownSchedule", 1))).NotTo(Succeed())
}

func TestWorkflowIsCleanUnderActionlint(t *testing.T) {
	workflow := filepath.Join(harness.Root(t), "examples/pull-requests/github-actions.yaml")
	harness.Command{Path: harness.Tool(t, tools.Actionlint)}.Run(t, workflow).Want(t, 0)
}
