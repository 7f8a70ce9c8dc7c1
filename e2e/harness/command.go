package harness

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/turndown-gitops/turndown/e2e/tools"
)

var binary = sync.OnceValues(func() (string, error) {
	root, err := tools.Root()
	if err != nil {
		return "", err
	}
	// go test reuses a result until a folder that the test opened changes, so open the binary's sources.
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && filepath.Dir(path) == root && entry.IsDir() && slices.Contains([]string{".git", "bin"}, entry.Name()) {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return tools.Turndown(context.Background())
})

// Binary returns the path of turndown, built from this checkout.
func Binary(t T) string {
	t.Helper()
	path, err := binary()
	Check(t, err)
	return path
}

// environ keeps the developer's own cluster, clouds and Git settings from a child process.
func environ(t T, more ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"TURNDOWN_", "KUBERNETES_", "GIT_", "AWS_", "AZURE_", "GOOGLE_"},
			func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	// Never the null device: a program that saves a setting renames a new file over these paths.
	empty := t.TempDir()
	env = append(env, "KUBECONFIG="+filepath.Join(empty, "kubeconfig"), "GIT_CONFIG_GLOBAL="+filepath.Join(empty, "gitconfig"),
		"GIT_CONFIG_NOSYSTEM=1", "AWS_EC2_METADATA_DISABLED=true")
	return append(env, more...)
}

// Command is a program to Run to its end, or to Start in the background.
type Command struct {
	// Path is the program. The default is turndown.
	Path string
	// Kubeconfig is passed as KUBECONFIG. The default is no cluster.
	Kubeconfig string
	Dir, Stdin string
	// Env adds NAME=value pairs.
	Env []string
}

func (c Command) prepare(t T, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.Env = c.Dir, environ(t, c.Env...)
	if c.Kubeconfig != "" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig)
	}
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int

	command string
}

// Run runs the command. Any exit code is a result; see Result.Want.
func (c Command) Run(t T, args ...string) Result {
	t.Helper()
	if c.Path == "" {
		c.Path = Binary(t)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.prepare(t, exec.CommandContext(ctx, c.Path, args...))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && (ctx.Err() != nil || !errors.As(err, new(*exec.ExitError))) {
		t.Fatalf("%s: %v\n%s%s", cmd, errors.Join(err, ctx.Err()), &stdout, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode(), command: cmd.String()}
}

// Want fails unless the exit code is as given and the output, on either stream, has each text.
func (r Result) Want(t T, code int, texts ...string) Result {
	t.Helper()
	output := r.Stdout + r.Stderr
	if r.Code != code {
		t.Fatalf("%s: exit code %d, want %d\n%s", r.command, r.Code, code, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Fatalf("%s: no %q in the output:\n%s", r.command, text, output)
		}
	}
	return r
}

// Turndown runs a command that has no cluster.
func Turndown(t T, args ...string) Result {
	t.Helper()
	return Command{}.Run(t, args...)
}

// Turndown runs a command as the cluster's administrator.
func (e *Env) Turndown(t T, args ...string) Result {
	t.Helper()
	return Command{Kubeconfig: e.Kubeconfig}.Run(t, args...)
}

// TurndownAs runs a command as a user who has only what RBAC gives them.
func (e *Env) TurndownAs(t T, user string, args ...string) Result {
	t.Helper()
	return Command{Kubeconfig: e.KubeconfigFor(t, e.AsUser(user))}.Run(t, args...)
}

// Tool runs kubectl, helm or another program as the cluster's administrator.
func (e *Env) Tool(t T, program tools.Program, args ...string) Result {
	t.Helper()
	return Command{
		Path: Tool(t, program), Kubeconfig: e.Kubeconfig, Env: []string{"KUBECACHEDIR=" + filepath.Join(e.Dir, "cache")},
	}.Run(t, args...)
}
