package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// maxRowsShown keeps a table of a whole cluster's workloads on one screen.
const maxRowsShown = 20

// WriteText writes the status as tables.
func (s *Status) WriteText(out io.Writer) error {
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
			pools = append(pools, []string{pool.Name, string(pool.Provider), schedule.Name, string(pool.Phase) + dryRun, optional(pool.SavedSize), pool.Message})
		}
	}
	for _, o := range s.Overrides {
		overrides = append(overrides, []string{o.Namespace + "/" + o.Name, o.Holder, o.Schedule, o.Workloads, string(o.State), When(o.Until), o.Reason})
		if o.Schedule == v1alpha1.AllSchedules {
			brakes += text.Plain(fmt.Sprintf("The brake is on: %s holds everything awake until %s. End it with turndown wake --all --cancel.", o.Who(), When(o.Until))) + "\n"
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
	if s.recordsOnly {
		scheduleTable = "You may not read schedules, so they are not shown.\n"
	}
	sections := []string{
		brakes, s.Namespace.table(), scheduleTable,
		table(pools, "NODE POOL", "PROVIDER", "SCHEDULE", "PHASE", "SAVED SIZE", "MESSAGE"),
		s.databaseTable(),
		table(overrides, "OVERRIDE", "HOLDER", "SCHEDULE", "WORKLOADS", "STATE", "UNTIL", "REASON"),
		cmp.Or(table(s.first(sleepers), "ASLEEP", "SCHEDULE", "SAVED SIZE"), "Nothing is asleep.\n"),
		table(s.first(needed), "KEPT AWAKE", "NEEDED BY"),
		table(s.first(s.useRows()), "ON DEMAND", "LAST USED", "IDLE FROM"),
		table(s.first(wouldSleep), "WOULD SLEEP", "DRY RUN"),
		table(s.problemRows(), "PROBLEM WITH", "SCHEDULE", "REASON", "MESSAGE"),
	}
	_, err := io.WriteString(out, strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n"))
	return err
}

// first shortens a table of the whole cluster.
func (s *Status) first(rows [][]string) [][]string {
	if s.namespace != "" || len(rows) <= maxRowsShown {
		return rows
	}
	more := make([]string, len(rows[0]))
	more[0] = fmt.Sprintf("and %d more: use -n or -o json", len(rows)-maxRowsShown)
	return append(rows[:maxRowsShown], more)
}

func (s *Status) problemRows() (rows [][]string) {
	for _, schedule := range s.Schedules {
		for _, problem := range schedule.Problems {
			rows = append(rows, []string{problem.Object, schedule.Name, problem.Reason, problem.Message})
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

func (n *NamespaceStatus) table() string {
	if n == nil {
		return ""
	}
	row := []string{n.Name, fmt.Sprintf("%d/%d", n.Asleep, n.Selected), fmt.Sprint(n.NotReady), whenOrNever(n.NextSleep), whenOrNever(n.NextWake)}
	return table([][]string{row}, "NAMESPACE", "ASLEEP", "NOT READY", "NEXT SLEEP", "NEXT WAKE")
}

func whenOrNever(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return When(t)
}

func next(sleep, wake time.Time) string {
	switch {
	case !wake.IsZero() && (sleep.IsZero() || wake.Before(sleep)):
		return "wakes " + When(wake)
	case !sleep.IsZero():
		return "sleeps " + When(sleep)
	}
	return ""
}

func optional[T int32 | int64](size *T) string {
	if size == nil {
		return ""
	}
	return fmt.Sprint(*size)
}

// table is empty where there are no rows.
func table(rows [][]string, header ...string) string {
	if len(rows) == 0 {
		return ""
	}
	return columns(slices.Insert(rows, 0, header))
}

func columns(rows [][]string) string {
	var out strings.Builder
	writer := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(text.Plain(row[i]), "-")
		}
		_, _ = io.WriteString(writer, strings.Join(row, "\t")+"\n") // a Builder does not fail
	}
	_ = writer.Flush()
	return out.String()
}
