package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func aWarningLinks(t *testing.T, s *stage) {
	var bodies sync.Map
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies.Store(r.URL.Path, string(body))
	}))
	t.Cleanup(chat.Close)
	web, evening := harness.Deployment("warned", "web", 2), harness.Schedule("evening",
		harness.Between(harness.In(10*time.Minute), harness.In(time.Hour)), "warned")
	for _, format := range []v1alpha1.HookFormat{v1alpha1.HookFormatSlack, v1alpha1.HookFormatTeams} {
		evening.Spec.Hooks = append(evening.Spec.Hooks, v1alpha1.Hook{
			Name: string(format), At: v1alpha1.HookAtBeforeSleep, Format: format, URL: chat.URL + "/" + string(format),
		})
	}
	s.Create(t, harness.Namespace("warned"), web)
	s.setPods(t, web, 2)
	s.Create(t, evening)

	const link = "https://turndown.example.com/dev/namespaces/warned"
	for path, want := range map[string]string{
		"/slack": `\u003c` + link + `|Keep it awake in the browser\u003e`,
		"/teams": `{"type":"ActionSet","actions":[{"type":"Action.OpenUrl","title":"Keep it awake in the browser","url":"` + link + `"}]}`,
	} {
		harness.Eventually(t, func() error {
			body, _ := bodies.LoadOrStore(path, "")
			return has(body.(string), want)
		})
	}
	// A hook's address is a credential.
	behindProxy(t, s.page, "root", "admins").await("/schedules/evening", "Sleeps").lacks(chat.URL)
}
