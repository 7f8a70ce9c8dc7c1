package report

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

var (
	start     = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	oneCore   = v1alpha1.Capacity{Workloads: 1, MilliCPU: 1000}
	v1Prices  = &v1alpha1.Prices{Currency: "EUR", CPUHour: "0.03", MemoryGiBHour: "0.005", NodeHour: map[string]string{"e2-standard-4": "0.15"}}
	v1History = []string{"dev/history/2027-01.jsonl", "dev/history/2027-02.jsonl"}
)

func at(hours int) time.Time { return start.Add(time.Duration(hours) * time.Hour) }

func transition(hours int, phase v1alpha1.Phase, asleep v1alpha1.Capacity) v1alpha1.Transition {
	return v1alpha1.Transition{Time: metav1.NewTime(at(hours)), Phase: phase, Asleep: asleep}
}

func fixture(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/v1/" + name)
	harness.Check(t, err)
	return content
}

// branch is a real repository's main branch, used for reports.
type branch struct {
	*harness.Repo
	remote *gitrepo.Remote
}

func newBranch(t testing.TB, files harness.Files) *branch {
	t.Helper()
	repo := harness.NewRepo(t)
	repo.Push(t, files, "README.md")
	remote, err := gitrepo.Open(repo.URL, "")
	harness.Check(t, err)
	return &branch{repo, remote}
}

func (b *branch) report(t testing.TB, seen *observation, news *journal, now time.Time) (bool, error) {
	return b.remote.Commit(t.Context(), "main", func(tip *gitrepo.Snapshot) (gitrepo.Change, error) {
		return compose(tip, seen, news, nil, now)
	})
}

func (b *branch) read(t *testing.T, name string) string {
	t.Helper()
	content, err := b.Read(t, "main", name)
	harness.Check(t, err)
	return content
}

func clusterWith(name string, schedules ...string) *observation {
	seen := &observation{status: status{Version: formatVersion, Cluster: name, ClusterUID: "uid-" + name}}
	for _, s := range schedules {
		seen.status.Schedules = append(seen.status.Schedules, schedule{Name: s})
	}
	return seen
}

func news(transitions ...v1alpha1.Transition) *journal {
	return &journal{transitions: map[string][]v1alpha1.Transition{"nights": transitions}}
}

// withoutMarks returns an estimate as the release that made it had it.
func withoutMarks(account *history.Account) *history.Account {
	for i := range account.Months {
		account.Months[i].Total.Estimated = false
	}
	return account
}

func TestVersion1IsReadWhole(t *testing.T) {
	stored, err := decodeStatus(fixture(t, "dev/status.yaml"))
	harness.Check(t, err)
	again, err := yaml.Marshal(stored)
	if err != nil || !bytes.Equal(again, fixture(t, "dev/status.yaml")) {
		t.Errorf("status.yaml comes back as\n%s%v", again, err)
	}
	rest := withoutSleeping(fixture(t, "dev/status.yaml"))
	sleeping, err := encodeList(sleepingKey, stored.Sleeping)
	harness.Check(t, err)
	if joined, err := decodeStatus(append(rest, sleeping...)); err != nil || !reflect.DeepEqual(joined, stored) || bytes.Contains(rest, []byte(sleepingKey)) {
		t.Errorf("taken apart and joined, status.yaml is %+v, %v", joined, err)
	}
	past := &monthlyLog{Log: history.NewLog(false)}
	for _, name := range v1History {
		harness.Check(t, past.Read(name, fixture(t, name)))
	}
	if got := savedOf(withoutMarks(past.Estimate("dev", v1Prices, time.Time{}, time.Time{}))); !reflect.DeepEqual(got, stored.Savings) {
		t.Errorf("the history adds up to %+v, want %+v", got, stored.Savings)
	}
	if !past.Has(entry{Event: history.EventOverride, Override: &stored.Overrides[0]}) {
		t.Errorf("the history lacks the override %v", stored.Overrides[0])
	}

	// Written anew from what was read, the lines are the same.
	b := newBranch(t, nil)
	lines := &journal{transitions: past.Transitions, overrides: []entry{{Time: time.Date(2027, 2, 1, 18, 30, 0, 0, time.UTC), Event: history.EventOverride, Override: &stored.Overrides[0]}}}
	_, err = b.report(t, clusterWith("dev", "dev-nights"), lines, stored.ChangedAt)
	harness.Check(t, err)
	for _, name := range v1History {
		if got := b.read(t, name); got != string(fixture(t, name)) {
			t.Errorf("%s comes back as\n%s", name, got)
		}
	}
}

func TestWhatCannotBeReadIsNotOverwritten(t *testing.T) {
	for name, test := range map[string]struct{ file, content, want string }{
		"newer status":    {"dev/status.yaml", "version: 2\nschedules: {another: shape}", "from a newer turndown"},
		"newer history":   {"dev/history/2027-01.jsonl", "\n" + `{"version":2,"schedule":{}}`, "2027-01.jsonl:2: it has version 2"},
		"damaged status":  {"dev/status.yaml", "<<<<<<< HEAD\nversion: 1", "it is damaged"},
		"damaged history": {"dev/history/2027-01.jsonl", `{"version":1,`, "2027-01.jsonl:1: the line is damaged"},
		"someone's file":  {"dev/status.yaml", "owner: me", "turndown did not write it"},
		"another cluster": {"dev/status.yaml", "version: 1\nclusterUID: other", "give this one its own --cluster-name"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBranch(t, harness.Files{test.file: test.content})
			if _, err := b.report(t, clusterWith("dev"), news(), start); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
			// One cluster's fault does not stop another's report.
			_, err := b.report(t, clusterWith("qa"), news(), start)
			harness.Check(t, err)
			if page := b.read(t, "README.md"); strings.Contains(page, "[dev]") != strings.HasSuffix(test.file, statusFile) || !strings.Contains(page, "[qa]") {
				t.Errorf("the fleet's page is\n%s", page)
			}
		})
	}
}

func TestOnlyAChangeMakesACommit(t *testing.T) {
	b := newBranch(t, harness.Files{"README.md": "Someone's own page.\n"})
	seen := clusterWith("dev", "nights")
	night := news(transition(0, v1alpha1.PhaseAsleep, oneCore), transition(8, v1alpha1.PhaseAwake, v1alpha1.Capacity{}), transition(24, v1alpha1.PhaseAsleep, oneCore))
	for i, want := range []bool{true, false, false} {
		if committed, err := b.report(t, seen, night, at(24+1000*i)); err != nil || committed != want {
			t.Fatalf("report %d: committed %v, %v", i, committed, err)
		}
	}
	if got := b.Commits(t, "main")[0]; !strings.HasSuffix(got, " dev: nights sleeps, nights wakes, nights sleeps") {
		t.Errorf("the commit is %q", got)
	}
	if got := b.read(t, "README.md"); got != "Someone's own page.\n" {
		t.Errorf("a page that is not ours became\n%s", got)
	}

	// The schedule was deleted in its sleep, with no controller to see it.
	_, err := b.report(t, clusterWith("dev"), &journal{}, at(30))
	harness.Check(t, err)
	if got := b.read(t, "dev/status.yaml"); !strings.Contains(got, "coreHours: 14\n") {
		t.Errorf("want 8 and 6 core-hours in\n%s", got)
	}
}

func TestTotalsOutliveTheTransitionsInStatus(t *testing.T) {
	const nights, kept = 100, 50
	random := rand.New(rand.NewPCG(1, 2))
	past, recorder, live := &monthlyLog{Log: history.NewLog(false)}, newRecorder(), &v1alpha1.TurndownSchedule{}
	publish := func() {
		pending := recorder.peek()
		past.extend(pending, func(string) bool { return true }, at(24*nights))
		if random.IntN(2) == 0 { // else the reply was lost, and the same comes again
			recorder.forget(pending)
		}
	}
	for night := range nights {
		for _, next := range []v1alpha1.Transition{
			transition(24*night, v1alpha1.PhaseFallingAsleep, v1alpha1.Capacity{}), transition(24*night, v1alpha1.PhaseAsleep, oneCore),
			transition(24*night+10, v1alpha1.PhaseWaking, v1alpha1.Capacity{}), transition(24*night+10, v1alpha1.PhaseAwake, v1alpha1.Capacity{}),
		} {
			all := append(slices.Clone(live.Status.Transitions), next)
			live.Status.Transitions = all[max(0, len(all)-kept):]
			recorder.noteSchedule("nights", live, next.Time.Time)
			if outage := night > 20 && night < 60; !outage && random.IntN(3) == 0 {
				publish()
				if random.IntN(4) == 0 {
					recorder = newRecorder() // a restart
				}
			}
		}
	}
	recorder.noteSchedule("nights", live, at(24*nights))
	publish()
	if got := past.Estimate("dev", nil, time.Time{}, time.Time{}).Total().CoreHours; got != 10*nights || len(past.added) != 3*nights {
		t.Errorf("got %v core-hours from %d lines", got, len(past.added))
	}
}

func TestTwentyClustersAtOnceLoseNoReport(t *testing.T) {
	for _, transport := range []string{"path", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			repo := harness.NewRepo(t)
			url := repo.URL
			if transport == "http" {
				url = repo.Serve(t)
			}
			var all sync.WaitGroup
			errs := make([]error, 20)
			for i := range errs {
				remote, err := gitrepo.Open(url, "")
				harness.Check(t, err)
				all.Go(func() {
					_, errs[i] = remote.Commit(t.Context(), harness.StatusBranch, func(tip *gitrepo.Snapshot) (gitrepo.Change, error) {
						return compose(tip, clusterWith(fmt.Sprint("c", i), "nights"), news(transition(0, v1alpha1.PhaseAsleep, oneCore)), nil, start)
					})
				})
			}
			all.Wait()
			harness.Check(t, errors.Join(errs...))
			page := repo.AwaitReport(t, "README.md")
			if rows, commits := strings.Count(page, "/README.md)"), len(repo.Commits(t, harness.StatusBranch)); rows != 20 || commits != 20 {
				t.Errorf("%d rows from %d commits:\n%s", rows, commits, page)
			}
		})
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const typed = "a|b <script>*c*</script> [d](http://e.invalid)\n# f"
	seen := clusterWith("dev", "nights")
	seen.prices = &v1alpha1.Prices{Currency: typed}
	seen.status.Source = &source{Branch: typed}
	seen.status.Errors = []finding{{File: typed, Message: typed}}
	seen.status.Overrides = []override{{Namespace: "dev", Reason: typed}}
	seen.status.Schedules[0].Problems = []v1alpha1.Problem{{Object: typed, Message: typed}}
	seen.status.Schedules[0].NodePools = []v1alpha1.NodePoolStatus{{Name: typed}}
	b := newBranch(t, harness.Files{"x) <script>/status.yaml": "version: 1\nsavings: {total: {currency: '<script>'}}"})
	_, err := b.report(t, seen, news(
		transition(0, v1alpha1.PhaseAsleep, v1alpha1.Capacity{Nodes: map[string]int32{typed: 1}}), transition(1, v1alpha1.PhaseAwake, v1alpha1.Capacity{})), at(1))
	harness.Check(t, err)
	for _, name := range []string{"README.md", "dev/README.md"} {
		page := b.read(t, name)
		if !strings.Contains(page, `a\|b &lt;script`) {
			t.Errorf("%s lacks the text:\n%s", name, page)
		}
		for _, markup := range []string{"a|b", "<script", "*c*", "[d]", "\n# f", "(x) "} {
			if strings.Contains(page, markup) {
				t.Errorf("%s has %q:\n%s", name, markup, page)
			}
		}
	}
}

func TestAttachmentsComeAndGo(t *testing.T) {
	b := newBranch(t, nil)
	for _, step := range []struct {
		data map[string]string
		want string
	}{
		{map[string]string{"a.yaml": "1", "b.yaml": "", ".git": "x"}, "dev/sizes/a.yaml\ndev/sizes/b.yaml"},
		{map[string]string{"b.yaml": "2"}, "dev/sizes/b.yaml"},
		{nil, ""},
	} {
		seen := clusterWith("dev")
		seen.addAttachments([]*corev1.ConfigMap{
			{ObjectMeta: metav1.ObjectMeta{Name: "turndown-sizes"}, Data: step.data},
			{ObjectMeta: metav1.ObjectMeta{Name: "turndown-history"}, Data: step.data},
		})
		_, err := b.report(t, seen, news(), start)
		harness.Check(t, err)
		if got := b.Git(t, "--git-dir", b.URL, "ls-tree", "-r", "--name-only", "main", "dev/sizes", "dev/history"); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestSummary(t *testing.T) {
	awake, asleep := schedule{Phase: v1alpha1.PhaseAwake}, schedule{Phase: v1alpha1.PhaseAsleep}
	overridden := schedule{Phase: v1alpha1.PhaseAwake, Workloads: v1alpha1.WorkloadCounts{Asleep: 1}}
	for want, schedules := range map[string][]schedule{
		"No schedules": nil, "Awake": {awake}, "Asleep": {asleep}, "1 of 2 schedules asleep": {awake, asleep}, "Partly asleep": {overridden},
	} {
		if got := viewOf(&status{Schedules: schedules}).Summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
