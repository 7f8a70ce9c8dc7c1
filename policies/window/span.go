// Package window answers when: it turns moments, windows and holidays into
// spans of time.
package window

import (
	"slices"
	"time"
)

// EndOfTime is as good as never. It is in the year 9999 in every zone, and JSON can hold no later one.
var EndOfTime = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

// Span runs from From, inclusive, to Until, exclusive.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Spans are in UTC, sorted and non-empty, and neither overlap nor touch.
type Spans []Span

// Merge sorts spans, drops the empty ones and joins those that overlap or touch.
func Merge(spans ...Span) Spans {
	sorted := slices.Clone(spans)
	slices.SortFunc(sorted, func(a, b Span) int { return a.From.Compare(b.From) })
	var merged Spans
	for _, span := range sorted {
		last := len(merged) - 1
		switch {
		case !span.From.Before(span.Until):
		case last >= 0 && !span.From.After(merged[last].Until):
			merged[last].Until = Latest(merged[last].Until, span.Until.UTC())
		default:
			merged = append(merged, Span{span.From.UTC(), span.Until.UTC()})
		}
	}
	return merged
}

// Clip returns the part of s from from to until.
func (s Spans) Clip(from, until time.Time) Spans {
	return s.Intersect(Merge(Span{from, until}))
}

// Intersect returns the time that is in both s and other.
func (s Spans) Intersect(other Spans) Spans {
	return s.Subtract(s.Subtract(other))
}

// Subtract returns the time that is in s but not in other.
func (s Spans) Subtract(other Spans) Spans {
	var rest Spans
	for _, span := range s {
		for len(other) > 0 && !other[0].Until.After(span.From) {
			other = other[1:]
		}
		for _, hole := range other {
			if !hole.From.Before(span.Until) {
				break
			}
			if hole.From.After(span.From) {
				rest = append(rest, Span{span.From, hole.From})
			}
			span.From = hole.Until
		}
		if span.From.Before(span.Until) {
			rest = append(rest, span)
		}
	}
	return rest
}

// Total is the length of all spans.
func (s Spans) Total() time.Duration {
	var total time.Duration
	for _, span := range s {
		total += span.Until.Sub(span.From)
	}
	return total
}

// Contains reports whether t lies in a span.
func (s Spans) Contains(t time.Time) bool {
	return slices.ContainsFunc(s, func(span Span) bool { return !t.Before(span.From) && t.Before(span.Until) })
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Soonest returns the earlier of two times, where the zero time means never.
func Soonest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
