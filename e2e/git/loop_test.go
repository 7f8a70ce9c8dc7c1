package git_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func historyFile() string { return "default/history/" + time.Now().UTC().Format("2006-01") + ".jsonl" }

func testLoop(t *testing.T, f *fixture) {
	web := harness.Deployment("loop", "web", 3)
	f.Create(t, harness.Namespace("loop"), web)
	controller := f.StartController(t, flags(f.repo.Serve(t), "--git-path", "./clusters/dev/")...)
	f.awaitStatus(t, "stage: validate", "file: clusters/dev")

	first := f.repo.Push(t, file(t, "clusters/dev/nights.yaml", harness.Schedule("nights", harness.Open(), "loop")))
	f.AwaitReplicas(t, web, 0)
	f.awaitRevision(t, "revision", first, "phase: Asleep", "savedSize: 3", "file: clusters/dev/nights.yaml")
	f.repo.AwaitReport(t, "default/README.md", "**Asleep**", "week.svg")
	f.repo.AwaitReport(t, "README.md", "[default](default/README.md) | Asleep")
	f.repo.AwaitReport(t, historyFile(), `"event":"sleep"`)
	summaryIn := func(namespace string) *v1alpha1.TurndownSummary {
		return &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.SummaryName}}
	}
	f.Await(t, summaryIn("loop"), func() error { return nil })
	f.AwaitGone(t, summaryIn(harness.SystemNamespace)) // it told of the refused commit

	since := time.Now()
	f.apply(t, harness.Files{"clusters/prod/other.yaml": "not: ours"})
	if writes := f.ControllerWrites(t, since); len(writes) > 0 {
		t.Errorf("an unrelated commit wrote %v", writes)
	}
	if got := f.AwaitPhase(t, "nights", v1alpha1.PhaseAsleep).Annotations[v1alpha1.RevisionAnnotation]; got != first {
		t.Errorf("the schedule's revision is %s, want %s", got, first)
	}

	commits := len(f.repo.Commits(t, harness.StatusBranch))
	noCommit := func() error {
		if now := f.repo.Commits(t, harness.StatusBranch); len(now) != commits {
			return fmt.Errorf("a commit at rest: %s", f.repo.Git(t, "--git-dir", f.repo.URL, "show", harness.StatusBranch))
		}
		return nil
	}
	since = time.Now()
	harness.Consistently(t, 2*time.Second, noCommit)
	for _, request := range f.ControllerRequests(t, since) {
		t.Errorf("at rest: %v", request)
	}
	controller.Restart(t)
	harness.Eventually(t, func() error {
		return hasMetrics(t, controller, "turndown_git_sync_success 1", "turndown_report_success 1")
	})
	harness.Check(t, noCommit())
	if writes := lasting(f.ControllerWrites(t, since)); len(writes) > 0 {
		t.Errorf("a restart wrote %v", writes)
	}

	rewritten := f.repo.ForcePush(t, harness.Files{"clusters/dev/.keep": ""}, "clusters/dev/nights.yaml")
	f.AwaitReplicas(t, web, 3)
	f.awaitRevision(t, "revision", rewritten, "schedules: []", "coreHours:")
	f.repo.AwaitReport(t, historyFile(), `"event":"wake"`)
}

func hasMetrics(t *testing.T, controller *harness.Controller, samples ...string) error {
	page := controller.Metrics(t)
	for _, sample := range samples {
		if !strings.Contains(page, "\n"+sample+"\n") {
			return fmt.Errorf("no sample %s", sample)
		}
	}
	return nil
}

func testRename(t *testing.T, f *fixture) {
	web := harness.Deployment("rename", "web", 2)
	f.Create(t, harness.Namespace("rename"), web)
	f.StartController(t, flags(f.repo.URL)...)
	window := harness.Open()
	f.repo.Push(t, file(t, "a.yaml", harness.Schedule("name-0", window, "rename")))
	f.AwaitReplicas(t, web, 0)
	asleep := web.Generation
	for i := 1; i <= 3; i++ {
		f.repo.Push(t, file(t, "a.yaml", harness.Schedule(fmt.Sprint("name-", i), window, "rename")))
		f.AwaitGone(t, harness.Schedule(fmt.Sprint("name-", i-1), window))
		f.AwaitPhase(t, fmt.Sprint("name-", i), v1alpha1.PhaseAsleep)
	}
	// Nor does a namespace that moves between two schedules.
	for _, namespaces := range [][2]string{{"rename", "other"}, {"other", "rename"}, {"rename", "other"}} {
		f.apply(t, file(t, "a.yaml", harness.Schedule("name-3", window, namespaces[0]), harness.Schedule("second", window, namespaces[1])))
	}
	if f.Get(t, web); web.Generation != asleep {
		t.Errorf("the Deployment went from generation %d to %d", asleep, web.Generation)
	}
}

func testOutage(t *testing.T, f *fixture) {
	web := harness.Deployment("outage", "web", 2)
	f.Create(t, harness.Namespace("outage"), web)
	controller := f.StartController(t, flags(f.repo.Serve(t))...)
	f.apply(t, nil)

	f.repo.SetDown(true)
	short := harness.Schedule("short", harness.Between(harness.In(-time.Hour), harness.In(time.Hour)), "outage")
	f.Create(t, short)
	f.AwaitPhase(t, "short", v1alpha1.PhaseAsleep)
	f.Patch(t, short, fmt.Sprintf(`spec: {windows: [{sleep: %q, wake: %q}]}`, short.Spec.Windows[0].Sleep, harness.Moment(harness.In(time.Second))))
	f.AwaitReplicas(t, web, 2)
	f.Delete(t, short) // and its transitions with it
	harness.Eventually(t, func() error {
		return hasMetrics(t, controller, "turndown_git_sync_success 0", "turndown_report_success 0")
	})

	f.repo.SetDown(false)
	f.repo.AwaitReport(t, historyFile(), `"event":"sleep","schedule":"short"`, `"event":"wake","schedule":"short"`)
	harness.Eventually(t, func() error {
		return hasMetrics(t, controller, "turndown_git_sync_success 1", "turndown_report_success 1")
	})
}

func testOnce(t *testing.T, f *fixture) {
	web := harness.Deployment("once", "web", 2)
	f.Create(t, harness.Namespace("once"), web)
	good := f.repo.Push(t, file(t, "a.yaml", harness.Schedule("once", harness.Open(), "once")))
	f.RunOnce(t, flags(f.repo.URL)...).Want(t, 0)
	harness.Check(t, f.HasReplicas(t, web, 0))
	f.awaitRevision(t, "revision", good, "phase: Asleep", "savedSize: 2")
	f.RunOnce(t, flags(f.repo.URL)...).Want(t, 0)
	if commits := f.repo.Commits(t, harness.StatusBranch); len(commits) != 1 {
		t.Errorf("two runs made the commits %q", commits)
	}

	bad := f.repo.Push(t, harness.Files{"b.yaml": "kind: ["})
	f.RunOnce(t, flags(f.repo.URL)...).Want(t, 1, "b.yaml")
	f.awaitRevision(t, "refusedRevision", bad, "revision: "+good)

	// Where another tool delivers the schedules, reports go to any repository.
	elsewhere := harness.NewRepo(t)
	f.Patch(t, harness.Schedule("once", harness.Open()), "spec: {disabled: true}")
	f.RunOnce(t, "--report-url", elsewhere.URL, "--cluster-name", "dev").Want(t, 0)
	harness.Check(t, f.HasReplicas(t, web, 2))
	report := elsewhere.AwaitReport(t, "dev/status.yaml", "disabled: true")

	uid := strings.Fields(report[strings.Index(report, "clusterUID:"):])[1]
	elsewhere.Push(t, harness.Files{"dev/status.yaml": strings.Replace(report, uid, "another", 1)})
	f.RunOnce(t, "--report-url", elsewhere.URL, "--report-branch", "main", "--cluster-name", "dev").
		Want(t, 1, `another cluster already reports as`, "--cluster-name")
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	// No request is made before the flags are checked.
	kubeconfig := t.TempDir() + "/config"
	harness.WriteFiles(t, "/", harness.Files{kubeconfig: fmt.Sprintf(`{"current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
		"clusters": [{"name": "a", "cluster": {"server": "http://%s"}}]}`, harness.FreeAddress(t))})
	for given, want := range map[string]string{
		"--git-url=ftp://git.invalid/a": "scheme must be",
		"--git-branch=a..b":             "not a branch name",
		"--git-path=a/../..":            "outside the repository",
		"--git-interval=0":              "must be positive",
		"--apply-kinds=apps/v1":         "is not Kind",
		"--report-branch=main":          "must differ from --git-branch",
		"--cluster-name=../up":          "cannot name a report's folder",
		"--webhook-addr=127.0.0.1:0":    "webhookSecret",
	} {
		harness.Command{Kubeconfig: kubeconfig}.Run(t, "run", "--metrics-addr=0", "--health-addr=0", "--git-url", t.TempDir(), given).Want(t, 2, want)
	}
}
