package node

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// User returns an administrator's bash, in an empty folder, with this checkout's turndown, kubectl and helm on its PATH.
// IMAGE and APP_IMAGE name the images.
func (n *Node) User(t harness.T) harness.Command {
	t.Helper()
	bin := t.TempDir()
	for name, path := range map[string]string{
		"turndown": harness.Binary(t), "kubectl": harness.Tool(t, tools.Kubectl), "helm": harness.Tool(t, tools.Helm),
	} {
		harness.Check(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	busybox := filepath.Join(harness.Tool(t, tools.NodeFiles), "bin", "busybox")
	writeScript(t, filepath.Join(bin, "on-node"),
		fmt.Sprintf(`printf 'exec 2>&1\n%%s\nexit\n' "$*" | %s nc %s %s`, quoted(busybox), nodeIP, shellPort))
	return harness.Command{Path: "bash", Dir: t.TempDir(), Env: []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG=" + n.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(n.Dir, "cache"), "IMAGE=" + Image, "APP_IMAGE=" + AppImage,
	}}
}

// Keep writes a script that enters the node's network with a user's variables, says how to use it, and waits for Ctrl-C.
func Keep(t harness.T, user harness.Command) {
	t.Helper()
	script := fmt.Sprintf("[ $# -gt 0 ] || set -- bash\nexec nsenter --target %d --user --net --preserve-credentials env", os.Getpid())
	for _, variable := range user.Env {
		script += " " + quoted(variable)
	}
	enter := filepath.Join(harness.Root(t), "bin", "enter-node")
	writeScript(t, enter, script+` "$@"`)
	defer func() { _ = os.Remove(enter) }()

	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Printf(`
The node is up until Ctrl-C, or kill %[1]d. From another terminal:

  %[2]s                      a shell with turndown, kubectl and helm, from where pods and Services can be dialled
  %[2]s kubectl get nodes    one command in there

IMAGE, REPO, GIT_USER and GIT_TOKEN are set for docs/install.md. A pod with the image $APP_IMAGE and the argument serve
answers on port 8080. on-node COMMAND runs a command on the node itself.
`, os.Getpid(), enter)
	<-interrupted.Done()
}

func writeScript(t harness.T, path, script string) {
	harness.Check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
