package gitrepo_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

func open(t *testing.T, url, authDir string) *gitrepo.Remote {
	t.Helper()
	remote, err := gitrepo.Open(url, authDir)
	harness.Check(t, err)
	return remote
}

func dirWith(t *testing.T, files harness.Files) string {
	t.Helper()
	dir := t.TempDir()
	harness.WriteFiles(t, dir, files)
	return dir
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got error %v, want one with %q", err, text)
		}
	}
}

// serveHTTPS serves a repository to the requests that allow accepts. Like a
// careless server, it quotes the credentials that it refuses.
func serveHTTPS(t *testing.T, repo *harness.Repo, allow func(*http.Request) bool) (url, ca string) {
	t.Helper()
	backend := repo.Handler(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allow(r) {
			user, password, _ := r.BasicAuth()
			http.Error(w, "refused "+r.Header.Get("Authorization")+" "+user+":"+password, http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/config.git", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func newSSHKey(t *testing.T) (ed25519.PrivateKey, ssh.Signer) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	harness.Check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	harness.Check(t, err)
	return key, signer
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serveSSH serves a repository with git's own programs, and returns the files
// of an auth directory for it. known_hosts has only one of the server's two keys.
func serveSSH(t *testing.T, repo *harness.Repo) (url string, auth harness.Files) {
	t.Helper()
	userKey, user := newSSHKey(t)
	_, host := newSSHKey(t)
	preferredKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	preferred, err := ssh.NewSignerFromKey(preferredKey)
	harness.Check(t, err)
	server := &sshserver.Server{
		HostSigners: []sshserver.Signer{preferred, host},
		PublicKeyHandler: func(_ sshserver.Context, key sshserver.PublicKey) bool {
			return sshserver.KeysEqual(key, user.PublicKey())
		},
		Handler: func(session sshserver.Session) { runGit(session, repo.URL) },
	}
	listener := listen(t)
	go func() { _ = server.Serve(listener) }()
	identity, err := ssh.MarshalPrivateKeyWithPassphrase(userKey, "", []byte("open sesame"))
	harness.Check(t, err)
	return "ssh://git@" + listener.Addr().String() + "/config.git", harness.Files{
		"identity": string(pem.EncodeToMemory(identity)), "password": "open sesame\n",
		"known_hosts": knownhosts.Line([]string{listener.Addr().String()}, host.PublicKey()) + "\r\n",
	}
}

func runGit(session sshserver.Session, dir string) {
	git := exec.CommandContext(session.Context(), "git", strings.TrimPrefix(session.Command()[0], "git-"), dir)
	git.Stdout, git.Stderr = session, session.Stderr()
	input, err := git.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(input, session)
			_ = input.Close()
		}()
		err = git.Run()
	}
	if err != nil {
		_ = session.Exit(1)
	}
}

// transports are the ways to reach a repository.
var transports = map[string]func(*testing.T, *harness.Repo) *gitrepo.Remote{
	"path": func(t *testing.T, repo *harness.Repo) *gitrepo.Remote { return open(t, repo.URL, "") },
	"http": func(t *testing.T, repo *harness.Repo) *gitrepo.Remote { return open(t, repo.Serve(t), "") },
	"ssh": func(t *testing.T, repo *harness.Repo) *gitrepo.Remote {
		url, auth := serveSSH(t, repo)
		return open(t, url, dirWith(t, auth))
	},
}

func forEachTransport(t *testing.T, test func(*testing.T, *harness.Repo, *gitrepo.Remote)) {
	t.Helper()
	for name, connect := range transports {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := harness.NewRepo(t)
			test(t, repo, connect(t, repo))
		})
	}
}

func fetchTip(t *testing.T, remote *gitrepo.Remote, branch string) (*gitrepo.Snapshot, error) {
	t.Helper()
	revision, err := remote.Tip(t.Context(), branch)
	if err != nil {
		return nil, err
	}
	snapshot, err := remote.Fetch(t.Context(), revision)
	if err == nil {
		t.Cleanup(snapshot.Close)
	}
	return snapshot, err
}

func wantFiles(t *testing.T, remote *gitrepo.Remote, branch string, want harness.Files) {
	t.Helper()
	snapshot, err := fetchTip(t, remote, branch)
	harness.Check(t, err)
	for name, content := range want {
		if got, err := snapshot.ReadFile(name); err != nil || string(got) != content {
			t.Fatalf("%s: got %.80q, %v; want %.80q", name, got, err, content)
		}
	}
}

func writing(files map[string][]byte) func(*gitrepo.Snapshot) (gitrepo.Change, error) {
	return func(*gitrepo.Snapshot) (gitrepo.Change, error) {
		return gitrepo.Change{Message: "Test", Files: files}, nil
	}
}
