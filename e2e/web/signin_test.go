package web

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"
	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func oidcAcrossReplicas(t *testing.T, s *stage) {
	g, web, issuer := gomega.NewWithT(t), s.team(t, "dev-oidc"), startIssuer(t)
	s.Create(t, binding("dev-oidc", "turndown-ui-user", "Group", "sso:testers"))
	// Each request goes to the other replica, under a path.
	addresses, turn := []string{harness.FreeAddress(t), harness.FreeAddress(t)}, atomic.Int32{}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: addresses[turn.Add(1)%2]}) },
		Transport: &http.Transport{MaxResponseHeaderBytes: 4 << 10}, // as NGINX's proxy_buffer_size
	})
	t.Cleanup(balancer.Close)
	var replica *harness.Page
	for _, address := range addresses {
		replica = s.StartPage(t, address, append(issuer.flags(t, balancer.URL+"/dev/"), "--oidc-groups-prefix=sso:")...)
	}
	newVisitor(t, replica.URL).get("/readyz", "Sec-Fetch-Mode", "cors").want(http.StatusOK) // a load balancer's check

	groups := []string{"testers"}
	for range 1000 {
		groups = append(groups, rand.Text()+rand.Text()[:10])
	}
	issuer.next("fay@example.com", groups...)
	fay, visited := newVisitor(t, balancer.URL+"/dev"), []string{}
	fay.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		visited = append(visited, r.URL.String())
		return nil
	}
	first := fay.get("/namespaces/dev-oidc").want(http.StatusOK, "fay@example.com", "Wake until")
	harness.Check(t, has(first.html, `href="/dev/schedules"`, `href="/dev/static/page.css`))
	harness.Check(t, has(visited[0], "code_challenge_method=S256", "nonce="))
	fay.get("/static/page.css").want(http.StatusOK)
	fay.post("/namespaces/dev-oidc/wake", nil, "Origin", balancer.URL).want(http.StatusOK, "You keep dev-oidc awake")
	s.AwaitReplicas(t, web, 2)
	spec, _ := s.onlyHold(t, "dev-oidc")
	g.Expect(spec.By).To(gomega.Equal("fay@example.com"))
	fay.get(strings.TrimPrefix(visited[1], fay.base)).want(http.StatusBadRequest, "That sign-in is no longer valid")

	copied, cookies := newVisitor(t, fay.base), fay.client.Jar.Cookies(first.Request.URL)
	g.Expect(len(fmt.Sprint(cookies))).To(gomega.BeNumerically("<", 200))
	copied.client.Jar.SetCookies(first.Request.URL.ResolveReference(&url.URL{Path: "/"}), cookies)
	replica.Kill()
	replica.Start(t)
	replica.AwaitURL(t, replica.URL+"/readyz")
	for range addresses {
		copied.get("/access").want(http.StatusOK, "fay@example.com")
	}
	stream := copied.send(http.MethodGet, "/namespaces/dev-oidc", "", "Accept", "text/event-stream")
	fay.post("/auth/sign-out", nil).want(http.StatusOK, "You have signed out")
	for range addresses {
		copied.get("/access", "Sec-Fetch-Mode", "cors").want(http.StatusUnauthorized)
	}
	later := harness.Override("dev-oidc", "later", v1alpha1.OverrideAwake, harness.In(time.Hour))
	later.Spec.Reason = "after the sign-out"
	s.Create(t, later)
	copied.read(stream).lacks(later.Spec.Reason) // it ends there
	fay.post("/namespaces/dev-oidc/sleep", nil).want(http.StatusUnauthorized, "Nothing was changed", "Sign in")
	fay.get("/", "Accept", "text/event-stream").want(http.StatusUnauthorized)
}

// oktaUser has a thin ID token, as Okta's org server gives in the code flow. The rest is at UserInfo.
type oktaUser struct {
	*mockoidc.MockUser
	info *mockoidc.MockUser
}

func (u oktaUser) Userinfo(scopes []string) ([]byte, error) { return u.info.Userinfo(scopes) }

func oidcOfOktaAndKeycloak(t *testing.T, s *stage) {
	issuer, address := startIssuer(t), harness.FreeAddress(t)
	page := s.StartPage(t, address, issuer.flags(t, "http://"+address)...)
	info := &mockoidc.MockUser{Subject: "7", Email: "ida@example.com", Groups: []string{"from-userinfo"}}
	issuer.QueueUser(oktaUser{&mockoidc.MockUser{Subject: "7"}, info})
	newVisitor(t, page.URL).get("/access").want(http.StatusOK, "ida@example.com", "from-userinfo")
	issuer.QueueUser(oktaUser{&mockoidc.MockUser{Subject: "8"}, info})
	newVisitor(t, page.URL).get("/access").want(http.StatusBadGateway).lacks("ida@example.com")

	// Keycloak offers groups for its realm, and sends the browser back with invalid_scope if the client lacks it.
	issuer.next("kai@example.com")
	kai, refusals := newVisitor(t, page.URL), 0
	kai.client.CheckRedirect = func(r *http.Request, _ []*http.Request) (err error) {
		if asked := r.URL.Query(); strings.Contains(asked.Get("scope"), "groups") {
			refusals++
			r.URL, err = url.Parse(asked.Get("redirect_uri") + "?error=invalid_scope&state=" + asked.Get("state"))
		}
		return err
	}
	kai.get("/access").want(http.StatusOK, "kai@example.com")
	gomega.NewWithT(t).Expect(refusals).To(gomega.Equal(1))
}

func oidcRefusals(t *testing.T, s *stage) {
	issuer, address := startIssuer(t), harness.FreeAddress(t)
	page := s.StartPage(t, address, append(issuer.flags(t, "http://"+address), "--oidc-session=3s")...)
	issuer.next("system:admin")
	newVisitor(t, page.URL).get("/").want(http.StatusForbidden, "That name is reserved")
	newVisitor(t, page.URL).get("/auth/callback?state=made-up&code=x").want(http.StatusBadRequest, "no longer valid")

	// The sign-in ends at the server, even for a client that keeps the cookie.
	issuer.next("gus@example.com", "admins")
	gus, session := newVisitor(t, page.URL), ""
	gus.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		for _, cookie := range r.Response.Cookies() {
			if strings.Contains(cookie.Name, "session") {
				session = cookie.Name + "=" + cookie.Value
			}
		}
		return nil
	}
	gus.get("/").want(http.StatusOK, "gus@example.com")
	gomega.NewWithT(t).Expect(session).NotTo(gomega.BeEmpty())
	harness.Eventually(t, func() error {
		return has(newVisitor(t, page.URL).get("/", "Cookie", session, "Sec-Fetch-Mode", "cors").text(), "Your sign-in has expired")
	})

	failing := newVisitor(t, page.URL)
	failing.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == "/auth/callback" {
			issuer.QueueError(&mockoidc.ServerError{Code: http.StatusUnauthorized, Error: mockoidc.InvalidClient, Description: issuer.ClientSecret})
		}
		return nil
	}
	failing.get("/").want(http.StatusBadGateway, "The sign-in did not work").lacks(issuer.ClientSecret)
	gomega.NewWithT(t).Expect(page.Log(t)).
		To(gomega.And(gomega.ContainSubstring("invalid_client"), gomega.Not(gomega.ContainSubstring(issuer.ClientSecret))))
}

func local(t *testing.T, s *stage) {
	web := s.team(t, "dev-laptop")
	page := harness.Command{Kubeconfig: s.Kubeconfig}.StartPage(t, harness.FreeAddress(t))
	owner := newVisitor(t, page.URL)
	owner.get("/").want(http.StatusUnauthorized, "Open the link from your terminal")
	owner.get("/?token=wrong").want(http.StatusUnauthorized)
	opened := owner.get(strings.TrimPrefix(page.Link, page.URL)).want(http.StatusOK, "dev-laptop")
	gomega.NewWithT(t).Expect(opened.Request.URL.String()).To(gomega.Equal(page.URL + "/"))
	owner.get(strings.TrimPrefix(page.Link, page.URL), "Host", "rebound.example").want(http.StatusForbidden, "for this machine only")
	owner.get("/savings").want(http.StatusOK, "Savings are not set up")
	owner.post("/namespaces/dev-laptop/wake", nil).want(http.StatusOK)
	s.AwaitReplicas(t, web, 2)

	sent := owner.stream("/")
	harness.Eventually(t, func() error { return has(sent(), "dev-laptop") })
	if state := page.Stop(); !state.Success() {
		t.Errorf("with a page open, it ended with %s", state)
	}
}

func localWithEdit(t *testing.T, s *stage) {
	web := s.team(t, "dev-edit")
	// The controller manager would fold these into edit.
	for _, role := range []string{"system:aggregate-to-view", "system:aggregate-to-edit", "turndown-override-edit"} {
		s.Create(t, binding("dev-edit", role, "User", "hana"))
	}
	command := harness.Command{Kubeconfig: s.KubeconfigFor(t, s.AsUser("hana"))}
	command.Run(t, "ui", "--listen="+harness.FreeAddress(t)).Want(t, 1, "name your namespace with -n")
	page := command.StartPage(t, harness.FreeAddress(t), "-n", "dev-edit")
	hana := newVisitor(t, page.URL)
	hana.await(strings.TrimPrefix(page.Link, page.URL), "hana", "dev-edit", "Outside working hours", "1 to 1 of 1")
	hana.post("/namespaces/dev-edit/wake", url.Values{"for": {"change"}}).want(http.StatusOK, "You keep dev-edit awake")
	s.AwaitReplicas(t, web, 2)
	hana.await("/namespaces/dev-edit", "Waking Kept awake by you", "The week ahead")
	hana.await("/schedules/nights", "No problem of yours is on record")
}

func TestWrongFlagsAreRefused(t *testing.T) {
	oidc := "--auth=oidc --oidc-client-id=a --oidc-client-secret-file=" + t.TempDir() + "/absent "
	for flags, message := range map[string]string{
		"--listen=:8787":                     "only on loopback",
		"--auth=proxy --listen=0.0.0.0:8787": "only on loopback",
		"--auth=none":                        "local, oidc or proxy",
		"--auth=oidc":                        "needs --public-url",
		"--public-url=https://a.example":     "add --auth oidc",
		"--cluster-name=../a":                "--cluster-name",
		oidc + "--public-url=a.example --oidc-issuer=https://b.example":         "want a scheme",
		oidc + "--public-url=https://a.example --oidc-issuer=http://b.example":  "must be an https URL",
		oidc + "--public-url=https://a.example --oidc-issuer=https://b.example": "missing or empty",
	} {
		harness.Turndown(t, append([]string{"ui"}, strings.Fields(flags)...)...).Want(t, 2, message)
	}
}
