package window

import (
	"cmp"
	"sync/atomic"
	"time"
)

const (
	// horizon is how far At looks for an edge, which is beyond the next 29 February.
	horizon = 12 * 366 * day
	// At looks nearHorizon ahead however many steps that takes, so that no edge comes unannounced.
	nearHorizon     = time.Hour
	defaultMaxSteps = 5000
)

// Calendar is open while a source in Open is and none in Except is. Each such
// span ends Ahead early. Its fields must not change once it is in use.
type Calendar struct {
	Open, Except []Source
	Ahead        time.Duration
	// MaxSteps bounds the search for an edge in each direction, as windows may hide each other's for ever. It has a default.
	MaxSteps int

	// remembered has the states that were found last. There are several, so that a look ahead does not push out the present.
	remembered [8]atomic.Pointer[rememberedState]
	finds      atomic.Uint32
}

// State is a calendar at one time.
type State struct {
	Open bool
	// Since and Until are the edges around that time, or zero where none is in sight.
	Since, Until time.Time
}

type rememberedState struct {
	State
	holds stretch
}

// Spans returns when the calendar is open from from to until.
func (c *Calendar) Spans(from, until time.Time) Spans {
	var spans []Span
	// A span that ends just after the range may, moved ahead, end inside it.
	w, limit := c.newWalk(), until.Add(c.Ahead).UnixMicro()+1
	for t := from.UnixMicro(); t < limit; {
		open := w.at(t).open
		end, _ := w.end(t, limit, limit)
		if open {
			spans = append(spans, Span{timeOf(t), timeOf(end).Add(-c.Ahead)})
		}
		t = end
	}
	return Merge(spans...).Clip(from, until)
}

// At returns the state at now. It costs almost nothing until the next edge.
func (c *Calendar) At(now time.Time) State {
	t := now.UnixMicro()
	for i := range c.remembered {
		if known := c.remembered[i].Load(); known != nil && t >= known.holds.from && t < known.holds.until {
			return known.State
		}
	}
	found := c.find(t)
	c.remembered[(c.finds.Add(1)-1)%uint32(len(c.remembered))].Store(&found)
	return found.State
}

func (c *Calendar) find(t int64) (found rememberedState) {
	ahead, near, far := c.Ahead.Microseconds(), nearHorizon.Microseconds(), horizon.Microseconds()
	w := c.newWalk()
	renew := func() { w.maxSteps = w.steps + cmp.Or(c.MaxSteps, defaultMaxSteps) }
	inSpan := w.at(t).open
	var hasSince, hasUntil bool
	var end int64

	if renew(); inSpan {
		end, hasUntil = w.end(t, t+ahead+near, t+ahead+far)
	}
	if found.Open = inSpan && t < end-ahead; found.Open {
		found.holds.until = end - ahead
	} else {
		found.holds.until, hasUntil = w.nextOpening(t, ahead, t+near, t+far)
	}

	if renew(); inSpan && !found.Open {
		found.holds.from, hasSince = w.lastClosing(end, ahead, t-far)
	} else if found.holds.from, hasSince = w.start(t, t, t-far); hasSince && !inSpan {
		found.holds.from, hasSince = w.lastClosing(found.holds.from, ahead, t-far)
	}

	if hasSince {
		found.Since = timeOf(found.holds.from)
	}
	if hasUntil {
		found.Until = timeOf(found.holds.until)
	} else { // an edge may lie just out of sight, so look again in good time
		found.holds.until -= (found.holds.until - t) / 2
	}
	return found
}
