package schedule

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// outlook is the part of a status that looks ahead. It is dear to work out, and
// changes only with what the stamp covers, at an edge, or slowly with the date.
type outlook struct {
	sleep, wake time.Time
	over        bool
	clips       []v1alpha1.Problem

	stamp decide.Stamp
	holds window.Span
}

func (o *outlook) isCurrent(latest *state.Snapshot, schedule *decide.Schedule) bool {
	return o.stamp == latest.World.ScheduleStamp(schedule) && window.Spans{o.holds}.Contains(latest.Time)
}

func (o *outlook) update(latest *state.Snapshot, schedule *decide.Schedule) {
	world, now := latest.World, latest.Time
	if o.isCurrent(latest, schedule) {
		return
	}
	until := window.Soonest(world.Schedule(schedule, now).Until, now.Add(time.Hour))
	*o = outlook{stamp: world.ScheduleStamp(schedule), over: schedule.Over(now), holds: window.Span{From: now, Until: until}}
	o.sleep, o.wake = world.NextEdges(schedule, now)
	for _, clip := range world.Clips(schedule, now) {
		o.clips = append(o.clips, v1alpha1.Problem{Object: objectName(schedule.Source), Reason: cmp.Or(clip.Reason, "Clipped"), Message: clip.Message, Warning: true})
	}
}
