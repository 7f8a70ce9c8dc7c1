package chaos

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/reconcile/meter"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// reported adds up the tallies on the status branch, which must follow each other without a gap.
func reported(t harness.T, repo *harness.Repo, name string) (sum savings.Figures, from, until time.Time, err error) {
	clone := filepath.Join(t.TempDir(), "status")
	repo.Git(t, "clone", "--depth=1", "--branch", harness.StatusBranch, "file://"+repo.URL, clone)
	book, err := history.ReadBook(history.FilesOf(os.DirFS(clone)), name)
	for _, tally := range book.Tallies() {
		if from.IsZero() {
			from = tally.From
		} else if !tally.From.Equal(until) {
			err = fmt.Errorf("a tally ends at %s, and the next starts at %s", until, tally.From)
		}
		sum.Add(tally.Figures, 1)
		until = tally.Until
	}
	return sum, from, until, err
}

// checkHours uses the one node that is there all the time: each second must be counted once for it, or else be unknown.
func (s *story) checkHours() {
	harness.Eventually(s.t, func() error {
		sum, from, until, err := reported(s.t, s.repo, fakecloud.ClusterName)
		if err != nil || from.IsZero() { // in some stories nothing ever sleeps
			return err
		}
		seen := 0.0
		for _, priced := range sum.Prices {
			if priced.Name == "32cpu-128gib" {
				seen += 3600 * priced.Hours
			}
		}
		s.say("of %s, the meter saw %.0f s, and %.0f s are unknown", until.Sub(from), seen, 3600*sum.UnknownHours)
		if math.Abs(seen+3600*sum.UnknownHours-until.Sub(from).Seconds()) > 0.5 {
			return errors.New("those do not add up")
		}
		return nil
	})
}

// The night saves 1.00 a second. Nothing changes in it, so nothing is written, and only the lease shows how long each leader watched.
func TestNoHourIsLostOrCountedTwice(t *testing.T) {
	t.Parallel()
	const quiet, outage = 7 * time.Second, 4 * time.Second
	env, repo := harness.Start(t, cluster.Options{}), harness.NewRepo(t)
	env.Install(t)
	night := harness.Schedule("night", harness.Open(), "dev")
	env.Create(t, harness.Namespace("dev"), harness.Deployment("dev", "web", 1), &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "prices"}, Spec: v1alpha1.PolicySpec{Prices: &v1alpha1.Prices{CPUHour: "36000"}},
	})
	c := startControllers(t, env, env.StartProxy(t), []string{"--report-url", repo.Serve(t)})
	// awaitRate returns a time before and a time after the meter came to a rate.
	awaitRate := func(rate string, change func()) (before, after time.Time) {
		before = time.Now()
		change()
		harness.Eventually(t, func() error {
			c.revive()
			page, err := harness.Fetch(t.Context(), c.leader.MetricsURL+"/metrics") // it may not listen yet
			if err == nil && !strings.Contains(page, `turndown_savings_per_hour{currency="USD"} `+rate+"\n") {
				return errors.New("the rate is not " + rate)
			}
			return err
		})
		return before, time.Now()
	}
	awaitRate("0", func() {})
	asked, asleep := awaitRate("3600", func() { env.Create(t, night) })
	repo.AwaitReport(t, "default/status.yaml", "phase: Asleep")
	repo.SetDown(true)
	var down time.Duration
	for _, blow := range []func(){
		func() {
			c.leader.Kill()
			harness.Pause(t, outage)
			c.revive()
		},
		func() { c.handOver(frozen, func() {}) },
		func() { c.handOver(stopped, func() {}) },
	} {
		harness.Pause(t, quiet)
		before, after := awaitRate("3600", blow)
		down += after.Sub(before) + 3*time.Second // the lease is renewed every two, and times are in whole seconds
	}
	ending, awake := awaitRate("0", func() { env.Delete(t, night) })
	c.kill()
	repo.SetDown(false)

	harness.Eventually(t, func() error {
		sum, _, _, err := reported(t, repo, "default")
		total := sum.Total()
		// At 100m, a core-hour is 36,000 seconds of sleep.
		slept, unknown := total.CoreHours*36000, total.CoreHours*36000-total.Money
		switch {
		case err != nil:
			return err
		case slept < ending.Sub(asleep).Seconds()-1 || slept > awake.Sub(asked).Seconds()+1:
			return fmt.Errorf("%.0f s of sleep are counted, of between %s and %s", slept, ending.Sub(asleep), awake.Sub(asked))
		case unknown < outage.Seconds()-1 || unknown > down.Seconds() || unknown > total.UnknownHours*3600+0.01:
			return fmt.Errorf("%.0f s have no money and %.0f s are unknown, where no controller ran for %s to %s", unknown, total.UnknownHours*3600, outage, down)
		}
		t.Logf("%.0f s of sleep, of which %.0f s are unknown", slept, unknown)
		return nil
	})
}

// What changes after the sleep's own write must reach the record, or a successor would carry on the wrong rate.
func TestACrashLosesNoChangeOfTheNight(t *testing.T) {
	t.Parallel()
	env, repo := harness.Start(t, cluster.Options{}), harness.NewRepo(t)
	env.Install(t)
	stays, goes := cluster.NewNode("stays", nil), cluster.NewNode("goes", nil)
	podOf := func(name string, node *corev1.Node, cpu string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: name + "-0"}, Spec: harness.PodTemplate(name).Spec}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, UID: "1", Controller: new(true)}}
		pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = node.Name, resource.MustParse(cpu)
		return pod
	}
	web := podOf("web", goes, "30")
	env.Create(t, stays, goes, harness.Namespace("dev"), harness.StatefulSet("dev", "web", 1), web, &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "prices"},
		Spec:       v1alpha1.PolicySpec{Prices: &v1alpha1.Prices{NodeHour: map[string]string{"32cpu-128gib": "3600"}}},
	})
	env.StartController(t, "--leader-elect=true", "--report-url", repo.URL)
	awaitStored := func(saved, missed float64) {
		t.Helper()
		harness.Eventually(t, func() error {
			rate := meter.Recall(t.Context(), env.Client, harness.SystemNamespace).Ledger.Rate.Real.Total().Rounded()
			if rate.Money != saved || rate.Missed != missed {
				return fmt.Errorf("the stored rate saves %.0f and misses %.0f", rate.Money, rate.Missed)
			}
			return nil
		})
	}
	repo.AwaitReport(t, "default/status.yaml", "measuredFrom:")
	env.Create(t, harness.Schedule("night", harness.Open(), "dev"))
	repo.AwaitReport(t, "default/status.yaml", "savedSize: 1")
	env.Delete(t, web)
	awaitStored(0, 7200)
	env.Delete(t, goes)
	awaitStored(3600, 3600)
	env.Create(t, podOf("tests", stays, "30"))
	awaitStored(3600, 0)
}
