package decide

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// subject is what is being weighed: a workload, a pool, or a schedule or namespace as a whole.
type subject struct {
	selecting []*Schedule
	sizeOf    func(*Schedule) int32
	// scope is nil for what is in no namespace, and object for what is no single workload.
	scope  *scope
	object *target.Object
	// selected is the object's.
	selected selection
}

func workloadSize(s *Schedule) int32 { return s.size }

// weigh is the order of precedence, below the protections. Being needed depends on other workloads, so Verdict.Needed adds it.
func (c *Config) weigh(of subject, now time.Time) Verdict {
	if of.scope == nil {
		of.scope = &c.clusterScope
	}
	hours, local := HoursOf(of.selecting)
	v := byWindows(hours, of.sizeOf, now)
	v.Selecting, v.LocalHours = of.selecting, local && !v.Asleep
	// Each level that applies replaces the ones below it.
	c.weighUse(&v, hours, of.scope, now)
	v.steady, v.load = orNever(v.Until), of.scope.load
	for _, schedule := range of.selecting {
		for _, keep := range schedule.keepAwake {
			if v.holdAwake(keep, ReasonKeepAwake, now) && schedule.Source.IsLocal() {
				v.LocalHours = true
			}
		}
	}
	if len(of.scope.invalid) > 0 {
		invalid := of.scope.invalid[0]
		v.Asleep, v.LocalHours, v.Reason, v.Message = false, true, ReasonInvalidLocal, "local schedule "+invalid.Name+" is invalid"
		v.holder, v.steady = holder{v1alpha1.LocalScheduleKind, invalid.Source}, window.EndOfTime
	}
	var newest *Override
	for _, schedule := range of.selecting {
		if override := firstActive(c.scheduleOverride[schedule.Name], of.object, now); override != nil &&
			(newest == nil || newestFirst(override, newest) < 0) {
			newest = override
			v.override(override, ReasonScheduleOverride, []*Schedule{schedule}, of.sizeOf)
		}
	}
	if override := c.namespaceOverrideOn(of, now); override != nil {
		v.override(override, ReasonNamespaceOverride, hours, of.sizeOf)
	}
	for _, required := range of.scope.requirements {
		v.holdAwake(&required.awakeWindow, ReasonRequireAwake, now)
	}
	if brake := firstActive(c.scheduleOverride[v1alpha1.AllSchedules], nil, now); brake != nil {
		v.override(brake, ReasonBrake, hours, of.sizeOf)
	}
	if of.scope == &c.clusterScope {
		v.steady = time.Time{} // workloads have a say in a pool's or a database's verdict, and set only Until
	}
	v.Schedule = v.deciding.Name
	v.Idle = v.Asleep && v.Override == nil && v.OnDemand != nil
	if why := of.scope.use.CannotWake; why != "" && v.Idle && v.OnDemand.OnRequest {
		v = v.inDoubt(ReasonNoWaker, "no request could wake namespace "+of.scope.namespace.Name+": "+why)
	}
	if v.Asleep {
		v.Size, v.Blocked, v.LocalHours, v.Used = of.sizeOf(v.deciding), c.Blocked, false, false
	}
	return v
}

func (c *Config) namespaceOverrideOn(of subject, now time.Time) *Override {
	if !of.selected.exact {
		return firstActive(c.namespaceOverride[of.scope.namespace.Name], of.object, now)
	}
	for _, o := range of.selected.overrides {
		if now.Before(o.Until) {
			return o
		}
	}
	return nil
}

func byWindows(hours []*Schedule, sizeOf func(*Schedule) int32, now time.Time) Verdict {
	var v Verdict
	for _, schedule := range hours {
		state := schedule.calendar.At(now)
		v.Until = window.Soonest(v.Until, state.Until)
		switch {
		case state.Open:
			// What was there by the second of the schedule's creation is not new in mid-sleep.
			since := window.Latest(state.Since, schedule.Source.CreationTimestamp.Add(time.Second))
			if !v.Asleep || since.Before(v.Since) {
				v.Since = since
			}
			if !v.Asleep || sizeOf(schedule) < sizeOf(v.deciding) {
				v.deciding = schedule
			}
			v.Asleep = true
		case !v.Asleep && (v.deciding == nil || state.Since.After(v.Since)):
			v.deciding, v.Since = schedule, state.Since
		}
	}
	switch messages := &v.deciding.messages; {
	case !v.Asleep:
		v.Reason, v.Message = ReasonOutsideWindow, messages.outside
	case v.deciding.holidays != nil && v.deciding.holidayCalendar.At(now).Open:
		v.Reason, v.Message = ReasonHoliday, messages.holiday
	case v.deciding.OnDemand != nil && v.deciding.OnDemand.Always:
		v.Reason, v.Message = ReasonIdle, v.deciding.OnDemand.idle
	default:
		v.Reason, v.Message = ReasonWindow, messages.window
	}
	return v
}

func (v *Verdict) holdAwake(awake *awakeWindow, reason Reason, now time.Time) (open bool) {
	state := awake.calendar.At(now)
	v.Until = window.Soonest(v.Until, state.Until)
	if !state.Open && v.Asleep {
		v.steady = window.Soonest(v.steady, state.Until)
	}
	if state.Open {
		if v.Asleep {
			v.Since, v.steady = state.Since, time.Time{}
		}
		v.steady = window.Latest(v.steady, orNever(state.Until))
		v.Asleep, v.Reason, v.Message, v.Override, v.holder = false, reason, awake.message, nil, awake.holder
	}
	return state.Open
}

func (v *Verdict) override(o *Override, reason Reason, schedules []*Schedule, sizeOf func(*Schedule) int32) {
	if o.Asleep != v.Asleep {
		v.Since = o.created().Add(time.Second)
		if o.Asleep {
			v.deciding = slices.MinFunc(schedules, func(a, b *Schedule) int { return int(sizeOf(a)) - int(sizeOf(b)) })
		}
	}
	v.Asleep, v.Reason, v.Message, v.Override = o.Asleep, reason, o.message, o
	v.Until, v.steady = window.Soonest(v.Until, o.Until), o.Until
}
