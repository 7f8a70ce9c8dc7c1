package report

import (
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// outcome is one thing that a dry run found. Each is recorded once, with the time when it was first found.
type outcome struct{ event, schedule, object, reason string }

func outcomeOf(e entry) outcome { return outcome{e.Event, e.Schedule, e.Object, e.Reason} }

// dryRunOutcomes says of each workload of a dry run whether it would sleep now, or what keeps it from that.
// Status cannot tell it: by day, when people read the report, the night's verdicts are gone.
func dryRunOutcomes(taken *evaluate.Evaluation) (found []entry) {
	dry := taken.DryRun()
	if dry == nil {
		return nil
	}
	night := map[string]bool{}
	for _, s := range taken.Config.Schedules {
		if s.Source.Spec.DryRun && !taken.ScheduleProgress(s.Name).Incomplete {
			night[s.Name] = taken.ScheduleProgress(s.Name).Counts.Asleep > 0 || taken.Config.Schedule(s, taken.Time).Asleep
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(night)), true) {
		return nil
	}
	for _, w := range taken.Workloads {
		if w.Deleting || w.Owner != "" || w.Rule.IdleAtZero || taken.Config.Terminating(w.Namespace) {
			continue
		}
		verdict := dry.Verdict(w.Object, taken.Time)
		for _, s := range verdict.Selecting {
			if e, ok := outcomeEntry(verdict); ok && night[s.Name] {
				e.Time, e.Schedule, e.Object = taken.Time, s.Name, w.String()
				found = append(found, e)
			}
		}
	}
	return found
}

// dryRunHazards looks only while there is a dry run, which is when somebody reads them.
func dryRunHazards(taken *evaluate.Evaluation) []hazard.Hazard {
	if taken.DryRun() == nil {
		return nil
	}
	found := hazard.Find(taken, nil)
	return found[:min(len(found), maxFindings)]
}

func outcomeEntry(verdict decide.Verdict) (entry, bool) {
	if verdict.Asleep {
		return entry{Event: history.EventWouldSleep}, true
	}
	kept := verdict.Protected() || verdict.OutranksHours() || verdict.Reason == evaluate.ReasonDelegated
	return entry{Event: history.EventStaysAwake, Reason: string(verdict.Reason), Message: verdict.Message}, kept
}
