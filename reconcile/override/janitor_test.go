package override_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/override"
)

func TestAnOverrideGetsItsEndAndGoesThen(t *testing.T) {
	f := enginetest.Start(t, cluster.Options{})
	harness.Check(t, f.Manager.Add(&override.Janitor{Client: f.EngineClient, Store: f.Engine.Store}))
	f.Create(t, harness.Namespace("dev"), f.Night("nights", "dev"))
	f.AwaitEvaluation(t, "the schedule", func(s *evaluate.Evaluation) bool { return len(s.Config.Schedules) == 1 })
	early := harness.Override("dev", "early", v1alpha1.OverrideAsleep, f.Dawn.Add(time.Hour))
	early.Annotations = map[string]string{v1alpha1.DefaultEndAnnotation: "true"}
	f.Create(t, early)
	f.Eventually(t, func() error {
		if f.Get(t, early); early.Spec.Until != harness.Moment(f.Dusk) {
			return fmt.Errorf("it ends at %s, not at the next scheduled change", early.Spec.Until)
		}
		return nil
	})

	f.StepTo(t, f.Dusk.Add(-time.Minute))
	f.Get(t, early)
	f.StepTo(t, f.Dusk)
	f.AwaitGone(t, early)
}
