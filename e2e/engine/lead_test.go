package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestWakeAheadIsLearnt(t *testing.T) {
	t.Parallel()
	g, env, repo := gomega.NewWithT(t), harness.Start(t, cluster.Options{}), harness.NewRepo(t)
	env.Install(t)
	web, nights := harness.Deployment("dev", "web", 2), harness.Schedule("nights", harness.Open(), "dev")
	env.Create(t, harness.Namespace("dev"), web)
	// The test plays the controller manager, and so decides when the pods are ready.
	havePods := func(count int32) {
		env.AwaitReplicas(t, web, count)
		patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"replicas":%d,"readyReplicas":%[2]d}}`, web.Generation, count)
		harness.Check(t, env.Client.Status().Patch(t.Context(), web, client.RawPatch(types.MergePatchType, patch)))
	}
	havePods(2)
	controller := env.StartController(t, "--report-url", repo.URL)
	nights.Spec.Workloads.GracePeriod = "0s"
	env.Create(t, nights)
	havePods(0)
	env.AwaitPhase(t, "nights", v1alpha1.PhaseAsleep)

	// A wake with no lead is late by as long as it takes. Should a slow controller see the edge only after it, there is another night.
	harness.Eventually(t, func() error {
		due := harness.In(2 * time.Second)
		setWindow(t, env, nights, harness.Between(harness.In(-time.Hour), due))
		env.AwaitReplicas(t, web, 2)
		if wake := env.AwaitPhase(t, "nights", v1alpha1.PhaseWaking).Status.LastWake(); wake != nil {
			return nil
		}
		setWindow(t, env, nights, harness.Open())
		env.AwaitReplicas(t, web, 0)
		return fmt.Errorf("the controller saw the window only after %s", due)
	})
	env.Consistently(t, time.Second, func() error { return env.HasReplicas(t, web, 2) })
	havePods(2)
	wake := env.AwaitPhase(t, "nights", v1alpha1.PhaseAwake).Status.LastWake()
	g.Expect(wake.Steps).To(gomega.Equal([]v1alpha1.WakeStepTime{{Name: "workloads", ReadyAfter: wake.Took}}))
	took, err := time.ParseDuration(wake.Took)
	harness.Check(t, err)
	late, err := time.ParseDuration(wake.Late)
	harness.Check(t, err)

	due := harness.In(time.Hour)
	env.Patch(t, nights, "spec: {wakeAhead: auto}")
	setWindow(t, env, nights, harness.Between(harness.In(-time.Hour), due))
	havePods(0)
	lead, err := time.ParseDuration(env.AwaitPhase(t, "nights", v1alpha1.PhaseAsleep).Status.WakeAhead)
	harness.Check(t, err)
	g.Expect(lead).To(gomega.And(gomega.BeNumerically(">", took), gomega.BeNumerically("<=", 2*took+5*time.Second)))
	env.Await(t, nights, func() error {
		if next := nights.Status.NextScaleUpTime; next == nil || !next.Time.Equal(due.Add(-lead)) {
			return fmt.Errorf("the next wake starts at %v, want %s before %s", next, lead, due)
		}
		return nil
	})

	controller.Restart(t)
	g.Eventually(func() string { return controller.Metrics(t) }, harness.Patience, 100*time.Millisecond).Should(gomega.And(
		gomega.ContainSubstring("turndown_wake_ahead_seconds{schedule=\"nights\"} %v\n", lead.Seconds()),
		gomega.ContainSubstring("turndown_last_wake_late_seconds{schedule=\"nights\"} %v\n", late.Seconds())))
	repo.AwaitReport(t, "default/README.md", "| nights | "+lead.String()+" (auto) |", "| "+wake.Took+", "+wake.Late+" late | 0 of 1 |")
	env.Turndown(t, "status").Want(t, 0, lead.String(), wake.Late+" late")
	env.Turndown(t, "explain", "deployment/web", "-n", "dev", "-o", "json").Want(t, 0, `"wakeAhead": "`+lead.String())

	config := t.TempDir()
	inGit := harness.Schedule("nights", nights.Spec.Windows[0])
	inGit.Spec = nights.Spec
	harness.WriteFiles(t, config, harness.Files{"nights.yaml": harness.YAML(t, inGit)})
	env.Turndown(t, "plan", config, "--live", "-o", "json").Want(t, 0, `"wakeAhead": "auto"`, `"until": "`+harness.Moment(due.Add(-lead)))
}
