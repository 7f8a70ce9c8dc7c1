package pools_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

var aurora, cloudSQL, azurePostgres = flavors[1], flavors[2], flavors[3]

// TestDatabaseQuirks has what only one cloud does.
func TestDatabaseQuirks(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	w := newWorld(t, env, gke)
	controller := w.StartController(t, w.databaseFlags()...)
	together(t, w, map[string]func(*testing.T, *world){
		"a full subnet":          func(t *testing.T, w *world) { testFullSubnet(t, w, rdsInstance) },
		"a broken writer":        func(t *testing.T, w *world) { testFullSubnet(t, w, aurora) },
		"up for maintenance":     testMaintenance,
		"a region that is down":  testRegionDown,
		"a backup window, shown": testBackupWindowIsShown,
	})
	t.Run("a queued start", func(t *testing.T) { testQueuedStart(t, w, controller) })
}

func testFullSubnet(t *testing.T, w *world, f flavor) {
	d := f.add(w, "subnet")
	sleep(t, w, d)
	w.cloud.FillSubnet(d.name, true)
	d.morning(t)
	w.awaitProblem(t, d.name, "DatabaseWakeFailed", "incompatible-network")
	w.cloud.FillSubnet(d.name, false)
	awaitRestored(t, d)
}

func testMaintenance(t *testing.T, w *world) {
	d := azurePostgres.add(w, "patched")
	sleep(t, w, d)
	w.cloud.StartDatabase(d.name)
	d.morning(t)
	awaitStatus(t, d, v1alpha1.PhaseAwake, "")
	w.cloud.StopDatabase(d.name)
	w.Patch(t, d.object(), "spec: {timeZone: Europe/Berlin}") // brings the next look forward
	awaitRestored(t, d)
}

func testRegionDown(t *testing.T, w *world) {
	d := cloudSQL.add(w, "cut-off")
	sleep(t, w, d)
	w.cloud.CutOffDatabase(d.name, true)
	d.morning(t)
	w.awaitProblem(t, d.name, "DatabaseWakeFailed", "not in the list")
	w.cloud.CutOffDatabase(d.name, false)
	awaitRestored(t, d)
}

func testQueuedStart(t *testing.T, w *world, controller *harness.Controller) {
	harness.Check(t, w.Client.DeleteAllOf(t.Context(), &v1alpha1.TurndownSchedule{})) // so that all looks are for this one
	d := cloudSQL.add(w, "queued")
	sleep(t, w, d)
	w.cloud.QueueDatabase(d.name, true)
	d.morning(t)
	d.await(t, fakecloud.Starting)
	controller.Kill() // which loses the operation's name
	looks := w.cloud.DatabaseLooks()
	controller.Start(t)
	harness.Eventually(t, func() error {
		if !d.recorded(t) {
			t.Fatal("the record went before the start had begun")
		}
		if w.cloud.DatabaseLooks() < looks+4 { // each but the last has been acted on
			return errors.New("too few looks")
		}
		return nil
	})
	w.cloud.QueueDatabase(d.name, false)
	awaitRestored(t, d)
}

func testBackupWindowIsShown(t *testing.T, w *world) {
	at := time.Now().UTC().Add(12 * time.Hour).Truncate(time.Hour)
	d := rdsInstance.add(w, "backed-up", func(spec *fakecloud.Database) { spec.BackupAt = at.Format("15:04") })
	window := "Wed " + at.Format("15") + ":00-" + at.Format("15") + ":30 UTC"
	plan := func(backups v1alpha1.Backups) harness.Result {
		planned, dir := d.manifest(), t.TempDir()
		planned.Spec.Windows, planned.Spec.Databases[0].Backups = []v1alpha1.Window{harness.Between(harness.In(-time.Hour), harness.In(200*time.Hour))}, backups
		harness.WriteFiles(t, dir, harness.Files{"all.yaml": harness.YAML(t, planned)})
		return w.Turndown(t, append([]string{"plan", dir, "--live", "--days=7"}, w.databaseFlags()...)...)
	}
	plan("").Want(t, 0, "up for its backup window, "+window, "gained, asleep 166 h 30 min")
	if skipped := plan(v1alpha1.BackupsSkip).Want(t, 0, "gained, asleep 168 h"); strings.Contains(skipped.Stdout, window) {
		t.Errorf("a skipped window is shown:\n%s", skipped.Stdout)
	}
	sleep(t, w, d)
	w.Turndown(t, "status").Want(t, 0, "BACKUP", window)
	w.Turndown(t, "explain", "database/"+d.name).Want(t, 0, window)
	wake(t, d)
}
