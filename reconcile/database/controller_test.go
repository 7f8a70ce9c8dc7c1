package database

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

const day = 24 * time.Hour

type fixture struct {
	*enginetest.Fixture
	cloud *fakecloud.Cloud
}

func start(t *testing.T) fixture {
	f := fixture{Fixture: enginetest.Start(t, cluster.Options{})}
	var err error
	f.cloud, err = fakecloud.Start(t.Context(), f.Config, v1alpha1.ProviderGKE)
	harness.Check(t, err)
	t.Cleanup(f.cloud.Close)
	clouds, err := NewClouds(f.cloud.Endpoint())
	harness.Check(t, err)
	harness.Check(t, f.Manager.Add(NewController(Options{
		Caches: f.Caches, Client: f.EngineClient, Store: f.Engine.Store, Namespace: harness.SystemNamespace, ClusterName: "dev", Clouds: clouds,
	})))
	return f
}

func TestALongSleep(t *testing.T) {
	f := start(t)
	t.Run("300 databases share their looks", f.testLooks)
	t.Run("only the cloud's own restart is undone", f.testRestarts)
}

// sleep creates databases, and returns once a schedule that never wakes has stopped them.
func (f fixture) sleep(t *testing.T, provider v1alpha1.DatabaseProvider, location string, names ...string) {
	for _, name := range names {
		f.cloud.AddDatabase(fakecloud.Database{Provider: provider, Name: name, Cluster: "dev"})
	}
	schedule := harness.Schedule(string(provider), v1alpha1.Window{Sleep: "00:00", Wake: "never"})
	schedule.Spec.Databases = []v1alpha1.Database{{Provider: provider, Location: location, Name: "*"}}
	f.Create(t, schedule)
	f.AwaitEvaluation(t, "all to stop", func(s *evaluate.Evaluation) bool {
		return s.ScheduleProgress(schedule.Name) != nil && int(s.ScheduleProgress(schedule.Name).Asleep.Databases[fakecloud.DatabaseClass]) == len(names)
	})
}

func (f fixture) testLooks(t *testing.T) {
	const count, pages = 300, 3 + 1 // of instances, and of clusters
	g := NewWithT(t)
	f.cloud.DatabasePageSize(100)
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("rds-", i))
	}
	f.sleep(t, v1alpha1.ProviderRDS, fakecloud.Location(v1alpha1.ProviderRDS), names...)
	t.Logf("the sleep took %d looks and %d requests", f.cloud.DatabaseLooks(), f.cloud.Requests())
	beyondLists := func() int { return f.cloud.Requests() - pages*f.cloud.DatabaseLooks() }
	// The requests of a look that is under way are counted before the look is.
	g.Eventually(beyondLists).WithTimeout(time.Minute).Should(BeNumerically("<=", count), "one stop each, and lists")
	g.Expect(f.cloud.DatabaseLooks()).To(BeNumerically("<", count/2))

	// A look that was asked for at the end of the sleep may be yet to come.
	looks, since := f.cloud.DatabaseLooks()+1, f.Clock.Now()
	for range 15 {
		f.StepTo(t, f.Clock.Now().Add(time.Minute))
	}
	f.Eventually(t, func() error {
		if f.cloud.DatabaseLooks() <= looks {
			return fmt.Errorf("no look at rest")
		}
		return nil
	})
	g.Expect(f.cloud.DatabaseLooks() - looks).To(BeNumerically("<=", int(f.Clock.Since(since)/lookInterval)))
}

func (f fixture) testRestarts(t *testing.T) {
	subscription, _, _ := strings.Cut(fakecloud.Location(v1alpha1.ProviderAzureMySQL), "/")
	f.sleep(t, v1alpha1.ProviderCloudSQL, fakecloud.Location(v1alpha1.ProviderCloudSQL), "cloudsql")
	f.sleep(t, v1alpha1.ProviderAzurePostgres, fakecloud.Location(v1alpha1.ProviderAzurePostgres), "postgres-0", "postgres-1")
	f.sleep(t, v1alpha1.ProviderAzureMySQL, subscription, "mysql-0", "mysql-1")
	stopped := f.Clock.Now()
	var raised []string
	for _, c := range []struct {
		after             time.Duration
		byPerson, byCloud []string
	}{
		{2 * day, []string{"rds-0", "postgres-0"}, nil},
		{7 * day, []string{"mysql-0"}, []string{"rds-1", "postgres-1"}},
		{30 * day, []string{"cloudsql"}, []string{"mysql-1"}},
	} {
		f.StepTo(t, stopped.Add(c.after))
		for _, name := range slices.Concat(c.byPerson, c.byCloud) {
			f.cloud.StartDatabase(name)
		}
		raised = slices.Sorted(slices.Values(append(raised, c.byPerson...)))
		f.Eventually(t, func() error {
			f.Clock.Step(10 * time.Second)
			var warned []string
			for _, database := range f.Engine.Store.Evaluation().Databases() {
				name := database.Status.Name
				if p := database.Problem; p != nil && p.Reason == reasonRaised && p.Warning && database.Stopped == nil && f.cloud.DatabaseState(name) == fakecloud.Available {
					warned = append(warned, name)
				}
				if slices.Contains(c.byCloud, name) && (f.cloud.DatabaseState(name) != fakecloud.Stopped || database.Stopped == nil) {
					return fmt.Errorf("after %s, it is not asleep again: %+v", c.after, database)
				}
			}
			if slices.Sort(warned); !slices.Equal(warned, raised) {
				return fmt.Errorf("after %s, %v are left up, want %v", c.after, warned, raised)
			}
			return nil
		})
	}
}
