package pools_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/database"
)

// flavor is a kind of database, with what its cloud says of a stock-out.
type flavor struct {
	name, shortage string
	spec           fakecloud.Database
}

var (
	rdsInstance = flavor{"rds", "InsufficientDBInstanceCapacity", fakecloud.Database{Provider: v1alpha1.ProviderRDS}}
	flavors     = []flavor{
		rdsInstance,
		{"aurora", "went back to stopped", fakecloud.Database{Provider: v1alpha1.ProviderRDS, Members: 2, Takes: time.Second}},
		{"cloudsql", "does not have enough resources", fakecloud.Database{Provider: v1alpha1.ProviderCloudSQL}},
		{"azure-postgres", "RegionalAllocationFailed", fakecloud.Database{Provider: v1alpha1.ProviderAzurePostgres}},
		{"azure-mysql", "RegionalAllocationFailed", fakecloud.Database{Provider: v1alpha1.ProviderAzureMySQL}},
	}
)

// TestDatabases needs no pods, and no rights beyond the base install's.
func TestDatabases(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	run := func(name string, test func(*testing.T, *world)) {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, env, gke)
			test(t, w)
			if trespasses := w.cloud.DatabaseTrespasses(); len(trespasses) > 0 {
				t.Errorf("requests beyond a stop and a start: %q", trespasses)
			}
			if records := w.databaseRecords(t); len(records) > 0 {
				t.Errorf("a record is left: %+v", records[0])
			}
		})
	}
	run("conformance", testDatabaseConformance)
	run("commands", testDatabaseCommands)
}

func (w *world) databaseFlags() []string {
	return []string{"--cloud-endpoint=" + w.cloud.Endpoint(), "--cluster-name=" + fakecloud.ClusterName}
}

func (w *world) databaseRecords(t *testing.T) []*database.Record {
	records, err := database.Records(t.Context(), w.Client, harness.SystemNamespace)
	harness.Check(t, err)
	return records
}

// testDatabaseConformance is what every provider of databases must do. One controller serves them all at once.
func testDatabaseConformance(t *testing.T, w *world) {
	proxy := w.StartProxy(t)
	controller := proxy.StartController(t, w.databaseFlags()...)
	all, held := map[string]func(*testing.T, *world){}, map[string]func(*testing.T, *world){}
	for _, f := range flavors {
		held[f.name+"/a wake during the stop"] = f.testWakeDuringStop
		cases := sharedCases(f.maker(w))
		maps.Copy(cases, map[string]func(*testing.T, *world){
			"stopped already":             f.testStoppedAlready,
			"untagged in the night":       f.testUntagged,
			"a record of the 1st version": f.testFixture,
			"what must not stop":          f.testRefusals,
		})
		for name, test := range cases {
			all[f.name+"/"+name] = test
		}
	}
	together(t, w, all)
	// These come apart, as a held workload keeps up every database whose schedule names no workloads.
	together(t, w, held)
	harness.Check(t, w.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownSchedule{}))
	for _, f := range flavors {
		t.Run(f.name+"/throttling, then rest", func(t *testing.T) { testThrottling(t, w, f.maker(w), proxy) })
	}
	for _, f := range flavors {
		// Not a subtest, as the controller that it starts last has to outlive it.
		testKills(t, w, f.maker(w), proxy, controller)
	}
}

// db is a fake database.
type db struct {
	scheduled
	flavor flavor
}

func (f flavor) add(w *world, name string, changes ...func(*fakecloud.Database)) *db {
	spec := f.spec
	spec.Name, spec.Cluster = f.name+"-"+name, fakecloud.ClusterName
	for _, change := range changes {
		change(&spec)
	}
	w.cloud.AddDatabase(spec)
	return &db{scheduled{w, spec.Name}, f}
}

func (f flavor) maker(w *world) maker {
	return func(_ *testing.T, name string) resource { return f.add(w, name) }
}

func (d *db) traits() traits {
	return traits{kind: "Database", shortage: d.flavor.shortage, sleepWrites: 3, wakeWrites: 3}
}

// manifest is an open schedule for the database, and for the workloads of the namespaces.
func (d *db) manifest(namespaces ...string) *v1alpha1.TurndownSchedule {
	schedule, provider := harness.Schedule(d.name, harness.Open(), namespaces...), d.flavor.spec.Provider
	schedule.Spec.Databases = []v1alpha1.Database{{Provider: provider, Location: fakecloud.Location(provider), Name: d.name}}
	return schedule
}

func (d *db) is(want fakecloud.DatabaseState) error {
	if have := d.cloud.DatabaseState(d.name); have != want {
		return fmt.Errorf("database %s is %s, want %s", d.name, have, want)
	}
	return nil
}

func (d *db) await(t *testing.T, want fakecloud.DatabaseState) {
	t.Helper()
	harness.Eventually(t, func() error { return d.is(want) })
}

func (d *db) night(t *testing.T)      { d.Create(t, d.manifest()) }
func (d *db) isUp(*testing.T) error   { return d.is(fakecloud.Available) }
func (d *db) isDown(*testing.T) error { return d.is(fakecloud.Stopped) }
func (d *db) occupy(on bool)          { d.cloud.OccupyDatabase(d.name, on) }
func (d *db) stockOut(on bool)        { d.cloud.DatabaseStockOut(d.name, on) }
func (d *db) remove(*testing.T)       { d.cloud.DeleteDatabase(d.name) }

func (d *db) recorded(t *testing.T) bool {
	return slices.ContainsFunc(d.databaseRecords(t), func(r *database.Record) bool { return r.Name == d.name })
}

func (d *db) restored(t *testing.T) error {
	if err := d.isUp(t); err != nil {
		return err
	}
	if d.recorded(t) {
		return errors.New("the record is still there")
	}
	return nil
}

func (d *db) hasStatus(ctx context.Context, phase v1alpha1.Phase, message string) error {
	schedule := d.object()
	if err := d.Client.Get(ctx, client.ObjectKeyFromObject(schedule), schedule); err != nil {
		return err
	}
	status := schedule.Status
	if len(status.Databases) == 1 && status.Databases[0].Phase == phase && strings.Contains(status.Databases[0].Message, message) && status.ObservedGeneration == schedule.Generation {
		return nil
	}
	return fmt.Errorf("want %s with %q, have %+v and %+v", phase, message, status.Databases, status.Problems)
}

func (d *db) untouched(t *testing.T) {
	t.Helper()
	if requests := d.cloud.DatabaseRequests(d.name); requests > 0 || d.recorded(t) {
		t.Errorf("database %s got %d requests, or a record", d.name, requests)
	}
}

// testWakeDuringStop also has the order: the database stops after its workloads, and is available before them.
func (f flavor) testWakeDuringStop(t *testing.T, w *world) {
	d := f.add(w, "mid-stop")
	app := harness.Deployment(d.name, "app", 2)
	w.Create(t, harness.Namespace(d.name), app)
	w.cloud.HoldDatabase(d.name, true)
	w.Create(t, d.manifest(d.name))
	d.await(t, fakecloud.Stopping)
	harness.Check(t, w.HasReplicas(t, app, 0))

	w.Create(t, harness.Override(d.name, "hold", v1alpha1.OverrideAwake, harness.In(time.Hour)))
	awaitStatus(t, d, v1alpha1.PhaseWaking, "waiting")
	w.Consistently(t, aMoment, func() error { return w.HasReplicas(t, app, 0) })
	w.cloud.HoldDatabase(d.name, false)
	w.AwaitReplicas(t, app, 2)
	harness.Check(t, d.isUp(t))
	awaitStatus(t, d, v1alpha1.PhaseAwake, "stays up: workloads of schedule")
	if requests := w.cloud.DatabaseRequests(d.name); requests != 2 {
		t.Errorf("%d requests were accepted, want one stop and one start", requests)
	}
}

func (f flavor) testStoppedAlready(t *testing.T, w *world) {
	d := f.add(w, "off", func(spec *fakecloud.Database) { spec.Stopped = true })
	d.night(t)
	awaitStatus(t, d, v1alpha1.PhaseAsleep, "did not stop it")
	if transitions := w.AwaitPhase(t, d.name, v1alpha1.PhaseAsleep).Status.Transitions; len(transitions[len(transitions)-1].Asleep.Databases) > 0 {
		t.Errorf("it counts as saved: %+v", transitions)
	}
	d.morning(t)
	awaitStatus(t, d, v1alpha1.PhaseAwake, "it is stopped")
	d.untouched(t)
}

func (f flavor) testUntagged(t *testing.T, w *world) {
	d := f.add(w, "untagged")
	sleep(t, w, d)
	transitions := w.AwaitPhase(t, d.name, v1alpha1.PhaseAsleep).Status.Transitions
	if have := transitions[len(transitions)-1].Asleep.Databases[fakecloud.DatabaseClass]; int(have) != max(1, f.spec.Members) {
		t.Errorf("%d instances count as stopped: %+v", have, transitions)
	}
	w.cloud.TagDatabase(d.name, "")
	w.Patch(t, d.object(), "spec: {timeZone: Europe/Berlin}") // brings the next look forward
	awaitRestored(t, d)
	w.awaitProblem(t, d.name, "NoSuchDatabase", d.name+" lacks that tag")
}

func (f flavor) testFixture(t *testing.T, w *world) {
	d := f.add(w, "fixture", func(spec *fakecloud.Database) { spec.Stopped = true })
	fixture, err := os.ReadFile(filepath.Join(harness.Root(t), "reconcile/database/testdata/v1", f.name+".yaml"))
	harness.Check(t, err)
	w.Apply(t, string(fixture))
	awaitRestored(t, d)
}

func (f flavor) testRefusals(t *testing.T, w *world) {
	source := f.add(w, "no-source")
	refused := map[*db]string{
		source: "has a read replica",
		f.add(w, "no-replica", func(spec *fakecloud.Database) { spec.ReplicaOf = source.name }): "is a read replica",
	}
	engines := map[string]map[string]string{
		"rds":    {"sqlserver-se": "SQL Server in Multi-AZ", "custom-oracle-ee": "RDS Custom"},
		"aurora": {"postgres": "Multi-AZ DB cluster", "docdb": "DocumentDB", "neptune": "Neptune"},
	}
	for engine, why := range engines[f.name] {
		refused[f.add(w, "no-"+engine, func(spec *fakecloud.Database) { spec.Engine, spec.MultiAZ = engine, true })] = why
	}
	spared := []*db{
		f.add(w, "no-tag", func(spec *fakecloud.Database) { spec.Cluster = "" }),
		f.add(w, "no-ours", func(spec *fakecloud.Database) { spec.Cluster = "prod" }),
		f.add(w, "no-policy"),
		f.add(w, "unselected"),
	}
	policy := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{Databases: []string{f.name + "-no-pol*"}}}}
	policy.Name = "shield-" + f.name
	schedule := source.manifest()
	schedule.Spec.Databases[0].Name = strings.ToUpper(f.name) + "-no-*"
	w.Create(t, policy, schedule)
	w.Await(t, schedule, func() error {
		for d, why := range refused {
			if !slices.ContainsFunc(schedule.Status.Problems, func(p v1alpha1.Problem) bool {
				return p.Reason == "DatabaseRefused" && !p.Warning && strings.HasSuffix(p.Object, "/"+d.name) && strings.Contains(p.Message, why)
			}) {
				return fmt.Errorf("want %q of %s, have %+v", why, d.name, schedule.Status.Problems)
			}
		}
		return nil
	})
	if status := w.AwaitPhase(t, schedule.Name, v1alpha1.PhaseAsleep).Status; len(status.Databases) != len(refused)+1 {
		t.Errorf("want the refused ones and the protected one, have %+v", status.Databases)
	}
	for _, d := range slices.AppendSeq(spared, maps.Keys(refused)) {
		d.untouched(t)
	}
}

func testDatabaseCommands(t *testing.T, w *world) {
	d := rdsInstance.add(w, "orders")
	command := func(args ...string) harness.Result { return w.Turndown(t, append(args, w.databaseFlags()...)...) }
	const object = "Database/rds/eu-west-1/rds-orders"
	prices := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{Prices: &v1alpha1.Prices{DatabaseHour: map[string]string{fakecloud.DatabaseClass: "0.5"}}}}
	prices.Name = "prices"
	planned, dir := d.manifest(), t.TempDir()
	planned.Spec.Windows = []v1alpha1.Window{{Sleep: "20:00", Wake: "06:00"}}
	harness.WriteFiles(t, dir, harness.Files{"all.yaml": harness.YAML(t, planned, prices)})
	command("plan", dir, "--live", "--days=2").Want(t, 0, object+": gained", "10.00 USD", "20.0 database-hours")
	w.Turndown(t, "plan", dir, "--live").Want(t, 0, "give the controller's --cluster-name")

	d.night(t)
	w.RunOnce(t, "--cloud-endpoint="+w.cloud.Endpoint()).Want(t, 1, "give --cluster-name")
	w.Turndown(t, "doctor").Want(t, 1, "the cluster's name is default")
	d.untouched(t)
	w.RunOnce(t, w.databaseFlags()...).Want(t, 0)
	harness.Check(t, errors.Join(d.isDown(t), d.hasStatus(t.Context(), v1alpha1.PhaseAsleep, "")))
	w.Turndown(t, "status").Want(t, 0, "DATABASE", "rds-orders")
	w.Turndown(t, "explain", "database/rds-orders").Want(t, 0, object, "Asleep", "a window of schedule rds-orders is open")
	w.Turndown(t, "explain", object).Want(t, 0, "Asleep")
	w.Turndown(t, "explain", "database/rds-ordres").Want(t, 1, "did you mean rds-orders?")
	command("doctor").Want(t, 1, "select 1 tagged databases", "1 databases have one") // it fails for want of a controller

	restore := []string{"restore", "--cloud-endpoint=" + w.cloud.Endpoint()}
	w.Turndown(t, append(restore, "--dry-run")...).Want(t, 0, object+": would be started")
	harness.Check(t, d.isDown(t))
	d.stockOut(true)
	w.Turndown(t, restore...).Want(t, 1, "InsufficientDBInstanceCapacity")
	d.stockOut(false)
	w.Turndown(t, restore...).Want(t, 0, object+": started")
	harness.Check(t, d.restored(t))

	controller := w.StartController(t, w.databaseFlags()...)
	d.await(t, fakecloud.Stopped)
	d.stockOut(true)
	w.Turndown(t, "wake", "--all", "--for=1h").Want(t, 0)
	harness.Eventually(t, func() error {
		if want := `turndown_database_start_failing{database="rds-orders",location="eu-west-1",provider="rds"} 1`; !strings.Contains(controller.Metrics(t), want) {
			return errors.New("the metrics lack " + want)
		}
		return nil
	})
	d.stockOut(false)
	w.Turndown(t, "wake", "--all", "--for=1h", "--wait").Want(t, 0)
	harness.Check(t, d.restored(t))
}
