package rds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/rds/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
)

var states = map[string]provider.State{
	"available": provider.Running, "stopping": provider.Stopping, "stopped": provider.Stopped, "starting": provider.Starting,

	"backing-up": provider.Occupied, "modifying": provider.Occupied,
	"configuring-enhanced-monitoring": provider.Occupied, "configuring-iam-database-auth": provider.Occupied,
	"configuring-log-exports": provider.Occupied,
	"storage-optimization":    provider.Occupied, "storage-config-upgrade": provider.Occupied, "storage-initialization": provider.Occupied,

	"failed": provider.Broken, "storage-full": provider.Broken, "insufficient-capacity": provider.Broken,
	"incompatible-network": provider.Broken, "incompatible-parameters": provider.Broken, "incompatible-option-group": provider.Broken,
	"inaccessible-encryption-credentials": provider.Broken,
	// A start is the way out of this one, once the key can be used again.
	"inaccessible-encryption-credentials-recoverable": provider.Stopped,
}

// describe leaves out the members of a tagged cluster, which tools tag along with it.
func describe(region string, instances []types.DBInstance, clusters []types.DBCluster) (found []provider.Database) {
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
		database.Provider, database.Location, database.MaxStop = v1alpha1.ProviderRDS, region, provider.Week
	}
	return found
}

func describeInstance(instance types.DBInstance) provider.Database {
	status := aws.ToString(instance.DBInstanceStatus)
	state := states[status]
	// A start ends so if the subnet has no free address. AWS's first cure is another start, but not for SQL Server.
	if status == "incompatible-network" && !strings.HasPrefix(aws.ToString(instance.Engine), "sqlserver") {
		state = provider.StartFailed
	}
	return provider.Database{
		DatabaseRef: v1alpha1.DatabaseRef{Name: aws.ToString(instance.DBInstanceIdentifier)},
		Identity:    provider.Identity{Resource: aws.ToString(instance.DBInstanceArn), ID: aws.ToString(instance.DbiResourceId)},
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
		return provider.IsReplica
	case len(instance.ReadReplicaDBInstanceIdentifiers)+len(instance.ReadReplicaDBClusterIdentifiers) > 0:
		return provider.HasReplicas
	case strings.HasPrefix(engine, "custom-"):
		return "it is an RDS Custom instance"
	case strings.HasPrefix(engine, "sqlserver") && aws.ToBool(instance.MultiAZ):
		return "it is SQL Server in Multi-AZ"
	}
	return ""
}

func describeCluster(cluster types.DBCluster, members []types.DBInstance) provider.Database {
	status := aws.ToString(cluster.Status)
	database := provider.Database{
		DatabaseRef: v1alpha1.DatabaseRef{Name: aws.ToString(cluster.DBClusterIdentifier)},
		Identity:    provider.Identity{Resource: aws.ToString(cluster.DBClusterArn), ID: aws.ToString(cluster.DbClusterResourceId)},
		Tag:         tagOf(cluster.TagList), State: states[status], Status: status, RestartsAt: aws.ToTime(cluster.AutomaticRestartTime),
		Classes: map[string]int32{}, Refusal: cmp.Or(otherService(aws.ToString(cluster.Engine)), clusterRefusal(cluster)),
		Backup: backupWindow(cluster.BackupRetentionPeriod, cluster.PreferredBackupWindow),
	}
	// A cluster can be available before its members are.
	for _, member := range members {
		database.Classes[aws.ToString(member.DBInstanceClass)]++
		own := aws.ToString(member.DBInstanceStatus)
		switch state, serving := states[own], database.State == provider.Running || database.State == provider.Occupied; {
		case !serving || state == provider.Running:
		case state == provider.Starting || state == provider.Stopped:
			database.State, database.Status = provider.Starting, "starting"
		case state == provider.Stopping, !isReader(cluster, member):
			database.State, database.Status = state, own
		default:
			database.State, database.Status = provider.Occupied, own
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
		return provider.IsReplica
	case len(cluster.ReadReplicaIdentifiers) > 0:
		return provider.HasReplicas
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
