package teams_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func localSchedule(namespace, name string, spec v1alpha1.LocalScheduleSpec) *v1alpha1.TurndownLocalSchedule {
	return &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
}

// storeAsBefore creates a schedule with a long timeZone, as the CRD of an earlier release allowed.
func storeAsBefore(t *testing.T, env *harness.Env, schedule *v1alpha1.TurndownLocalSchedule) {
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "turndownlocalschedules.kubecost.com"}}
	limit := func(length int) {
		const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/timeZone/maxLength"
		patch := fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %d}]`, path, length)
		harness.Check(t, env.Client.Patch(t.Context(), crd, client.RawPatch("application/json-patch+json", patch)))
	}
	limit(2 << 20)
	harness.Eventually(t, func() error { return env.Client.Create(t.Context(), schedule) })
	limit(320)
}

func TestOneTeamCannotStopTheOthers(t *testing.T) {
	t.Parallel()
	g, env := gomega.NewWithT(t), harness.Start(t, cluster.Options{})
	env.Install(t)
	victim, team := newHoldsTeam(t, env, "victim"), newHoldsTeam(t, env, "team")
	env.Create(t, harness.Namespace("empty"))

	dense := localSchedule("empty", "dense", v1alpha1.LocalScheduleSpec{
		WakeAhead: "8784h", Windows: slices.Repeat([]v1alpha1.Window{{Sleep: "*/2 * * * *", Wake: "1-59/2 * * * *"}}, 100),
		Needs: []v1alpha1.Need{{Namespace: "victim"}},
	})
	huge := localSchedule("empty", "huge", v1alpha1.LocalScheduleSpec{TimeZone: strings.Repeat("x", 1<<20)})
	g.Expect(env.Client.Create(t.Context(), huge.DeepCopy())).To(gomega.MatchError(gomega.ContainSubstring("spec.timeZone: Too long")))
	file := filepath.Join(t.TempDir(), "dense.yaml")
	harness.Check(t, os.WriteFile(file, []byte(harness.YAML(t, dense)), 0o600))
	const refusal = "may have 30 openings a day"
	env.Turndown(t, "check", file).Want(t, 1, refusal, "6h at most")
	storeAsBefore(t, env, huge)
	env.Create(t, dense, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.PolicySpec{
		LocalSchedules: &v1alpha1.LocalSchedules{Namespaces: []string{"*"}},
	}})

	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"stays.yaml": harness.YAML(t, harness.Schedule("stays", harness.Closed(), "nowhere"))})
	env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")
	victim.night(nil) // it sleeps, as an empty namespace needs nothing
	team.night(func(spec *v1alpha1.ScheduleSpec) {
		spec.Needs = []v1alpha1.Need{{Namespace: "victim", Timeout: "168h"}}
	})
	for schedule, want := range map[*v1alpha1.TurndownLocalSchedule]string{dense: refusal, huge: "is longer than 320 characters"} {
		env.Await(t, schedule, func() error {
			if !strings.Contains(fmt.Sprint(schedule.Status.Problems), want) {
				return fmt.Errorf("its problems are %v", schedule.Status.Problems)
			}
			return nil
		})
	}

	t.Run("the brake waits for no need", func(t *testing.T) {
		env.Turndown(t, "wake", "--all", "--for", "1h").Want(t, 0)
		env.AwaitReplicas(t, team.web, 2)
		env.AwaitReplicas(t, victim.web, 2)
		victim.ready(victim.web)
		team.ready(team.web)
	})

	t.Run("odd holds", func(t *testing.T) {
		g := gomega.NewWithT(t)
		for i, holder := range []string{strings.Repeat("h", 400), strings.Repeat("i", 200_000)} {
			hold := harness.Override("team", fmt.Sprint("odd-", i), v1alpha1.OverrideAwake, time.Now())
			hold.Spec.Until, hold.Annotations = "9999-12-31T23:59:59-05:00", map[string]string{v1alpha1.HolderAnnotation: holder}
			env.Create(t, hold)
		}
		env.Turndown(t, "wake", "--all", "--cancel").Want(t, 0)
		status := holdsDecode[inspect.Status](t, env.Turndown(t, "status", "-o", "json"))
		g.Expect(status.Overrides).To(gomega.HaveLen(2))
		g.Expect(len(env.Turndown(t, "status").Want(t, 0).Stdout)).To(gomega.BeNumerically("<", 10_000))

		page := harness.Command{Kubeconfig: env.KubeconfigFor(t, env.Config)}.StartPage(t, harness.FreeAddress(t))
		jar, _ := cookiejar.New(nil)
		browse := func(address string) string {
			answer, err := (&http.Client{Jar: jar}).Get(address)
			harness.Check(t, err)
			defer func() { _ = answer.Body.Close() }()
			body, _ := io.ReadAll(answer.Body)
			return string(body)
		}
		browse(page.Link)
		g.Eventually(browse, harness.Patience).WithArguments(page.URL + "/namespaces/team").Should(gomega.ContainSubstring(status.Overrides[1].Holder))
		for _, path := range []string{"/", "/namespaces/team", "/schedules", "/schedules/empty/dense", "/schedules/empty/huge"} {
			g.Expect(len(browse(page.URL+path))).To(gomega.BeNumerically("<", 50_000), path)
		}
		g.Expect(browse(page.URL + "/schedules/empty/dense")).To(gomega.ContainSubstring(refusal))

		env.Turndown(t, "sleep", "-n", "victim", "--for", "1h").Want(t, 0, "what schedule team needs here stays awake")
		said := func() string {
			result := victim.as("bob", "sleep", "--for", "1h")
			return result.Stdout + result.Stderr
		}
		g.Eventually(said, harness.Patience).
			Should(gomega.ContainSubstring("what another namespace needs here stays awake"))
		for _, shown := range status.Overrides { // the page's End sends the holder as it is shown
			env.Turndown(t, "wake", "-n", "team", "--cancel", "--name", shown.Holder).Want(t, 0, "Ended the hold")
		}
		env.AwaitReplicas(t, team.web, 0)
	})

	t.Run("too many holds", func(t *testing.T) {
		for i := range 100 {
			env.Create(t, harness.Override("team", fmt.Sprintf("a-%03d", i), v1alpha1.OverrideAsleep, harness.In(time.Hour)))
		}
		team.as("alice", "wake", "--for", "1h").Want(t, 1, "a namespace may have 100 overrides")
		extra := harness.Override("team", "extra", v1alpha1.OverrideAwake, harness.In(time.Hour))
		env.Create(t, extra)
		env.AwaitReplicas(t, victim.web, 2)
		env.Await(t, extra, func() error {
			if extra.Status.Phase != v1alpha1.PhaseRefused {
				return fmt.Errorf("its status is %+v", extra.Status)
			}
			return nil
		})
	})

	env.Delete(t, huge)
	env.AwaitGone(t, huge)
}
