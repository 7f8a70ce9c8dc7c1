package metrics

import (
	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

var (
	overdueDatabase = gauge("database_overdue", "1 if a database that turndown stopped should be available and is not, else 0.",
		"provider", "location", "database")
	failedStart = gauge("database_start_failing", "1 if a database's start has failed and is being retried, else 0.",
		"provider", "location", "database")
	databasePhase   = gauge("database_phase", "1 for the database's phase, 0 for the others.", "provider", "location", "database", "phase")
	asleepDatabases = gauge("asleep_database_instances", "Database instances that are stopped.", "schedule")
)

// addDatabases goes by records as well as schedules, since the schedule may be what was deleted.
func (out samples) addDatabases(s *evaluate.Evaluation) {
	for _, database := range s.Databases() {
		status := database.Status
		provider := string(status.Provider)
		for _, phase := range phases {
			out.addFlag(databasePhase, status.Phase == phase, provider, status.Location, status.Name, string(phase))
		}
		overdue := !s.Database(status.DatabaseRef).Asleep && status.Phase != v1alpha1.PhaseAwake
		out.addFlag(overdueDatabase, overdue, provider, status.Location, status.Name)
		out.addFlag(failedStart, overdue && database.Problem != nil, provider, status.Location, status.Name)
	}
	for _, schedule := range s.Config.Schedules {
		if len(schedule.Databases()) == 0 || schedule.Source.Spec.DryRun {
			continue
		}
		var instances int32
		for _, count := range s.ScheduleProgress(schedule.Name).Asleep.Databases {
			instances += count
		}
		out.add(asleepDatabases, float64(instances), schedule.Name)
	}
}
