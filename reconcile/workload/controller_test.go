package workload_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/workload"
)

func TestANightByTheClock(t *testing.T) {
	f := enginetest.Start(t, cluster.Options{})
	controller, err := workload.New(f.EngineConfig, f.Engine.Store)
	harness.Check(t, errors.Join(err, controller.Register(f.Manager)))
	web, refused := harness.Deployment("dev", "web", 3), harness.Deployment("dev", "refused", 2)
	f.Create(t, harness.Namespace("dev"), web, refused, f.Night("nights", "dev"))
	f.AwaitEvaluation(t, "the schedule", func(s *evaluate.Evaluation) bool { return s.Next.Equal(f.Dusk) })

	f.StepTo(t, f.Dusk.Add(-time.Minute))
	harness.Check(t, f.HasReplicas(t, web, 3))
	f.StepTo(t, f.Dusk)
	f.Eventually(t, func() error { return errors.Join(f.HasReplicas(t, web, 0), f.HasReplicas(t, refused, 0)) })

	binding := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}`
	f.Apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: frozen}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]},
  validations: [{expression: "object.metadata.name != 'refused'"}]}}`+"\n---\n"+binding)
	harness.Eventually(t, func() error {
		if f.Client.Patch(t.Context(), refused.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":1}}`)), client.DryRunAll) == nil {
			return errors.New("the policy is not in force yet")
		}
		return nil
	})

	f.StepTo(t, f.Dawn)
	f.Eventually(t, func() error { return f.HasReplicas(t, web, 3) })
	f.AwaitEvaluation(t, "the refusal", func(s *evaluate.Evaluation) bool {
		return slices.ContainsFunc(s.Workloads, func(w evaluate.Workload) bool { return w.Failure != nil && w.Failure.Reason == "WakeFailed" })
	})
	f.Delete(t, harness.Objects(t, binding)[0])
	f.Eventually(t, func() error { return f.HasReplicas(t, refused, 2) })
}
