package harness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// StatusBranch is where the controller reports by default.
const StatusBranch = "turndown/status"

// Files maps paths to contents.
type Files map[string]string

// WriteFiles writes files below a folder.
func WriteFiles(t T, dir string, files Files) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// Repo is a bare Git repository and a clone from which to push to its main branch, both driven by git itself.
type Repo struct {
	// URL is the bare repository's path.
	URL string
	// Clone is the working copy's path.
	Clone string

	down atomic.Bool
}

// NewRepo makes a repository whose main branch has one commit, with only a README.md.
func NewRepo(t T) *Repo {
	t.Helper()
	dir := t.TempDir()
	r := &Repo{URL: filepath.Join(dir, "config.git"), Clone: filepath.Join(dir, "config")}
	git(t, dir, "init", "--bare", "--initial-branch=main", r.URL).Want(t, 0)
	git(t, r.URL, "config", "http.receivepack", "true").Want(t, 0)
	git(t, r.URL, "config", "receive.autogc", "false").Want(t, 0)
	git(t, dir, "init", "--initial-branch=main", r.Clone).Want(t, 0)
	r.Git(t, "config", "maintenance.auto", "false")
	r.Git(t, "remote", "add", "origin", r.URL)
	r.Push(t, Files{"README.md": "Schedules for this cluster.\n"})
	return r
}

func git(t T, dir string, args ...string) Result {
	t.Helper()
	return Command{Path: "git", Dir: dir, Env: []string{
		"GIT_AUTHOR_NAME=e2e", "GIT_AUTHOR_EMAIL=e2e@example.com", "GIT_COMMITTER_NAME=e2e", "GIT_COMMITTER_EMAIL=e2e@example.com",
	}}.Run(t, args...)
}

// Git runs git in the clone and returns its output, trimmed.
func (r *Repo) Git(t T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(git(t, r.Clone, args...).Want(t, 0).Stdout)
}

// Push writes files, removes others, commits and pushes. It returns the commit's hash.
func (r *Repo) Push(t T, files Files, remove ...string) string {
	t.Helper()
	return r.push(t, files, remove, "--message=Change the configuration")
}

// ForcePush is Push, but its commit replaces the last one.
func (r *Repo) ForcePush(t T, files Files, remove ...string) string {
	t.Helper()
	return r.push(t, files, remove, "--amend", "--message=Rewrite "+r.Git(t, "rev-parse", "HEAD"))
}

func (r *Repo) push(t T, files Files, remove []string, commitFlags ...string) string {
	t.Helper()
	for _, name := range remove {
		Check(t, os.RemoveAll(filepath.Join(r.Clone, name)))
	}
	WriteFiles(t, r.Clone, files)
	r.Git(t, "add", "--all")
	r.Git(t, append([]string{"commit", "--allow-empty"}, commitFlags...)...)
	r.Git(t, "push", "--force", "--set-upstream", "origin", "main")
	return r.Git(t, "rev-parse", "HEAD")
}

// Read returns a file as it is on a branch of the bare repository.
func (r *Repo) Read(t T, branch, path string) (string, error) {
	t.Helper()
	result := git(t, r.URL, "show", branch+":"+path)
	if result.Code != 0 {
		return "", fmt.Errorf("reading %s on %s: %s", path, branch, result.Stderr)
	}
	return result.Stdout, nil
}

// AwaitReport waits until a file on the status branch, such as default/status.yaml, has each text.
func (r *Repo) AwaitReport(t T, path string, texts ...string) (content string) {
	t.Helper()
	Eventually(t, func() (err error) {
		if content, err = r.Read(t, StatusBranch, path); err != nil {
			return err
		}
		for _, text := range texts {
			if !strings.Contains(content, text) {
				return fmt.Errorf("no %q in %s:\n%s", text, path, content)
			}
		}
		return nil
	})
	return content
}

// Commits lists an existing branch's commits as "hash subject", newest first.
func (r *Repo) Commits(t T, branch string) []string {
	t.Helper()
	return strings.Split(strings.TrimSpace(git(t, r.URL, "log", "--format=%h %s", branch, "--").Want(t, 0).Stdout), "\n")
}

// Handler serves the repository at /config.git through git's own HTTP backend, with anonymous pushes.
func (r *Repo) Handler(t T) http.Handler {
	t.Helper()
	path, err := exec.LookPath("git")
	Check(t, err)
	backend := &cgi.Handler{Path: path, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Dir(r.URL), "GIT_HTTP_EXPORT_ALL=1",
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.down.Load() {
			http.Error(w, "down for the test", http.StatusServiceUnavailable)
			return
		}
		request.TransferEncoding = nil // package cgi refuses a chunked body, which git can read to its end
		backend.ServeHTTP(w, request)
	})
}

// Serve serves Handler until the test ends, and returns the repository's http URL.
func (r *Repo) Serve(t T) string {
	t.Helper()
	server := httptest.NewServer(r.Handler(t))
	t.Cleanup(server.Close)
	return server.URL + "/" + filepath.Base(r.URL)
}

// SetDown starts or ends an outage of the HTTP server. Push and Read keep working.
func (r *Repo) SetDown(down bool) { r.down.Store(down) }
