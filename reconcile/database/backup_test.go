package database

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// await waits until the controller has seen each database reach a phase, and the cloud agrees.
func (f fixture) await(t *testing.T, phase v1alpha1.Phase, names ...string) {
	t.Helper()
	want := map[v1alpha1.Phase]fakecloud.DatabaseState{v1alpha1.PhaseAwake: fakecloud.Available, v1alpha1.PhaseAsleep: fakecloud.Stopped}[phase]
	f.Eventually(t, func() error {
		f.Clock.Step(time.Second)
		seen := map[string]evaluate.Database{}
		for _, database := range f.Engine.Store.Evaluation().Databases() {
			seen[database.Status.Name] = database
		}
		for _, name := range names {
			if seen[name].Status.Phase != phase || f.cloud.DatabaseState(name) != want {
				return fmt.Errorf("%s is %s, and seen as %+v", name, f.cloud.DatabaseState(name), seen[name])
			}
		}
		return nil
	})
}

func TestAWeekAsleep(t *testing.T) {
	g, f := NewWithT(t), start(t)
	now := f.Clock.Now().UTC()
	wednesday := now.Truncate(day).AddDate(0, 0, 7+int(time.Wednesday-now.Weekday()))
	f.StepTo(t, wednesday.Add(2*time.Hour+30*time.Minute))
	const rds, cloudSQL, postgres = v1alpha1.ProviderRDS, v1alpha1.ProviderCloudSQL, v1alpha1.ProviderAzurePostgres
	schedule := harness.Schedule("always", v1alpha1.Window{Sleep: "00:00", Wake: "never"})
	for _, spec := range []fakecloud.Database{
		{Provider: rds, Name: "instance", BackupAt: "03:00"}, {Provider: rds, Name: "aurora", BackupAt: "03:00", Members: 1},
		{Provider: cloudSQL, Name: "cloudsql", BackupAt: "03:00"}, {Provider: rds, Name: "skipped", BackupAt: "03:00"},
		{Provider: rds, Name: "rds-off"}, {Provider: cloudSQL, Name: "cloudsql-off"}, {Provider: postgres, Name: "postgres"},
	} {
		spec.Cluster = "dev"
		f.cloud.AddDatabase(spec)
		entry := v1alpha1.Database{Provider: spec.Provider, Location: fakecloud.Location(spec.Provider), Name: spec.Name}
		if spec.Name == "skipped" {
			entry.Backups = v1alpha1.BackupsSkip
		}
		schedule.Spec.Databases = append(schedule.Spec.Databases, entry)
	}
	kept, others := []string{"instance", "aurora", "cloudsql"}, []string{"skipped", "rds-off", "cloudsql-off", "postgres"}
	requests := func(want int, names []string) {
		t.Helper()
		for _, name := range names {
			g.Expect(f.cloud.DatabaseRequests(name)).To(Equal(want), name)
		}
	}

	f.Create(t, schedule)
	f.await(t, v1alpha1.PhaseAsleep, others...)
	requests(0, kept) // they were first seen just ahead of their window
	f.StepTo(t, wednesday.Add(4*time.Hour))
	f.await(t, v1alpha1.PhaseAsleep, "instance", "aurora")
	requests(0, []string{"cloudsql"}) // its window has four hours
	f.StepTo(t, wednesday.Add(7*time.Hour))
	f.await(t, v1alpha1.PhaseAsleep, kept...)

	f.StepTo(t, wednesday.Add(7*day+2*time.Hour))
	f.await(t, v1alpha1.PhaseAwake, kept...)
	f.StepTo(t, wednesday.Add(7*day+7*time.Hour))
	f.await(t, v1alpha1.PhaseAsleep, kept...)
	requests(3, kept)
	requests(1, others)

	t.Run("the watch over a server that was up before its wake ends", func(t *testing.T) {
		f.cloud.StartDatabase("postgres")
		f.Patch(t, schedule, "spec: {disabled: true}")
		f.await(t, v1alpha1.PhaseAwake, "postgres")
		awaitRecords := func(want int) {
			f.Eventually(t, func() error {
				f.Clock.Step(time.Second)
				if records, err := Records(t.Context(), f.Client, harness.SystemNamespace); err != nil || len(records) != want {
					return fmt.Errorf("%d records, want %d: %w", len(records), want, err)
				}
				return nil
			})
		}
		awaitRecords(1)
		f.StepTo(t, f.Clock.Now().Add(maintenanceTime))
		awaitRecords(0)
	})
}
