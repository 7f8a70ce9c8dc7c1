package workloads_test

import (
	"fmt"
	"testing"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/operators"
)

// TestOperatorsWork is about what operators do besides running pods, and about their own sleep.
func TestOperatorsWork(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Nodes: 1})
	env.Install(t, "all-kinds")
	for _, operator := range []operators.Operator{
		operators.XtraDBRestore{}, operators.PerconaMongoDB{}, operators.Zalando{}, operators.CloudNativePG{},
	} {
		env.Apply(t, operators.CRD(operator))
	}
	customKind(t, env, "pxc.percona.com", "v1", "PerconaXtraDBCluster")
	customKind(t, env, "postgresql.cnpg.io", "v1", "ScheduledBackup")
	controller := env.StartController(t)
	playAll(t, env, map[string]scenario{
		"restore":  restoresOfASleepingCluster,
		"backups":  nightBackupsAreNotLost,
		"operator": operatorSleepsLast,
		"pooler":   poolersAreLeftAlone,
	})
	controller.Stop()
	t.Run("unlisted", func(t *testing.T) { restoresCannotBeListed(newStage(t, env, "unlisted")) })
}

const (
	xtraDB      = "{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: db}, spec: {pxc: {size: 3}, haproxy: {size: 2}}}"
	xtraDBKinds = "{workloads: {gracePeriod: 0s, kinds: [PerconaXtraDBCluster]}}"
)

func restoresOfASleepingCluster(s *stage) {
	const restore = "{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBClusterRestore, metadata: {name: %s}, spec: {pxcCluster: db}}"
	db := s.create(xtraDB)[0]
	asBefore := s.snapshot(db)
	s.schedule(xtraDBKinds)
	s.night()

	// One that ends in the night.
	stop := s.run(operators.XtraDBRestore{})
	s.awaitField(s.create(fmt.Sprintf(restore, "early"))[0], "Succeeded", "status", "state")
	s.awaitField(db, true, "spec", "pause")
	s.awaitField(db, 3, "spec", "pxc", "size")
	stop()

	// One that the morning comes into.
	stop = s.run(operators.XtraDBRestore{SlowJob: true})
	s.awaitField(s.create(fmt.Sprintf(restore, "late"))[0], "Restoring", "status", "state")
	s.setWindow(harness.Closed())
	s.awaitProblem("/db", "WakeBlocked", "/late to finish")
	s.awaitField(db, true, "spec", "pause")
	stop()
	s.run(operators.XtraDBRestore{})
	harness.Eventually(s.t, asBefore)
}

func restoresCannotBeListed(s *stage) {
	db := s.create(xtraDB)[0]
	untouched := s.snapshot(db)
	proxy := s.StartProxy(s.t)
	proxy.Inject(func(request cluster.Request) harness.Fault {
		if request.Resource == "perconaxtradbclusterrestores" {
			return harness.Refuse
		}
		return harness.Pass
	})
	proxy.StartController(s.t)
	s.schedule(xtraDBKinds)
	s.setWindow(harness.Open())
	s.awaitProblem("/db", "SleepBlocked", "cannot be listed")
	harness.Check(s.t, untouched())
	proxy.Inject(func(cluster.Request) harness.Fault { return harness.Pass })
	s.awaitField(db, true, "spec", "pause")
}

func nightBackupsAreNotLost(s *stage) {
	db := s.create(`{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {instances: 1}}
---
{apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup, metadata: {name: nightly}, spec: {cluster: {name: db}, schedule: "0 0 0 * * *"}}`)[0]
	s.run(operators.CloudNativePG{})
	schedule := s.schedule("{workloads: {gracePeriod: 0s, kinds: [Cluster.postgresql.cnpg.io]}}")
	s.Patch(s.t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", harness.Open().Sleep, "2099-01-01 00:00"))
	s.awaitProblem("/db", "CannotSleep", "scheduled backups")
	s.Turndown(s.t, "explain", "Cluster/db", "-n", s.name).Want(s.t, 0, "scheduled backups")
	s.awaitField(db, nil, "metadata", "annotations", "cnpg.io/hibernation")
	s.Patch(s.t, db, "metadata: {annotations: {turndown.kubecost.com/sleep-despite: missed-backups}}")
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool { return status.Workloads.Asleep == 1 })
}

func operatorSleepsLast(s *stage) {
	db := s.create("{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {name: db}, spec: {replsets: [{size: 1}]}}")[0]
	operator, web := s.deployment("percona-server-mongodb-operator", 1), s.deployment("web", 1)
	stop := s.run(operators.PerconaMongoDB{})
	s.awaitField(db, "ready", "status", "state")
	s.schedule("{workloads: {kinds: [Deployment, PerconaServerMongoDB]}}")
	stop()
	s.setWindow(harness.Open())
	s.awaitField(db, true, "spec", "pause")
	s.AwaitReplicas(s.t, web, 0)
	s.keeps(operator, 1)
	s.run(operators.PerconaMongoDB{})
	s.AwaitPods(s.t, s.name, 0)
}

func poolersAreLeftAlone(s *stage) {
	for name, owned := range map[string]bool{"loose": false, "owned": true} {
		s.create("{apiVersion: acid.zalan.do/v1, kind: postgresql, metadata: {name: " + name + "}, spec: {numberOfInstances: 1, enableConnectionPooler: true}}")
		stop := s.run(operators.Zalando{OwnerReferences: owned})
		s.awaitReady(1, harness.StatefulSet(s.name, name, 1))
		stop()
	}
	s.run(operators.Zalando{})
	untouched := s.snapshot(harness.Deployment(s.name, "loose-pooler", 0))
	s.schedule("{workloads: {kinds: [Deployment, postgresql]}}")
	if status := s.night().Status; status.Workloads.Asleep != 2 || status.ProblemCount != 1 {
		s.t.Errorf("the counts are %+v, and the problems %v", status.Workloads, status.Problems)
	}
	s.awaitProblem("/loose-pooler", "CannotSleep", "puts its size back")
	harness.Check(s.t, untouched())
}
