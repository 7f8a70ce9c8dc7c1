package evaluate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const (
	xtraDB   = "apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster"
	mongoDB  = "apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB"
	mySQL    = "apiVersion: ps.percona.com/v1, kind: PerconaServerMySQL"
	postgres = "apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster"
	cnpg     = "apiVersion: postgresql.cnpg.io/v1, kind: Cluster"
	zalando  = "apiVersion: acid.zalan.do/v1, kind: postgresql"
)

// clusters has a schedule from 20:00 to 07:00 for every kind of database, and objects that are named db unless they say otherwise.
func clusters(t *testing.T, texts ...string) Inputs {
	t.Helper()
	kinds := "Deployment, Cluster, postgresql, PerconaXtraDBCluster, PerconaServerMongoDB, PerconaServerMySQL, PerconaPGCluster"
	in := Inputs{Config: configOfKinds(t, kinds, "", ""), Pools: &Pools{}}
	for _, text := range texts {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), obj); err != nil {
			t.Fatal(err)
		}
		if obj.SetNamespace("dev"); obj.GetName() == "" {
			obj.SetName("db")
		}
		object, err := sleeprule.Read(sleeprule.Find(sleeprule.WithCompanions(in.Config.Limits.Rules), obj.GroupVersionKind().GroupKind()), obj)
		if err != nil {
			t.Fatal(err)
		}
		in.Workloads = append(in.Workloads, Workload{Object: object})
	}
	return in
}

// firstPlan is the plan for the first of the workloads.
func firstPlan(in Inputs, at time.Time) Plan { return Evaluate(in, at).Plan(in.Workloads[0], at) }

func pausedByUs(t *testing.T, cluster string) string {
	rule := clusters(t, cluster).Workloads[0].Rule
	return fmt.Sprintf("%s, spec: {pause: true}, metadata: {annotations: {turndown.kubecost.com/saved: '%s'}}", cluster, sleeprule.Adopt(rule, sleeprule.Absent))
}

func TestNoSleepOrWakeBreaksIntoARestoreOrAnUpgrade(t *testing.T) {
	const (
		pgRestore = "apiVersion: pgv2.percona.com/v2, kind: PerconaPGRestore, spec: {pgCluster: db}"
		upgrade   = "apiVersion: pgv2.percona.com/v2, kind: PerconaPGUpgrade, spec: {postgresClusterName: db}, status: {conditions: "
	)
	for _, c := range []struct {
		cluster, work string
		sleeps, wakes bool
	}{
		{xtraDB, xtraDB + "Restore, spec: {pxcCluster: db}", false, false},
		{xtraDB, xtraDB + "Restore, spec: {pxcCluster: db}, status: {state: Point-in-time recovering}", false, false},
		{xtraDB, xtraDB + "Restore, spec: {pxcCluster: db}, status: {state: Failed}", true, true},
		{xtraDB, xtraDB + "Restore, spec: {pxcCluster: other}", true, true},
		{mySQL, mySQL + "Restore, spec: {clusterName: db}, status: {state: Running}", false, false},
		{mySQL, mySQL + "Restore, spec: {clusterName: db}, status: {state: Succeeded}", true, true},
		{mongoDB, mongoDB + "Restore, spec: {clusterName: db}, status: {state: waiting}", false, true},
		{mongoDB, mongoDB + "Restore, spec: {clusterName: db}, status: {state: ready}", true, true},
		{postgres, pgRestore, false, true},
		{postgres, upgrade + "[{type: Progressing, status: 'False', reason: PGClusterNotShutdown}]}", false, false},
		{postgres, upgrade + "[{type: Progressing, status: 'False', reason: PGUpgradeInvalidForCluster}]}", true, true},
		{postgres, upgrade + "[{type: Succeeded, status: 'True'}]}", true, true},
	} {
		sleep, wake := firstPlan(clusters(t, c.cluster, c.work), night), firstPlan(clusters(t, pausedByUs(t, c.cluster), c.work), morning)
		if (sleep.Step.Action == sleeprule.Sleep) != c.sleeps || wake.Step.Action != sleeprule.Wake || (wake.Waiting == "") != c.wakes {
			t.Errorf("%s: the sleep is blocked by %q, and the wake waits for %q", c.work, sleep.Verdict.Blocked, wake.Waiting)
		}
	}
}

func TestWhatCannotBeListedIsNoEvidence(t *testing.T) {
	for _, cluster := range []string{xtraDB, mongoDB, mySQL, postgres, cnpg} {
		in := clusters(t, cluster)
		for _, companion := range in.Workloads[0].Rule.Companions {
			for _, absent := range []bool{false, true} {
				in.KindProblems = []KindProblem{{Rule: companion, Absent: absent}}
				named := strings.Contains(fmt.Sprint(Evaluate(in, night).ScheduleProgress("dev").Problems), companion.Kind.Kind)
				if sleeps := firstPlan(in, night).Step.Action == sleeprule.Sleep; sleeps != absent || named == absent {
					t.Errorf("%s is absent: %t; the cluster sleeps: %t; status names it: %t", companion.Kind, absent, sleeps, named)
				}
			}
		}
	}
	in := clusters(t, pausedByUs(t, xtraDB))
	restores := in.Workloads[0].Rule.Companions[0]
	if in.Listing = append(in.Listing, restores.Kind); firstPlan(in, morning).Waiting == "" {
		t.Error("a wake does not wait for the first list of restores")
	}
	if in.Listing, in.KindProblems = nil, []KindProblem{{Rule: restores}}; firstPlan(in, morning).Waiting != "" {
		t.Error("a missing right keeps a cluster asleep")
	}
}

func TestAClusterThatWouldMissAllItsBackupsStaysAwake(t *testing.T) {
	backup := func(spec string) string {
		return "apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup, spec: {cluster: {name: db}, " + spec + "}"
	}
	midnight := backup("schedule: 0 0 0 * * *")
	for _, c := range []struct {
		objects []string
		sleeps  bool
	}{
		{[]string{cnpg}, true},
		{[]string{cnpg, midnight}, false},
		{[]string{cnpg, backup("schedule: '@daily'")}, false},
		{[]string{cnpg, backup("schedule: 0 0 7 * * *")}, false}, // it is still starting
		{[]string{cnpg, backup("schedule: '* * * * * *'")}, true},
		{[]string{cnpg, backup("schedule: 0 0 12 1 * *")}, true},
		{[]string{cnpg, backup("schedule: 0 0 0 * * *, suspend: true")}, true},
		{[]string{cnpg, backup("schedule: TZ=UTC")}, true},
		{[]string{cnpg, midnight, backup("schedule: 0 0 12 * * 3") + ", metadata: {name: weekly}"}, true},
		{[]string{cnpg + ", metadata: {annotations: {turndown.kubecost.com/sleep-despite: missed-backups}}", midnight}, true},
		{[]string{zalando + ", spec: {enableLogicalBackup: true}"}, false},
		{[]string{zalando + ", spec: {enableLogicalBackup: true, logicalBackupSchedule: 0 12 * * *}"}, true},
		{[]string{xtraDB + ", spec: {backup: {schedule: [{schedule: 0 0 * * 6}]}}"}, false},
		{[]string{mySQL + ", spec: {backup: {enabled: true, schedule: [{schedule: 0 0 * * *}]}}"}, false},
		{[]string{mongoDB + ", spec: {backup: {enabled: true, tasks: [{enabled: true, schedule: 0 0 * * *}, {schedule: 0 12 * * *}]}}"}, false},
		{[]string{postgres + ", spec: {backups: {pgbackrest: {repos: [{schedules: {full: 0 0 * * 6, incremental: 0 * * * *}}]}}}"}, false},
	} {
		if verdict := firstPlan(clusters(t, c.objects...), night).Verdict; verdict.Asleep != c.sleeps || !c.sleeps && verdict.Message != missesBackups {
			t.Errorf("%v: %s", c.objects, verdict.Message)
		}
	}
}

func TestAnOperatorSleepsAfterItsObjects(t *testing.T) {
	deployment := func(name string) string {
		return "apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}"
	}
	stopping := pausedByUs(t, mongoDB) + ", status: {state: stopping}"
	for _, c := range []struct {
		name, cluster string
		waits         bool
	}{
		{"psmdb-operator", mongoDB, true},
		{"psmdb-operator", stopping, true},
		{"psmdb-operator", pausedByUs(t, mongoDB) + ", status: {state: paused}", false},
		{"web", stopping, false},
	} {
		if plan := firstPlan(clusters(t, deployment(c.name), c.cluster), night); (plan.Waiting != "") != c.waits {
			t.Errorf("%+v: it waits for %q", c, plan.Waiting)
		}
	}
	in := clusters(t, deployment("psmdb-operator"), stopping)
	if in.Previous = Evaluate(in, night); firstPlan(in, night.Add(stopTimeout)).Waiting != "" {
		t.Error("it waits for good for pods that do not stop")
	}
}

func TestAnOperatorDoesNotWaitForItsObjectsToWake(t *testing.T) {
	saved := sleeprule.Adopt(sleeprule.Builtin()[0], "1")
	for name, waits := range map[string]bool{"cnpg-controller-manager": false, "web": true} {
		in := clusters(t, cnpg+", spec: {instances: 1}", fmt.Sprintf(
			"apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, annotations: {turndown.kubecost.com/saved: '%s'}}, spec: {replicas: 0}", name, saved))
		in.Config = cfg(t, ", wakeOrder: [{kinds: [Cluster]}]}")
		source := in.Config.Schedules[0].Source.DeepCopy()
		source.Spec.Workloads.Kinds = []string{"Deployment", "Cluster"}
		inputs := in.Config.Inputs
		inputs.Schedules = append(inputs.Schedules[:0:0], source)
		in.Config = in.Config.Next(inputs)
		if plan := Evaluate(in, morning).Plan(in.Workloads[1], morning); (plan.Waiting != "") != waits {
			t.Errorf("%s waits for %q", name, plan.Waiting)
		}
	}
}
