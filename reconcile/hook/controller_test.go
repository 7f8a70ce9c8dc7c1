package hook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/reconcile/schedule"
)

func TestRetriesAndADeletionByTheClock(t *testing.T) {
	g := gomega.NewWithT(t)
	f := enginetest.Start(t, cluster.Options{})
	var mu sync.Mutex
	var calls []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if calls = append(calls, r.URL.Path); len(calls) <= 6 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"id": 17}`)
	}))
	defer receiver.Close()
	awaitCalls := func(count int) []string {
		f.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if len(calls) < count {
				f.Clock.Step(10 * time.Second)
				return fmt.Errorf("the calls are %v", calls)
			}
			return nil
		})
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(calls)
	}
	controller := &Controller{Caches: f.Caches, Client: f.EngineClient, Store: f.Engine.Store, SystemNamespace: harness.SystemNamespace}
	harness.Check(t, errors.Join(f.Manager.Add(controller), schedule.New(f.EngineClient, f.Engine.Store).Register(f.Manager)))
	f.Apply(t, fmt.Sprintf(`{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: hosts}, spec: {hookHosts: [%q]}}`, receiver.Listener.Addr()))
	nights := f.Night("nights", "dev")
	nights.Spec.Hooks = []v1alpha1.Hook{
		{Name: "silence", At: v1alpha1.HookAtSleep, URL: receiver.URL + "/silence", Capture: map[string]string{"id": "{.id}"}},
		{Name: "unsilence", At: v1alpha1.HookAtWake, URL: receiver.URL + "/unsilence/{{ .Captured.id }}"},
	}
	f.Create(t, nights)

	f.StepTo(t, f.Dusk)
	awaitCalls(7)
	g.Expect(f.Clock.Since(f.Dusk)).To(gomega.BeNumerically(">=", 60*time.Second), "six waits that double from a second")
	// The seventh call may still be under way.
	f.Delete(t, nights)
	g.Expect(awaitCalls(8)[6:]).To(gomega.Equal([]string{"/silence", "/unsilence/17"}))
	name := controller.owedName(idOf(nights))
	f.AwaitGone(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
}

func TestVersion1OwedHooksAreCalled(t *testing.T) {
	g := gomega.NewWithT(t)
	stored, err := os.ReadFile("testdata/v1/hooks.json")
	harness.Check(t, err)
	record := decodeOwed(&corev1.ConfigMap{Data: map[string]string{owedKind.Key(): string(stored)}})
	g.Expect(record.err).To(gomega.Succeed())
	now := time.Date(2027, time.January, 9, 12, 0, 0, 0, time.UTC)
	hooks.EndSleep(record.schedule, now)
	g.Expect(hooks.Next(record.schedule, "", []string{"alerts.example"}, now).Call.Request.URL.Path).To(gomega.Equal("/silence/17"))
	stored, err = os.ReadFile("testdata/v1/hooks-cluster.json")
	harness.Check(t, err)
	g.Expect(decodeOwed(&corev1.ConfigMap{Data: map[string]string{owedKind.Key(): string(stored)}}).cluster).To(gomega.Equal("dev"))
	g.Expect(decodeOwed(&corev1.ConfigMap{Data: map[string]string{owedKind.Key(): `{"version":2}`}}).err).To(gomega.MatchError(gomega.ContainSubstring("version 2")))
}
