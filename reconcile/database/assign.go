package database

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// goal is what a database should be, and where it is listed.
type goal struct {
	asleep   bool
	location *location
}

// trigger holds all that could change the result of a worker's next pass.
type trigger struct {
	identity                                    provider.Identity
	progress                                    provider.State
	refusal                                     string
	blocked, recorded, recordDeleted, watchOver bool
}

func (t trigger) Equal(other trigger) bool { return t == other }

func (e *entry) trigger(g goal, now time.Time) trigger {
	if r := e.record; !g.asleep && r != nil && r.Phase == v1alpha1.PhaseAwake {
		return trigger{recorded: true, progress: e.listed.State, recordDeleted: r.Deleting(), watchOver: !now.Before(r.WatchUntil)}
	}
	if !g.asleep {
		// Only a record that is not the worker's own doing is news.
		return trigger{recorded: e.record != nil && e.record.Phase != v1alpha1.PhaseWaking}
	}
	return trigger{
		identity: e.listed.Identity, progress: e.listed.State, refusal: e.listed.Refusal,
		blocked: e.verdict.Blocked != "", recordDeleted: e.record != nil && e.record.Deleting(),
	}
}

// assign gives each database that has something to do a worker for its goal.
func (c *Controller) assign(ctx context.Context, v *view) {
	for ref, e := range v.databases {
		g := goal{e.verdict.Asleep && !c.untagged(e), e.location}
		if !c.Workers.Has(ref) && e.record == nil && (!g.asleep || !e.found) {
			continue
		}
		if g.asleep && !e.weighed { // this may be its backup window, which the next evaluation knows
			continue
		}
		c.Workers.Assign(ctx, ref, g, e.trigger(g, v.evaluation.Time), e.verdict.Blocked, func() external.Job[Record] {
			m := &machine{
				ref: ref, location: e.location, records: c.records, tag: c.tag, watches: true,
				sleepBlocked: func() string { return c.options.Store.SleepBlocked(decide.Verdict{}) },
				took:         func(stop bool, duration time.Duration) { c.timings.note(ref, stop, duration) },
			}
			// The last worker may know of a record that the watch has yet to show.
			last, _ := c.Workers.State(ref, stateOf(e.record))
			m.State = stateOf(last.Record)
			if last.Record == nil {
				m.State = stateOf(e.record)
			}
			return m.job(g.asleep)
		})
	}
	c.Workers.Prune(func(ref v1alpha1.DatabaseRef) bool { return v.databases[ref] != nil })
}
