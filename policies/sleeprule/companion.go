package sleeprule

import (
	"slices"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Companion describes a kind whose objects ask an operator to restore, upgrade or back up a cluster.
type Companion struct {
	// Of is the cluster's kind, and Cluster points to its name.
	Of      schema.GroupKind
	Cluster Pointer
	// Finished are the values of status.state in which the operator has let go of the cluster.
	Finished []string
	// Pauses is true if the operator pauses the cluster for its work, which a wake would undo. Other work needs it to run.
	Pauses bool
	// Recurs marks a schedule of backups.
	Recurs bool
}

// Upkeep is the work that an operator does on a cluster, as the cluster or one of its companions asks for it.
type Upkeep struct {
	// Cluster is the one that a companion names.
	Cluster target.Ref
	// Unfinished marks a restore or an upgrade, and Ending one that only waits for the cluster to be ready.
	Unfinished, Ending bool
	// Backups are in UTC, as operators' containers are.
	Backups []cron.Schedule
	// MayMissBackups is true if the cluster's owner has waived them.
	MayMissBackups bool
}

var (
	xtraDBRestores = companion("PerconaXtraDBClusterRestore",
		Companion{Of: perconaXtraDB, Cluster: "/spec/pxcCluster", Finished: []string{"Succeeded", "Failed"}, Pauses: true})
	// The operator may take up a restore that is in Error, but then it pauses the cluster anew.
	mySQLRestores = companion("PerconaServerMySQLRestore",
		Companion{Of: perconaMySQL, Cluster: "/spec/clusterName", Finished: []string{"Succeeded", "Failed", "Error"}, Pauses: true})
	mongoDBRestores = companion("PerconaServerMongoDBRestore",
		Companion{Of: perconaMongoDB, Cluster: "/spec/clusterName", Finished: []string{"ready", "error", "rejected"}})
	postgresRestores = companion("PerconaPGRestore",
		Companion{Of: perconaPostgres, Cluster: "/spec/pgCluster", Finished: []string{"Succeeded", "Failed"}})
	postgresUpgrades = companion("PerconaPGUpgrade",
		Companion{Of: perconaPostgres, Cluster: "/spec/postgresClusterName", Pauses: true})
	cnpgBackups = companion("ScheduledBackup", Companion{Of: cnpgCluster, Cluster: "/spec/cluster/name", Recurs: true})
)

// needlessUpgrades are the reasons for which an upgrade never starts.
var needlessUpgrades = []string{"PGUpgradeInvalid", "PGUpgradeInvalidForCluster", "PGUpgradeResolved"}

func companion(name string, c Companion) *Rule {
	return &Rule{Kind: kind(c.Of.Group, name), FullNameOnly: true, Companion: &c}
}

// WithCompanions adds the kinds that must be read along with those of the rules.
func WithCompanions(rules []*Rule) []*Rule {
	all := slices.Clone(rules)
	for _, rule := range rules {
		for _, companion := range rule.Companions {
			if Find(all, companion.Kind) == nil {
				all = append(all, companion)
			}
		}
	}
	return all
}

func readCompanion(rule *Rule, metadata metav1.Object, whole content) *Object {
	c, namespace := rule.Companion, metadata.GetNamespace()
	upkeep := &Upkeep{Cluster: target.Ref{Kind: c.Of, Namespace: namespace, Name: whole.at(c.Cluster).text()}}
	switch state := whole.get("status", "state").text(); {
	case c.Recurs:
		if whole.get("spec", "suspend").value() != "true" {
			upkeep.Backups = parseBackups(withSeconds, []string{whole.get("spec", "schedule").text()})
		}
	case rule.Kind == postgresUpgrades.Kind:
		upkeep.Unfinished = condition(whole, "Succeeded") == "" &&
			!slices.Contains(needlessUpgrades, findCondition(whole, "Progressing").get("reason").text())
	default:
		upkeep.Unfinished, upkeep.Ending = !slices.Contains(c.Finished, state), state == "Starting Cluster"
	}
	return &Object{
		Object: target.Object{Ref: target.Ref{Kind: rule.Kind, Namespace: namespace, Name: metadata.GetName()}, FullNameOnly: true},
		Rule:   rule, UID: metadata.GetUID(), ResourceVersion: metadata.GetResourceVersion(), Upkeep: upkeep, Ready: true,
	}
}
