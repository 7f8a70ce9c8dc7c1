package ondemand

import (
	"net/http"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// startCloud returns the flags that lead a controller to the stage's databases.
func (s *stage) startCloud(t *testing.T) []string {
	var err error
	s.cloud, err = fakecloud.Start(t.Context(), s.env.Config, v1alpha1.ProviderGKE)
	harness.Check(t, err)
	t.Cleanup(s.cloud.Close)
	return []string{"--cloud-endpoint=" + s.cloud.Endpoint(), "--cluster-name=" + fakecloud.ClusterName}
}

func aRequestWakesTheDatabaseFirst(t *testing.T, s *stage) {
	const name, provider = "orders", v1alpha1.ProviderRDS
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	state := func() fakecloud.DatabaseState { return s.cloud.DatabaseState(name) }
	await := func(want fakecloud.DatabaseState) {
		t.Helper()
		g.Eventually(state, harness.Patience, 100*time.Millisecond).Should(gomega.Equal(want))
	}
	s.cloud.AddDatabase(fakecloud.Database{Provider: provider, Name: name, Cluster: fakecloud.ClusterName})
	schedule := harness.Schedule(web.name(), harness.Open(), web.name())
	schedule.Spec.OnDemand = &v1alpha1.OnDemand{IdleAfter: "1h"}
	schedule.Spec.Databases = []v1alpha1.Database{{Provider: provider, Location: fakecloud.Location(provider), Name: name}}
	s.env.Create(t, schedule)
	web.awaitAsleep(t)
	await(fakecloud.Stopped)

	s.cloud.HoldDatabase(name, true)
	held := sendMeanwhile(web.request(t, http.MethodGet, "/", ""))
	await(fakecloud.Starting)
	web.awaitState(t, "Preparing")
	web.stays(t, 0, 0)
	s.cloud.HoldDatabase(name, false)
	web.comeUp(t)
	g.Expect(state()).To(gomega.Equal(fakecloud.Available))
	g.Expect(<-held).To(beAnswered(http.StatusOK, "web: GET /"))

	// Only the clock brings this stop on, once the idle spell has lasted.
	s.env.Patch(t, schedule, "spec: {onDemand: {idleAfter: 2s}}")
	await(fakecloud.Stopped)
	s.env.Delete(t, schedule)
	await(fakecloud.Available)
}
