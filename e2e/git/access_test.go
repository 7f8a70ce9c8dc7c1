package git_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

func dirWith(t *testing.T, files harness.Files) string {
	t.Helper()
	dir := t.TempDir()
	harness.WriteFiles(t, dir, files)
	return dir
}

func newSigner(t *testing.T) ssh.Signer {
	t.Helper()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	harness.Check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	harness.Check(t, err)
	return signer
}

// signTip replaces the branch's last commit with a signed one.
func signTip(t *testing.T, repo *harness.Repo, signer ssh.Signer) string {
	t.Helper()
	commit := repo.Git(t, "cat-file", "commit", "HEAD") + "\n"
	signature, err := sshsig.Sign(strings.NewReader(commit), signer, sshsig.HashSHA512, "git")
	harness.Check(t, err)
	header := "\ngpgsig " + strings.ReplaceAll(strings.TrimSpace(string(sshsig.Armor(signature))), "\n", "\n ")
	signed := repo.Git(t, "hash-object", "-w", "-t", "commit", dirWith(t, harness.Files{"commit": strings.Replace(commit, "\n\n", header+"\n\n", 1)})+"/commit")
	repo.Git(t, "push", "--force", "origin", signed+":refs/heads/main")
	return signed
}

func testSigned(t *testing.T, f *fixture) {
	trusted, newcomer := newSigner(t), newSigner(t)
	keys := dirWith(t, harness.Files{"trusted.sshpub": string(ssh.MarshalAuthorizedKey(trusted.PublicKey()))})
	schedule := harness.Schedule("signed", harness.Closed(), "signed")
	unsigned := f.repo.Push(t, file(t, "a.yaml", schedule))
	f.StartController(t, flags(f.repo.URL, "--git-verify-dir", keys)...)
	f.awaitRevision(t, "refusedRevision", unsigned, "stage: verify", "the commit is not signed")
	signed := signTip(t, f.repo, newcomer)
	f.awaitRevision(t, "refusedRevision", signed, "which is not trusted")
	if f.exists(t, schedule) {
		t.Error("an untrusted commit was applied")
	}

	harness.WriteFiles(t, keys, harness.Files{"newcomer.sshpub": string(ssh.MarshalAuthorizedKey(newcomer.PublicKey()))})
	f.awaitRevision(t, "revision", signed, "name: signed")
}

func testWebhook(t *testing.T, f *fixture) {
	auth := dirWith(t, harness.Files{"webhookSecret": "shared\n"})
	start := func() (*harness.Controller, string) {
		address := harness.FreeAddress(t)
		return f.StartController(t, "--git-url", f.repo.URL, "--git-interval", "1h", "--git-auth-dir", auth, "--webhook-addr", address, "--leader-elect"), "http://" + address + "/hook"
	}
	_, leader := start()
	f.awaitStatus(t, "revision:")
	_, standby := start()

	for name, url := range map[string]string{"leader": leader, "standby": standby} {
		schedule := harness.Schedule(name, harness.Closed(), "hooked")
		f.repo.Push(t, file(t, name+".yaml", schedule))
		mac := hmac.New(sha256.New, []byte("shared"))
		mac.Write([]byte("{}"))
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
		harness.Check(t, err)
		request.Header.Set("X-GitHub-Event", "push")
		request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
		response, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		harness.Check(t, response.Body.Close())
		if response.StatusCode != http.StatusAccepted {
			t.Fatalf("the %s answered %s", name, response.Status)
		}
		f.Await(t, schedule, func() error { return nil })
	}
}

// testProxy uses a name that resolves nowhere, so only the proxy can reach the server.
func testProxy(t *testing.T, f *fixture) {
	const host, token = "git.invalid", "glpat-secret"
	public, key, err := ed25519.GenerateKey(rand.Reader)
	harness.Check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	harness.Check(t, err)
	backend := f.repo.Handler(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			http.Error(w, "not "+password, http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	defer server.Close()
	proxy := httptest.NewServer(tunnelTo(server.Listener.Addr().String()))
	defer proxy.Close()

	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	command := harness.Command{Kubeconfig: f.KubeconfigFor(t, f.ControllerConfig(t)), Env: []string{"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=localhost"}}
	result := command.Run(t, "run", "--once", "--leader-elect=false", "--metrics-addr=0", "--health-addr=0",
		"--git-url", "https://bot:expired-secret@"+host+"/config.git", "--git-auth-dir", dirWith(t, harness.Files{"ca.crt": ca}),
		"--report-auth-dir", dirWith(t, harness.Files{"ca.crt": ca, "password": token})).Want(t, 1, "missing, wrong or expired")
	report := f.awaitStatus(t, "stage: fetch", "missing, wrong or expired", "url: https://"+host+"/config.git")
	if all := result.Stdout + result.Stderr + report; strings.Contains(all, "-secret") {
		t.Errorf("a secret shows in\n%s", all)
	}
}

// tunnelTo is a proxy that connects every client to one address.
func tunnelTo(address string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = server.Close() }()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	})
}
