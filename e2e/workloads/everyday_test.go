package workloads_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestDaysAndNights(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "all-kinds")
	env.StartController(t)
	playAll(t, env, map[string]scenario{
		"on-the-clock":      sleepsAndWakesOnTheClock,
		"merged-mid-window": mergedInMidWindow,
		"let-go":            wakesWhenNobodyAsks,
		"two-schedules":     twoSchedulesShareOneRecord,
		"moved":             movedBetweenSchedules,
		"bad-records":       badRecordsChangeNothing,
		"volumes":           volumesAreNeverDeleted,
		"record-stripped":   recordIsStripped,
		"scaled-at-night":   scaledToOneAtNight,
		"deployed-at-night": deployedAtNight,
		"created-at-night":  createdAtNight,
		"reverted":          operatorRevertsEveryWrite,
		"replaced":          operatorReplacesTheObject,
		"never-wakes":       wakeNever,
		"every-kind":        everyKind,
		"autoscalers":       autoscalersFollow,
		"custom-kind":       customKindOutlivesItsPolicy,
		"helm":              helmUpgrades,
		"kubectl":           kubectlAppliesServerSide,
		"flux":              fluxIsHeld,
		"flux-removed":      whatGitRemovedStaysAsleep,
		"argo":              argoSeesOurClaim,
		"order":             wakeOrderGates,
		"order-timeout":     wakeOrderTimesOut,
		"own-order":         aHoldWaitsOnlyForItsOwnSteps,
		"edit-only":         editorWakesANamespace,
		"precedence":        explainNamesEachLevel,
		"override-ends":     overridesEnd,
	})
	// These change what the API server consults, for everyone.
	playAll(t, env, map[string]scenario{"backends": backendsStayAwake, "dry-run": failedDryRunStaysAwake})
}

func sleepsAndWakesOnTheClock(s *stage) {
	t := s.t
	web, db, report := harness.Deployment(s.name, "web", 3), harness.StatefulSet(s.name, "db", 2), harness.CronJob(s.name, "report")
	s.Create(t, web, db, report)
	asBefore := s.snapshot(web, db, report)
	s.schedule("")

	sleep, wake := harness.In(2*time.Second), harness.In(time.Hour)
	s.setWindow(harness.Between(sleep, wake))
	s.AwaitReplicas(t, web, 0)
	if time.Now().Before(sleep) {
		t.Error("it slept before the window opened")
	}
	status := s.AwaitPhase(t, s.name, v1alpha1.PhaseAsleep).Status
	s.has(db, 0)
	s.awaitField(report, true, "spec", "suspend")
	if status.State != v1alpha1.StateSuccess || status.Current != v1alpha1.ActionScaleUp || !status.NextScaleUpTime.Time.Equal(wake) ||
		status.ScaleUpID == "" || status.ScaleUpMetadata["type"] != "scaleup" || !meta.IsStatusConditionTrue(status.Conditions, "Ready") {
		t.Errorf("asleep, the status is %+v", status)
	}
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		asleep := status.Transitions[len(status.Transitions)-1].Asleep
		return status.Workloads == v1alpha1.WorkloadCounts{Selected: 3, Asleep: 3} && asleep.MilliCPU == 500 && asleep.MemoryBytes == 5*128<<20
	})

	wake = harness.In(2 * time.Second)
	s.setWindow(harness.Between(sleep, wake))
	s.AwaitReplicas(t, web, 3)
	if time.Now().Before(wake) {
		t.Error("it woke before the window closed")
	}
	status = s.AwaitPhase(t, s.name, v1alpha1.PhaseAwake).Status
	harness.Check(t, asBefore())
	if status.State != v1alpha1.StateCompleted || status.LastWakeDuration == "" || status.NextScaleDownTime != nil {
		t.Errorf("after the one-off, the status is %+v", status)
	}
	harness.Eventually(t, func() error {
		var events corev1.EventList
		harness.Check(t, s.Client.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": s.name}))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "Asleep" }) {
			return fmt.Errorf("no Asleep among %d events", len(events.Items))
		}
		return nil
	})
}

func mergedInMidWindow(s *stage) {
	idle, busy := s.deployment("idle", 0), s.deployment("busy", 2)
	paused := harness.CronJob(s.name, "paused")
	paused.Spec.Suspend = new(true)
	s.Create(s.t, paused)
	asBefore, idleVersion := s.snapshot(idle, busy, paused), idle.GetResourceVersion()

	s.Create(s.t, harness.Schedule(s.name, harness.Open(), s.name))
	s.AwaitReplicas(s.t, busy, 0)
	s.morning()
	harness.Check(s.t, asBefore())
	if s.read(idle).GetResourceVersion() != idleVersion {
		s.t.Error("a workload at zero was written to")
	}
}

func wakesWhenNobodyAsks(s *stage) {
	web := s.deployment("web", 4)
	asBefore := s.snapshot(web)
	schedule := s.schedule("")
	s.night()
	for _, change := range []struct{ do, undo string }{
		{`spec: {disabled: true}`, `spec: {disabled: false}`},
		{`spec: {workloads: {selector: {matchLabels: {app: other}}}}`, `spec: {workloads: {selector: null}}`},
		{`spec: {timeZone: Europe/Berln}`, `spec: {timeZone: Europe/Berlin}`},
	} {
		s.Patch(s.t, schedule, change.do)
		harness.Eventually(s.t, asBefore)
		if schedule.Spec.TimeZone == "Europe/Berln" {
			s.awaitProblem(s.name, "InvalidSpec", "did you mean Europe/Berlin?")
			s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
				return status.State == v1alpha1.StateFailed && meta.IsStatusConditionTrue(status.Conditions, "Stalled")
			})
		}
		s.Patch(s.t, schedule, change.undo)
		s.Patch(s.t, schedule, `spec: {workloads: {gracePeriod: 0s}}`)
		s.AwaitReplicas(s.t, web, 0)
	}
	s.Patch(s.t, schedule, `metadata: {finalizers: [finalizer.kubecost.com]}`)
	s.Delete(s.t, schedule)
	s.AwaitGone(s.t, schedule)
	harness.Eventually(s.t, asBefore)
}

func twoSchedulesShareOneRecord(s *stage) {
	web := s.deployment("web", 5)
	asBefore := s.snapshot(web)
	s.schedule("{workloads: {replicas: 2}}")
	s.night()
	s.has(web, 2)

	other := harness.Schedule(s.name+"-deeper", harness.Open(), s.name)
	s.Create(s.t, other)
	s.AwaitReplicas(s.t, web, 0)
	s.Delete(s.t, other)
	s.AwaitReplicas(s.t, web, 2)

	other = harness.Schedule(s.name+"-longer", harness.Open(), s.name)
	s.Create(s.t, other)
	s.AwaitReplicas(s.t, web, 0)
	s.morning()
	s.has(web, 0)
	s.Delete(s.t, other)
	harness.Eventually(s.t, asBefore)
}

func movedBetweenSchedules(s *stage) {
	web := s.deployment("web", 2)
	old := s.schedule("")
	s.night()
	asleep := s.read(web).GetGeneration()

	s.Create(s.t, harness.Schedule(s.name+"-renamed", harness.Open(), s.name))
	s.Delete(s.t, old)
	s.AwaitPhase(s.t, s.name+"-renamed", v1alpha1.PhaseAsleep)
	s.Consistently(s.t, 2*aWhile, func() error {
		if now := s.read(web).GetGeneration(); now != asleep {
			return fmt.Errorf("the generation went from %d to %d", asleep, now)
		}
		return nil
	})
}

func badRecordsChangeNothing(s *stage) {
	records := map[string]string{
		"corrupt": `{"version":1,`,
		"newer":   `{"version":2,"sizes":[3]}`,
		"forged":  `{"version":1,"kind":"Deployment.apps","fields":[{"path":"/spec/template/spec/serviceAccountName","was":"admin","set":"x"}]}`,
	}
	versions := map[client.Object]string{}
	for name, record := range records {
		deployment := harness.Deployment(s.name, name, 1)
		deployment.Annotations = map[string]string{v1alpha1.SavedAnnotation: record}
		s.Create(s.t, deployment)
		versions[deployment] = deployment.ResourceVersion
	}
	good := s.deployment("good", 2)
	s.schedule("")
	s.night()
	s.has(good, 0)
	s.awaitProblem("/corrupt", "UnreadableRecord", "cannot be used")
	s.awaitProblem("/newer", "UnreadableRecord", "upgrade turndown")
	s.awaitProblem("/forged", "UnreadableRecord", "serviceAccountName")
	s.morning()
	s.has(good, 2)
	for deployment, version := range versions {
		if s.read(deployment).GetResourceVersion() != version {
			s.t.Errorf("%s was written to", deployment.GetName())
		}
	}
}
