package teams

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestMessages(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t)
	env.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: messages}, spec: {hookHosts: [127.0.0.1], teamLabel: team}}`)
	repo := harness.NewRepo(t)
	controller := env.StartController(t, "--git-url", repo.URL)
	t.Run("Sleep and Wake hooks", func(t *testing.T) {
		t.Run("wait for the last team and fire for the first", func(t *testing.T) { t.Parallel(); messagesKeptAwake(t, env) })
		t.Run("dry run", func(t *testing.T) { t.Parallel(); messagesDryRun(t, env) })
	})
	t.Run("an evening and a late morning", func(t *testing.T) { messagesDay(t, env, controller) })
	t.Run("a secret URL is never shown", func(t *testing.T) { messagesSecrecy(t, env, controller, repo) })
}

// messagesTeam makes a team's namespace with one Deployment that is ready.
func messagesTeam(t *testing.T, env *harness.Env, name, team string) *appsv1.Deployment {
	namespace, web := harness.Namespace(name), harness.Deployment(name, "web", 2)
	namespace.Labels = map[string]string{"team": team}
	env.Create(t, namespace, web)
	messagesSetPods(t, env, web, 2)
	return web
}

// messagesSetPods plays the Deployment's controller.
func messagesSetPods(t *testing.T, env *harness.Env, web *appsv1.Deployment, ready int) {
	env.Get(t, web)
	patch := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d, "readyReplicas": %d, "availableReplicas": %[3]d}}`, web.Generation, *web.Spec.Replicas, ready)
	harness.Check(t, env.Client.Status().Patch(t.Context(), web, client.RawPatch("application/merge-patch+json", patch)))
}

func messagesSetWindow(t *testing.T, env *harness.Env, schedule client.Object, window v1alpha1.Window) {
	env.Patch(t, schedule, fmt.Sprintf(`spec: {windows: [{sleep: %q, wake: %q}]}`, window.Sleep, window.Wake))
}

func messagesSecret(name string, urls map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: name}, StringData: urls}
}

func messagesDay(t *testing.T, env *harness.Env, controller *harness.Controller) {
	g := gomega.NewWithT(t)
	slack, teams := startChat(t, time.Second, http.StatusOK, readSlack), startChat(t, time.Second/4, http.StatusAccepted, readTeams)
	payments, search := messagesTeam(t, env, "dev-payments", "payments"), messagesTeam(t, env, "dev-search", "search")
	messagesTeam(t, env, "dev-late", "late")
	env.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownLocalSchedule, metadata: {namespace: dev-late, name: hours}, spec: {windows: [{sleep: "`+harness.Closed().Sleep+`", wake: never}]}}`)
	env.Create(t, harness.Namespace("dev-idle"), harness.Deployment("dev-idle", "web", 0),
		messagesSecret("slack-channels", map[string]string{"payments": slack.URL + "/payments\r\n", "url": slack.URL + "/everyone"}),
		messagesSecret("teams-channels", map[string]string{"url": teams.URL + "/everyone"}))

	example, err := os.ReadFile(filepath.Join(harness.Root(t), "examples/hooks/messages.yaml"))
	harness.Check(t, err)
	evening := harness.Between(harness.In(15*time.Minute), harness.In(time.Hour))
	env.Apply(t, strings.NewReplacer("{sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}", fmt.Sprintf("{sleep: %q, wake: %q}", evening.Sleep, evening.Wake), "after: 10m", "after: 2s").Replace(string(example)))
	nights := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: "team-nights"}}
	slack.await(t, "/payments", "dev-payments sleeps in 15 minutes, at LOCAL-TIME\nTo stay up: turndown wake -n dev-payments --for 2h", 1)
	slack.await(t, "/everyone", "dev-search sleeps in 15 minutes", 1)
	teams.await(t, "/everyone", "dev-payments sleeps in 15 minutes, at LOCAL-TIME\nTo stay up: turndown wake -n dev-payments --for 2h", 1)

	// A hold carries dev-payments into the night, and is then renewed as a job's is.
	const reason = "<!channel> & [pay here](http://a.example) *now* {{TIME(2027-01-01T00:00:00Z)}}"
	end := harness.In(5 * time.Minute)
	hold := harness.Override("dev-payments", "job", v1alpha1.OverrideAwake, end)
	hold.Spec.By, hold.Spec.Reason = "ci", reason
	env.Create(t, hold)
	messagesSetWindow(t, env, nights, harness.Open())
	slack.await(t, "/payments", "dev-payments sleeps in 5 minutes", 1)
	teams.await(t, "/everyone", "dev-payments sleeps in 5 minutes", 1)
	g.Expect(slack.channel("/payments")).To(gomega.ContainSubstring("A hold by ci ends then: " + reason))
	g.Expect(teams.channel("/everyone")).To(gomega.ContainSubstring("[pay here](http://a.example) *now* { {TIME("))
	controller.Restart(t)
	env.Patch(t, hold, fmt.Sprintf(`spec: {until: %q}`, end.Add(time.Minute).UTC().Format(time.RFC3339)))

	env.AwaitReplicas(t, search, 0)
	env.Create(t, harness.Override("dev-search", "morning", v1alpha1.OverrideAwake, harness.In(3*time.Hour)))
	env.AwaitReplicas(t, search, 2)
	messagesSetPods(t, env, search, 1)
	slack.await(t, "/everyone", "The wake of dev-search is late", 1)
	g.Expect(slack.channel("/everyone")).To(gomega.ContainSubstring("Deployment/web: 1 of 2 pods ready"))
	g.Expect(slack.channel("/everyone")).NotTo(gomega.ContainSubstring("is awake"))
	controller.Restart(t)
	harness.Pause(t, time.Second) // a new controller does not know when the last call was
	messagesSetPods(t, env, search, 2)
	slack.await(t, "/everyone", "dev-search is awake and ready", 1)

	harness.Eventually(t, func() error {
		since := time.Now()
		harness.Pause(t, 2*time.Second)
		if requests := env.ControllerRequests(t, since); len(requests) > 0 {
			return fmt.Errorf("requests at rest: %v", requests)
		}
		return nil
	})
	harness.Check(t, env.HasReplicas(t, payments, 2))
	headlines := func(shown string) []string {
		return slices.DeleteFunc(strings.Split(shown, "\n"), func(line string) bool {
			return !strings.HasPrefix(line, "dev-") && !strings.HasPrefix(line, "The wake")
		})
	}
	starts := gomega.HavePrefix
	g.Expect(headlines(slack.channel("/payments"))).To(gomega.HaveExactElements(starts("dev-payments sleeps in 15"), starts("dev-payments sleeps in 5")))
	g.Expect(headlines(slack.channel("/everyone"))).To(gomega.HaveExactElements(starts("dev-search sleeps"), starts("The wake of dev-search"), starts("dev-search is awake")))
	g.Expect(headlines(teams.channel("/everyone"))).To(gomega.HaveLen(3))
	g.Expect(slack.channel("/payments") + teams.channel("/everyone")).NotTo(gomega.ContainSubstring("MENTION-OR-LINK"))
}

func messagesSecrecy(t *testing.T, env *harness.Env, controller *harness.Controller, repo *harness.Repo) {
	g := gomega.NewWithT(t)
	const token = "t0p-s3cret"
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "echo":
			http.Error(w, "Cannot POST "+r.Host+r.URL.Path, http.StatusNotFound)
		case "away":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+r.URL.Path, http.StatusTemporaryRedirect)
		case "garbled":
			w.Header().Set("Location", "http://"+r.Host+"/%zz"+token)
			w.WriteHeader(http.StatusTemporaryRedirect)
		case "page":
			http.Redirect(w, r, "/home/"+token, http.StatusFound)
		}
	}))
	defer receiver.Close()
	host, closed := receiver.Listener.Addr().String(), harness.FreeAddress(t)
	cases := map[string]struct{ url, want string }{
		"echo":     {receiver.URL + "/echo/" + token, "answered 404"},
		"away":     {receiver.URL + "/away/" + token, "redirected to a host that is in no policy's hookHosts"},
		"garbled":  {receiver.URL + "/garbled/" + token, "gave no valid answer"},
		"page":     {receiver.URL + "/page/" + token, "takes no message"},
		"closed":   {"http://" + closed + "/" + token, "connection refused"},
		"unlisted": {strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1) + "/" + token, "is in no policy's hookHosts"},
		"broken":   {receiver.URL + "/%zz\n" + token, "must be one line"},
	}
	messagesTeam(t, env, "vault", "vault")
	schedule := harness.Schedule("vault", harness.Between(harness.In(10*time.Minute), harness.In(time.Hour)), "vault")
	for name, c := range cases {
		env.Create(t, messagesSecret(name, map[string]string{"vault": c.url}))
		schedule.Spec.Hooks = append(schedule.Spec.Hooks, v1alpha1.Hook{Name: name, At: v1alpha1.HookAtBeforeSleep, URLSecret: name, Format: v1alpha1.HookFormatSlack})
	}
	env.Create(t, schedule)
	env.Await(t, schedule, func() error {
		for name, c := range cases {
			if !slices.ContainsFunc(schedule.Status.Problems, func(p v1alpha1.Problem) bool { return p.Object == "Hook/"+name && strings.Contains(p.Message, c.want) }) {
				return fmt.Errorf("no problem of hook %s says %q: %v", name, c.want, schedule.Status.Problems)
			}
		}
		return nil
	})
	var events corev1.EventList
	var records corev1.ConfigMapList
	harness.Check(t, env.Client.List(t.Context(), &events))
	harness.Check(t, env.Client.List(t.Context(), &records, client.InNamespace(harness.SystemNamespace)))
	stored, err := json.Marshal([]any{schedule, events, records})
	harness.Check(t, err)
	controller.Restart(t) // a start writes the report at once
	shown := string(stored) + controller.Log(t) + controller.Metrics(t) + env.Turndown(t, "status").Stdout + repo.AwaitReport(t, "default/status.yaml", "Hook/echo")
	for _, secret := range []string{token, host, closed, strings.Replace(host, "127.0.0.1", "localhost", 1)} {
		g.Expect(shown).NotTo(gomega.ContainSubstring(secret))
	}
}

// messagesCalls serves a schedule's Sleep and Wake hooks. The function that it returns compares the calls so far.
func messagesCalls(t *testing.T, schedule *v1alpha1.TurndownSchedule) func(want ...string) func() error {
	var mu sync.Mutex
	var paths []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
	}))
	t.Cleanup(receiver.Close)
	schedule.Spec.Hooks = []v1alpha1.Hook{
		{Name: "stop", At: v1alpha1.HookAtSleep, URL: receiver.URL + "/stop"},
		{Name: "start", At: v1alpha1.HookAtWake, URL: receiver.URL + "/start"},
		{Name: "warn", At: v1alpha1.HookAtBeforeSleep, URL: receiver.URL + "/warn"},
	}
	return func(want ...string) func() error {
		return func() error {
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(paths, want) {
				return fmt.Errorf("the calls are %v, want %v", paths, want)
			}
			return nil
		}
	}
}

func messagesKeptAwake(t *testing.T, env *harness.Env) {
	early, late, db := harness.Deployment("kept-early", "web", 2), harness.Deployment("kept-late", "web", 2), harness.Deployment("kept-shared", "db", 2)
	app := harness.Deployment("needy", "app", 2)
	env.Create(t, harness.Namespace("kept-early"), harness.Namespace("kept-late"), harness.Namespace("kept-shared"), harness.Namespace("needy"), early, late, db, app)
	hours := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "kept-late", Name: "hours"}}
	hours.Spec.Windows = []v1alpha1.Window{harness.Closed()}
	needy, nights := harness.Schedule("needy", harness.Closed(), "needy"), harness.Schedule("kept", harness.Closed(), "kept-*")
	needy.Spec.Needs = []v1alpha1.Need{{Namespace: "kept-shared"}}
	calls := messagesCalls(t, nights)
	env.Create(t, hours, needy, nights)
	env.AwaitPhase(t, "kept", v1alpha1.PhaseAwake)

	messagesSetWindow(t, env, nights, harness.Open())
	env.AwaitReplicas(t, early, 0)
	env.AwaitPhase(t, "kept", v1alpha1.PhaseAsleep)
	messagesSetWindow(t, env, hours, harness.Open())
	env.AwaitReplicas(t, late, 0)
	env.Consistently(t, time.Second, calls())
	messagesSetWindow(t, env, needy, harness.Open())
	harness.Eventually(t, calls("/stop"))
	env.AwaitReplicas(t, db, 0)

	harness.Pause(t, time.Second) // status tells turns apart by the second
	messagesSetWindow(t, env, hours, harness.Closed())
	harness.Eventually(t, calls("/stop", "/start"))
	harness.Check(t, env.HasReplicas(t, early, 0))
	messagesSetWindow(t, env, nights, harness.Closed())
	env.AwaitReplicas(t, early, 2)
	env.Consistently(t, time.Second, calls("/stop", "/start"))
}

func messagesDryRun(t *testing.T, env *harness.Env) {
	web := harness.Deployment("trial", "web", 2)
	trial := harness.Schedule("trial", harness.Between(harness.In(5*time.Minute), harness.In(time.Hour)), "trial")
	calls := messagesCalls(t, trial)
	trial.Spec.DryRun = true
	env.Create(t, harness.Namespace("trial"), web, trial)
	env.AwaitPhase(t, "trial", v1alpha1.PhaseAwake)
	messagesSetWindow(t, env, trial, harness.Open())
	env.AwaitPhase(t, "trial", v1alpha1.PhaseAsleep)
	env.Consistently(t, time.Second, calls())

	env.Patch(t, trial, `spec: {dryRun: false}`)
	harness.Eventually(t, calls("/stop"))
	env.AwaitReplicas(t, web, 0)
	env.Patch(t, trial, `spec: {dryRun: true}`)
	harness.Eventually(t, calls("/stop", "/start"))
	env.AwaitReplicas(t, web, 2)
	env.Consistently(t, time.Second, calls("/stop", "/start"))
}
