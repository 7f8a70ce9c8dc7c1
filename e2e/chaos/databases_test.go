package chaos

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
)

// The schedule selects all of these. Only the first may ever get a request.
const (
	sleepingDatabase  = "orders"
	protectedDatabase = "ledger"
	stoppedDatabase   = "archive"
	foreignDatabase   = "theirs"
)

// databaseKinds go with the providers of pools, and Azure's two take turns.
var databaseKinds = []fakecloud.Database{
	{Provider: v1alpha1.ProviderCloudSQL}, {Provider: v1alpha1.ProviderRDS}, {Provider: v1alpha1.ProviderRDS, Members: 2}, {Provider: v1alpha1.ProviderAzurePostgres},
	{Provider: v1alpha1.ProviderCloudSQL}, {Provider: v1alpha1.ProviderRDS}, {Provider: v1alpha1.ProviderRDS, Members: 2}, {Provider: v1alpha1.ProviderAzureMySQL},
}

func (s *story) createDatabases() {
	spec := databaseKinds[s.seed%uint64(len(databaseKinds))]
	for _, spec.Name = range []string{sleepingDatabase, protectedDatabase, stoppedDatabase, foreignDatabase} {
		if spec.Cluster, spec.Stopped = fakecloud.ClusterName, spec.Name == stoppedDatabase; spec.Name == foreignDatabase {
			spec.Cluster = "prod"
		}
		s.cloud.AddDatabase(spec)
	}
	s.model.schedules[0].databases = []v1alpha1.Database{{Provider: spec.Provider, Location: fakecloud.Location(spec.Provider), Name: "*"}}
}

func (s *story) disturbDatabase() string {
	on := s.random.IntN(2) == 0
	switch s.random.IntN(3) {
	case 0:
		s.cloud.DatabaseStockOut(sleepingDatabase, on)
		return fmt.Sprint("stock-out: ", on)
	case 1:
		s.cloud.OccupyDatabase(sleepingDatabase, on)
		return fmt.Sprint("a backup: ", on)
	}
	s.cloud.HoldDatabase(sleepingDatabase, on)
	return fmt.Sprint("slow to stop and to start: ", on)
}

func (s *story) healDatabase() {
	s.cloud.DatabaseStockOut(sleepingDatabase, false)
	s.cloud.OccupyDatabase(sleepingDatabase, false)
	s.cloud.HoldDatabase(sleepingDatabase, false)
}

func (s *story) compareDatabase() error {
	asleep, sure := s.model.followsWorkloads(func(s *schedule) bool { return len(s.databases) > 0 })
	sure = sure && (!asleep || !s.model.has(runningJob)) // a Job keeps it up, unless it had stopped before
	want, wantRecords := fakecloud.Available, 0
	if asleep {
		want, wantRecords = fakecloud.Stopped, 1
	}
	var records corev1.ConfigMapList
	err := s.env.Client.List(s.t.Context(), &records, client.MatchingLabels{v1alpha1.RecordLabel: "database"})
	if have := s.cloud.DatabaseState(sleepingDatabase); sure && (have != want || len(records.Items) != wantRecords) {
		err = errors.Join(err, fmt.Errorf("the database is %s with %d records, want %s with %d", have, len(records.Items), want, wantRecords))
	}
	return err
}

func (s *story) trespassOnDatabases() {
	spared := []string{protectedDatabase, stoppedDatabase, foreignDatabase}
	if i := slices.IndexFunc(spared, func(name string) bool { return s.cloud.DatabaseRequests(name) > 0 }); i >= 0 {
		s.t.Fatalf("the controller stopped or started the database %s", spared[i])
	}
	if requests := s.cloud.DatabaseTrespasses(); len(requests) > 0 {
		s.t.Fatalf("the controller did more than stop and start a database: %q", requests)
	}
}
