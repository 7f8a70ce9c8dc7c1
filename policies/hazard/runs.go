package hazard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// The look at a CronJob's runs goes as far as horizon, and for rare ones to leastRuns.
	horizon             = 15 * 24 * time.Hour
	leastRuns, mostRuns = 3, 200
)

var backupWords = []string{"backup", "dump", "snapshot", "restic", "kopia", "pgbackrest"}

// ofRuns looks at a CronJob, and at the backups that an operator takes.
func (f finder) ofRuns(o *sleeprule.Object, add func(reason Reason, message, cure string)) {
	const move = "move it into the waking hours, or add a keepAwake around it"
	if o.Upkeep != nil && !o.Upkeep.MayMissBackups {
		cluster := f.scheduled[o.Ref]
		if o.Rule.Companion != nil {
			cluster = f.scheduled[o.Upkeep.Cluster]
		}
		if cluster != nil && f.runs(cluster, o.Upkeep.Backups).asleep {
			add(BackupInSleep, "some of its backups fall into the sleep of "+cluster.String()+", and are not taken", move)
		}
	}
	if o.Runs == nil || o.Suspended() || f.scheduled[o.Ref] == nil {
		return
	}
	runs, when := f.runs(o, o.Runs.Times()), fmt.Sprintf("%q in %s", o.Runs.Schedule, o.Runs.Zone())
	switch isBackup := slices.ContainsFunc(backupWords, func(word string) bool { return strings.Contains(o.Name, word) }); {
	case runs.asleep && !runs.awake:
		add(RunsAtNight, "all its runs ("+when+") fall into the sleep, so "+f.fate(o, runs.verdict), move)
	case runs.asleep && isBackup:
		add(BackupInSleep, "it looks like a backup, and some of its runs ("+when+") fall into the sleep", move)
	}
}

// fate says what becomes of the runs that a CronJob misses.
func (f finder) fate(o *sleeprule.Object, verdict decide.Verdict) string {
	schedule := f.Config.Named(verdict.Schedule)
	switch {
	case schedule != nil && schedule.Source.Spec.Workloads != nil && schedule.Source.Spec.Workloads.MissedJobs == v1alpha1.MissedJobsSkip:
		return "it would never run"
	case o.Runs.HasDeadline:
		return "it would not run at all once its startingDeadlineSeconds have passed"
	case verdict.OnDemand != nil:
		return "it would run only when somebody wakes its namespace"
	}
	return "it would run once at each wake instead"
}

// outlook says whether any of the coming runs finds a workload asleep, and whether any finds it awake.
type outlook struct {
	asleep, awake bool
	// verdict is that on one of those that find it asleep.
	verdict decide.Verdict
}

func (f finder) runs(o *sleeprule.Object, times []cron.Schedule) (found outlook) {
	from := f.Time
	for count := 0; count < mostRuns && (!found.asleep || !found.awake); count++ {
		var run time.Time
		for _, schedule := range times {
			run = window.Soonest(run, schedule.Next(from.UTC()))
		}
		if run.IsZero() || count >= leastRuns && run.Sub(f.Time) > horizon {
			break
		}
		verdict := f.Verdict(o, run)
		if _, sized := o.Size(); verdict.Asleep && (!sized || verdict.Size == 0) {
			found.asleep, found.verdict = true, verdict
		} else {
			found.awake = true
		}
		if verdict.Until.IsZero() {
			break
		}
		// No run before the verdict ends fares otherwise.
		from = window.Latest(run, verdict.Until.Add(-time.Second))
	}
	return found
}
