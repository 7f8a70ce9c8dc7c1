// Package gitea runs a real Gitea on loopback, with one user who has one private repository.
package gitea

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// The user, and the repository as owner/name.
const (
	User     = "platform"
	Password = "correct-horse-battery"
	Repo     = User + "/config"
)

const nobody = "65534"

// settings ends in the section [server], for Options.Server.
const settings = `WORK_PATH = %[1]s
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
OFFLINE_MODE = true
`

// Options add to the server's configuration.
type Options struct {
	// Server has further lines of the section [server].
	Server string
	// Files are written into the server's folder.
	Files harness.Files
}

// Server is a running Gitea.
type Server struct {
	// URL has no path.
	URL string
}

// Start runs Gitea until the test ends.
func Start(t harness.T, options Options) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "gitea-") // not t.TempDir, which only its owner may enter
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, os.RemoveAll(dir)) })
	address := harness.FreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	harness.Check(t, err)
	harness.WriteFiles(t, dir, options.Files)
	harness.WriteFiles(t, dir, harness.Files{"app.ini": fmt.Sprintf(settings, dir, port) + options.Server})

	command := harness.Command{
		Path: harness.Tool(t, tools.Gitea), Dir: dir, Env: []string{"HOME=" + dir, "GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig")},
	}
	args := []string{"--config", filepath.Join(dir, "app.ini")}
	if os.Geteuid() == 0 { // Gitea must run as an ordinary user, who cannot read root's cache
		harness.Command{Path: "cp"}.Run(t, command.Path, dir).Want(t, 0)
		harness.Command{Path: "chown"}.Run(t, "-R", nobody, dir).Want(t, 0)
		command.Path, command.Env = "setpriv", append(command.Env, "USER=nobody")
		args = append([]string{
			"--reuid=" + nobody, "--regid=" + nobody, "--clear-groups", "--pdeathsig=keep", filepath.Join(dir, "gitea"),
		}, args...)
	}
	s := &Server{URL: "http://" + address}
	command.Start(t, append(args, "web")...).AwaitURL(t, s.URL+"/api/healthz")
	command.Run(t, append(args, "admin", "user", "create", "--username", User, "--password", Password,
		"--email", User+"@example.com", "--must-change-password=false")...).Want(t, 0)
	s.Must(t, http.MethodPost, "/user/repos", `{"name": "config", "private": true, "default_branch": "main"}`)
	return s
}

// Call sends a request to a path below /api/v1, as User.
func (s *Server) Call(t harness.T, method, path, body string) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/api/v1"+path, strings.NewReader(body))
	harness.Check(t, err)
	request.SetBasicAuth(User, Password)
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

// Must is Call, for a request that has to succeed.
func (s *Server) Must(t harness.T, method, path, body string) []byte {
	t.Helper()
	reply, err := s.Call(t, method, path, body)
	harness.Check(t, err)
	return reply
}

// NewToken returns a token that can read the repository and push to it.
func (s *Server) NewToken(t harness.T, name string) string {
	t.Helper()
	var token struct{ Sha1 string }
	reply := s.Must(t, http.MethodPost, "/users/"+User+"/tokens", `{"name": "`+name+`", "scopes": ["write:repository"]}`)
	harness.Check(t, json.Unmarshal(reply, &token))
	return token.Sha1
}
