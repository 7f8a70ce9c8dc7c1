package decide

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

// weigh is the order of precedence, below the protections.
func (w *World) weigh(selecting []*Schedule, sizeOf func(*Schedule) int32, requirements []*requirement, namespaceOverrides []*Override, now time.Time) Verdict {
	v := byWindows(selecting, sizeOf, now)
	// Each level that applies replaces the ones below it.
	for _, schedule := range selecting {
		for _, keep := range schedule.keepAwake {
			v.holdAwake(keep, ReasonKeepAwake, now)
		}
	}
	var newest *Override
	for _, schedule := range selecting {
		if override := firstActive(w.scheduleOverride[schedule.Name], now); override != nil && (newest == nil || newestFirst(override, newest) < 0) {
			newest = override
			v.override(override, ReasonScheduleOverride, []*Schedule{schedule}, sizeOf)
		}
	}
	if override := firstActive(namespaceOverrides, now); override != nil {
		v.override(override, ReasonNamespaceOverride, selecting, sizeOf)
	}
	for _, required := range requirements {
		v.holdAwake(&required.awakeWindow, ReasonRequireAwake, now)
	}
	v.Schedule = v.deciding.Name
	if v.Asleep {
		v.Size, v.Blocked = sizeOf(v.deciding), w.Blocked
	}
	return v
}

func byWindows(selecting []*Schedule, sizeOf func(*Schedule) int32, now time.Time) Verdict {
	v := Verdict{Selecting: selecting}
	for _, schedule := range selecting {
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
	default:
		v.Reason, v.Message = ReasonWindow, messages.window
	}
	return v
}

func (v *Verdict) holdAwake(awake *awakeWindow, reason Reason, now time.Time) {
	state := awake.calendar.At(now)
	v.Until = window.Soonest(v.Until, state.Until)
	if state.Open {
		if v.Asleep {
			v.Since = state.Since
		}
		v.Asleep, v.Reason, v.Message, v.Override, v.holder = false, reason, awake.message, nil, awake.holder
	}
}

func (v *Verdict) override(o *Override, reason Reason, schedules []*Schedule, sizeOf func(*Schedule) int32) {
	if o.Asleep != v.Asleep {
		v.Since = o.created().Add(time.Second)
		if o.Asleep {
			v.deciding = slices.MinFunc(schedules, func(a, b *Schedule) int { return int(sizeOf(a)) - int(sizeOf(b)) })
		}
	}
	v.Asleep, v.Reason, v.Message, v.Override = o.Asleep, reason, o.message, o
	v.Until = window.Soonest(v.Until, o.Until)
}
