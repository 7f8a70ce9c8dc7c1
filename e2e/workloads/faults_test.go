package workloads_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// TestFaults plays one scenario at a time, each with a controller of its own.
func TestFaults(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t)
	for _, one := range []struct {
		name string
		play scenario
	}{
		{"at-rest", quietAtRest}, {"down", downOverTheWake}, {"refused", oneOfThreeIsRefused}, {"throttled", throttledWakesGoFirst},
		{"unknown-input", unknownInputBlocksSleep}, {"once", runsOnce}, {"restore", restoreNeedsNoController},
		{"hand-back", restartsLoseNoHandBack},
	} {
		t.Run(one.name, func(t *testing.T) {
			one.play(newStage(t, env, one.name))
			harness.Check(t, env.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownSchedule{}))
		})
	}
}

func quietAtRest(s *stage) {
	s.deployment("web", 2)
	controller := s.StartController(s.t)
	s.schedule("")
	night := s.night().Spec.Windows[0]
	summary := &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: v1alpha1.SummaryName}}
	s.Await(s.t, summary, func() error { // it may follow after a pause that is longer than the quiet
		if text := harness.YAML(s.t, summary); !strings.Contains(text, night.Sleep) {
			return fmt.Errorf("the summary has other hours:\n%s", text)
		}
		return nil
	})
	s.awaitQuiet()

	restarted := time.Now()
	controller.Restart(s.t)
	s.awaitQuiet()
	if writes := s.ControllerWrites(s.t, restarted); len(writes) > 0 {
		s.t.Errorf("a restart wrote %v", writes)
	}
	s.morning()
}

// awaitQuiet waits for two seconds without a request.
func (s *stage) awaitQuiet() {
	started := time.Now()
	harness.Eventually(s.t, func() error {
		if recent := s.ControllerRequests(s.t, time.Now().Add(-2*aWhile)); len(recent) > 0 || time.Since(started) < 2*aWhile {
			return fmt.Errorf("the latest requests are %v", recent)
		}
		return nil
	})
}

func downOverTheWake(s *stage) {
	s.Create(s.t, harness.Namespace("held"))
	web, deployed, held := s.deployment("web", 3), s.deployment("deployed", 3), harness.Deployment("held", "web", 2)
	s.Create(s.t, held)
	controller := s.StartController(s.t)
	s.schedule("{workloads: {namespaces: [down, held]}}")
	s.night()
	s.Create(s.t, harness.Override("held", "long-weekend", v1alpha1.OverrideAsleep, harness.In(time.Hour)))
	controller.Kill()
	asleep := s.read(held).GetGeneration()

	s.Patch(s.t, deployed, "spec: {replicas: 7}")
	s.setWindow(harness.Between(time.Now().Add(-time.Hour), time.Now().Add(-time.Minute)))
	controller.Start(s.t)
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
	s.has(web, 3)
	s.has(deployed, 7)
	if s.read(held).GetGeneration() != asleep {
		s.t.Error("the override did not survive the restart")
	}
	s.Turndown(s.t, "sleep", "-n", "held", "--cancel").Want(s.t, 0)
	s.AwaitReplicas(s.t, held, 2)
}

func oneOfThreeIsRefused(s *stage) {
	a, b, c := s.deployment("a", 1), s.deployment("b", 2), s.deployment("c", 3)
	proxy := s.StartProxy(s.t)
	refuse := func(name string, fault harness.Fault) {
		proxy.Inject(func(request cluster.Request) harness.Fault {
			if request.IsWrite() && request.Name == name {
				return fault
			}
			return harness.Pass
		})
	}
	refuse("b", harness.Refuse)
	proxy.StartController(s.t)
	s.schedule("")
	s.night()
	s.has(a, 0)
	s.has(c, 0)
	s.awaitProblem("/b", "SleepFailed", "")

	refuse("c", harness.Fail)
	s.setWindow(harness.Closed())
	s.AwaitReplicas(s.t, a, 1)
	s.awaitProblem("/c", "WakeFailed", "")
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseWaking)

	refuse("c", harness.LoseReply)
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return status.Phase == v1alpha1.PhaseAwake && status.ProblemCount == 0
	})
	s.has(b, 2)
	s.has(c, 3)
}

func throttledWakesGoFirst(s *stage) {
	const many = 150
	s.Create(s.t, harness.Namespace("evening"))
	var evening []client.Object
	for i := range many {
		evening = append(evening, harness.Deployment("evening", fmt.Sprint("web-", i), 1))
	}
	s.Create(s.t, evening...)
	web := s.deployment("web", 2)
	proxy := s.StartProxy(s.t)
	proxy.StartController(s.t)
	s.schedule("")
	s.night()

	// Every worker meets a 429, so the rest of the evening is still queued when the wake comes.
	throttle := func(request cluster.Request) harness.Fault {
		if request.IsWrite() && request.Resource == "deployments" {
			return harness.Throttle
		}
		return harness.Pass
	}
	proxy.Inject(throttle)
	started := time.Now()
	s.Create(s.t, harness.Schedule("evening", harness.Open(), "evening"))
	s.AwaitPhase(s.t, "evening", v1alpha1.PhaseFallingAsleep)
	s.setWindow(harness.Closed())
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseWaking)
	proxy.Inject(nil)
	s.AwaitReplicas(s.t, web, 2)
	s.AwaitPhase(s.t, "evening", v1alpha1.PhaseAsleep)

	writes := slices.DeleteFunc(s.ControllerWrites(s.t, started), func(request cluster.Request) bool { return request.Resource != "deployments" })
	slices.SortFunc(writes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) })
	if place := slices.IndexFunc(writes, func(request cluster.Request) bool { return request.Namespace == s.name }); place < 0 || place > many*2/3 {
		s.t.Errorf("the wake was write %d of %d", place, len(writes))
	}
	s.Delete(s.t, evening...)
}

func unknownInputBlocksSleep(s *stage) {
	web := s.deployment("web", 2)
	proxy := s.StartProxy(s.t)
	proxy.Inject(func(request cluster.Request) harness.Fault {
		if request.Resource == "validatingwebhookconfigurations" || request.Resource == "statefulsets" {
			return harness.Refuse
		}
		return harness.Pass
	})
	proxy.StartController(s.t)
	s.schedule("")
	s.setWindow(harness.Open())
	s.awaitProblem(s.name, "SleepBlocked", "validatingwebhookconfigurations")
	s.awaitProblem("StatefulSet.apps", "KindUnavailable", "grant")
	s.has(web, 2)

	// A forbidden kind blocks no other.
	proxy.Inject(func(request cluster.Request) harness.Fault {
		if request.Resource == "statefulsets" {
			return harness.Refuse
		}
		return harness.Pass
	})
	s.AwaitReplicas(s.t, web, 0)
	s.morning()
}

func runsOnce(s *stage) {
	web := s.deployment("web", 2)
	asBefore := s.snapshot(web)
	s.Create(s.t, harness.Schedule(s.name, harness.Open(), s.name))
	s.RunOnce(s.t).Want(s.t, 0)
	s.has(web, 0)
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep)
	s.setWindow(harness.Closed())
	s.RunOnce(s.t).Want(s.t, 0)
	harness.Check(s.t, asBefore())
}

func restoreNeedsNoController(s *stage) {
	t := s.t
	s.Create(t, harness.Namespace("other"))
	web, other, report := s.deployment("web", 3), harness.Deployment("other", "web", 2), harness.CronJob(s.name, "report")
	s.Create(t, other, report)
	asBefore := s.snapshot(web, other, report)
	controller := s.StartController(t, "--leader-elect=true")
	s.schedule("{workloads: {namespaces: [restore, other]}}")
	s.night()
	s.Turndown(t, "restore").Want(t, 1, "holds the lease")
	s.Turndown(t, "restore", "--dry-run").Want(t, 0, "Deployment/restore/web: restored to 3 (dry run)", "Would restore 3.")
	controller.Stop()
	s.has(web, 0)

	s.Turndown(t, "restore", "-n", s.name).Want(t, 0, "Restored 2.")
	s.has(web, 3)
	s.has(other, 0)

	broken := harness.Deployment("other", "broken", 0)
	broken.Annotations = map[string]string{v1alpha1.SavedAnnotation: "3"}
	s.Create(t, broken)
	s.Turndown(t, "restore").Want(t, 1, "Deployment/other/broken: failed", "Restored 1.")
	harness.Check(t, asBefore())
	s.Delete(t, broken)
	s.Turndown(t, "restore").Want(t, 0, "Nothing is asleep.")
}
