package decide

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

func orNever(t time.Time) time.Time {
	if t.IsZero() {
		return window.EndOfTime
	}
	return t
}

// SteadyUntil is the first time at which Asleep can change, or zero. It passes over the edges that something higher hides.
func (v Verdict) SteadyUntil() time.Time {
	switch {
	case v.Until.IsZero() || v.steady.Equal(window.EndOfTime):
		return time.Time{}
	case v.steady.After(v.Until):
		return v.steady
	}
	return v.Until
}

// NeedsChangeAt notes a time at which the workload may come or cease to be needed.
func (v *Verdict) NeedsChangeAt(t time.Time) {
	if v.Until = window.Soonest(v.Until, t); !v.steady.IsZero() && (v.Asleep || v.Reason == ReasonNeeded) {
		v.steady = window.Soonest(v.steady, t)
	}
}

// Cost is about the work that the verdict took, where an ordinary one is 1.
func (v Verdict) Cost() int { return 1 + v.load/heavyLoad }

// IsDear reports whether its team has written so much that looking ahead must be cut short.
func (v Verdict) IsDear() bool { return v.Cost() > 1 }

// EdgesInSight is how many times a look ahead may ask for such a verdict anew. The cost counts
// twice, as more schedules and overrides also make more workloads differ, and each is asked about.
func (v Verdict) EdgesInSight() int {
	const few, dear, ordinary = 3, 200, 1000
	if v.IsDear() {
		return max(few, dear/(v.Cost()*v.Cost()))
	}
	return ordinary
}

// NextChange returns when a verdict first turns from asleep to awake or back,
// or zero if that is not in sight.
func NextChange(verdictAt func(time.Time) Verdict, now time.Time) time.Time {
	first := verdictAt(now)
	verdict := first
	for range first.EdgesInSight() {
		at := verdict.SteadyUntil()
		if at.IsZero() {
			break
		}
		if verdict = verdictAt(at); verdict.Asleep != first.Asleep {
			return at
		}
	}
	return time.Time{}
}

// NextEdges returns when a schedule next starts a sleep and a wake. Zero means never.
func (c *Config) NextEdges(s *Schedule, now time.Time) (sleep, wake time.Time) {
	return nextEdges(func(t time.Time) Verdict { return c.Schedule(s, t) }, now)
}

func nextEdges(verdictAt func(time.Time) Verdict, now time.Time) (sleep, wake time.Time) {
	asleep := verdictAt(now).Asleep
	if sleep = NextChange(verdictAt, now); !sleep.IsZero() {
		wake = NextChange(verdictAt, sleep)
	}
	if asleep {
		return wake, sleep
	}
	return sleep, wake
}

// NextEdges is Config.NextEdges without overrides and policies.
func (s *Schedule) NextEdges(now time.Time) (sleep, wake time.Time) {
	return nextEdges(func(t time.Time) Verdict {
		if s.Source.Spec.Disabled {
			return Verdict{}
		}
		return (&Config{}).weigh(subject{selecting: []*Schedule{s}, sizeOf: workloadSize}, t)
	}, now)
}

// Scope is what an override reaches: one schedule's targets if Schedule is set, or else one namespace.
type Scope struct{ Namespace, Schedule string }

// Scope returns what the override reaches.
func (o *Override) Scope() Scope { return Scope{o.Source.Namespace, o.Source.Spec.Schedule} }

// In returns the verdict on a scope as a whole.
func (c *Config) In(scope Scope, now time.Time) Verdict {
	if scope.Schedule == "" {
		return c.Namespace(scope.Namespace, now)
	}
	if schedule := c.Named(scope.Schedule); schedule != nil {
		return c.Schedule(schedule, now)
	}
	return Verdict{Reason: ReasonNotSelected, Message: "there is no valid schedule of that name"}
}

// NextScheduledChange is an override's default end: when the schedules alone
// next put the scope to sleep or wake it. Zero means never. Where only use does that, it lasts as long as a use.
func (c *Config) NextScheduledChange(scope Scope, now time.Time) time.Time {
	in := c.Inputs
	in.Overrides, in.Use = nil, nil
	scheduled := c.Next(in)
	next := NextChange(func(t time.Time) Verdict { return scheduled.In(scope, t) }, now)
	verdict := scheduled.In(scope, now)
	if next.IsZero() && verdict.OnDemand != nil {
		next = now.Add(c.IdleAfter(verdict.OnDemand))
	}
	for _, schedule := range verdict.Selecting {
		if !schedule.CountsRaises(now) {
			next = window.Soonest(next, schedule.NextSleepMoment(now))
		}
	}
	return next
}
