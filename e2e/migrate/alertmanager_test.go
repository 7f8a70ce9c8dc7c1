//go:build services

package migrate

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func TestServicesAlertmanagerSilence(t *testing.T) {
	t.Parallel()
	g := gomega.NewWithT(t)
	dir, address := t.TempDir(), harness.FreeAddress(t)
	harness.WriteFiles(t, dir, harness.Files{"config.yaml": "{route: {receiver: none}, receivers: [{name: none}]}"})
	harness.Command{Path: harness.Tool(t, tools.Alertmanager)}.Start(t,
		"--config.file", filepath.Join(dir, "config.yaml"), "--storage.path", dir, "--web.listen-address", address, "--cluster.listen-address=",
	).AwaitURL(t, "http://"+address+"/-/ready")
	states := func() (states []string) {
		body, err := harness.Fetch(t.Context(), "http://"+address+"/api/v2/silences?filter=namespace%3Dstaging")
		harness.Check(t, err)
		var silences []struct{ Status struct{ State string } }
		harness.Check(t, json.Unmarshal([]byte(body), &silences))
		for _, silence := range silences {
			states = append(states, silence.Status.State)
		}
		return states
	}

	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	const host = "alertmanager.monitoring.svc:9093"
	env.Apply(t, file(t, "examples/hooks/policy.yaml", host, address))
	env.Apply(t, file(t, "examples/hooks/alertmanager.yaml", host, address, exampleWindow, nightless))
	env.StartController(t)

	setWindow(t, env, "staging-nights", harness.Open())
	awaitHook(t, env, "staging-nights", "silence", succeeded)
	g.Expect(states()).To(gomega.ConsistOf("active"))
	setWindow(t, env, "staging-nights", harness.Closed())
	early := awaitHook(t, env, "staging-nights", "end-silence", succeeded).Status.Hooks[1].For
	g.Expect(states()).To(gomega.ConsistOf("expired"))

	// At the planned wake, the silence has just ended by itself.
	setWindow(t, env, "staging-nights", harness.Between(harness.In(time.Second), harness.In(15*time.Second)))
	awaitHook(t, env, "staging-nights", "end-silence", func(r v1alpha1.HookStatus) bool { return succeeded(r) && r.For.After(early.Time) })
	g.Expect(states()).To(gomega.ConsistOf("expired", "expired"))
}
