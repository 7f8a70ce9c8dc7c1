package override_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/override"
)

func TestAnOverrideFromGitIsReadyUnlessItIsInvalid(t *testing.T) {
	f := enginetest.Start(t, cluster.Options{})
	harness.Check(t, f.Manager.Add(&override.Reporter{Client: f.EngineClient, Store: f.Engine.Store}))
	harness.Check(t, f.Manager.Add(&override.Janitor{Client: f.EngineClient, Store: f.Engine.Store}))
	late := harness.Override("dev", "late", v1alpha1.OverrideAwake, f.Dawn)
	late.Annotations = map[string]string{v1alpha1.SourceAnnotation: "late.yaml"}
	idle, invalid := harness.Override("default", "idle", v1alpha1.OverrideAwake, f.Dawn), harness.Override("dev", "invalid", v1alpha1.OverrideAsleep, f.Dawn)
	invalid.Spec.Schedule = v1alpha1.AllSchedules
	brake := harness.Override(harness.SystemNamespace, "brake", v1alpha1.OverrideAwake, f.Dawn)
	brake.Spec.Schedule, brake.Annotations = v1alpha1.AllSchedules, map[string]string{v1alpha1.DefaultEndAnnotation: "true"}
	policy := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{MaxOverride: "30h"}}
	policy.Name = "limits"
	f.Create(t, harness.Namespace("dev"), harness.Deployment("dev", "web", 1), f.Night("nights", "dev"), policy, late, idle, invalid, brake)
	await := func(o *v1alpha1.TurndownOverride, phase v1alpha1.Phase, condition string) {
		t.Helper()
		f.Eventually(t, func() error {
			if f.Get(t, o); o.Status.Phase != phase || !meta.IsStatusConditionTrue(o.Status.Conditions, condition) {
				return fmt.Errorf("%s has %+v, want %s and %s", o.Name, o.Status, phase, condition)
			}
			return nil
		})
	}
	await(late, v1alpha1.PhaseWaking, "Ready")
	await(idle, v1alpha1.PhaseNoEffect, "Ready")
	await(invalid, v1alpha1.PhaseNoEffect, "Stalled")

	f.StepTo(t, late.CreationTimestamp.Add(30*time.Hour))
	await(late, v1alpha1.PhaseEnded, "Ready")
	if await(brake, v1alpha1.PhaseWaking, "Ready"); !brake.Status.Until.Time.Equal(f.Dawn) {
		t.Errorf("the brake ends at %s, not at %s", brake.Status.Until, f.Dawn)
	}
}
