// Package savings_test has the real Karpenter judge what turndown says was saved and missed.
package savings_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first cluster's seed")
	copies    = flag.Int("copies", 1, "how many blockers of each kind to plant: 1 or 2")
	seedCount = flag.Uint64("seeds", 1, "how many clusters to judge, with the seeds that follow")
)

// markup makes cents of a night that lasts a minute.
const markup = 10000

func TestMain(m *testing.M) {
	karpenter.Network().Enter()
	m.Run()
}

func start(t *testing.T) *harness.Env {
	env := harness.Start(t, cluster.Options{Pods: true})
	env.Install(t, "node-pools")
	env.Delete(t, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}})
	karpenter.Start(t, env, karpenter.Types...)
	prices := &v1alpha1.Prices{NodeHour: map[string]string{}}
	for _, it := range karpenter.Types {
		prices.NodeHour[it.Name] = fmt.Sprintf("%.0f", it.Price*markup)
	}
	env.Create(t, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "prices"}, Spec: v1alpha1.PolicySpec{Prices: prices, TeamLabel: "team"}})
	return env
}

type table struct {
	Rows []struct {
		Name, Reason, Team, Cure string
		Money, Missed            float64
	}
	Totals []struct{ Money, Missed, UnknownHours float64 }
}

// morning ends every schedule, and returns a clone of the status branch that has the night.
func morning(t *testing.T, env *harness.Env, repo *harness.Repo) (clone string) {
	harness.Check(t, env.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownSchedule{}))
	repo.AwaitReport(t, "default/README.md", "**No schedules**")
	var read string
	harness.Eventually(t, func() error {
		last := read
		harness.Pause(t, 2*time.Second)
		if read = repo.AwaitReport(t, "default/status.yaml", "money:"); read != last {
			return fmt.Errorf("the report still changes:\n%s", read)
		}
		return nil
	})
	clone = filepath.Join(t.TempDir(), "status")
	repo.Git(t, "clone", "--branch", harness.StatusBranch, repo.URL, clone)
	return clone
}

func savings(t *testing.T, args ...string) (read table) {
	harness.Check(t, json.Unmarshal([]byte(harness.Turndown(t, append([]string{"savings", "-o", "json"}, args...)...).Want(t, 0).Stdout), &read))
	return read
}
