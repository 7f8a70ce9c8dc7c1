package hook

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func TestManyNamespacesOnOneEdgeWithTwoReplicas(t *testing.T) {
	const namespaces = 100
	g := gomega.NewWithT(t)
	f := enginetest.Start(t, cluster.Options{Audit: true})
	var mu sync.Mutex
	told := map[string]int{}
	var chatCalls []time.Time
	named := regexp.MustCompile(`\*(dev-\d+) sleeps in`)
	receiver := func(handle func(w http.ResponseWriter, path string, body []byte)) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			handle(w, r.URL.Path, body)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	plain := receiver(func(_ http.ResponseWriter, path string, _ []byte) { told[path]++ })
	chat := receiver(func(w http.ResponseWriter, _ string, body []byte) {
		if chatCalls = append(chatCalls, f.Clock.Now()); len(chatCalls) == 1 {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		for _, match := range named.FindAllSubmatch(body, -1) {
			told[string(match[1])]++
		}
	})
	f.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: hosts}, spec: {hookHosts: [127.0.0.1]}}`)
	for i := range namespaces {
		name := fmt.Sprint("dev-", i)
		f.Create(t, harness.Namespace(name), harness.Deployment(name, "web", 1))
	}
	nights := f.Night("nights", "dev-*")
	nights.Spec.Hooks = []v1alpha1.Hook{
		{Name: "chat", At: v1alpha1.HookAtBeforeSleep, URL: chat, Format: v1alpha1.HookFormatSlack},
		{Name: "plain", At: v1alpha1.HookAtBeforeSleep, URL: plain + "/{{ .Namespace }}"},
	}
	f.Create(t, nights)
	f.AwaitEvaluation(t, "everything", func(s *evaluate.Evaluation) bool {
		return s.ScheduleProgress("nights") != nil && s.ScheduleProgress("nights").Counts.Selected == namespaces
	})
	start := func() {
		harness.Check(t, f.Manager.Add(&Controller{Caches: f.Caches, Client: f.EngineClient, Store: f.Engine.Store, SystemNamespace: harness.SystemNamespace}))
	}
	await := func(count int) {
		f.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if len(told) < count {
				return fmt.Errorf("%d messages of %d", len(told), count)
			}
			return nil
		})
	}
	start()
	since := time.Now()
	f.StepTo(t, f.Dusk.Add(-15*time.Minute))
	await(2 * namespaces)
	writes := len(f.ControllerWrites(t, since))
	t.Logf("%d writes and %d calls to the channel", writes, len(chatCalls))
	g.Expect(writes).To(gomega.BeNumerically("<", 20+namespaces/5))
	g.Expect(chatCalls).To(gomega.HaveLen(1 + namespaces/20))
	g.Expect(chatCalls[1].Sub(chatCalls[0])).To(gomega.BeNumerically(">=", 7*time.Second))
	for i := range chatCalls[1:] {
		g.Expect(chatCalls[i+1].Sub(chatCalls[i])).To(gomega.BeNumerically(">=", time.Second))
	}

	// Two replicas that both believe that they lead race for the next evening.
	start()
	f.Patch(t, nights, fmt.Sprintf(`spec: {windows: [{sleep: %q, wake: never}]}`, harness.Moment(f.Dusk.Add(-time.Minute))))
	f.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		for name, times := range told {
			if times < 2 {
				return fmt.Errorf("%s was told once", name)
			}
		}
		return nil
	})
	harness.Pause(t, time.Second/2)
	mu.Lock()
	defer mu.Unlock()
	g.Expect(told).To(gomega.HaveEach(2))
}

func TestVersion1MessagesAreNotSentAgain(t *testing.T) {
	g := gomega.NewWithT(t)
	file, err := os.ReadFile("testdata/v1/messages.json")
	harness.Check(t, err)
	stored := decodeSent(&corev1.ConfigMap{Data: map[string]string{sentKind.Key(): string(file)}})
	g.Expect(stored.err).To(gomega.Succeed())
	hook := v1alpha1.Hook{Name: "warn", At: v1alpha1.HookAtBeforeSleep, URLSecret: "slack-channels", Format: v1alpha1.HookFormatSlack}
	g.Expect(hooks.Key(hook)).To(gomega.Equal("e37c9d37a66e3176"), "the key names the ConfigMap")

	dusk := time.Date(2027, time.January, 8, 19, 0, 0, 0, time.UTC)
	sleeps := []hooks.Sleep{{At: dusk, Workloads: []string{"Deployment/web"}}}
	audience := hooks.Audience{Namespaces: []hooks.Namespace{{Name: "dev-payments", Sleeps: sleeps}, {Name: "dev-search", Sleeps: sleeps}}}
	g.Expect(hooks.Messages(hook, stored.messages, audience, "", dusk.Add(-time.Minute)).Due).To(gomega.HaveExactElements(gomega.HaveField("Namespace", "dev-search")))
	g.Expect(stored.messages["dev-web"]).To(gomega.Equal([]hooks.Entry{{For: dusk.Add(-13 * time.Hour), Waking: true}}))
	g.Expect(decodeSent(&corev1.ConfigMap{Data: map[string]string{sentKind.Key(): `{"version":2}`}}).err).To(gomega.MatchError(gomega.ContainSubstring("version 2")))
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, time.January, 8, 19, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "30": 30 * time.Second, "-1": 0, "soon": 0, "999999": time.Hour, "Fri, 08 Jan 2027 19:02:00 GMT": 2 * time.Minute,
	} {
		gomega.NewWithT(t).Expect(retryAfter(header, now)).To(gomega.Equal(want), header)
	}
}
