package rds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/internal/managed"
)

var states = map[string]managed.State{
	"available": managed.Running, "stopping": managed.Stopping, "stopped": managed.Stopped, "starting": managed.Starting,

	"backing-up": managed.Occupied, "modifying": managed.Occupied,
	"configuring-enhanced-monitoring": managed.Occupied, "configuring-iam-database-auth": managed.Occupied, "configuring-log-exports": managed.Occupied,
	"storage-optimization": managed.Occupied, "storage-config-upgrade": managed.Occupied, "storage-initialization": managed.Occupied,

	"failed": managed.Broken, "storage-full": managed.Broken, "insufficient-capacity": managed.Broken,
	"incompatible-network": managed.Broken, "incompatible-parameters": managed.Broken, "incompatible-option-group": managed.Broken,
	"inaccessible-encryption-credentials": managed.Broken,
	// A start is the way out of this one, once the key can be used again.
	"inaccessible-encryption-credentials-recoverable": managed.Stopped,
}

// describe leaves out the members of a tagged cluster, which tools tag along with it.
func describe(region string, instances []types.DBInstance, clusters []types.DBCluster) (found []managed.Database) {
	members, tagged := map[string][]types.DBInstance{}, map[string]bool{}
	for _, instance := range instances {
		cluster := aws.ToString(instance.DBClusterIdentifier)
		members[cluster] = append(members[cluster], instance)
	}
	for _, cluster := range clusters {
		database := describeCluster(cluster, members[aws.ToString(cluster.DBClusterIdentifier)])
		found, tagged[database.Name] = append(found, database), database.Tag != ""
	}
	for _, instance := range instances {
		if !tagged[aws.ToString(instance.DBClusterIdentifier)] {
			found = append(found, describeInstance(instance))
		}
	}
	for i := range found {
		database := &found[i]
		database.Provider, database.Location, database.LongestStop = v1alpha1.ProviderRDS, region, managed.Week
	}
	return found
}

func describeInstance(instance types.DBInstance) managed.Database {
	status := aws.ToString(instance.DBInstanceStatus)
	state := states[status]
	// A start ends so if the subnet has no free address. AWS's first cure is another start, but not for SQL Server.
	if status == "incompatible-network" && !strings.HasPrefix(aws.ToString(instance.Engine), "sqlserver") {
		state = managed.StartFailed
	}
	return managed.Database{
		DatabaseRef: v1alpha1.DatabaseRef{Name: aws.ToString(instance.DBInstanceIdentifier)},
		Identity:    managed.Identity{Resource: aws.ToString(instance.DBInstanceArn), ID: aws.ToString(instance.DbiResourceId)},
		Tag:         tagOf(instance.TagList), State: state, Status: status, RestartsAt: aws.ToTime(instance.AutomaticRestartTime),
		Backup:  backupWindow(instance.BackupRetentionPeriod, instance.PreferredBackupWindow),
		Classes: map[string]int32{aws.ToString(instance.DBInstanceClass): 1},
		Refusal: cmp.Or(otherService(aws.ToString(instance.Engine)), instanceRefusal(instance)),
	}
}

func instanceRefusal(instance types.DBInstance) string {
	switch engine := aws.ToString(instance.Engine); {
	case aws.ToString(instance.DBClusterIdentifier) != "":
		return "it is a member of the cluster " + *instance.DBClusterIdentifier + ": tag and select that instead"
	case aws.ToString(instance.ReadReplicaSourceDBInstanceIdentifier)+aws.ToString(instance.ReadReplicaSourceDBClusterIdentifier) != "":
		return managed.IsReplica
	case len(instance.ReadReplicaDBInstanceIdentifiers)+len(instance.ReadReplicaDBClusterIdentifiers) > 0:
		return managed.HasReplicas
	case strings.HasPrefix(engine, "custom-"):
		return "it is an RDS Custom instance"
	case strings.HasPrefix(engine, "sqlserver") && aws.ToBool(instance.MultiAZ):
		return "it is SQL Server in Multi-AZ"
	}
	return ""
}

func describeCluster(cluster types.DBCluster, members []types.DBInstance) managed.Database {
	status := aws.ToString(cluster.Status)
	database := managed.Database{
		DatabaseRef: v1alpha1.DatabaseRef{Name: aws.ToString(cluster.DBClusterIdentifier)},
		Identity:    managed.Identity{Resource: aws.ToString(cluster.DBClusterArn), ID: aws.ToString(cluster.DbClusterResourceId)},
		Tag:         tagOf(cluster.TagList), State: states[status], Status: status, RestartsAt: aws.ToTime(cluster.AutomaticRestartTime),
		Classes: map[string]int32{}, Refusal: cmp.Or(otherService(aws.ToString(cluster.Engine)), clusterRefusal(cluster)),
		Backup: backupWindow(cluster.BackupRetentionPeriod, cluster.PreferredBackupWindow),
	}
	// A cluster can be available before its members are.
	for _, member := range members {
		database.Classes[aws.ToString(member.DBInstanceClass)]++
		own := aws.ToString(member.DBInstanceStatus)
		switch state, serving := states[own], database.State == managed.Running || database.State == managed.Occupied; {
		case !serving || state == managed.Running:
		case state == managed.Starting || state == managed.Stopped:
			database.State, database.Status = managed.Starting, "starting"
		case state == managed.Stopping, !isReader(cluster, member):
			database.State, database.Status = state, own
		default:
			database.State, database.Status = managed.Occupied, own
		}
	}
	return database
}

// isReader is false for the writer, without which the cluster serves nobody, and in doubt.
func isReader(cluster types.DBCluster, instance types.DBInstance) bool {
	return slices.ContainsFunc(cluster.DBClusterMembers, func(member types.DBClusterMember) bool {
		return aws.ToString(member.DBInstanceIdentifier) == aws.ToString(instance.DBInstanceIdentifier) && !aws.ToBool(member.IsClusterWriter)
	})
}

// backupWindow allows for a window that is set though a retention of 0 switches the backups off.
func backupWindow(retention *int32, window *string) decide.BackupWindow {
	if aws.ToInt32(retention) == 0 {
		return decide.BackupWindow{}
	}
	return decide.ParseBackupWindow(aws.ToString(window))
}

func clusterRefusal(cluster types.DBCluster) string {
	switch {
	case !strings.HasPrefix(aws.ToString(cluster.Engine), "aurora"):
		return "it is a Multi-AZ DB cluster"
	case aws.ToString(cluster.EngineMode) == "serverless":
		return "it is Aurora Serverless v1"
	case aws.ToString(cluster.GlobalClusterIdentifier) != "":
		return "it is part of the global database " + *cluster.GlobalClusterIdentifier
	case aws.ToString(cluster.ReplicationSourceIdentifier) != "":
		return managed.IsReplica
	case len(cluster.ReadReplicaIdentifiers) > 0:
		return managed.HasReplicas
	}
	return ""
}

// otherService refuses what the same calls list, and is not RDS.
func otherService(engine string) string {
	return map[string]string{"neptune": "it is Neptune, not RDS", "docdb": "it is DocumentDB, not RDS"}[engine]
}

func tagOf(tags []types.Tag) string {
	for _, tag := range tags {
		if aws.ToString(tag.Key) == v1alpha1.DatabaseTag {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}
