package workloads_test

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/operators"
)

// Patches that keep a Deployment's pods from becoming ready, and let them again.
const (
	unschedulable = "spec: {template: {spec: {nodeSelector: {pool: none}}}}"
	schedulable   = "spec: {template: {spec: {nodeSelector: null}}}"
)

func unreadyAtDuskIsNamed(s *stage) {
	// It is unschedulable from the start, or a pod of its first revision could be ready at dusk.
	web := harness.Deployment(s.name, "web", 1)
	web.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "none"}
	s.Create(s.t, web)
	s.awaitField(web, 1, "status", "unavailableReplicas")
	s.schedule("")
	s.night()
	if status := s.morning().Status; !named(status, "Deployment/"+s.name+"/web", "NotReady") {
		s.t.Errorf("the phase is Awake, and the problems are %v", status.Problems)
	}
	s.awaitProblem("/web", "NotReady", "nor was it before its sleep")
	s.Patch(s.t, web, schedulable)
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool { return status.ProblemCount == 0 })
}

func refusedWakeCountsAsAsleep(s *stage) {
	refused, others := s.deployment("refused", 2), []client.Object{s.deployment("a", 1), s.deployment("b", 1)}
	s.awaitReady(1, others...)
	s.schedule("")
	s.night()
	s.Apply(s.t, fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s},
 spec: {matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments], resourceNames: [refused]}]},
        validations: [{expression: "false", message: frozen for the audit}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, s.name))
	harness.Eventually(s.t, func() error {
		if err := s.Client.Update(s.t.Context(), s.read(refused), client.DryRunAll); err == nil || !strings.Contains(err.Error(), "frozen") {
			return errors.New("the admission policy is not in force yet")
		}
		return nil
	})
	s.setWindow(harness.Closed())
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return named(status, "Deployment/"+s.name+"/refused", "WakeFailed") && status.Workloads == v1alpha1.WorkloadCounts{Selected: 3, Asleep: 1, Pending: 1}
	})
	s.Turndown(s.t, "status", "-n", s.name).Want(s.t, 0, "Waking", "1/3", "frozen for the audit")
	s.Turndown(s.t, "wake", "-n", s.name, "--for", "1h", "--wait", "--timeout", "3s").Want(s.t, 1, "2 of 3 ready", "frozen for the audit")
}

func restartsForgetNothing(s *stage) {
	web, queue := s.deployment("web", 1), s.deployment("queue", 2)
	s.scaledObject("queue", kedaPaused, "")
	s.run(operators.KEDA{})
	s.awaitReady(1, web)
	controller := s.StartController(s.t)
	s.schedule("{wakeOrder: [{selector: {matchLabels: {app: web}}, timeout: 2s}]}")
	s.night()
	s.AwaitPods(s.t, s.name, 0)
	s.Patch(s.t, web, unschedulable)
	controller.Kill()
	s.setWindow(harness.Closed())
	controller.Start(s.t)

	isLate := func(status v1alpha1.ScheduleStatus) bool {
		return named(status, "Deployment/"+s.name+"/web", "NotReady") && status.Phase == v1alpha1.PhaseWaking && meta.IsStatusConditionFalse(status.Conditions, "Ready")
	}
	s.awaitStatus(isLate)
	s.AwaitReplicas(s.t, queue, 2)

	// The new generation shows when the new controller has written the status.
	controller.Kill()
	s.Patch(s.t, harness.Schedule(s.name, harness.Closed()), "spec: {wakeAhead: 1s}")
	controller.Start(s.t)
	s.awaitStatus(isLate)
	s.Turndown(s.t, "explain", "deploy/web", "-n", s.name).Want(s.t, 0, "NotReady", "0 of 1 pod ready")
	s.Turndown(s.t, "wake", "-n", s.name, "--for", "1h", "--wait", "--timeout", "2s").Want(s.t, 1, "Deployment/web (0 of 1 pod ready")
	if want := `turndown_schedule_problems{reason="NotReady",schedule="restart",severity="failure"} 1`; !strings.Contains(controller.Metrics(s.t), want) {
		s.t.Errorf("the metrics lack %s", want)
	}
	s.Patch(s.t, web, schedulable)
	s.wantNoProblem(s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake))
}
