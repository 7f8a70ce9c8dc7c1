package database

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// publish hands the store every database. It waits for no cloud: the records say what workloads must wait for.
func (c *Controller) publish(v *view) {
	idle, before, next := true, c.options.Store.Databases(), &evaluate.Databases{}
	for _, listing := range v.listings {
		idle = idle && listing.Current
	}
	var failures []v1alpha1.Problem
	for _, ref := range sorted(v.databases) {
		database, workerIdle := c.describe(ref, v)
		next.Databases, idle = append(next.Databases, database), idle && workerIdle && v.databases[ref].weighed
		if database.Problem != nil && !database.Problem.Warning {
			failures = append(failures, *database.Problem)
		}
	}
	for _, s := range v.evaluation.Config.Schedules {
		v.problems = append(v.problems, c.scheduleProblems(s, v)...)
	}
	slices.SortFunc(v.problems, evaluate.CompareProblems)
	next.Problems = slices.Compact(v.problems)
	next.Searched = external.Searched(v.evaluation, func(s *decide.Schedule) bool {
		unanswered := func(entry v1alpha1.Database) bool { return c.tag != "" && !v.listings[placeOf(entry)].Current }
		return len(s.Databases()) > 0 && (!slices.ContainsFunc(s.Databases(), unanswered) || before.SearchedFor(s))
	})
	c.options.Store.SetDatabases(next)
	c.EndRound(idle, v.evaluation, append(failures, next.Problems...))
}

func sorted[T any](byRef map[v1alpha1.DatabaseRef]T) []v1alpha1.DatabaseRef {
	return slices.SortedFunc(maps.Keys(byRef), func(a, b v1alpha1.DatabaseRef) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Name, b.Name))
	})
}

func (c *Controller) describe(ref v1alpha1.DatabaseRef, v *view) (database evaluate.Database, idle bool) {
	e, took := v.databases[ref], c.timings.of(ref)
	latest, idle := c.Workers.State(ref, stateOf(e.record))
	database = evaluate.Database{
		Status: v1alpha1.DatabaseStatus{
			DatabaseRef: ref, Phase: latest.Phase, Message: latest.Message, LastStopDuration: took.stop, LastStartDuration: took.start,
		},
		Untagged: c.untagged(e), Problem: latest.Problem, Backup: e.backup,
	}
	if r := latest.Record; r != nil && r.Phase == v1alpha1.PhaseAsleep {
		database.Raised = r.Raised
		if !r.Raised {
			database.Stopped = r.Classes
		}
	}
	if latest.Problem != nil && latest.Problem.Reason == reasonRaised {
		database.Problem = new(*latest.Problem)
		database.Problem.Warning = true
	}
	switch {
	case !e.found || latest.Phase != v1alpha1.PhaseAwake || e.record != nil:
	case e.listed.State.Down():
		database.Status.Message = "it is stopped: " + stoppedByOthers
	case e.listed.Refusal == "":
		database.Running = e.listed.Classes
	case latest.Problem == nil: // a warning by day, ahead of the failure at night
		database.Problem = &v1alpha1.Problem{
			Object: ref.Object(), Reason: reasonRefused, Message: external.Plain("stays up: " + e.listed.Refusal), Warning: true,
		}
	}
	return database, idle
}

// scheduleProblems says which of a schedule's databases cannot be found, and why.
func (c *Controller) scheduleProblems(s *decide.Schedule, v *view) (problems []v1alpha1.Problem) {
	add := func(reason, message string, warning bool) {
		problems = append(problems, v1alpha1.Problem{
			Object: v1alpha1.ScheduleKind + "/" + s.Name, Reason: reason, Message: external.Plain(message), Warning: warning,
		})
	}
	for _, entry := range s.Databases() {
		switch listing := v.listings[placeOf(entry)]; {
		case c.nameErr != nil:
			add(reasonClusterName, c.nameErr.Error(), false)
		case listing.Err != nil:
			add(reasonDiscovery, fmt.Sprintf("the databases of %s cannot be listed: %v", placeOf(entry), listing.Err), false)
		case listing.Known:
			if message := listing.Found.unmatched(entry, c.tag); message != "" {
				add(reasonNoSuch, message, target.IsGlob(entry.Name))
			}
		}
	}
	return problems
}

// unmatched says why an entry selects no database, or nothing if it selects one.
func (c catalog) unmatched(entry v1alpha1.Database, tag string) string {
	var tagged, lacking []string
	for ref := range c {
		_, hasTag := c.find(ref, nil, tag)
		switch selected := decide.SelectsDatabase(entry, ref); {
		case hasTag && selected:
			return ""
		case hasTag:
			tagged = append(tagged, ref.Name)
		case selected:
			lacking = append(lacking, ref.Name)
		}
	}
	message := fmt.Sprintf("no database of %s matches %q and has the tag %s=%s", placeOf(entry), entry.Name, v1alpha1.DatabaseTag, tag)
	if len(lacking) > 0 {
		return message + ": " + slices.Min(lacking) + " lacks that tag"
	}
	slices.Sort(tagged)
	return message + text.Suggest(entry.Name, tagged)
}
