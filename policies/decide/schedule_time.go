package decide

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

// Asleep returns when the schedule asks for sleep, before policies, overrides and wakeAhead.
func (s *Schedule) Asleep(from, until time.Time) window.Spans {
	if s.Source.Spec.Disabled {
		return nil
	}
	return s.asked.Spans(from, until)
}

// Holidays lists the schedule's holidays from from to until.
func (s *Schedule) Holidays(from, until time.Time) []window.Holiday {
	if s.holidays == nil {
		return nil
	}
	return s.holidays.Between(from, until)
}

// LastListedHoliday returns the end of the last day of holidays.dates, or zero if there is none.
func (s *Schedule) LastListedHoliday() time.Time {
	if s.holidays == nil {
		return time.Time{}
	}
	return s.holidays.LastListed()
}

// Over reports whether the schedule's last window, holiday and keepAwake have passed.
func (s *Schedule) Over(now time.Time) bool {
	passed := func(state window.State) bool { return !state.Open && state.Until.IsZero() && !state.Since.IsZero() }
	own := s.asked.At(now)
	over := passed(own) || !s.GivesHours() && len(s.Needs) == 0
	for _, keep := range s.keepAwake {
		over = over && passed(keep.calendar.At(now))
	}
	return over
}

// RunsUntil returns when something created or raised at t, in mid-sleep, sleeps. Zero means never.
func (s *Schedule) RunsUntil(t time.Time) time.Time {
	if s.neverWakes.At(t).Open {
		return s.NextSleepMoment(t)
	}
	return t.Add(s.gracePeriod)
}

// CountsRaises is false under wake: never, where raising a workload is the way to wake it.
func (s *Schedule) CountsRaises(now time.Time) bool { return !s.neverWakes.At(now).Open }

// NextSleepMoment returns the first sleep moment of any window after t, or zero.
func (s *Schedule) NextSleepMoment(t time.Time) time.Time {
	return window.NextOf(s.sleepMoments, t, s.Zone)
}
