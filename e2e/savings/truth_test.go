package savings_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/reconcile/meter"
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
	// Karpenter does not pack the same pods the same way twice. So before the sleep the twins are two samples
	// of what the scenario costs awake, and the truth goes by their mean.
	evening := sleeper.Hourly(t, env)
	head := (twin.Hourly(t, env) - evening) / 2

	// Of the previews, one is in use at a time. With an even seed, the meter never sees the others awake.
	inUse := harness.Override(sleeper.Previews[0], "use", v1alpha1.OverrideAwake, harness.In(time.Hour))
	previews := harness.Schedule("previews", harness.Open(), sleeper.Previews...)
	if env.Create(t, inUse); seed%2 == 0 {
		env.Create(t, previews)
		env.RunOnce(t).Want(t, 0)
		env.Delete(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: meter.RecordName}})
		karpenter.AwaitRest(t, env)
	}
	env.StartController(t, "--report-url", repo.URL)
	repo.AwaitReport(t, "default/status.yaml", "measuredFrom:")

	var truth, whole, gap, doubt float64
	last := time.Now()
	watch := func(lasting time.Duration) {
		for began := time.Now(); time.Since(began) < lasting; {
			awake := twin.Hourly(t, env) - head
			gap = awake - sleeper.Hourly(t, env)
			harness.Pause(t, 500*time.Millisecond)
			hours := time.Since(last).Hours()
			truth, whole, doubt, last = truth+gap*markup*hours, whole+awake*markup*hours, doubt+head*markup*hours, time.Now()
		}
	}
	if seed%2 == 1 {
		env.Create(t, previews)
	}
	watch(5 * time.Second)
	// Two schedules overlap in the second team.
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
	t.Logf("seed %d: nodes cost %.2f an hour, night load %d; saved %.2f, truth %.2f of %.2f: off by %+.1f%% (%+.1f%% from the twin alone)",
		seed, evening, sleeper.NightLoad, saved, truth, whole, 100*(saved-truth)/whole, 100*(saved-truth-doubt)/(whole+doubt))
	if truth < whole/20 || math.Abs(saved-truth) > whole/10 {
		t.Errorf("saved is %.2f and the truth %.2f, of %.2f; an hour saved %.2f in the end", saved, truth, whole, gap)
	}
	for _, row := range read.Rows {
		if row.Money > 0 && !slices.Contains(slices.Concat(sleeper.Teams, sleeper.Previews), row.Name) {
			t.Errorf("%s has saved %.2f, and did not sleep", row.Name, row.Money)
		}
	}
}
