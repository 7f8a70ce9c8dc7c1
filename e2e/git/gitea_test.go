//go:build services

package git_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/gitea"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const giteaRepo = "/repos/" + gitea.Repo

const sshSettings = `START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %s
SSH_SERVER_HOST_KEYS = host-key
`

type giteaWithSSH struct {
	*gitea.Server
	sshURL, knownHosts string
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

func startGitea(t *testing.T) *giteaWithSSH {
	t.Helper()
	address := harness.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	harness.Check(t, err)
	hostKey, hostPublic := newKeyFile(t)
	server := gitea.Start(t, gitea.Options{Server: fmt.Sprintf(sshSettings, port), Files: harness.Files{"data/host-key": hostKey}})
	return &giteaWithSSH{server, "ssh://git@" + address, knownhosts.Line([]string{address}, hostPublic)}
}

func (g *giteaWithSSH) awaitReport(t *testing.T, path, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		content, err := g.Call(t, http.MethodGet, giteaRepo+"/raw/"+path+"?ref="+harness.StatusBranch, "")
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
	const path = "/" + gitea.Repo + ".git"
	repo := harness.NewRepo(t)
	basic := base64.StdEncoding.EncodeToString([]byte(gitea.User + ":" + gitea.Password))
	repo.Git(t, "config", "http.extraHeader", "Authorization: Basic "+basic)
	repo.Git(t, "remote", "set-url", "origin", g.URL+path)
	first := repo.Push(t, nil)

	// It polls only once by itself, so each later poll is Gitea's doing.
	hook := harness.FreeAddress(t)
	auth := dirWith(t, harness.Files{"password": g.NewToken(t, "first"), "webhookSecret": "shared"})
	controller := env.StartController(t, "--git-url", g.URL+path, "--git-auth-dir", auth, "--git-interval", "1h", "--webhook-addr", hook)
	g.awaitReport(t, statusFile, first)
	g.Must(t, http.MethodPost, giteaRepo+"/hooks", `{"type": "gitea", "active": true, "events": ["push"], "branch_filter": "main",
		"config": {"url": "http://`+hook+`/hook", "content_type": "json", "secret": "shared"}}`)
	repo.Push(t, file(t, "nights.yaml", harness.Schedule("nights", harness.Open(), "dev")))
	pushed := time.Now()
	env.AwaitReplicas(t, web, 0)
	t.Logf("from the push to the first write: %s", time.Since(pushed))
	g.awaitReport(t, statusFile, "phase: Asleep")

	g.Must(t, http.MethodDelete, "/users/"+gitea.User+"/tokens/first", "")
	repo.ForcePush(t, nil, "nights.yaml")
	controller.AwaitLog(t, "missing, wrong or expired")
	harness.Check(t, env.HasReplicas(t, web, 0))

	g.Must(t, http.MethodPost, giteaRepo+"/branch_protections", `{"rule_name": "turndown/status", "enable_push": false}`)
	harness.WriteFiles(t, auth, harness.Files{"password": g.NewToken(t, "second")})
	last := repo.ForcePush(t, nil)
	env.AwaitReplicas(t, web, 2)
	controller.AwaitLog(t, "Not allowed to push to protected branch")
	g.Must(t, http.MethodDelete, giteaRepo+"/branch_protections/turndown%2Fstatus", "")
	g.awaitReport(t, statusFile, "revision: "+last)
	controller.Kill()

	identity, public := newKeyFile(t)
	g.Must(t, http.MethodPost, giteaRepo+"/keys", fmt.Sprintf(`{"title": "turndown", "read_only": false, "key": %q}`, ssh.MarshalAuthorizedKey(public)))
	overSSH := func(knownHosts string) harness.Result {
		return env.RunOnce(t, "--git-url", g.sshURL+path, "--cluster-name", "ssh", "--git-auth-dir", dirWith(t, harness.Files{"identity": identity, "known_hosts": knownHosts}))
	}
	overSSH(knownhosts.Line([]string{strings.TrimPrefix(g.sshURL, "ssh://git@")}, public)).Want(t, 1, "does not list the host key")
	overSSH(g.knownHosts).Want(t, 0)
	g.awaitReport(t, "README.md", "[ssh](ssh/README.md)")
}
