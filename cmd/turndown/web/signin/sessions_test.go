package signin

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"
)

func newPage(g Gomega, cluster client.Client, secret, path string) *OIDC {
	public := &url.URL{Scheme: "https", Host: "page.test", Path: path}
	page, err := NewOIDC(OIDCOptions{ClientSecret: secret, PublicURL: public, Cluster: cluster, Namespace: "turndown"})
	g.Expect(err).NotTo(HaveOccurred())
	return page
}

// ask sends a token as a client that never drops its cookie.
func ask(page *OIDC, token, method, path string) *Identity {
	request := httptest.NewRequest(method, path, nil)
	request.Header.Set("Sec-Fetch-Mode", "cors") // only a visit is sent on to the issuer
	request.AddCookie(&http.Cookie{Name: page.jar.prefix + sessionCookie, Value: token})
	who, _ := page.Admit(httptest.NewRecorder(), request)
	return who
}

func TestWhereAndHowLongASessionHolds(t *testing.T) {
	for name, test := range map[string]struct {
		secret, path  string
		after         time.Duration
		signOut, want bool
	}{
		"another replica": {secret: "old", want: true},
		"its last second": {secret: "old", after: 8*time.Hour - time.Second, want: true},
		"its end":         {secret: "old", after: 8 * time.Hour},
		"a sign-out":      {secret: "old", signOut: true},
		"a new secret":    {secret: "new"},
		"another page":    {secret: "old", path: "/staging"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, cluster := NewWithT(t), fake.NewFakeClient()
				first := newPage(g, cluster, "old", "")
				token, err := first.sessions.begin(t.Context(), Identity{Name: "ann"}, 8*time.Hour)
				g.Expect(err).NotTo(HaveOccurred())
				time.Sleep(test.after)
				if test.signOut {
					ask(first, token, http.MethodPost, SignOutPath)
				}
				g.Expect(ask(newPage(g, cluster, test.secret, test.path), token, http.MethodGet, "/") != nil).To(Equal(test.want))
			})
		})
	}
}

func TestCookiesAreForThisHostAndNoScript(t *testing.T) {
	g, response := NewWithT(t), httptest.NewRecorder()
	newPage(g, nil, "secret", "").jar.set(response, sessionCookie, "token", 8*time.Hour)
	g.Expect(response.Header().Get("Set-Cookie")).
		To(And(HavePrefix("__Host-"), HaveSuffix("; Path=/; Max-Age=28800; HttpOnly; Secure; SameSite=Lax")))
}

func TestSessionsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cluster := NewWithT(t), fake.NewFakeClient()
		page := newPage(g, cluster, "secret", "")
		begin := func(name string, life time.Duration) string {
			time.Sleep(time.Second)
			token, err := page.sessions.begin(t.Context(), Identity{Name: name}, life)
			g.Expect(err).NotTo(HaveOccurred())
			return token
		}
		begin("gone", time.Second)
		other, oldest, second := begin("bob", time.Hour), begin("ann", time.Hour), begin("ann", time.Hour)
		for range maxSessionsPerUser - 1 {
			begin("ann", time.Hour)
		}
		var left coordinationv1.LeaseList
		g.Expect(cluster.List(t.Context(), &left)).To(Succeed())
		g.Expect(left.Items).To(HaveLen(maxSessionsPerUser + 1))
		for token, want := range map[string]bool{other: true, oldest: false, second: true} {
			g.Expect(ask(page, token, http.MethodGet, "/") != nil).To(Equal(want))
		}
	})
}

func TestAStoredSessionOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock starts when the session did
		g, lease := NewWithT(t), &coordinationv1.Lease{}
		stored, err := os.ReadFile("testdata/v1/session.yaml")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(yaml.UnmarshalStrict(stored, lease)).To(Succeed())
		who := ask(newPage(g, fake.NewFakeClient(lease), "secret", ""), "TOKEN", http.MethodGet, "/")
		g.Expect(who).To(Equal(&Identity{
			Name: "ann", Groups: []string{"qa"}, Extra: map[string][]string{"oid": {"42"}}, GroupsOmitted: true,
			Expires: time.Date(2000, time.January, 1, 8, 0, 0, 0, time.UTC),
		}))
	})
}
