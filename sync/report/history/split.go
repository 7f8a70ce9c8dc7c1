package history

import (
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/sync/report/history/estimate"
)

// Split is what a schedule kept asleep in each namespace, as older releases recorded it.
//
// Totals come from transitions alone, so a split can add nothing to them. It counts only up
// to the schedule's next transition, and only if it adds up to what that schedule had asleep.
type Split map[string]Part

// Part is one namespace's part of a split. In a list of changes, the zero value removes the namespace.
type Part struct {
	Team        string `json:"team,omitempty"`
	Workloads   int32  `json:"workloads,omitempty"`
	MilliCPU    int64  `json:"milliCPU,omitempty"`
	MemoryBytes int64  `json:"memoryBytes,omitempty"`
}

// partOf returns the workloads' part of a capacity.
func partOf(team string, c v1alpha1.Capacity) Part {
	return Part{Team: team, Workloads: c.Workloads, MilliCPU: c.MilliCPU, MemoryBytes: c.MemoryBytes}
}

func (p *Part) add(other Part, sign int64) {
	p.Workloads += int32(sign) * other.Workloads
	p.MilliCPU += sign * other.MilliCPU
	p.MemoryBytes += sign * other.MemoryBytes
}

// changesTo returns what apply needs to turn s into next.
func (s Split) changesTo(next Split) Split {
	changes := Split{}
	for namespace := range s {
		if _, stays := next[namespace]; !stays {
			changes[namespace] = Part{}
		}
	}
	for namespace, part := range next {
		if s[namespace] != part {
			changes[namespace] = part
		}
	}
	return changes
}

func (s Split) apply(changes Split) {
	for namespace, part := range changes {
		if s[namespace] = part; part == (Part{}) {
			delete(s, namespace)
		}
	}
}

// splits are one schedule's. Only changes are kept, since each hold in the night makes a new split of all its namespaces.
type splits struct {
	steps  []step
	latest Split
}

type step struct {
	at      time.Time
	changes Split
}

func (s *splits) lastAt() time.Time {
	if s == nil {
		return time.Time{}
	}
	return s.steps[len(s.steps)-1].at
}

// continues is false for a month's first split, which is stored whole so that older months can be deleted.
func (s *splits) continues(at time.Time) bool { return s != nil && monthOf(s.lastAt()) == monthOf(at) }

func (l *Log) takeSplit(e Entry) {
	s, changes := l.splits[e.Schedule], e.Namespaces
	if !s.continues(e.Time) {
		if s == nil {
			s = &splits{latest: Split{}}
			l.splits[e.Schedule] = s
		}
		changes = s.latest.changesTo(e.Namespaces)
	}
	s.latest.apply(changes)
	s.steps = append(s.steps, step{e.Time, changes})
}

// walk calls found for each stretch of a schedule's periods in which one namespace's part is known and stays the same.
func (s *splits) walk(periods []estimate.Period, found func(namespace, team string, p estimate.Period)) {
	if s == nil || len(periods) == 0 {
		return
	}
	var sum Part
	steps, parts, since := s.steps, Split{}, map[string]time.Time{} // since is empty while the split does not count
	end := func(namespace string, at time.Time) {
		if from, open := since[namespace]; open {
			part := parts[namespace]
			found(namespace, part.Team, estimate.Period{
				From: from, Until: at, Asleep: v1alpha1.Capacity{MilliCPU: part.MilliCPU, MemoryBytes: part.MemoryBytes},
			})
			delete(since, namespace)
		}
	}
	endAll := func(at time.Time) {
		for _, namespace := range slices.Collect(maps.Keys(since)) {
			end(namespace, at)
		}
	}
	for _, period := range periods {
		if len(steps) == 0 || !steps[0].at.Equal(period.From) {
			endAll(period.From)
		}
		for ; len(steps) > 0 && steps[0].at.Before(period.Until); steps = steps[1:] {
			at, starting := steps[0].at, steps[0].changes
			if len(since) == 0 {
				starting = parts
			}
			for namespace, part := range steps[0].changes {
				end(namespace, at)
				sum.add(parts[namespace], -1)
				sum.add(part, 1)
			}
			parts.apply(steps[0].changes)
			if at.Before(period.From) || sum != partOf("", period.Asleep) {
				endAll(at)
				continue
			}
			for namespace := range starting {
				if _, present := parts[namespace]; present {
					since[namespace] = at
				}
			}
		}
	}
	endAll(periods[len(periods)-1].Until)
}
