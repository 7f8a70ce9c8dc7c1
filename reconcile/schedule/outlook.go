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
// changes only with what the config key covers, at an edge, or slowly with the date.
type outlook struct {
	sleep, wake time.Time
	over        bool
	conflicts   []v1alpha1.Problem

	configKey decide.ConfigKey
	holds     window.Span
}

func (o *outlook) isCurrent(latest *state.Snapshot, schedule *decide.Schedule) bool {
	return o.configKey == latest.Config.ScheduleConfigKey(schedule) && window.Spans{o.holds}.Contains(latest.Time)
}

func (o *outlook) update(latest *state.Snapshot, schedule *decide.Schedule) {
	cfg, now := latest.Config, latest.Time
	if o.isCurrent(latest, schedule) {
		return
	}
	until := window.Soonest(cfg.Schedule(schedule, now).Until, now.Add(time.Hour))
	*o = outlook{configKey: cfg.ScheduleConfigKey(schedule), over: schedule.Over(now), holds: window.Span{From: now, Until: until}}
	o.sleep, o.wake = cfg.NextEdges(schedule, now)
	for _, conflict := range cfg.PolicyConflicts(schedule, now) {
		o.conflicts = append(o.conflicts, v1alpha1.Problem{
			Object: objectName(schedule.Source), Reason: cmp.Or(conflict.Reason, "Clipped"), Message: conflict.Message, Warning: true,
		})
	}
}
