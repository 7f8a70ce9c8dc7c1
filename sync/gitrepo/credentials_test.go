package gitrepo_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

var readme = harness.Files{"README.md": "Schedules for this cluster.\n"}

func hasPassword(r *http.Request, want string) bool {
	_, password, _ := r.BasicAuth()
	return password == want
}

func TestHTTPSCredentials(t *testing.T) {
	url, ca := serveHTTPS(t, harness.NewRepo(t), func(r *http.Request) bool {
		return hasPassword(r, "s3cr/t") || r.Header.Get("Authorization") == "Bearer t0ken"
	})
	for name, test := range map[string]struct {
		userinfo string
		files    harness.Files
	}{
		"basic":                       {"", harness.Files{"username": "bot", "password": "s3cr/t", "ca.crt": ca}},
		"as saved on Windows":         {"", harness.Files{"username": "\ufeffbot\r\n", "password": "\ufeffs3cr/t\r\n", "ca.crt": strings.ReplaceAll(ca, "\n", "\r\n")}},
		"a token with no user name":   {"", harness.Files{"password": "s3cr/t\n", "caFile": ca}},
		"bearer":                      {"", harness.Files{"bearerToken": "t0ken\n", "ca.crt": ca}},
		"in the URL":                  {"bot:s3cr%2Ft@", harness.Files{"ca.crt": ca}},
		"files come before the URL's": {"bot:old@", harness.Files{"password": "s3cr/t", "ca.crt": ca}},
	} {
		t.Run(name, func(t *testing.T) {
			remote := open(t, strings.Replace(url, "://", "://"+test.userinfo, 1), dirWith(t, test.files))
			wantFiles(t, remote, "main", readme)
			harness.Check(t, remote.CanPush(t.Context()))
			if remote.String() != url {
				t.Errorf("its name is %s", remote)
			}
		})
	}
	_, err := open(t, url, dirWith(t, harness.Files{"password": "s3cr/t"})).Tip(t.Context(), "main")
	wantError(t, err, "certificate")
	_, err = open(t, url, dirWith(t, harness.Files{"ca.crt": "nonsense"})).Tip(t.Context(), "main")
	wantError(t, err, "ca.crt holds no PEM certificate")
	_, err = open(t, url, t.TempDir()+"/typo").Tip(t.Context(), "main")
	wantError(t, err, "reading the auth directory")
}

func TestAnExpiredTokenIsNamedAndItsSuccessorIsRead(t *testing.T) {
	var valid atomic.Value
	valid.Store("first")
	url, ca := serveHTTPS(t, harness.NewRepo(t), func(r *http.Request) bool { return hasPassword(r, fmt.Sprint(valid.Load())) })
	dir := dirWith(t, harness.Files{"password": "first", "ca.crt": ca})
	remote := open(t, url, dir)
	wantFiles(t, remote, "main", readme)

	valid.Store("second")
	_, err := remote.Tip(t.Context(), "main")
	wantError(t, err, "missing, wrong or expired")

	harness.WriteFiles(t, dir, harness.Files{"password": "second"})
	wantFiles(t, remote, "main", readme)
}

func TestNoErrorShowsASecret(t *testing.T) {
	const secret = "hunter2hunter2"
	url, ca := serveHTTPS(t, harness.NewRepo(t), func(*http.Request) bool { return false })
	host := strings.TrimPrefix(url, "https://")
	for name, test := range map[string]struct {
		url   string
		files harness.Files
	}{
		"password":           {url, harness.Files{"username": "bot", "password": secret}},
		"bearer token":       {url, harness.Files{"bearerToken": secret}},
		"two lines":          {url, harness.Files{"bearerToken": secret + "\n" + secret}},
		"password in a URL":  {"https://bot:" + secret + "@" + host, harness.Files{}},
		"token in a URL":     {"https://" + secret + "@" + host, harness.Files{}},
		"unescaped slash":    {"https://bot:1/" + secret + "@" + host, harness.Files{}},
		"unescaped percent":  {"https://bot:" + secret + "%@" + host, harness.Files{}},
		"query":              {url + "?private_token=" + secret, harness.Files{}},
		"no scheme":          {"bot:" + secret + "@" + host, harness.Files{}},
		"no scheme, no port": {secret + "@127.0.0.1/config.git", harness.Files{}},
		"space before":       {" https://bot:" + secret + "@" + host, harness.Files{}},
		"one slash":          {"https:/bot:" + secret + "@" + host, harness.Files{}},
		"misspelt scheme":    {"htps://bot:" + secret + "@" + host, harness.Files{}},
		"bad identity":       {"ssh://" + host, harness.Files{"identity": secret, "known_hosts": "#"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.files["ca.crt"] = ca
			remote, err := gitrepo.Open(test.url, dirWith(t, test.files))
			if err == nil {
				_, err = remote.Tip(t.Context(), "main")
			}
			if err == nil {
				t.Fatal("no error")
			}
			for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte("bot:" + secret))} {
				if strings.Contains(err.Error(), form) {
					t.Errorf("the error shows it: %v", err)
				}
			}
		})
	}
}

func TestSSHNeedsTheRightKeys(t *testing.T) {
	url, auth := serveSSH(t, harness.NewRepo(t))
	address, _, _ := strings.Cut(strings.TrimPrefix(url, "ssh://git@"), "/")
	otherKey, other := newSSHKey(t)
	otherIdentity, err := ssh.MarshalPrivateKey(otherKey, "")
	harness.Check(t, err)
	for name, test := range map[string]struct{ file, content, want string }{
		"no known_hosts":   {"known_hosts", "", "SSH needs the files identity and known_hosts"},
		"wrong host key":   {"known_hosts", knownhosts.Line([]string{address}, other.PublicKey()), "does not list the host key SHA256:"},
		"another host":     {"known_hosts", knownhosts.Line([]string{"git.invalid"}, other.PublicKey()), "does not list the host key SHA256:"},
		"wrong passphrase": {"password", "guess", "not its passphrase"},
		"unknown user key": {"identity", string(pem.EncodeToMemory(otherIdentity)), "unable to authenticate"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := dirWith(t, auth)
			harness.WriteFiles(t, dir, harness.Files{test.file: test.content})
			_, err := open(t, url, dir).Tip(t.Context(), "main")
			wantError(t, err, test.want)
		})
	}
}

func TestGitHubAppTokensAreKeptUntilTheyExpire(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Check(t, err)
	var issued atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims := &jwt.RegisteredClaims{}
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), claims, func(*jwt.Token) (any, error) { return &key.PublicKey, nil })
		if err != nil || claims.Issuer != "12" || r.Method != http.MethodPost || r.URL.Path != "/api/v3/app/installations/34/access_tokens" {
			http.Error(w, "bad credentials", http.StatusUnauthorized)
			return
		}
		// The first is about to expire.
		number := issued.Add(1)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": "ghs_%d", "expires_at": %q}`, number, time.Now().Add(time.Duration(number-1)*time.Hour).Format(time.RFC3339))
	}))
	defer api.Close()
	url, ca := serveHTTPS(t, harness.NewRepo(t), func(r *http.Request) bool { return hasPassword(r, fmt.Sprint("ghs_", issued.Load())) })
	dir := dirWith(t, harness.Files{
		"githubAppID": "12\n", "githubAppInstallationID": "34\n", "githubAppBaseURL": api.URL + "/api/v3/", "ca.crt": ca,
		"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	remote := open(t, url, dir)
	wantFiles(t, remote, "main", readme)
	wantFiles(t, remote, "main", readme)
	if issued.Load() != 2 {
		t.Errorf("%d tokens were issued, want 2", issued.Load())
	}
	harness.WriteFiles(t, dir, harness.Files{"githubAppID": "13"})
	_, err = remote.Tip(t.Context(), "main")
	wantError(t, err, "GitHub App", "401")
}
