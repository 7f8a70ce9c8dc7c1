package web

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

var hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)

// form returns the hidden fields of the page's first form for a path.
func (a answer) form(action string) url.Values {
	a.t.Helper()
	_, rest, found := strings.Cut(a.html, `action="`+action+`"`)
	if !found {
		a.t.Fatalf("no form for %s in: %s", action, a.text())
	}
	fields := url.Values{}
	for _, field := range hiddenField.FindAllStringSubmatch(rest[:strings.Index(rest, "</form>")], -1) {
		fields.Set(field[1], html.UnescapeString(field[2]))
	}
	return fields
}

func clicksDoWhatTheySaid(t *testing.T, s *stage) {
	const name, here = "dev-clicks", "/namespaces/dev-clicks"
	s.team(t, name, "cleo")
	g, cleo := gomega.NewWithT(t), behindProxy(t, s.page, "cleo")
	end := func() time.Time { _, until := s.onlyHold(t, name); return until }

	// A wake from a filtered list keeps its row, and can be undone.
	woken := cleo.post(here+"/wake", cleo.await("/?state=asleep", "Wake until").form(here+"/wake")).want(http.StatusOK, "1 to 1 of 1")
	cleo.post(here+"/undo", woken.form(here+"/undo")).want(http.StatusOK, "Undone")
	g.Expect(s.holds(t, name)).To(gomega.BeEmpty())

	cleo.post(here+"/wake", url.Values{"for": {"1h"}, "reason": {"a demo"}}).want(http.StatusOK)
	first := end()
	extend := cleo.await(here, "Extend to "+first.Add(2*time.Hour).Format("15:04")).lacks("overrules").form(here + "/extend")
	var clicks sync.WaitGroup
	for range 2 {
		clicks.Go(func() { cleo.post(here+"/extend", extend) })
	}
	clicks.Wait()
	cleo.post(here+"/extend", extend).want(http.StatusOK)
	extended := end()
	g.Expect(extended).To(gomega.Equal(first.Add(2*time.Hour)), "the same button, however often it is sent")

	cleo.post(here+"/wake", url.Values{"for": {"30m"}}).want(http.StatusOK, "You already kept it awake for longer")
	g.Expect(end()).To(gomega.Equal(extended))

	for _, action := range []string{"/sleep", "/let-go"} {
		done := cleo.post(here+action, nil).want(http.StatusOK)
		cleo.post(here+"/undo", done.form(here+"/undo")).want(http.StatusOK, "Undone")
		spec, until := s.onlyHold(t, name)
		g.Expect(spec).To(gomega.And(gomega.HaveField("State", v1alpha1.OverrideAwake), gomega.HaveField("Reason", "a demo")), action)
		g.Expect(until).To(gomega.Equal(extended), action)
	}

	cleo.post(here+"/wake", url.Values{"for": {"30m"}, "shorten": {"true"}, "reason": {strings.Repeat("<界", 512)}}).want(http.StatusOK)
	g.Expect(end()).To(gomega.BeTemporally("<", first))
	cleo.client.Transport = &http.Transport{MaxResponseHeaderBytes: 4 << 10} // as NGINX's proxy_buffer_size
	cleo.post(here+"/let-go", nil).want(http.StatusOK, "Undo")
}

func financeRole(t *testing.T, s *stage) {
	s.team(t, "dev-finance")
	fiona, admin := behindProxy(t, s.page, "fiona"), behindProxy(t, s.page, "root", "admins")
	fiona.get("/savings.csv").want(http.StatusForbidden).lacks("payments")
	refused := fiona.get("/savings").want(http.StatusForbidden, "Please give fiona the role turndown-ui-finance").lacks("Nothing is counted")
	s.Apply(t, refused.firstBinding())
	fiona.await("/savings", "payments", "mobile", "A disruption budget allows no move")
	fiona.get("/savings").lacks("shared/mail")
	harness.Eventually(t, func() error {
		return has(fiona.get("/savings.csv").html, admin.get("/savings.csv").want(http.StatusOK).html)
	})
	fiona.get("/").want(http.StatusOK, "You may see what every team has saved").lacks("dev-finance")
	fiona.get("/namespaces/dev-finance").want(http.StatusForbidden)
	fiona.post("/namespaces/dev-finance/wake", nil).want(http.StatusForbidden)
}

// firstBinding is the one that the page says to ask for.
func (a answer) firstBinding() string {
	return html.UnescapeString(regexp.MustCompile(`(?s)<pre[^>]*>(.*?)</pre>`).FindStringSubmatch(a.html)[1])
}
