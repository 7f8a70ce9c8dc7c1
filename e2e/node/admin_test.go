//go:build node

package node_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
)

const gitUser, gitToken = "turndown", "s3cr3t-t0ken"

// admin is whoever types the commands of the docs. They have an empty private repository, at $REPO.
type admin struct {
	*node.Node
	shell harness.Command
}

func newAdmin(t *testing.T, n *node.Node) *admin {
	repo := harness.NewRepo(t)
	repo.Git(t, "-C", repo.URL, "update-ref", "-d", "refs/heads/main")
	handler := repo.Handler(t)
	host := node.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, token, _ := r.BasicAuth(); user != gitUser || token != gitToken {
			http.Error(w, "the repository is private", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	a := &admin{Node: n, shell: n.User(t)}
	a.export("REPO="+host+"/"+filepath.Base(repo.URL), "GIT_USER="+gitUser, "GIT_TOKEN="+gitToken,
		"GIT_AUTHOR_NAME=e2e", "GIT_AUTHOR_EMAIL=e2e@example.com", "GIT_COMMITTER_NAME=e2e", "GIT_COMMITTER_EMAIL=e2e@example.com",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+host+".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(gitUser+":"+gitToken)))
	return a
}

func (a *admin) export(variables ...string) { a.shell.Env = append(a.shell.Env, variables...) }

// typeIn runs commands, and stops at the first that fails.
func (a *admin) typeIn(t *testing.T, commands string) harness.Result {
	t.Helper()
	result := a.shell.Run(t, "-eo", "pipefail", "-c", commands)
	t.Logf("$ %s\n%s%s", strings.TrimSpace(commands), result.Stdout, result.Stderr)
	return result
}

var (
	nextHeading = regexp.MustCompile(`\n##+ `)
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
)

// commandsIn returns the shell blocks between a heading of a page and the next, of which there must be so many.
func commandsIn(t *testing.T, page, heading string, count int) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), page))
	harness.Check(t, err)
	_, section, _ := strings.Cut(string(text), "# "+heading)
	for _, match := range shellBlock.FindAllStringSubmatch(nextHeading.Split(section, 2)[0], -1) {
		blocks = append(blocks, match[1])
	}
	if len(blocks) != count {
		t.Fatalf("%s has %d shell blocks under %q, want %d", page, len(blocks), heading, count)
	}
	return blocks
}
