package fakecloud

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// The shapes of the replies of RDS, and of the one call to STS.
type (
	rdsResult struct {
		XMLName   xml.Name
		Instances []rdsInstance `xml:"DBInstances>DBInstance"`
		Clusters  []rdsCluster  `xml:"DBClusters>DBCluster"`
		Marker    string        `xml:",omitempty"`
		Account   string        `xml:",omitempty"`
	}
	rdsShared struct {
		Engine                string
		MultiAZ               bool
		AutomaticRestartTime  *time.Time
		BackupRetentionPeriod int
		PreferredBackupWindow string
		Tags                  []asgTag `xml:"TagList>Tag"`
	}
	rdsInstance struct {
		rdsShared
		Name     string   `xml:"DBInstanceIdentifier"`
		ARN      string   `xml:"DBInstanceArn"`
		ID       string   `xml:"DbiResourceId"`
		Status   string   `xml:"DBInstanceStatus"`
		Class    string   `xml:"DBInstanceClass"`
		Cluster  string   `xml:"DBClusterIdentifier,omitempty"`
		Source   string   `xml:"ReadReplicaSourceDBInstanceIdentifier,omitempty"`
		Replicas []string `xml:"ReadReplicaDBInstanceIdentifiers>ReadReplicaDBInstanceIdentifier"`
	}
	rdsCluster struct {
		rdsShared
		Name       string `xml:"DBClusterIdentifier"`
		ARN        string `xml:"DBClusterArn"`
		ID         string `xml:"DbClusterResourceId"`
		Status     string
		EngineMode string
		Source     string      `xml:"ReplicationSourceIdentifier,omitempty"`
		Replicas   []string    `xml:"ReadReplicaIdentifiers>ReadReplicaIdentifier"`
		Members    []rdsMember `xml:"DBClusterMembers>DBClusterMember"`
	}
	rdsMember struct {
		DBInstanceIdentifier string
		IsClusterWriter      bool
	}
)

// isRDS goes by the service that a request is signed for, as AWS's query APIs all have the same path.
func isRDS(r *http.Request) bool {
	signature := r.Header.Get("Authorization")
	return strings.Contains(signature, "/rds/aws4_request") || strings.Contains(signature, "/sts/aws4_request")
}

func (c *Cloud) serveRDS(w http.ResponseWriter, r *http.Request) {
	action := r.PostFormValue("Action")
	result := &rdsResult{XMLName: xml.Name{Local: action + "Result"}}
	failure := &awsError{http.StatusBadRequest, "Throttling", "Rate exceeded"}
	if c.admit() {
		failure = c.actOnRDS(action, r.PostForm, result)
	}
	writeQueryReply(w, action, result, failure)
}

func (c *Cloud) actOnRDS(action string, form url.Values, result *rdsResult) *awsError {
	instance, cluster, marker := form.Get("DBInstanceIdentifier"), form.Get("DBClusterIdentifier"), form.Get("Marker")
	instances, clusters := c.rdsListing()
	noInstance := &awsError{http.StatusNotFound, "DBInstanceNotFound", "DBInstance " + instance + " not found."}
	noCluster := &awsError{http.StatusNotFound, "DBClusterNotFoundFault", "DBCluster " + cluster + " not found."}
	instances = slices.DeleteFunc(instances, func(i rdsInstance) bool { return instance != "" && i.Name != instance })
	clusters = slices.DeleteFunc(clusters, func(c rdsCluster) bool { return cluster != "" && c.Name != cluster })
	switch {
	case instance != "" && len(instances) == 0:
		return noInstance
	case cluster != "" && len(clusters) == 0:
		return noCluster
	case form.Has("DBSnapshotIdentifier"):
		c.trespass("%s with a snapshot", action)
	}
	switch action {
	case "GetCallerIdentity":
		result.Account = awsAccount
	case "DescribeDBInstances":
		if instance+marker == "" {
			c.databases.looks++
		}
		result.Instances, result.Marker = pageOf(instances, func(i rdsInstance) string { return i.Name }, marker, c.databases.pageSize)
	case "DescribeDBClusters":
		result.Clusters, result.Marker = pageOf(clusters, func(c rdsCluster) string { return c.Name }, marker, c.databases.pageSize)
	case "StopDBInstance", "StartDBInstance":
		if instances[0].Cluster != "" {
			return &awsError{
				http.StatusBadRequest, "InvalidParameterCombination", "aurora-postgresql DB instances are not eligible for stopping and starting.",
			}
		}
		return c.switchRDS(c.database(v1alpha1.ProviderRDS, instance), action == "StopDBInstance", "InvalidDBInstanceState")
	case "StopDBCluster", "StartDBCluster":
		return c.switchRDS(c.database(v1alpha1.ProviderRDS, cluster), action == "StopDBCluster", "InvalidDBClusterStateFault")
	default:
		c.trespass("%s", action)
		return &awsError{http.StatusBadRequest, "InvalidAction", "Could not find operation " + action}
	}
	return nil
}

func (c *Cloud) switchRDS(d *database, stop bool, wrongState string) *awsError {
	switch {
	case stop && (d.state != Available || d.busy()), !stop && d.state != Stopped:
		return &awsError{http.StatusBadRequest, wrongState, d.Name + " is not in a state that allows this."}
	case stop && (d.ReplicaOf != "" || len(c.replicasOf(d)) > 0):
		return &awsError{http.StatusBadRequest, wrongState, "Cannot stop or start a Read-Replica instance, or one that has a replica."}
	case !stop && d.stockOut && d.Members == 0: // a cluster's start is accepted, and comes to nothing
		return &awsError{http.StatusBadRequest, "InsufficientDBInstanceCapacity", "Insufficient instance capacity for " + DatabaseClass + "."}
	}
	c.accept(d, stop)
	return nil
}

func (c *Cloud) rdsListing() (instances []rdsInstance, clusters []rdsCluster) {
	const arn = "arn:aws:rds:" + awsRegion + ":" + awsAccount
	for _, d := range c.databasesOf(v1alpha1.ProviderRDS) {
		shared, status := rdsShared{Engine: cmp.Or(d.Engine, "postgres"), MultiAZ: d.MultiAZ}, string(d.state)
		if d.Cluster != "" {
			shared.Tags = []asgTag{{"team", "shop"}, {"turndown", d.Cluster}}
		}
		if d.state == Stopped {
			shared.AutomaticRestartTime = new(d.since.Add(7 * 24 * time.Hour).UTC().Truncate(time.Second))
		}
		// An instance has a window even while a retention of 0 switches its backups off.
		start, _ := time.Parse("15:04", cmp.Or(d.BackupAt, "04:00"))
		shared.PreferredBackupWindow = start.Format("15:04-") + start.Add(30*time.Minute).Format("15:04")
		if d.BackupAt != "" {
			shared.BackupRetentionPeriod = 7
		}
		if d.busy() {
			status = "backing-up"
		}
		writerStatus := status
		if d.noNetwork && d.state != Starting {
			writerStatus = "incompatible-network" // which a cluster's own status never is
		}
		id := fmt.Sprint("db-", d.Name, "-", d.serial)
		if d.Members == 0 {
			instances = append(instances, rdsInstance{
				shared, d.Name, arn + ":db:" + d.Name, id, writerStatus, DatabaseClass, "", d.ReplicaOf, c.replicasOf(d),
			})
			continue
		}
		shared.Engine = cmp.Or(d.Engine, "aurora-postgresql")
		var members []rdsMember
		for i := range d.Members {
			name, status, writer := fmt.Sprint(d.Name, "-", i+1), status, i == d.Members-1 // after a failover, it is not the first
			members = append(members, rdsMember{name, writer})
			if writer {
				status = writerStatus
			}
			instances = append(instances, rdsInstance{
				shared, name, arn + ":db:" + name, fmt.Sprint(id, "-", i), status, DatabaseClass, d.Name, "", nil,
			})
		}
		if d.state == Starting && !d.stockOut && time.Since(d.since) > operationTime {
			status = string(Available) // ahead of its members
		}
		clusters = append(clusters, rdsCluster{
			shared, d.Name, arn + ":cluster:" + d.Name, id, status, "provisioned", d.ReplicaOf, c.replicasOf(d), members,
		})
	}
	return instances, clusters
}
