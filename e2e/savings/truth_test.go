package savings_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
)

// Each seed runs twice, side by side. Only one twin sleeps, and the truth is the difference in what their nodes cost.
func TestSavedIsWhatKarpenterRemoves(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			judge(t, seed)
		})
	}
}

func judge(t *testing.T, seed uint64) {
	env, repo := start(t), harness.NewRepo(t)
	sleeper, twin := karpenter.Seed(t, env, "a", seed), karpenter.Seed(t, env, "b", seed)
	karpenter.AwaitRest(t, env)
	env.StartController(t, "--report-url", repo.URL)
	repo.AwaitReport(t, "default/status.yaml", "measuredFrom:")

	// Karpenter does not pack the same pods the same way twice. What the twins differ by before the sleep is not the sleep's doing.
	evening := sleeper.Hourly(t, env)
	head := twin.Hourly(t, env) - evening
	var truth, whole, gap float64
	watch := func(lasting time.Duration) {
		for began, last := time.Now(), time.Now(); time.Since(began) < lasting; last = time.Now() {
			awake := twin.Hourly(t, env) - head
			gap = awake - sleeper.Hourly(t, env)
			harness.Pause(t, 500*time.Millisecond)
			hours := time.Since(last).Hours()
			truth, whole = truth+gap*markup*hours, whole+awake*markup*hours
		}
	}
	// Of the previews, one is in use at a time, so the cluster is never all awake. Two schedules overlap in the second team.
	inUse := harness.Override(sleeper.Previews[0], "use", v1alpha1.OverrideAwake, harness.In(time.Hour))
	env.Create(t, inUse, harness.Schedule("previews", harness.Open(), sleeper.Previews...))
	watch(5 * time.Second)
	env.Create(t, harness.Schedule("early", harness.Open(), sleeper.Teams[:2]...), harness.Schedule("late", harness.Open(), sleeper.Teams[1:]...))
	harness.Eventually(t, func() error {
		if watch(5 * time.Second); gap < evening/5 {
			return fmt.Errorf("Karpenter has removed nodes for only %.2f of %.2f an hour", gap, evening)
		}
		return nil
	})
	for _, s := range []*karpenter.Seeded{sleeper, twin} {
		env.Scale(t, s.Batch, s.NightLoad)
	}
	env.Delete(t, inUse)
	env.Create(t, harness.Override(sleeper.Previews[1], "use", v1alpha1.OverrideAwake, harness.In(time.Hour)))
	watch(40 * time.Second)

	clone := morning(t, env, repo)
	read := savings(t, clone, "--by", "namespace")
	saved := read.Totals[0].Money
	t.Logf("seed %d: nodes cost %.2f an hour (twin %+.2f), night load %d; saved %.2f, truth %.2f of %.2f: off by %+.1f%% of the cost; missed %.2f",
		seed, evening, head, sleeper.NightLoad, saved, truth, whole, 100*(saved-truth)/whole, read.Totals[0].Missed)
	if truth < whole/20 || math.Abs(saved-truth) > whole/10 {
		t.Errorf("saved is %.2f and the truth %.2f, of %.2f; an hour saved %.2f in the end", saved, truth, whole, gap)
	}
	for _, row := range read.Rows {
		if !slices.Contains(slices.Concat(sleeper.Teams, sleeper.Previews), row.Name) {
			t.Errorf("%s has saved %.2f, and did not sleep", row.Name, row.Money)
		}
	}
}
