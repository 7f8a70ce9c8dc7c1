package workloads_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// setReady plays the controller manager, so that the test decides when a workload is ready.
func (s *stage) setReady(obj client.Object, replicas int) {
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"replicas":%d,"readyReplicas":%[2]d}}`, s.read(obj).GetGeneration(), replicas)
	harness.Check(s.t, s.Client.Status().Patch(s.t.Context(), obj, client.RawPatch(types.MergePatchType, patch)))
}

func wakeOrderGates(s *stage) {
	db, report := harness.StatefulSet(s.name, "db", 2), harness.CronJob(s.name, "report")
	s.Create(s.t, db, report)
	web := s.deployment("web", 3)
	s.schedule("{wakeOrder: [{kinds: [StatefulSet], timeout: 1h}], wakeAhead: 10m}")
	s.night()

	// The window closes in five minutes, which is within wakeAhead.
	s.setWindow(harness.Between(time.Now().Add(-time.Hour), harness.In(5*time.Minute)))
	s.AwaitReplicas(s.t, db, 2)
	s.keeps(web, 0)
	if status := s.AwaitPhase(s.t, s.name, v1alpha1.PhaseWaking).Status; status.WakeStartedAt == nil {
		s.t.Error("status does not say when the wake started")
	}
	s.Turndown(s.t, "explain", "deployment/web", "-n", s.name).Want(s.t, 0, "waits for StatefulSet/order/db")

	s.setReady(db, 2)
	s.AwaitReplicas(s.t, web, 3)
	s.awaitField(report, true, "spec", "suspend")
	s.setReady(web, 3)
	s.awaitField(report, false, "spec", "suspend")
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
}

func wakeOrderTimesOut(s *stage) {
	s.Create(s.t, harness.StatefulSet(s.name, "never-ready", 1))
	web := s.deployment("web", 3)
	s.schedule("{wakeOrder: [{kinds: [StatefulSet], timeout: 2s}]}")
	s.night()
	started := time.Now()
	s.morning()
	s.has(web, 3)
	if waited := time.Since(started); waited < 2*time.Second {
		s.t.Errorf("the second step opened after %s", waited)
	}
}

func aHoldWaitsOnlyForItsOwnSteps(s *stage) {
	other := s.name + "-other"
	db, neverReady := harness.StatefulSet(s.name, "db", 1), harness.StatefulSet(other, "never-ready", 1)
	s.Create(s.t, harness.Namespace(other), db, neverReady)
	web := s.deployment("web", 3)
	s.schedule(fmt.Sprintf("{workloads: {namespaces: [%s, %s]}, wakeOrder: [{kinds: [StatefulSet], timeout: 1h}]}", s.name, other))
	s.night()
	s.Turndown(s.t, "wake", "-n", other, "--for", "1h").Want(s.t, 0)
	s.AwaitReplicas(s.t, neverReady, 1)

	s.Turndown(s.t, "wake", "-n", s.name, "--for", "1h").Want(s.t, 0)
	s.AwaitReplicas(s.t, db, 1)
	s.keeps(web, 0)
	s.setReady(db, 1)
	s.AwaitReplicas(s.t, web, 3)
}

func TestWithPods(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Nodes: 1})
	env.Install(t, "all-kinds")
	env.StartController(t)
	playAll(t, env, map[string]scenario{"pods": podsComeAndGo, "missed-jobs": missedJobs, "terminating": namespaceIsDeleted})
}

func podsComeAndGo(s *stage) {
	db := harness.StatefulSet(s.name, "db", 1)
	s.Create(s.t, db)
	web := s.deployment("web", 2)
	s.AwaitPods(s.t, s.name, 3)
	asBefore := s.snapshot(web, db)
	// The Deployment's controller copies our record onto its ReplicaSet, where it must mean nothing.
	s.schedule("{workloads: {kinds: [Deployment, StatefulSet, ReplicaSet]}, wakeOrder: [{kinds: [StatefulSet]}]}")

	s.Turndown(s.t, "sleep", s.name, "--for", "1h", "--wait").Want(s.t, 0, "2 of 2 asleep")
	s.AwaitPods(s.t, s.name, 0)
	s.Turndown(s.t, "status").Want(s.t, 0, "Deployment/pods/web", "Asleep")
	s.Turndown(s.t, "wake", "-n", s.name, "--for", "1h", "--wait").Want(s.t, 0, "2 of 2 ready")
	var running corev1.PodList
	harness.Check(s.t, s.Client.List(s.t.Context(), &running, client.InNamespace(s.name)))
	if len(running.Items) != 3 {
		s.t.Errorf("--wait returned with %d pods", len(running.Items))
	}
	harness.Check(s.t, asBefore())
}

func missedJobs(s *stage) {
	// Both were due a minute ago, as far as the CronJob controller can tell, and are not due again today.
	due := time.Now().Add(-time.Minute).UTC()
	s.schedule("{workloads: {gracePeriod: 0s, names: [run]}}")
	skipping := harness.Schedule(s.name+"-skip", harness.Open(), s.name)
	skipping.Spec.Workloads.Names, skipping.Spec.Workloads.MissedJobs, skipping.Spec.Workloads.GracePeriod = []string{"skip"}, v1alpha1.MissedJobsSkip, "0s"
	s.Create(s.t, skipping)
	s.night()
	for _, name := range []string{"run", "skip"} {
		cronJob := harness.CronJob(s.name, name)
		cronJob.Spec.Schedule, cronJob.Spec.TimeZone = fmt.Sprintf("%d %d * * *", due.Minute(), due.Hour()), new("UTC")
		s.Create(s.t, cronJob)
		s.awaitField(cronJob, true, "spec", "suspend")
		patch := fmt.Appendf(nil, `{"status":{"lastScheduleTime":%q}}`, due.Add(-time.Hour).Format(time.RFC3339))
		harness.Check(s.t, s.Client.Status().Patch(s.t.Context(), cronJob, client.RawPatch(types.MergePatchType, patch)))
	}
	s.Delete(s.t, skipping)
	s.awaitField(harness.CronJob(s.name, "skip"), false, "spec", "suspend")
	s.morning()
	onlyRunHasRun := func() error {
		var jobs batchv1.JobList
		harness.Check(s.t, s.Client.List(s.t.Context(), &jobs, client.InNamespace(s.name)))
		if len(jobs.Items) != 1 || jobs.Items[0].OwnerReferences[0].Name != "run" {
			return fmt.Errorf("there are %d Jobs", len(jobs.Items))
		}
		return nil
	}
	harness.Eventually(s.t, onlyRunHasRun)
	s.Consistently(s.t, aWhile, onlyRunHasRun)
}

func namespaceIsDeleted(s *stage) {
	stuck := s.deployment("stuck", 1)
	s.Patch(s.t, stuck, "metadata: {finalizers: [example.com/slow]}")
	s.schedule("")
	s.night()
	s.Delete(s.t, harness.Namespace(s.name))
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool { return status.Workloads.Selected == 0 })
	if status := s.morning().Status; status.ProblemCount > 0 {
		s.t.Errorf("the problems are %v", status.Problems)
	}
}
