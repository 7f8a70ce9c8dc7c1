//go:build services

package git_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	giteaUser, giteaPassword = "platform", "correct-horse-battery"
	giteaRepo                = "/repos/" + giteaUser + "/config"
	nobody                   = 65534
)

const giteaSettings = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]s
SSH_SERVER_HOST_KEYS = %[1]s/host-key
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
`

// gitea has one user, who has the private repository config.
type gitea struct {
	url, sshURL, knownHosts string
}

func newKeyFile(t *testing.T) (string, ssh.PublicKey) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	harness.Check(t, err)
	block, blockErr := ssh.MarshalPrivateKey(private, "")
	key, err := ssh.NewPublicKey(public)
	harness.Check(t, errors.Join(blockErr, err))
	return string(pem.EncodeToMemory(block)), key
}

func startGitea(t *testing.T) *gitea {
	t.Helper()
	dir, err := os.MkdirTemp("", "gitea-") // not t.TempDir, which only its owner may enter
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, os.RemoveAll(dir)) })
	web, shell := harness.FreeAddress(t), harness.FreeAddress(t)
	_, webPort, _ := net.SplitHostPort(web)
	_, shellPort, _ := net.SplitHostPort(shell)
	hostKey, hostPublic := newKeyFile(t)
	harness.WriteFiles(t, dir, harness.Files{"app.ini": fmt.Sprintf(giteaSettings, dir, webPort, shellPort), "host-key": hostKey})

	command := harness.Command{Path: harness.Tool(t, tools.Gitea), Dir: dir, Env: []string{"HOME=" + dir, "GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig")}}
	args := []string{"--config", filepath.Join(dir, "app.ini")}
	if os.Geteuid() == 0 { // Gitea must run as an ordinary user, who cannot read root's cache
		harness.Command{Path: "cp"}.Run(t, command.Path, dir).Want(t, 0)
		harness.Command{Path: "chown"}.Run(t, "-R", fmt.Sprint(nobody), dir).Want(t, 0)
		command.Path, command.Env = "setpriv", append(command.Env, "USER=nobody")
		args = append([]string{fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups", "--pdeathsig=keep", filepath.Join(dir, "gitea")}, args...)
	}
	g := &gitea{url: "http://" + web, sshURL: "ssh://git@" + shell, knownHosts: knownhosts.Line([]string{shell}, hostPublic)}
	command.Start(t, append(args, "web")...).AwaitURL(t, g.url+"/api/healthz")
	command.Run(t, append(args, "admin", "user", "create", "--username", giteaUser, "--password", giteaPassword,
		"--email", "platform@example.com", "--must-change-password=false")...).Want(t, 0)
	g.must(t, http.MethodPost, "/user/repos", `{"name": "config", "private": true, "default_branch": "main"}`)
	return g
}

func (g *gitea) call(t *testing.T, method, path, body string) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, g.url+"/api/v1"+path, strings.NewReader(body))
	harness.Check(t, err)
	request.SetBasicAuth(giteaUser, giteaPassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	reply, err := io.ReadAll(response.Body)
	harness.Check(t, errors.Join(err, response.Body.Close()))
	if response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, nil
}

func (g *gitea) must(t *testing.T, method, path, body string) []byte {
	t.Helper()
	reply, err := g.call(t, method, path, body)
	harness.Check(t, err)
	return reply
}

func (g *gitea) newToken(t *testing.T, name string) string {
	t.Helper()
	var token struct{ Sha1 string }
	harness.Check(t, json.Unmarshal(g.must(t, http.MethodPost, "/users/"+giteaUser+"/tokens", `{"name": "`+name+`", "scopes": ["write:repository"]}`), &token))
	return token.Sha1
}

func (g *gitea) awaitReport(t *testing.T, path, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		content, err := g.call(t, http.MethodGet, giteaRepo+"/raw/"+path+"?ref="+harness.StatusBranch, "")
		if err == nil && !bytes.Contains(content, []byte(text)) {
			err = fmt.Errorf("no %q in\n%s", text, content)
		}
		return err
	})
}

func TestServicesGitea(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	web := harness.Deployment("dev", "web", 2)
	env.Create(t, harness.Namespace("dev"), web)
	g := startGitea(t)
	const path = "/" + giteaUser + "/config.git"
	repo := harness.NewRepo(t)
	basic := base64.StdEncoding.EncodeToString([]byte(giteaUser + ":" + giteaPassword))
	repo.Git(t, "config", "http.extraHeader", "Authorization: Basic "+basic)
	repo.Git(t, "remote", "set-url", "origin", g.url+path)
	first := repo.Push(t, nil)

	// It polls only once by itself, so each later poll is Gitea's doing.
	hook := harness.FreeAddress(t)
	auth := dirWith(t, harness.Files{"password": g.newToken(t, "first"), "webhookSecret": "shared"})
	controller := env.StartController(t, "--git-url", g.url+path, "--git-auth-dir", auth, "--git-interval", "1h", "--webhook-addr", hook)
	g.awaitReport(t, statusFile, first)
	g.must(t, http.MethodPost, giteaRepo+"/hooks", `{"type": "gitea", "active": true, "events": ["push"], "branch_filter": "main",
		"config": {"url": "http://`+hook+`/hook", "content_type": "json", "secret": "shared"}}`)
	repo.Push(t, file(t, "nights.yaml", harness.Schedule("nights", harness.Open(), "dev")))
	pushed := time.Now()
	env.AwaitReplicas(t, web, 0)
	t.Logf("from the push to the first write: %s", time.Since(pushed))
	g.awaitReport(t, statusFile, "phase: Asleep")

	g.must(t, http.MethodDelete, "/users/"+giteaUser+"/tokens/first", "")
	repo.ForcePush(t, nil, "nights.yaml")
	controller.AwaitLog(t, "missing, wrong or expired")
	harness.Check(t, env.HasReplicas(t, web, 0))

	g.must(t, http.MethodPost, giteaRepo+"/branch_protections", `{"rule_name": "turndown/status", "enable_push": false}`)
	harness.WriteFiles(t, auth, harness.Files{"password": g.newToken(t, "second")})
	last := repo.ForcePush(t, nil)
	env.AwaitReplicas(t, web, 2)
	controller.AwaitLog(t, "Not allowed to push to protected branch")
	g.must(t, http.MethodDelete, giteaRepo+"/branch_protections/turndown%2Fstatus", "")
	g.awaitReport(t, statusFile, "revision: "+last)
	controller.Kill()

	identity, public := newKeyFile(t)
	g.must(t, http.MethodPost, giteaRepo+"/keys", fmt.Sprintf(`{"title": "turndown", "read_only": false, "key": %q}`, ssh.MarshalAuthorizedKey(public)))
	overSSH := func(knownHosts string) harness.Result {
		return env.RunOnce(t, "--git-url", g.sshURL+path, "--cluster-name", "ssh", "--git-auth-dir", dirWith(t, harness.Files{"identity": identity, "known_hosts": knownHosts}))
	}
	overSSH(knownhosts.Line([]string{strings.TrimPrefix(g.sshURL, "ssh://git@")}, public)).Want(t, 1, "does not list the host key")
	overSSH(g.knownHosts).Want(t, 0)
	g.awaitReport(t, "README.md", "[ssh](ssh/README.md)")
}
