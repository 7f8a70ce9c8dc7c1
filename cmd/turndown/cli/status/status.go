// Package status prints what `turndown status` and `turndown explain` have found.
package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/text"
)

// maxRowsShown keeps a table of a whole cluster's workloads on one screen.
const maxRowsShown = 20

// Write writes a status as tables.
func Write(out io.Writer, s *inspect.Status) error {
	var schedules, pools, overrides, sleepers, needed, wouldSleep [][]string
	var brakes string
	for _, schedule := range s.Schedules {
		phase := cmp.Or(string(schedule.Phase), "(no status yet)")
		dryRun := map[bool]string{true: " (dry run)"}[schedule.DryRun]
		lastWake := schedule.LastWakeDuration
		if schedule.LastWake != nil {
			lastWake = schedule.LastWake.Outcome()
		}
		schedules = append(schedules, []string{
			schedule.Name, phase + dryRun, fmt.Sprintf("%d/%d", schedule.Workloads.Asleep, schedule.Workloads.Selected),
			next(schedule.NextSleep, schedule.NextWake), schedule.WakeAhead, lastWake, fmt.Sprint(schedule.ProblemCount),
		})
		for _, pool := range schedule.NodePools {
			pools = append(pools, []string{
				pool.Name, string(pool.Provider), schedule.Name, string(pool.Phase) + dryRun, optional(pool.SavedSize), pool.Message,
			})
		}
	}
	for _, o := range s.Overrides {
		overrides = append(overrides, []string{
			o.Namespace + "/" + o.Name, o.Holder, o.Schedule, o.Workloads, string(o.State), inspect.When(o.Until), o.Reason,
		})
		if o.Schedule == v1alpha1.AllSchedules {
			brakes += fmt.Sprintf("The brake is on: %s holds everything awake until %s. End it with turndown wake --all --cancel.\n",
				text.Plain(o.Who()), inspect.When(o.Until))
		}
	}
	for _, sleeper := range s.Asleep {
		if name := sleeper.Kind + "/" + sleeper.Namespace + "/" + sleeper.Name; sleeper.Error == "" {
			if sleeper.RunningPods > 0 {
				name += fmt.Sprintf(" (pods still running: %d)", sleeper.RunningPods)
			}
			sleepers = append(sleepers, []string{name, sleeper.Schedule, optional(sleeper.SavedSize)})
		}
	}
	for _, workload := range s.Needed {
		needed = append(needed, []string{workload.Object, strings.Join(workload.By, "; by ")})
	}
	for _, workload := range s.WouldSleep {
		wouldSleep = append(wouldSleep, []string{workload.Object, workload.Schedule})
	}
	scheduleTable := table(schedules, "SCHEDULE", "PHASE", "ASLEEP", "NEXT", "WAKE AHEAD", "LAST WAKE", "PROBLEMS")
	if s.RecordsOnly {
		scheduleTable = "You may not read schedules, so they are not shown.\n"
	}
	lead := notices(s.Notices)
	if s.Namespace != nil {
		lead = answerFields(s.Namespace.Answer, maxCausesShown)
	}
	return writeSections(out,
		brakes, lead, troubleTable(s), scheduleTable,
		table(pools, "NODE POOL", "PROVIDER", "SCHEDULE", "PHASE", "SAVED SIZE", "MESSAGE"),
		databaseTable(s),
		table(overrides, "OVERRIDE", "HOLDER", "SCHEDULE", "WORKLOADS", "STATE", "UNTIL", "REASON"),
		cmp.Or(table(first(s, sleepers), "ASLEEP", "SCHEDULE", "SAVED SIZE"), "Nothing is asleep.\n"),
		table(first(s, needed), "KEPT AWAKE", "NEEDED BY"),
		table(first(s, useRows(s)), "ON DEMAND", "LAST USED", "IDLE FROM"),
		table(first(s, wouldSleep), "WOULD SLEEP", "DRY RUN"),
		table(problemRows(s), "PROBLEM WITH", "SCHEDULE", "REASON", "MESSAGE"),
		nightTable(s),
	)
}

// first shortens a table of the whole cluster.
func first(s *inspect.Status, rows [][]string) [][]string {
	if s.OneNamespace || len(rows) <= maxRowsShown {
		return rows
	}
	more := make([]string, len(rows[0]))
	more[0] = fmt.Sprintf("and %d more: use -n or -o json", len(rows)-maxRowsShown)
	return append(rows[:maxRowsShown], more)
}

func databaseTable(s *inspect.Status) string {
	var rows [][]string
	for _, schedule := range s.Schedules {
		for _, database := range schedule.Databases {
			phase := string(database.Phase) + map[bool]string{true: " (dry run)"}[schedule.DryRun]
			rows = append(rows, []string{
				database.Name, string(database.Provider), schedule.Name, phase,
				database.LastStartDuration, database.BackupWindow, database.Message,
			})
		}
	}
	return table(first(s, rows), "DATABASE", "PROVIDER", "SCHEDULE", "PHASE", "LAST START", "BACKUP", "MESSAGE")
}

func useRows(s *inspect.Status) (rows [][]string) {
	for _, use := range s.OnDemand {
		rows = append(rows, []string{use.Namespace, lastUse(use), whenOrNever(use.IdleAt)})
	}
	return rows
}

func problemRows(s *inspect.Status) (rows [][]string) {
	for _, schedule := range s.Schedules {
		for _, problem := range schedule.Problems {
			rows = append(rows, []string{problem.Object, schedule.Name, problem.Reason, problem.Message})
		}
		if more := int(schedule.ProblemCount) - len(schedule.Problems); more > 0 {
			rows = append(rows, []string{
				fmt.Sprintf("and %d more", more), schedule.Name, "", "turndown status -n NAMESPACE lists a namespace's own",
			})
		}
	}
	add := func(object, reason, message string) {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[0] == object && row[3] == message }) {
			rows = append(rows, []string{object, "", reason, message})
		}
	}
	if s.Namespace != nil {
		for _, problem := range s.Namespace.Problems {
			add(problem.Object, problem.Reason, problem.Message)
		}
	}
	for _, sleeper := range s.Asleep {
		if sleeper.Error != "" {
			add(sleeper.Kind+"/"+sleeper.Namespace+"/"+sleeper.Name, "UnreadableRecord", sleeper.Error)
		}
	}
	return rows
}

func next(sleep, wake time.Time) string {
	switch {
	case !wake.IsZero() && (sleep.IsZero() || wake.Before(sleep)):
		return "wakes " + inspect.When(wake)
	case !sleep.IsZero():
		return "sleeps " + inspect.When(sleep)
	}
	return ""
}
