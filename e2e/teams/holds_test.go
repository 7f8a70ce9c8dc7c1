package teams_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/policies/decide"
)

func TestHolds(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t)
	env.Create(t, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Spec: v1alpha1.PolicySpec{MaxOverride: "12h"}})
	repo := harness.NewRepo(t)
	controller := env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")
	// They mostly wait, so -parallel would only slow them down.
	var playing sync.WaitGroup
	for name, play := range map[string]func(*testing.T, *harness.Env){
		"holders": holdsOfSeveral, "one workload": holdsOneWorkload, "a command": holdsForACommand, "needs": holdsWithNeeds, "a failed wake": holdsTellOfAFailedWake,
		"new hours": holdsEndByTheNewHours,
	} {
		playing.Go(func() { t.Run(name, func(t *testing.T) { play(t, env) }) })
	}
	playing.Wait()
	t.Run("the brake", func(t *testing.T) {
		holdsBrake(t, env, repo)
		holdsAwaitQuiet(t, env)
		restarted := time.Now()
		controller.Restart(t)
		holdsAwaitQuiet(t, env)
		gomega.NewWithT(t).Expect(slices.DeleteFunc(env.ControllerWrites(t, restarted), func(r cluster.Request) bool {
			return r.Resource != "turndownsummaries" && r.Resource != "turndownoverrides"
		})).To(gomega.BeEmpty())
	})
}

func holdsAwaitQuiet(t *testing.T, env *harness.Env) {
	started := time.Now()
	harness.Eventually(t, func() error {
		if recent := env.ControllerRequests(t, time.Now().Add(-3*time.Second)); len(recent) > 0 || time.Since(started) < 3*time.Second {
			return fmt.Errorf("the latest requests are %v", recent)
		}
		return nil
	})
}

func holdsOfSeveral(t *testing.T, env *harness.Env) {
	g, h := gomega.NewWithT(t), newHoldsTeam(t, env, "holders")
	h.night(nil)
	holders := func() (names []string) {
		for _, o := range h.overrides() {
			names = append(names, decide.Holder(&o))
		}
		return names
	}
	released := harness.Override(h.name, "awake-old", v1alpha1.OverrideAwake, harness.In(time.Hour))
	released.Labels = map[string]string{"app.kubernetes.io/managed-by": "turndown-cli"}
	h.Create(t, released)

	h.as("alice", "wake", "--for", "1h").Want(t, 0)
	long := holdsDecode[inspect.OverrideStatus](t, h.as("alice", "wake", "--for", "3d", "--reason", "demo", "-o", "json"))
	g.Expect(long.Until).To(gomega.BeTemporally("~", time.Now().Add(12*time.Hour), time.Minute))
	kept := holdsDecode[inspect.OverrideStatus](t, h.Turndown(t, "wake", "-n", h.name, "--as", "alice", "--for", "2h", "-o", "json"))
	g.Expect(kept.Until).To(gomega.BeTemporally("~", long.Until, 2*time.Second))
	g.Expect(kept.Reason).To(gomega.Equal("demo"))
	cut := holdsDecode[inspect.OverrideStatus](t, h.as("alice", "wake", "--for", "2h", "--shorten", "-o", "json"))
	g.Expect(cut.Until).To(gomega.BeTemporally("~", time.Now().Add(2*time.Hour), time.Minute))
	h.Turndown(t, "wake", "-n", h.name, "--as", "carol", "--for", "2h").Want(t, 1, "carol")
	h.Turndown(t, "status", "--as", "carol", "--as-group", "system:masters").Want(t, 0, "holders")
	h.as("bob", "wake", "--for", "1h", "--name", "ci").Want(t, 0, "Also held by alice")
	g.Expect(holders()).To(gomega.ConsistOf("", "alice", "ci"))
	h.as("bob", "status").Want(t, 0, "HOLDER", "alice", "ci")
	h.as("bob", "wake", "--cancel", "--mine").Want(t, 0, "no override of bob")
	h.as("bob", "wake", "--cancel", "--name", "ci").Want(t, 0, "Still held by alice")
	g.Expect(holders()).To(gomega.ConsistOf("", "alice"))
	h.AwaitReplicas(t, h.web, 2)

	h.as("bob", "sleep", "--for", "1h").Want(t, 0, "It overrules alice", "It overrules override holders/awake-old")
	h.AwaitReplicas(t, h.web, 0)

	// A command takes too long to start, so the library writes the sleep that comes in the same second as a wake.
	sleep := overrides.Request{
		Cluster: inspect.Cluster{Config: h.AsUser("bob"), Client: h.Client}, Scope: decide.Scope{Namespace: h.name},
		State: v1alpha1.OverrideAsleep, Until: harness.In(time.Hour), By: "bob",
	}
	view, err := sleep.View(t.Context())
	harness.Check(t, err)
	harness.Pause(t, time.Until(harness.In(0)))
	h.Create(t, harness.Override(h.name, "just-now", v1alpha1.OverrideAwake, harness.In(48*time.Hour)))
	_, err = sleep.Write(t.Context(), view)
	harness.Check(t, err)
	g.Expect(holders()).To(gomega.ConsistOf("", "", "alice", "bob"))
	overruled := harness.Override(h.name, "just-now", "", time.Time{})
	h.Await(t, overruled, func() error {
		if status := overruled.Status; status.Phase != v1alpha1.PhaseOverruled || status.Until.Sub(overruled.CreationTimestamp.Time) != 12*time.Hour {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	h.as("bob", "wake", "--cancel").Want(t, 0, "Ended the hold of alice", "follows the schedule again")
	g.Expect(holders()).To(gomega.BeEmpty())
}

func holdsOneWorkload(t *testing.T, env *harness.Env) {
	checkout, batch := harness.Deployment("one", "checkout", 3), harness.Deployment("one", "batch", 1)
	h := newHoldsTeam(t, env, "one", checkout, batch)
	h.night(nil)
	h.AwaitReplicas(t, batch, 0)
	h.awaitSummary()
	h.as("alice", "wake", "deploy/chekout").Want(t, 1, "did you mean checkout?")
	h.as("alice", "wake", "-l", "app=nothing").Want(t, 1, "no workload matches")
	h.as("alice", "wake", "deploy/checkout").Want(t, 0, "Deployment/checkout in namespace one")
	h.as("alice", "wake", "-l", "app!=checkout,app!=web").Want(t, 0)
	h.AwaitReplicas(t, checkout, 3)
	h.AwaitReplicas(t, batch, 1)
	h.as("alice", "wake", "deploy/checkout", "--cancel").Want(t, 0, "Still held by alice")
	h.AwaitReplicas(t, checkout, 0)
	harness.Check(t, h.HasReplicas(t, batch, 1))
	harness.Check(t, h.HasReplicas(t, h.web, 0))
	h.as("alice", "wake", "--cancel").Want(t, 0)
}

func holdsEndByTheNewHours(t *testing.T, env *harness.Env) {
	g, h := gomega.NewWithT(t), newHoldsTeam(t, env, "moved")
	schedule := h.night(nil)
	h.awaitSummary()
	// The library can keep a view from before the change, as a summary that is behind would give it.
	wake := overrides.Request{
		Cluster: inspect.Cluster{Config: h.AsUser("bob"), Client: h.Client}, Scope: decide.Scope{Namespace: h.name},
		State: v1alpha1.OverrideAwake, By: "bob", Shorten: true,
	}
	behind, err := wake.View(t.Context())
	harness.Check(t, err)
	g.Expect(behind.Access).To(gomega.Equal(inspect.Summarized))
	capped, err := wake.Write(t.Context(), behind)
	harness.Check(t, err)
	g.Expect(capped.Until).To(gomega.BeTemporally("~", time.Now().Add(12*time.Hour), time.Minute))
	g.Expect(capped.Notes).To(gomega.HaveExactElements(gomega.ContainSubstring("maxOverride")))

	morning := harness.In(2 * time.Hour)
	h.Patch(t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", schedule.Spec.Windows[0].Sleep, harness.Moment(morning)))
	h.Await(t, schedule, func() error {
		if next := schedule.Status.NextScaleUpTime; !next.Time.Equal(morning) {
			return fmt.Errorf("its next wake is %s", next)
		}
		return nil
	})
	result, err := wake.Write(t.Context(), behind)
	harness.Check(t, err)
	g.Expect(result.Until).To(gomega.BeTemporally("==", morning))
	g.Expect(result.Notes).To(gomega.BeEmpty())
	g.Expect(h.overrides()).To(gomega.HaveExactElements(gomega.HaveField("Spec.Until", harness.Moment(morning))))
	harness.Check(t, wake.Release(t.Context(), result))
}

func holdsForACommand(t *testing.T, env *harness.Env) {
	g, h := gomega.NewWithT(t), newHoldsTeam(t, env, "job")
	h.night(nil)
	h.awaitSummary()
	h.as("bob", "wake", "--timeout", "1s", "--", "echo", "ran").Want(t, 1, "echo was not run", "Deployment/web")
	g.Expect(h.overrides()).To(gomega.BeEmpty())
	h.as("bob", "wake", "--", "no-such-program").Want(t, 127)

	h.as("bob", "wake", "--for", "1h").Want(t, 0)
	h.AwaitReplicas(t, h.web, 2)
	h.ready(h.web)
	g.Expect(h.as("bob", "wake", "--", "sh", "-c", "echo ran; exit 7").Want(t, 7).Stdout).To(gomega.Equal("ran\n"))
	stopped := h.start("bob", "--", "sh", "-c", `trap 'exit 9' TERM; echo started; while sleep 0.1; do :; done`)
	stopped.AwaitLog(t, "started\n")
	g.Expect(stopped.Stop().ExitCode()).To(gomega.Equal(9))
	g.Expect(h.overrides()).To(gomega.HaveExactElements(gomega.HaveField("Spec.By", "bob")))

	killed := h.start("bob", "--lease", "6s", "--", "sh", "-c", `echo started; while kill -0 $PPID; do sleep 0.1; done`)
	killed.AwaitLog(t, "started\n")
	h.as("bob", "wake", "--cancel", "--mine").Want(t, 0, "Still held by bob/")
	harness.Consistently(t, 6*time.Second, func() error { return h.HasReplicas(t, h.web, 2) })
	killed.Signal(syscall.SIGKILL)
	h.AwaitReplicas(t, h.web, 0)
}

func holdsWithNeeds(t *testing.T, env *harness.Env) {
	g, shared, h := gomega.NewWithT(t), newHoldsTeam(t, env, "shared"), newHoldsTeam(t, env, "needy")
	shared.night(nil)
	h.night(func(spec *v1alpha1.ScheduleSpec) { spec.Needs = []v1alpha1.Need{{Namespace: "shared", Timeout: "1s"}} })
	h.awaitSummary()

	waking := h.start("alice", "--for", "1h", "--wait")
	h.AwaitReplicas(t, shared.web, 2)
	h.AwaitReplicas(t, h.web, 2)
	h.ready(h.web)
	waking.AwaitLog(t, "1 of 2 ready; waiting for 1 of the workloads that it needs")
	shared.ready(shared.web)
	g.Expect(waking.Wait().ExitCode()).To(gomega.BeZero())
	g.Expect(waking.Log(t)).To(gomega.And(gomega.HaveSuffix("2 of 2 ready\n"), gomega.Not(gomega.ContainSubstring("shared"))))

	h.Turndown(t, "sleep", "-n", "shared", "--for", "1h").Want(t, 0, "nothing goes to sleep", "namespace needy is (held by alice)")
	h.Turndown(t, "sleep", "-n", "shared", "--cancel").Want(t, 0)
	h.Turndown(t, "explain", "deploy/web", "-n", "shared").Want(t, 0, "Needed by:", "schedule needy in namespace needy", "by alice")
	admin := holdsDecode[inspect.Explanation](t, h.Turndown(t, "explain", "deploy/web", "-n", "shared", "-o", "json"))
	var result harness.Result
	g.Eventually(func(g gomega.Gomega) { // the summary follows the hold
		result = shared.as("bob", "explain", "deploy/web", "-o", "json")
		editor := holdsDecode[inspect.Explanation](t, result)
		g.Expect(editor.Reason).To(gomega.BeEquivalentTo("Needed"))
		g.Expect(editor.Until).To(gomega.BeTemporally("==", admin.Until))
	}, harness.Patience).Should(gomega.Succeed())
	g.Expect(result.Stdout + harness.YAML(t, shared.awaitSummary())).NotTo(gomega.Or(gomega.ContainSubstring("needy"), gomega.ContainSubstring("alice")))
}

func holdsTellOfAFailedWake(t *testing.T, env *harness.Env) {
	g, h := gomega.NewWithT(t), newHoldsTeam(t, env, "failing")
	h.Apply(t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: frozen}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]},
  validations: [{expression: "object.metadata.namespace != 'failing' || object.spec.replicas <= oldObject.spec.replicas", message: the budget is frozen}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}`)
	tomorrow := harness.Closed()
	schedule := h.night(func(spec *v1alpha1.ScheduleSpec) { spec.Windows = append(spec.Windows, tomorrow) })
	harness.Eventually(t, func() error { // admission policies take a moment to apply
		raised := h.web.DeepCopy()
		raised.ResourceVersion, raised.Spec.Replicas = "", new(int32(1))
		if err := h.Client.Update(t.Context(), raised, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "frozen") {
			return fmt.Errorf("a raise gives %w", err)
		}
		return nil
	})

	// It is morning, and the team has neither an override nor a local schedule.
	h.Patch(t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", tomorrow.Sleep, tomorrow.Wake))
	harness.Eventually(t, func() error {
		var events corev1.EventList
		harness.Check(t, h.Client.List(t.Context(), &events, client.InNamespace(h.name)))
		if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
			return e.InvolvedObject.UID == h.web.UID && strings.Contains(e.Message, "the budget is frozen")
		}) {
			return fmt.Errorf("the Events are %v", events.Items)
		}
		return nil
	})
	h.as("alice", "explain", "deploy/web").Want(t, 0, "Should be:", "the budget is frozen")
	editor := holdsDecode[inspect.Status](t, h.as("alice", "status", "-o", "json")).Namespace
	g.Expect(editor).To(gomega.Equal(holdsDecode[inspect.Status](t, h.Turndown(t, "status", "-n", h.name, "-o", "json")).Namespace))
	g.Expect(harness.Moment(editor.NextWake)).To(gomega.Equal(tomorrow.Wake))
	g.Expect(editor.Problems).To(gomega.HaveLen(1))
	h.as("alice", "wake", "--for", "1h", "--wait", "--timeout", "2s").Want(t, 1, "0 of 1 ready", "the budget is frozen")
	h.as("alice", "wake", "--cancel").Want(t, 0)
	h.Delete(t, h.web)
	h.Await(t, schedule, func() error {
		if status := schedule.Status; status.Phase != v1alpha1.PhaseAwake || status.ProblemCount > 0 {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	h.Turndown(t, "status", "-n", h.name).Want(t, 0, "NIGHT FROM", "the budget is frozen")
	h.Delete(t, schedule)
	h.AwaitGone(t, &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: v1alpha1.SummaryName}})
}

func holdsBrake(t *testing.T, env *harness.Env, repo *harness.Repo) {
	g, h := gomega.NewWithT(t), newHoldsTeam(t, env, "incident")
	h.night(nil)
	h.TurndownAs(t, "alice", "wake", "--all", "--for", "1h").Want(t, 1, "forbidden")
	brake := holdsDecode[inspect.OverrideStatus](t, h.Turndown(t, "wake", "--all", "--for", "20h", "--name", "on-call", "-o", "json"))
	g.Expect(brake.Until).To(gomega.BeTemporally("~", time.Now().Add(20*time.Hour), time.Minute))
	h.AwaitReplicas(t, h.web, 2)
	harness.Eventually(t, func() error {
		if len(h.awaitSummary().Inputs.Overrides) == 0 {
			return fmt.Errorf("the summary of %s has no brake", h.name)
		}
		return nil
	})

	h.as("alice", "sleep", "--for", "1h").Want(t, 0, "it stays awake for now")
	h.Turndown(t, "wake", "-n", harness.SystemNamespace, "--cancel").Want(t, 0, "no override")
	h.Turndown(t, "wake", h.name, "--cancel").Want(t, 0, "no override")
	fromGit := harness.Override(harness.SystemNamespace, "from-git", v1alpha1.OverrideAsleep, harness.In(time.Hour))
	fromGit.Spec.Schedule = h.name
	stays := harness.YAML(t, harness.Schedule("stays", harness.Closed(), "nowhere"))
	repo.Push(t, harness.Files{"stays.yaml": stays, "sleep.yaml": harness.YAML(t, fromGit)})
	h.Await(t, fromGit, func() error { return nil })
	repo.Push(t, nil, "sleep.yaml")
	h.AwaitGone(t, fromGit)
	h.as("alice", "status").Want(t, 0, "The brake is on: on-call")
	explained := holdsDecode[inspect.Explanation](t, h.as("alice", "explain", "deploy/web", "-o", "json"))
	g.Expect(explained.Reason).To(gomega.BeEquivalentTo("Brake"))
	g.Expect(explained.Until).To(gomega.BeTemporally("==", brake.Until))
	harness.Check(t, h.HasReplicas(t, h.web, 2))

	h.Turndown(t, "wake", "--all", "--cancel").Want(t, 0, "Ended the hold of on-call")
	h.AwaitReplicas(t, h.web, 0)
	// No pod has come or gone, but each Deployment's status must say that it has seen its last change.
	var deployments appsv1.DeploymentList
	harness.Check(t, h.Client.List(t.Context(), &deployments))
	for i := range deployments.Items {
		if deployment := &deployments.Items[i]; deployment.Namespace != harness.SystemNamespace {
			h.AwaitReplicas(t, deployment, map[string]int32{"needy": 2, "shared": 2}[deployment.Namespace])
			h.ready(deployment)
		}
	}
}

func TestHoldsWrongUsage(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		"wake --all", "wake --all -n a --for 1h", "wake * --cancel", "sleep --all", "wake -n a --mine", "wake -n a --cancel --name=", "wake -n a --selector=",
		"wake -n a -l a>1", "wake deploy/a", "wake -n a --", "wake -n a --for 1h -- true", "wake -n a --lease 1m", "sleep -n a -- make e2e",
	} {
		harness.Turndown(t, strings.Fields(line)...).Want(t, 2, "--help")
	}
}

func TestHoldsWorkflowIsCleanUnderActionlint(t *testing.T) {
	t.Parallel()
	harness.Command{Path: harness.Tool(t, tools.Actionlint)}.Run(t, filepath.Join(harness.Root(t), "examples/ci/github-actions.yaml")).Want(t, 0)
}
