package workloads_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func backendsStayAwake(s *stage) {
	closed, open, metrics := s.deployment("closed", 1), s.deployment("open", 1), s.deployment("metrics", 1)
	for _, name := range []string{"closed", "open", "metrics"} {
		s.create(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: %[1]s}, ports: [{port: 443}]}}`, name))
	}
	// No request matches these webhooks, and the APIService has no endpoints, so the API server calls nobody.
	webhook := `
    - {name: %s.example.com, failurePolicy: %s, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: backends, name: %[1]s}},
       rules: [{operations: [CREATE], apiGroups: [nothing.example.com], apiVersions: [v1], resources: [nothings]}]}`
	s.Apply(s.t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:`+fmt.Sprintf(webhook, "closed", "Fail")+fmt.Sprintf(webhook, "open", "Ignore")+`
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.metrics.example.com},
 spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true, service: {namespace: backends, name: metrics}}}`)
	s.schedule("")
	s.awaitProblem("/closed", "Backend", "ValidatingWebhookConfiguration/guard")
	s.awaitProblem("/metrics", "Backend", "APIService/v1.metrics.example.com")
	s.night()
	s.has(closed, 1)
	s.has(metrics, 1)
	s.has(open, 0)
}

func volumesAreNeverDeleted(s *stage) {
	db := harness.StatefulSet(s.name, "db", 2)
	s.Create(s.t, db)
	s.Patch(s.t, db, "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}")
	s.schedule("")
	s.awaitProblem("/db", "DeletesVolumes", "would delete its data")
	s.night()
	s.has(db, 2)
}

func failedDryRunStaysAwake(s *stage) {
	large, small := s.deployment("large", 5), s.deployment("small", 2)
	s.Apply(s.t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: small},
 spec: {matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]},
        validations: [{expression: "object.metadata.namespace != 'dry-run' || object.spec.replicas <= 2", message: at most two replicas}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: small}, spec: {policyName: small, validationActions: [Deny]}}`)
	harness.Eventually(s.t, func() error {
		if s.Client.Update(s.t.Context(), s.read(large), client.DryRunAll) == nil {
			return errors.New("the admission policy is not in force yet")
		}
		return nil
	})
	s.schedule("")
	s.night()
	s.awaitProblem("/large", "WakeCheckFailed", "at most two replicas")
	s.has(large, 5)
	s.has(small, 0)
}

func TestWholeCluster(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	s := newStage(t, env, "whole")
	env.Create(t, harness.Namespace("odd-name"), harness.Namespace("flux-system"), harness.Namespace("prod-eu"))
	marked, addon, owned := harness.Deployment(s.name, "marked", 1), harness.Deployment(s.name, "addon", 1), harness.Deployment(s.name, "owned", 1)
	marked.Annotations = map[string]string{v1alpha1.ExcludeKey: "true"}
	addon.Labels["addonmanager.kubernetes.io/mode"] = "Reconcile"
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shop", Name: "shop", UID: "1", Controller: new(true)}}
	protected := []client.Object{
		marked, addon, owned, harness.Deployment("odd-name", "saver", 1), harness.Deployment("kube-system", "coredns", 2),
		harness.Deployment("flux-system", "source-controller", 1), harness.Deployment("prod-eu", "shop", 3),
	}
	env.Create(t, protected...)
	untouched, web := s.snapshot(append(protected, harness.Deployment(harness.SystemNamespace, "turndown", 0))...), s.deployment("web", 2)
	policy := &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "limits"}}
	policy.Spec = v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{Namespaces: []string{"prod-*"}}, MaxOverride: "a day"}
	env.Create(t, policy)
	harness.Command{Kubeconfig: env.KubeconfigFor(t, env.ControllerConfig(t)), Env: []string{"POD_NAMESPACE=odd-name"}}.
		StartController(t, "--system-namespace", harness.SystemNamespace)

	// Kubecost's form, with a start long past.
	start := time.Now().Add(-time.Hour).AddDate(0, 0, -2000)
	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	schedule.Spec = v1alpha1.ScheduleSpec{Start: harness.Moment(start), End: harness.Moment(start.Add(3 * time.Hour)), Repeat: v1alpha1.RepeatDaily}
	env.Create(t, schedule)
	s.awaitProblem(s.name, "SleepBlocked", "policy limits is invalid")
	s.has(web, 2)

	env.Patch(t, policy, "spec: {maxOverride: 24h}")
	status := env.AwaitPhase(t, s.name, v1alpha1.PhaseAsleep).Status
	s.has(web, 0)
	harness.Check(t, untouched())
	if gap := status.NextScaleDownTime.Sub(status.NextScaleUpTime.Time); gap != 21*time.Hour || status.ScaleDownMetadata["repeat"] != "daily" {
		t.Errorf("the status is %+v", status)
	}

	// An invalid policy starts no sleep, but it ends none either, and delays no wake.
	env.Patch(t, policy, "spec: {maxOverride: a day}")
	s.awaitProblem(s.name, "SleepBlocked", "policy limits is invalid")
	s.has(web, 0)
	env.Delete(t, schedule)
	env.AwaitReplicas(t, web, 2)
}
