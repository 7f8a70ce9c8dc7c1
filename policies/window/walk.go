package window

import (
	"math"
	"sort"
	"time"
)

// A stretch is a time in which a source does not change, in Unix microseconds. The next one may be in the same state.
type stretch struct {
	from, until int64
	open        bool
}

// always is the stretch of what is never open.
var always = stretch{from: math.MinInt64, until: math.MaxInt64}

func timeOf(t int64) time.Time { return time.UnixMicro(t).UTC() }

func (s Span) around(t int64) stretch {
	switch from, until := s.From.UnixMicro(), s.Until.UnixMicro(); {
	case from >= until: // the clock has skipped it
		return always
	case t < from:
		return stretch{always.from, from, false}
	case t < until:
		return stretch{from, until, true}
	default:
		return stretch{until, always.until, false}
	}
}

func (s Spans) around(t int64) stretch {
	found, next := always, sort.Search(len(s), func(i int) bool { return t < s[i].Until.UnixMicro() })
	if next < len(s) {
		found = s[next].around(t)
	}
	if next > 0 && !found.open {
		found.from = s[next-1].Until.UnixMicro()
	}
	return found
}

// A walk moves through a calendar from one possible edge to the next. It holds one stretch
// for each source, so its memory does not depend on how far it goes or how dense the windows are.
type walk struct {
	calendar *Calendar
	known    []stretch
	// steps counts how often it has asked a source, and maxSteps is where it stops looking for a distant edge.
	steps, maxSteps int
}

func (c *Calendar) newWalk() *walk {
	return &walk{calendar: c, known: make([]stretch, len(c.Open)+len(c.Except))}
}

// at returns the stretch around t, before Ahead.
func (w *walk) at(t int64) stretch {
	open := w.union(w.calendar.Open, w.known, t)
	except := w.union(w.calendar.Except, w.known[len(w.calendar.Open):], t)
	switch {
	case open.open && !except.open:
		return stretch{max(open.from, except.from), min(open.until, except.until), true}
	case open.open:
		return stretch{except.from, except.until, false}
	case except.open:
		return stretch{min(open.from, except.from), max(open.until, except.until), false}
	}
	return open
}

func (w *walk) union(sources []Source, known []stretch, t int64) stretch {
	open, closed := stretch{t, t, false}, always
	for i, source := range sources {
		s := &known[i]
		if t < s.from || t >= s.until {
			*s = source.around(t)
			w.steps++
		}
		if s.open {
			open = stretch{min(open.from, s.from), max(open.until, s.until), true}
		} else {
			closed = stretch{max(closed.from, s.from), min(closed.until, s.until), false}
		}
	}
	if open.open {
		return open
	}
	return closed
}

func (w *walk) tired() bool { return w.steps > w.maxSteps }

// end returns when the state at t ends, or else how long it is known to last: until
// limit or, if the walk tires before that, until some time after atLeast.
func (w *walk) end(t, atLeast, limit int64) (end int64, isEdge bool) {
	for first, s := w.at(t), w.at(t); ; {
		if end = s.until; end >= limit || end > atLeast && w.tired() {
			return min(end, limit), false
		}
		if s = w.at(end); s.open != first.open {
			return end, true
		}
	}
}

// start is end for the past.
func (w *walk) start(t, atLeast, limit int64) (start int64, isEdge bool) {
	for first, s := w.at(t), w.at(t); ; {
		if start = s.from; start <= limit || start < atLeast && w.tired() {
			return max(start, limit), false
		}
		if s = w.at(start - 1); s.open != first.open {
			return start, true
		}
	}
}

// nextOpening returns the start of the first span after t that is longer than ahead. A shorter one is no sleep at all.
func (w *walk) nextOpening(t, ahead, atLeast, limit int64) (opening int64, isEdge bool) {
	for opening, isEdge = w.end(t, atLeast, limit); isEdge; {
		if !w.at(opening).open {
			opening, isEdge = w.end(opening, atLeast, limit)
			continue
		}
		end, isShort := w.end(opening, opening+ahead, opening+ahead+1)
		if !isShort {
			return opening, true
		}
		opening, isEdge = end, end <= atLeast || !w.tired()
	}
	return opening, false
}

// lastClosing returns when the last span that is longer than ahead closed, ahead early. One ends at end.
func (w *walk) lastClosing(end, ahead, limit int64) (closing int64, isEdge bool) {
	for isEdge = true; isEdge; {
		start, isShort := w.start(end-1, end-ahead, end-ahead-1)
		if !isShort {
			return end - ahead, true
		}
		if w.tired() {
			return start, false
		}
		end, isEdge = w.start(start-1, start, limit)
	}
	return end, false
}
