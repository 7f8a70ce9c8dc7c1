package migrate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

type received struct{ URI, Authorization, Key, Body string }

// receiver is an HTTP server that keeps what it is sent.
type receiver struct {
	*httptest.Server
	mu  sync.Mutex
	all []received
}

// newReceiver tells answer how many requests came before.
func newReceiver(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, before int)) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		before := len(r.all)
		r.all = append(r.all, received{request.RequestURI, request.Header.Get("Authorization"), request.Header.Get("Idempotency-Key"), string(body)})
		r.mu.Unlock()
		answer(w, request, before)
	}))
	t.Cleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

func accept(http.ResponseWriter, *http.Request, int) {}

func (r *receiver) host() string { return r.Listener.Addr().String() }

func (r *receiver) requests() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.all)
}

func (r *receiver) await(t *testing.T, count int) []received {
	t.Helper()
	harness.Eventually(t, func() error { return unless(len(r.requests()) >= count, r.requests()) })
	return r.requests()
}

func allowHost(t *testing.T, env *harness.Env, name, host string) {
	env.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: `+name+`}, spec: {hookHosts: ["`+host+`"]}}`)
}

func hooked(name string, hooks ...v1alpha1.Hook) *v1alpha1.TurndownSchedule {
	schedule := harness.Schedule(name, harness.Open(), name)
	schedule.Spec.Hooks = hooks
	return schedule
}

func TestHooks(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t)
	controller := env.StartController(t, "--cluster-name", `the "blue" one`)

	t.Run("the Slack example, with a restart at night", func(t *testing.T) {
		g := gomega.NewWithT(t)
		slack := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
			_, _ = io.WriteString(w, `{"ok": true, "ts": "17.5"}`)
		})
		web := harness.Deployment("dev-a", "web", 2)
		env.Create(t, harness.Namespace("dev-a"), web)
		allowHost(t, env, "slack", slack.host())
		env.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: turndown, name: slack}, stringData: {bearerToken: "token\n", hosts: "`+slack.host()+`"}}`)
		env.Apply(t, file(t, "examples/hooks/slack.yaml", "https://slack.com", slack.URL, exampleWindow, nightless))
		env.AwaitPhase(t, "dev-nights", v1alpha1.PhaseAwake)

		night := harness.Open()
		setWindow(t, env, "dev-nights", night)
		awaitHook(t, env, "dev-nights", "good-night", succeeded)
		env.AwaitPhase(t, "dev-nights", v1alpha1.PhaseAsleep)
		controller.Restart(t)
		setWindow(t, env, "dev-nights", harness.Closed())
		awaitHook(t, env, "dev-nights", "good-morning", succeeded)

		calls := slack.requests()
		g.Expect(calls).To(gomega.HaveLen(2))
		g.Expect(calls).To(gomega.HaveEach(gomega.HaveField("Authorization", "Bearer token")))
		g.Expect(calls[0].Body).To(gomega.ContainSubstring(`dev-nights on the \"blue\" one sleeps until ` + night.Wake))
		g.Expect(calls[1].Body).To(gomega.MatchJSON(`{"channel": "#dev", "thread_ts": "17.5", "text": "dev-nights is waking 1 workloads."}`))
		g.Expect(calls[0].Key).NotTo(gomega.Equal(calls[1].Key))

		env.AwaitReplicas(t, web, 2)
		harness.Eventually(t, func() error { // hooks that are on record cost no request
			since := time.Now()
			harness.Pause(t, 2*time.Second)
			requests := env.ControllerRequests(t, since)
			return unless(len(requests) == 0, requests)
		})
	})

	t.Run("retries and an interrupted call keep their key", func(t *testing.T) {
		g := gomega.NewWithT(t)
		flaky := newReceiver(t, func(w http.ResponseWriter, r *http.Request, before int) {
			switch before {
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 1:
				<-r.Context().Done()
			}
		})
		allowHost(t, env, "flaky", flaky.host())
		env.Create(t, hooked("flaky", v1alpha1.Hook{Name: "call", At: v1alpha1.HookAtSleep, URL: flaky.URL}))
		flaky.await(t, 2)
		controller.Restart(t)
		awaitHook(t, env, "flaky", "call", succeeded)
		calls := flaky.requests()
		g.Expect(calls).To(gomega.HaveLen(3))
		g.Expect(calls).To(gomega.HaveEach(gomega.HaveField("Key", gomega.And(gomega.HaveLen(36), gomega.Equal(calls[0].Key)))))
	})

	t.Run("a host is called only once a policy and the Secret allow it", func(t *testing.T) {
		g := gomega.NewWithT(t)
		other := newReceiver(t, accept)
		env.Apply(t, `{apiVersion: v1, kind: Secret, metadata: {namespace: turndown, name: private}, stringData: {username: u, password: p, hosts: db.example}}`)
		env.Create(t, hooked("other",
			v1alpha1.Hook{Name: "secret", At: v1alpha1.HookAtSleep, URL: other.URL + "/secret", AuthSecret: "private"},
			v1alpha1.Hook{Name: "plain", At: v1alpha1.HookAtSleep, URL: other.URL + "/plain"}))
		awaitHook(t, env, "other", "plain", func(r v1alpha1.HookStatus) bool { return strings.Contains(r.Error, "hookHosts") })
		g.Expect(other.requests()).To(gomega.BeEmpty())

		allowHost(t, env, "other", other.host())
		schedule := awaitHook(t, env, "other", "plain", succeeded)
		g.Expect(other.requests()).To(gomega.ConsistOf(gomega.HaveField("URI", "/plain")))
		env.Await(t, schedule, func() error {
			return unless(slices.ContainsFunc(schedule.Status.Problems, func(p v1alpha1.Problem) bool {
				return strings.Contains(p.Message, "does not list "+other.host())
			}), schedule.Status.Problems)
		})
		env.Delete(t, schedule)
	})

	t.Run("a receiver that hangs delays no wake", func(t *testing.T) {
		hanging := newReceiver(t, func(_ http.ResponseWriter, r *http.Request, _ int) { <-r.Context().Done() })
		allowHost(t, env, "hanging", hanging.host())
		web := harness.Deployment("hanging", "web", 2)
		env.Create(t, harness.Namespace("hanging"), web, hooked("hanging", v1alpha1.Hook{Name: "call", At: v1alpha1.HookAtWake, URL: hanging.URL}))
		env.AwaitPhase(t, "hanging", v1alpha1.PhaseAsleep)
		setWindow(t, env, "hanging", harness.Closed())
		env.AwaitReplicas(t, web, 2)
		schedule := awaitHook(t, env, "hanging", "call", func(r v1alpha1.HookStatus) bool {
			return !r.Done && strings.Contains(r.Error, "did not answer within 10s")
		})
		env.Delete(t, schedule)
	})

	t.Run("--once calls a hook once", func(t *testing.T) {
		controller.Kill()
		once := newReceiver(t, accept)
		allowHost(t, env, "once", once.host())
		env.Delete(t, named("dev-nights"))
		env.Create(t, hooked("once", v1alpha1.Hook{Name: "call", At: v1alpha1.HookAtSleep, URL: once.URL}))
		for range 2 {
			env.RunOnce(t).Want(t, 0)
			gomega.NewWithT(t).Expect(once.requests()).To(gomega.HaveLen(1))
		}
	})
}
