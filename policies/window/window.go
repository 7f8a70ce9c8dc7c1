package window

import (
	"errors"
	"time"
)

// A Source is something that is open for spans of time.
type Source interface {
	// around returns a stretch that holds t. Its cost must not depend on t.
	around(t int64) stretch
}

var (
	errCoincide    = errors.New("the window opens and closes at the same moment")
	errNeverCloses = errors.New("the window never closes: no such moment follows its opening")
)

// Between returns the window that opens at each opens moment and closes at the
// first closes moment after it.
func Between(opens, closes Moment, zone *time.Location) (Source, error) {
	switch {
	case opens.recurs != nil && closes.recurs != nil:
		if opens.recurs.meets(closes.recurs) {
			return nil, errCoincide
		}
		return recurring{opens.recurs, closes.recurs, zone}, nil
	case opens.recurs != nil:
		return nil, errors.New("the window never closes: it opens again and again, but closes only on one date")
	case closes.recurs != nil:
		wall := opens.wall(zone)
		if closes.recurs.latest(wall).Equal(wall) {
			return nil, errCoincide
		}
		if opens.exact {
			return Span{opens.at, closes.after(opens.at, zone)}, nil
		}
		return Span{opens.instant(zone), instant(closes.recurs.next(wall), zone)}, nil
	}
	span := Span{opens.instant(zone), closes.instant(zone)}
	order := span.From.Compare(span.Until)
	if !opens.exact && !closes.exact {
		order = opens.at.Compare(closes.at)
	}
	switch order {
	case 0:
		return nil, errCoincide
	case 1:
		return nil, errNeverCloses
	}
	return span, nil
}

type recurring struct {
	opens, closes *recurrence
	zone          *time.Location
}

func (r recurring) around(t int64) stretch {
	// Pair on the wall clock first: mapping to instants can reorder nothing, but can make two moments equal.
	closed := r.closes.next(r.opens.latest(r.closes.latest(wallClock(timeOf(t), r.zone))))
	for {
		opened := r.opens.next(closed)
		start := instant(opened, r.zone).UnixMicro()
		if t < start {
			return stretch{instant(closed, r.zone).UnixMicro(), start, false}
		}
		closed = r.closes.next(opened)
		if end := instant(closed, r.zone).UnixMicro(); t < end {
			return stretch{start, end, true}
		}
	}
}

// OpeningsADay returns how often a window can open in one day. It is zero for one that does not recur.
func OpeningsADay(source Source) int {
	if r, recurs := source.(recurring); recurs {
		return min(r.opens.timesADay(), r.closes.timesADay())
	}
	return 0
}

// Forever returns the window that opens at a moment and never closes. With a
// recurring moment it has always been open.
func Forever(opens Moment, zone *time.Location) Source {
	if opens.recurs != nil {
		return openEnded{}
	}
	return openEnded{opens.instant(zone)}
}

type openEnded struct{ since time.Time }

func (o openEnded) around(t int64) stretch {
	since := o.since.UnixMicro()
	if t < since {
		return stretch{always.from, since, false}
	}
	return stretch{since, always.until, true}
}

// NextOf returns the first time after t at which one of the moments happens, or zero.
func NextOf(moments []Moment, t time.Time, zone *time.Location) time.Time {
	var next time.Time
	for _, moment := range moments {
		next = Soonest(next, moment.after(t, zone))
	}
	if next.After(EndOfTime) {
		return EndOfTime
	}
	return next
}
