package evaluate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

func backedUp(phase v1alpha1.Phase) evaluate.Database {
	database := ordersIn(phase)
	database.Backup = decide.ParseBackupWindow("23:45-00:15")
	return database
}

func TestADatabaseIsUpForItsBackupWindow(t *testing.T) {
	const awake, asleep = v1alpha1.PhaseAwake, v1alpha1.PhaseAsleep
	type list = []string
	keeps, skips := withDatabase+"}", strings.Replace(withDatabase, "Dev-*", "Dev-*, backups: Skip", 1)+"}"
	raised := backedUp(asleep)
	raised.Raised = true
	for name, c := range map[string]struct {
		lines    []string
		database evaluate.Database
		// at and until count minutes from Wednesday's midnight.
		at, until int
		want      decide.Reason
	}{
		"before its start":        {list{keeps}, backedUp(asleep), -76, -75, decide.ReasonWindow},
		"too soon for a stop":     {list{keeps}, backedUp(awake), -80, -75, evaluate.ReasonShortSleep},
		"an hour ahead":           {list{keeps}, backedUp(asleep), -75, 15, decide.ReasonBackup},
		"past midnight":           {list{keeps}, backedUp(awake), 14, 15, decide.ReasonBackup},
		"afterwards":              {list{keeps}, backedUp(awake), 15, 7 * 60, decide.ReasonWindow},
		"on another night":        {list{keeps}, backedUp(asleep), 24 * 60, 31 * 60, decide.ReasonWindow},
		"skipped":                 {list{skips}, backedUp(asleep), 0, 7 * 60, decide.ReasonWindow},
		"skipped by one of two":   {list{skips, strings.Replace(keeps, "nights", "other", 1)}, backedUp(asleep), 0, 15, decide.ReasonBackup},
		"with no window":          {list{keeps}, ordersIn(asleep), 0, 7 * 60, decide.ReasonWindow},
		"started by someone":      {list{keeps}, raised, 0, 7 * 60, decide.ReasonWindow},
		"under a person's sleep":  {list{keeps, "override turndown/o {state: Asleep, schedule: nights}"}, backedUp(asleep), 0, 15, decide.ReasonBackup},
		"with its workloads held": {list{keeps, "override dev/o {state: Awake}"}, backedUp(asleep), 0, 0, evaluate.ReasonWorkloadsAwake},
	} {
		at := func(minutes int) time.Time { return wednesday(24).Add(time.Duration(minutes) * time.Minute) }
		s := new(company).add(t, append(c.lines, "down dev/web")...).with(c.database, at(c.at), nil)
		verdict := s.Database(orders)
		if verdict.Reason != c.want || verdict.Asleep != (c.want == decide.ReasonWindow) {
			t.Errorf("%s: have %+v, want %s", name, verdict, c.want)
		}
		if want := at(c.until); c.until != 0 && (!verdict.Until.Equal(want) || s.Next.After(want)) {
			t.Errorf("%s: it lasts until %s, and the next evaluation is at %s; want %s", name, verdict.Until, s.Next, want)
		}
	}
}

func TestABackupIsNoWake(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, withDatabase+"}", "down dev/web")
	s := c.with(backedUp(v1alpha1.PhaseWaking), wednesday(23), nil)
	scheduleProgress := s.ScheduleProgress("nights")
	g.Expect(those(s, func(plan evaluate.Plan) bool { return plan.Verdict.Asleep })).To(gomega.Equal("web"))
	g.Expect(scheduleProgress.Waking).To(gomega.BeZero())
	g.Expect(scheduleProgress.WakeStartedAt).To(gomega.BeZero())
	g.Expect(scheduleProgress.Databases[0].BackupWindow).To(gomega.Equal("Wed 23:45-00:15 UTC"))

	c.inputs.Schedules[0].Status.Databases = scheduleProgress.Databases
	g.Expect(c.at(wednesday(24)).Database(orders).Reason).To(gomega.Equal(decide.ReasonBackup), "after a restart, status stands in for the cloud")

	dry := new(company).add(t, withDatabase+", dryRun: true}", "up dev/web").with(backedUp(v1alpha1.PhaseAwake), wednesday(23), nil)
	g.Expect(dry.ScheduleProgress("nights").Databases).To(gomega.Equal([]v1alpha1.DatabaseStatus{{
		DatabaseRef: orders, Phase: v1alpha1.PhaseAwake, BackupWindow: "Wed 23:45-00:15 UTC",
		Message: "stays up: its backup window is Wed 23:45-00:15 UTC",
	}}))
}
