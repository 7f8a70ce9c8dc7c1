//go:build services

package ondemand

import (
	"testing"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites/stream"
)

// make bench-waker plays this for longer.
func TestServicesNoRequestIsLostAcrossSleeps(t *testing.T) {
	g, env := gomega.NewWithT(t), harness.Start(t, cluster.Options{})
	env.Install(t, "on-demand")
	result := stream.Run(t, env, 8, 4)
	t.Logf("%+v", result)
	g.Expect(result.Lost).To(gomega.BeEmpty())
	g.Expect(result.Doubled).To(gomega.BeEmpty())
	g.Expect(result.ThroughWaker).To(gomega.BeNumerically(">=", result.Sleeps))
}
