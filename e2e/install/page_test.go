//go:build services

package install

import (
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

var (
	numberedStep  = regexp.MustCompile("(?s)\n### \\d\\..*?```sh\n(.*?)```")
	uninstallStep = regexp.MustCompile("(?s)\n   ```sh\n(.*?)```")
)

// TestServicesInstallPage runs the page's own commands, from a private repository to a clean uninstall at night.
func TestServicesInstallPage(t *testing.T) {
	t.Parallel()
	g := gomega.NewWithT(t)
	page := readFile(t, filepath.Join(harness.Root(t), "docs", "install.md"))
	steps, uninstall := numberedStep.FindAllStringSubmatch(page, -1), uninstallStep.FindAllStringSubmatch(page, -1)
	g.Expect(steps).To(gomega.HaveLen(6))
	g.Expect(uninstall).To(gomega.HaveLen(2))

	env := harness.Start(t, cluster.Options{Nodes: 1})
	web := harness.Deployment("shop", "web", 2)
	env.Create(t, harness.Namespace("shop"), web)
	repo, token := startGitea(t, "platform")
	user := shell(t, env)
	user.Env = append(user.Env, "IMAGE=turndown:dev", "SLEEPER=shop", "REPO="+repo, "GIT_USER=platform", "GIT_TOKEN="+token,
		"GIT_AUTHOR_NAME=e2e", "GIT_AUTHOR_EMAIL=e2e@example.com", "GIT_COMMITTER_NAME=e2e", "GIT_COMMITTER_EMAIL=e2e@example.com",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("platform:"+token)))
	run := func(step []string) harness.Result {
		result := user.Run(t, "-eo", "pipefail", "-c", step[1])
		t.Logf("$ %s%s%s", step[1], result.Stdout, result.Stderr)
		return result
	}

	run(steps[0]).Want(t, 0)
	user.Dir = filepath.Join(user.Dir, "schedules")
	_, err := harness.Fetch(t.Context(), repo+"/info/refs?service=git-upload-pack")
	g.Expect(err).To(gomega.MatchError(gomega.ContainSubstring("401")), "the repository is private")
	run(steps[1]).Want(t, 0)
	controller := startReplica(t, env, harness.SystemNamespace, "controller")
	run(steps[2]).Want(t, 0, "takes pushes")
	run(steps[3]).Want(t, 0)
	env.AwaitPods(t, "shop", 0)
	harness.Eventually(t, func() error {
		if report := user.Run(t, "-ec", steps[4][1]+"git show FETCH_HEAD:dev/status.yaml"); !strings.Contains(report.Stdout, "savedSize: 2") {
			return fmt.Errorf("the report lacks the sleep:\n%s%s", report.Stdout, report.Stderr)
		}
		return nil
	})
	run(steps[4]).Want(t, 0, "shop")
	run(steps[5]).Want(t, 0)
	env.AwaitPods(t, "shop", 2)

	run(steps[3]).Want(t, 0)
	restore := user.Start(t, "-ec", uninstall[0][1])
	env.AwaitReplicas(t, installedDeployment(t, env, harness.SystemNamespace), 0)
	controller.Stop()
	g.Expect(restore.Wait().ExitCode()).To(gomega.BeZero())
	run(uninstall[1]).Want(t, 0)
	env.AwaitPods(t, "shop", 2)
	g.Expect(controller.Log(t)).NotTo(gomega.ContainSubstring(token))
}

// startGitea returns the URL of a user's private repository, which the first push creates, and a token for it.
func startGitea(t *testing.T, user string) (repo, token string) {
	t.Helper()
	dir, address := t.TempDir(), harness.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	harness.Check(t, err)
	harness.WriteFiles(t, dir, harness.Files{"custom/conf/app.ini": fmt.Sprintf(`
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[repository]
ENABLE_PUSH_CREATE_USER = true
DEFAULT_PUSH_CREATE_PRIVATE = true
[cron.update_checker]
ENABLED = false
`, host, port)})
	gitea := harness.Command{Path: harness.Tool(t, tools.Gitea), Dir: dir, Env: []string{
		"GITEA_WORK_DIR=" + dir, "HOME=" + dir,
		"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"), // Gitea rewrites this file, so it must be its own
	}}
	gitea.Run(t, "migrate").Want(t, 0)
	gitea.Run(t, "admin", "user", "create", "--username", user, "--email", user+"@example.com", "--random-password", "--must-change-password=false").Want(t, 0)
	output := gitea.Run(t, "admin", "user", "generate-access-token", "--username", user, "--scopes", "write:repository", "--raw").Want(t, 0).Stdout
	gitea.Start(t, "web").AwaitURL(t, "http://"+address+"/api/healthz")
	words := strings.Fields(output)
	return fmt.Sprintf("http://%s/%s/schedules.git", address, user), words[len(words)-1]
}
