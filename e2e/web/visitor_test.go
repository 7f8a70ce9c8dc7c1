// Package web tests turndown ui. make test plays the browser with an HTTP client, and make test-services uses Chromium.
package web

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// A visitor is a browser without scripts.
type visitor struct {
	t      *testing.T
	base   string
	client *http.Client
	header http.Header
}

func newVisitor(t *testing.T, base string) *visitor {
	jar, err := cookiejar.New(nil)
	harness.Check(t, err)
	return &visitor{t, base, &http.Client{Jar: jar}, http.Header{}}
}

// behindProxy is a visitor whom a proxy has signed in.
func behindProxy(t *testing.T, page *harness.Page, name string, groups ...string) *visitor {
	v := newVisitor(t, page.URL)
	v.header.Set("X-Forwarded-Email", name)
	v.header.Set("X-Forwarded-Groups", strings.Join(groups, ","))
	return v
}

type answer struct {
	*http.Response
	t    *testing.T
	html string
}

// send takes headers as pairs of a name and a value.
func (v *visitor) send(method, path, body string, headers ...string) *http.Response {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, strings.NewReader(body))
	harness.Check(v.t, err)
	request.Header = v.header.Clone()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := v.client.Do(request)
	harness.Check(v.t, err)
	return response
}

func (v *visitor) read(response *http.Response) answer {
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	harness.Check(v.t, err)
	return answer{response, v.t, string(body)}
}

func (v *visitor) get(path string, headers ...string) answer {
	v.t.Helper()
	return v.read(v.send(http.MethodGet, path, "", headers...))
}

func (v *visitor) post(path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	return v.read(v.send(http.MethodPost, path, form.Encode(),
		append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...))
}

// await asks for a page until it has the texts.
func (v *visitor) await(path string, texts ...string) (last answer) {
	v.t.Helper()
	harness.Eventually(v.t, func() error {
		last = v.get(path)
		return has(last.text(), texts...)
	})
	return last
}

// stream opens a page's stream, and returns a function that gives all that it has sent so far.
func (v *visitor) stream(path string) (sent func() string) {
	response := v.send(http.MethodGet, path, "", "Accept", "text/event-stream")
	v.t.Cleanup(func() { _ = response.Body.Close() })
	var mu sync.Mutex
	var all strings.Builder
	go func() {
		for lines := bufio.NewReader(response.Body); ; {
			line, err := lines.ReadString('\n')
			mu.Lock()
			all.WriteString(line)
			mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return all.String()
	}
}

var tag = regexp.MustCompile(`<[^>]*>`)

// text is what a reader would see, in one line.
func (a answer) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(a.html, " "))), " ")
}

func has(all string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(all, text) {
			return fmt.Errorf("no %q in: %s", text, all)
		}
	}
	return nil
}

func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("%s: status %d, want %d: %s", a.Request.URL, a.StatusCode, status, a.text())
	}
	harness.Check(a.t, has(a.text(), texts...))
	return a
}

// lacks looks at the markup too.
func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.html, text) {
			a.t.Fatalf("%s has %q: %s", a.Request.URL, text, a.html)
		}
	}
	return a
}

func binding(namespace, role, kind, subject string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: role + "-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: kind, Name: subject}},
	}
}

// roles lets the group admins do everything, and has the role viewer, which only sees.
const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: admins}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: Group, name: admins}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: viewer}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]
`

type issuer struct{ *mockoidc.MockOIDC }

func startIssuer(t *testing.T) issuer {
	server, err := mockoidc.Run()
	harness.Check(t, err)
	t.Cleanup(func() { _ = server.Server.Close() })
	return issuer{server}
}

// flags sign a page in with the issuer. The secret's file ends as echo would leave it.
func (i issuer) flags(t *testing.T, publicURL string) []string {
	dir := t.TempDir()
	harness.WriteFiles(t, dir, harness.Files{"secret": i.ClientSecret + "\n"})
	return []string{
		"--auth=oidc", "--public-url=" + publicURL, "--oidc-issuer=" + i.Issuer(), "--oidc-client-id=" + i.ClientID,
		"--oidc-client-secret-file=" + dir + "/secret",
	}
}

// next is who signs in next.
func (i issuer) next(email string, groups ...string) {
	i.QueueUser(&mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true, Groups: groups})
}
