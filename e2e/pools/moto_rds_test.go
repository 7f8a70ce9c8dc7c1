//go:build services

package pools_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// TestServicesMotoRDS runs the RDS provider against an emulator that others wrote.
func TestServicesMotoRDS(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	address, ctx := startMoto(t, env).address, t.Context()
	api := rds.New(rds.Options{Region: "us-east-1", BaseEndpoint: aws.String("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("none", "none", "")})
	must := func(_ any, err error) { t.Helper(); harness.Check(t, err) }
	tag := func(cluster string) []types.Tag { return []types.Tag{{Key: aws.String("turndown"), Value: &cluster}} }
	class, aurora := aws.String("db.t4g.medium"), aws.String("aurora-postgresql")
	for name, cluster := range map[string]string{"dev-orders": "dev", "dev-doomed": "dev", "dev-off": "dev", "dev-source": "dev", "dev-theirs": "prod"} {
		must(api.CreateDBInstance(ctx, &rds.CreateDBInstanceInput{DBInstanceIdentifier: &name, DBInstanceClass: class, Engine: aws.String("postgres"), Tags: tag(cluster)}))
	}
	must(api.StopDBInstance(ctx, &rds.StopDBInstanceInput{DBInstanceIdentifier: aws.String("dev-off")}))
	must(api.CreateDBInstanceReadReplica(ctx, &rds.CreateDBInstanceReadReplicaInput{DBInstanceIdentifier: aws.String("dev-replica"), SourceDBInstanceIdentifier: aws.String("dev-source"), Tags: tag("dev")}))
	must(api.CreateDBCluster(ctx, &rds.CreateDBClusterInput{DBClusterIdentifier: aws.String("dev-aurora"), Engine: aurora, MasterUsername: aws.String("admin"), MasterUserPassword: aws.String("not-a-secret"), Tags: tag("dev")}))
	must(api.CreateDBInstance(ctx, &rds.CreateDBInstanceInput{DBInstanceIdentifier: aws.String("dev-aurora-1"), DBClusterIdentifier: aws.String("dev-aurora"), DBInstanceClass: class, Engine: aurora, Tags: tag("dev")}))

	env.StartController(t, "--cluster-name=dev", "--cloud-endpoint="+address)
	schedule := harness.Schedule("nights", harness.Open())
	schedule.Spec.Databases = []v1alpha1.Database{{Provider: v1alpha1.ProviderRDS, Location: "us-east-1", Name: "dev-*"}}
	schedule.Spec.Databases[0].Backups = v1alpha1.BackupsSkip // or the test would fail during moto's window
	env.Create(t, schedule)
	await := func(phase v1alpha1.Phase, wantStopped ...string) {
		t.Helper()
		env.Await(t, schedule, func() error {
			instances, err := api.DescribeDBInstances(ctx, &rds.DescribeDBInstancesInput{})
			harness.Check(t, err)
			clusters, err := api.DescribeDBClusters(ctx, &rds.DescribeDBClustersInput{})
			harness.Check(t, err)
			states := map[string]string{"dev-aurora": *clusters.DBClusters[0].Status}
			for _, instance := range instances.DBInstances {
				states[*instance.DBInstanceIdentifier] = *instance.DBInstanceStatus
			}
			delete(states, "dev-aurora-1") // it goes with its cluster
			maps.DeleteFunc(states, func(_, state string) bool { return state == "available" })
			var refused []string
			for _, problem := range schedule.Status.Problems {
				refused = append(refused, problem.Message)
			}
			if status := schedule.Status; status.Phase != phase || !slices.Equal(slices.Sorted(maps.Keys(states)), wantStopped) ||
				!slices.Equal(refused, []string{"stays up: it is a read replica", "stays up: it has a read replica"}) {
				return fmt.Errorf("want %s with %v stopped, have %s with %v, %+v and %+v", phase, wantStopped, status.Phase, states, status.Databases, status.Problems)
			}
			return nil
		})
	}
	await(v1alpha1.PhaseAsleep, "dev-aurora", "dev-doomed", "dev-off", "dev-orders")
	snapshots, err := api.DescribeDBSnapshots(ctx, &rds.DescribeDBSnapshotsInput{SnapshotType: aws.String("manual")})
	if harness.Check(t, err); len(snapshots.DBSnapshots) > 0 {
		t.Errorf("a snapshot was taken: %+v", snapshots.DBSnapshots[0])
	}

	must(api.DeleteDBInstance(ctx, &rds.DeleteDBInstanceInput{DBInstanceIdentifier: aws.String("dev-doomed"), SkipFinalSnapshot: aws.Bool(true)}))
	w := &world{Env: env}
	scheduled{w, schedule.Name}.morning(t)
	await(v1alpha1.PhaseAwake, "dev-off")
	if records := w.databaseRecords(t); len(records) > 0 {
		t.Errorf("a record is left: %+v", records[0])
	}
}
