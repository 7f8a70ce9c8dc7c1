package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/turndown-gitops/turndown/e2e/cluster/process"
)

// Server is a program in the background. It has Kill (as kill -9), Stop (SIGTERM), Wait, Running and PID.
type Server struct {
	*process.Process

	command Command
	args    []string
	log     string
}

// Start runs the command in the background until the test ends.
func (c Command) Start(t T, args ...string) *Server {
	t.Helper()
	if c.Path == "" {
		c.Path = Binary(t)
	}
	s := &Server{command: c, args: args, log: filepath.Join(t.TempDir(), "log")}
	s.Start(t)
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			t.Logf("the log of %s %s ends:\n%s", filepath.Base(c.Path), strings.Join(args, " "), process.Tail(s.log, 60))
		}
	})
	return s
}

// Start runs the program again after Kill or Stop, and waits for nothing.
func (s *Server) Start(t T) {
	t.Helper()
	if s.Process != nil && s.Running() {
		t.Fatalf("%s is running already", s.command.Path)
	}
	p, err := process.Start(s.command.prepare(t, exec.Command(s.command.Path, s.args...)), s.log)
	Check(t, err)
	s.Process = p
}

// Log returns all that the program has printed, over all its starts.
func (s *Server) Log(t T) string {
	t.Helper()
	text, err := os.ReadFile(s.log)
	Check(t, err)
	return string(text)
}

// AwaitLog waits until the log has a text.
func (s *Server) AwaitLog(t T, text string) {
	t.Helper()
	Eventually(t, func() error {
		if !strings.Contains(s.Log(t), text) {
			return fmt.Errorf("no %q in the log", text)
		}
		return nil
	})
}

// AwaitURL waits until a GET succeeds, and fails at once if the program exits.
func (s *Server) AwaitURL(t T, url string) {
	t.Helper()
	Check(t, s.Await(t.Context(), func(ctx context.Context) error {
		_, err := Fetch(ctx, url)
		return err
	}))
}

// Fetch returns the body of a GET that is answered with 200.
func Fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Controller is a running `turndown run`.
type Controller struct {
	*Server
	// MetricsURL and HealthURL have no path.
	MetricsURL, HealthURL string
}

// StartController runs the controller as the shipped ServiceAccount, and waits until it is live.
// Leader election is off, so that a restart need not wait for a lease; flags can override that.
func (e *Env) StartController(t T, flags ...string) *Controller {
	t.Helper()
	return Command{Kubeconfig: e.KubeconfigFor(t, e.ControllerConfig(t))}.StartController(t, flags...)
}

// StartController is Env.StartController with a kubeconfig and variables of the caller's choice.
func (c Command) StartController(t T, flags ...string) *Controller {
	t.Helper()
	metrics, health := FreeAddress(t), FreeAddress(t)
	// Without the evaluation of each minute, a lost signal fails a test and does not just slow it.
	c.Env = append([]string{"TURNDOWN_RESYNC_INTERVAL=1h"}, c.Env...)
	args := append([]string{"run", "--leader-elect=false", "--metrics-addr=" + metrics, "--health-addr=" + health}, flags...)
	controller := &Controller{Server: c.Start(t, args...), MetricsURL: "http://" + metrics, HealthURL: "http://" + health}
	controller.AwaitURL(t, controller.HealthURL+"/healthz")
	return controller
}

// RunOnce runs `turndown run --once` as the shipped ServiceAccount.
func (e *Env) RunOnce(t T, flags ...string) Result {
	t.Helper()
	args := append([]string{"run", "--once", "--leader-elect=false", "--metrics-addr=0", "--health-addr=0"}, flags...)
	return Command{Kubeconfig: e.KubeconfigFor(t, e.ControllerConfig(t))}.Run(t, args...)
}

// Restart kills the controller as kill -9 does, starts it again and waits until it is live.
func (c *Controller) Restart(t T) {
	t.Helper()
	c.Kill()
	c.Start(t)
	c.AwaitURL(t, c.HealthURL+"/healthz")
}

// Metrics returns the controller's metrics page.
func (c *Controller) Metrics(t T) string {
	t.Helper()
	page, err := Fetch(t.Context(), c.MetricsURL+"/metrics")
	Check(t, err)
	return page
}
