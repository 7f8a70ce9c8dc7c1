package signin

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestClaimsBecomeAUser(t *testing.T) {
	email := Claims{Username: "email", Groups: "groups"}
	user := func(name string, groups ...string) *Identity {
		return &Identity{Name: name, Groups: append(groups, "system:authenticated")}
	}
	// The prefixes follow the API server's --oidc-username-prefix. No user means a refusal.
	for name, test := range map[string]struct {
		claims Claims
		token  string
		want   *Identity
	}{
		"an address":            {email, `{"email": "ann@a.test", "groups": ["qa", "dev", "qa"]}`, user("ann@a.test", "dev", "qa")},
		"a lone group":          {email, `{"email": "ann@a.test", "email_verified": true, "groups": "qa"}`, user("ann@a.test", "qa")},
		"an unverified address": {email, `{"email": "ann@a.test", "email_verified": false}`, nil},
		"no name":               {email, `{"sub": "7"}`, nil},
		"a reserved name":       {email, `{"email": "system:admin"}`, nil},
		"a reserved group":      {email, `{"email": "ann@a.test", "groups": ["system:masters", ""]}`, user("ann@a.test")},
		"another claim":         {Claims{Username: "sub"}, `{"sub": "7", "email_verified": false}`, user("https://id.test#7")},
		"no prefix":             {Claims{Username: "sub", UsernamePrefix: "-"}, `{"sub": "7"}`, user("7")},
		"prefixes": {
			Claims{Username: "email", UsernamePrefix: "u:", Groups: "roles", GroupsPrefix: "g:"},
			`{"email": "ann@a.test", "roles": ["qa"], "groups": ["dev"]}`, user("u:ann@a.test", "g:qa"),
		},
		"extra claims": {
			Claims{Username: "email", Extra: []string{"oid", "tid"}}, `{"email": "ann@a.test", "oid": "42"}`,
			&Identity{Name: "ann@a.test", Groups: []string{"system:authenticated"}, Extra: map[string][]string{"oid": {"42"}}},
		},
		"too many groups for Entra ID": {
			email, `{"email": "ann@a.test", "_claim_names": {"groups": "src1"}}`,
			&Identity{Name: "ann@a.test", Groups: []string{"system:authenticated"}, GroupsOmitted: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var claims token
			g.Expect(json.Unmarshal([]byte(test.token), &claims)).To(Succeed())
			got, refusal := test.claims.identify("https://id.test", claims)
			g.Expect(got).To(Equal(test.want))
			g.Expect(refusal != nil).To(Equal(test.want == nil))
		})
	}
}

// browser has the cookies that it was given, by name. It lets none expire, so the page must.
type browser map[string]*http.Cookie

func (b browser) send(method, path string, serve http.HandlerFunc) {
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Sec-Fetch-Mode", "cors") // only a visit is sent on to the issuer
	for _, cookie := range b {
		request.AddCookie(cookie)
	}
	serve(response, request)
	for _, cookie := range response.Result().Cookies() {
		b[cookie.Name] = cookie
		if cookie.MaxAge < 0 {
			delete(b, cookie.Name)
		}
	}
}

// store seals a session of eight hours, and returns the groups that it made up.
func (b browser) store(page *OIDC, cookie string, groups int) (names []string, err error) {
	for range groups {
		names = append(names, rand.Text())
	}
	b.send(http.MethodGet, "/", func(w http.ResponseWriter, r *http.Request) {
		err = put(page.jar, w, r, cookie, Identity{Name: "ann", Groups: names, Expires: time.Now().Add(8 * time.Hour)}, 8*time.Hour)
	})
	return names, err
}

func (b browser) ask(page *OIDC, method, path string) (who *Identity) {
	b.send(method, path, func(w http.ResponseWriter, r *http.Request) { who, _ = page.Admit(w, r) })
	return who
}

func newPage(g Gomega, secret, path string) *OIDC {
	page, err := NewOIDC(OIDCOptions{ClientSecret: secret, PublicURL: &url.URL{Scheme: "https", Host: "page.test", Path: path}})
	g.Expect(err).NotTo(HaveOccurred())
	return page
}

func TestWhereAndHowLongASessionHolds(t *testing.T) {
	for name, test := range map[string]struct {
		cookie, secret, path string
		after                time.Duration
		signOut, want        bool
	}{
		"another replica":     {cookie: sessionCookie, secret: "old", want: true},
		"its last second":     {cookie: sessionCookie, secret: "old", after: 8*time.Hour - time.Second, want: true},
		"its end":             {cookie: sessionCookie, secret: "old", after: 8 * time.Hour},
		"a sign-out":          {cookie: sessionCookie, secret: "old", signOut: true},
		"a new secret":        {cookie: sessionCookie, secret: "new"},
		"another page":        {cookie: sessionCookie, secret: "old", path: "/staging"},
		"a sign-in under way": {cookie: attemptCookie("state"), secret: "old"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, b := NewWithT(t), browser{}
				g.Expect(b.store(newPage(g, "old", ""), test.cookie, 400)).Error().NotTo(HaveOccurred())
				time.Sleep(test.after)
				page := newPage(g, test.secret, test.path)
				if test.signOut {
					b.ask(page, http.MethodPost, SignOutPath)
					g.Expect(b).To(BeEmpty())
				}
				g.Expect(b.ask(page, http.MethodGet, "/") != nil).To(Equal(test.want))
			})
		})
	}
}

func TestSessionsFitABrowsersCookies(t *testing.T) {
	g, b := NewWithT(t), browser{}
	page := newPage(g, "secret", "")
	// The short session comes last, since what is left of the long one must not spoil it.
	for _, count := range []int{400, 1} {
		groups, err := b.store(page, sessionCookie, count)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(b.ask(page, http.MethodGet, "/")).To(HaveField("Groups", groups))
		for name, cookie := range b {
			g.Expect(name).To(HavePrefix("__Host-"))
			g.Expect(len(cookie.String())).To(BeNumerically("<=", 4096), "RFC 6265 promises no more")
			g.Expect(cookie.String()).To(HaveSuffix("; Path=/; Max-Age=28800; HttpOnly; Secure; SameSite=Lax"))
		}
	}
	for _, cookie := range b {
		cookie.Value = cookie.Value[:len(cookie.Value)-4]
	}
	g.Expect(b.ask(page, http.MethodGet, "/")).To(BeNil(), "a cookie that was cut short")
	_, err := b.store(page, sessionCookie, 2000)
	g.Expect(err).To(MatchError(errTooLarge))
}

func TestWhomAProxyNames(t *testing.T) {
	const email, user, groups = "X-Forwarded-Email", "X-Forwarded-User", "X-Forwarded-Groups"
	for name, test := range map[string]struct {
		from   string
		header http.Header
		want   string
	}{
		"the address first": {"127.0.0.1:1", http.Header{email: {"ann@a.test"}, user: {"7"}}, "ann@a.test system:authenticated"},
		"else the user":     {"[::1]:1", http.Header{user: {"7"}, groups: {"qa, dev", "system:masters"}}, "7 dev qa system:authenticated"},
		"nobody":            {"127.0.0.1:1", http.Header{groups: {"qa"}}, ""},
		"two names":         {"127.0.0.1:1", http.Header{email: {"ann@a.test", "bob@a.test"}}, ""},
		"a reserved name":   {"127.0.0.1:1", http.Header{user: {"system:admin"}}, ""},
		"not on loopback":   {"192.0.2.1:1", http.Header{email: {"ann@a.test"}}, ""},
	} {
		var got []string
		if who, _ := (Proxy{}).Admit(nil, &http.Request{RemoteAddr: test.from, Header: test.header}); who != nil {
			got = slices.Insert(who.Groups, 0, who.Name)
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(test.want), name)
	}
}

func TestASignInReturnsOnlyToThisSite(t *testing.T) {
	for target, want := range map[string]string{
		"/namespaces/dev?page=2": "/namespaces/dev?page=2", "": "/", "https://other.test/a": "/", "//other.test": "/", `/\other.test`: "/",
	} {
		NewWithT(t).Expect(LocalPath(target)).To(Equal(want), target)
	}
}
