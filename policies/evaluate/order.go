package evaluate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// After the steps of wakeOrder come two more levels: the rest, and CronJobs.
	levelsAfterOrder = 2
	poolTimeout      = decide.DefaultStepTimeout
)

// level is the place of a workload in the order. An autoscaler also takes that of scaled, whose pods it stands for.
func (p *ScheduleProgress) level(o, scaled *sleeprule.Object) int {
	order := p.schedule.Order
	takes := func(step decide.Step) bool { return step.Takes(&o.Object) || scaled != o && step.Takes(&scaled.Object) }
	if index := slices.IndexFunc(order, takes); index >= 0 {
		return index
	}
	if o.Kind == sleeprule.CronJob || o.Kind == sleeprule.CronWorkflow && o.Rule.Optional {
		return len(order) + 1
	}
	return len(order)
}

// startWake carries the wake's start over from the last evaluation or, after a
// restart, from status, so that no restart renews a timeout.
func (p *ScheduleProgress) startWake(in Inputs, now time.Time) {
	if in.Previous != nil {
		if previous := in.Previous.bySchedule[p.schedule.Name]; previous != nil {
			p.WakeStartedAt, p.LastWake = previous.WakeStartedAt, previous.LastWake
			if p.heldBackUntil = previous.heldBackUntil; previous.heldBack {
				p.heldBackUntil = now
			}
			if previous.listing {
				p.resumed = previous.resumed
			}
			return
		}
	}
	status := &p.schedule.Source.Status
	if status.WakeStartedAt != nil {
		p.WakeStartedAt = status.WakeStartedAt.Time
	}
	p.resumed = resume(status, !in.Config.Schedule(p.schedule, now).Asleep)
}

// timeout is how long the workloads of a level have to become ready.
func (p *ScheduleProgress) timeout(level int) time.Duration {
	if level < len(p.schedule.Order) {
		return p.schedule.Order[level].Timeout
	}
	return decide.DefaultStepTimeout
}

// deadline is when the timeouts of all levels up to this one have run out, for a wake that began at started.
func (p *ScheduleProgress) deadline(started time.Time, level int) time.Time {
	deadline := window.Latest(started, p.heldBackUntil)
	for earlier := range min(level, len(p.schedule.Order)) + 1 {
		deadline = deadline.Add(p.timeout(earlier))
	}
	return deadline
}

// nextDeadline is the first deadline after now, or zero.
func (p *ScheduleProgress) nextDeadline(started, now time.Time) time.Time {
	for level := range len(p.schedule.Order) + 1 {
		if deadline := p.deadline(started, level); deadline.After(now) {
			return deadline
		}
	}
	return time.Time{}
}

func (p *ScheduleProgress) nextTimeout(now time.Time) time.Time {
	if p.WakeStartedAt.IsZero() {
		return time.Time{}
	}
	next := p.nextDeadline(p.WakeStartedAt, now)
	for _, timeout := range []time.Duration{poolTimeout, DatabaseTimeout} {
		if deadline := p.WakeStartedAt.Add(timeout); deadline.After(now) {
			next = window.Soonest(next, deadline)
		}
	}
	return next
}

// neededPool names a waking pool that the workload's pods could run on, unless
// another of the schedule's pools could take them now.
func (p *ScheduleProgress) neededPool(o *sleeprule.Object) string {
	fits := func(pool Pool) bool {
		return labels.ValidatedSetSelector(o.NodeSelector).Matches(labels.Set(pool.Template.Labels))
	}
	if index := slices.IndexFunc(p.wakingPools, fits); index >= 0 && !slices.ContainsFunc(p.upPools, fits) {
		return p.wakingPools[index].Status.Name
	}
	return ""
}

func (p *ScheduleProgress) notePoolForWakes(pool Pool, progress progress) {
	switch {
	case progress == waking && pool.Problem == nil:
		p.wakingPools = append(p.wakingPools, pool)
	case pool.Status.Phase == v1alpha1.PhaseAwake && pool.Problem == nil:
		p.upPools = append(p.upPools, pool)
	}
}
