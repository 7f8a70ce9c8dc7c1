// Package ics turns an iCalendar file into a schedule's holidays.dates.
//
// A wrong holiday is a lost working day, so an event that may not be a whole day
// off for everyone is left out, and named, unless the user asks for it.
package ics

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// The limits that docs/holidays.md states.
const (
	maxBytes       = 10 << 20
	maxEvents      = 20_000
	maxOccurrences = 500_000
	maxEntries     = 2_000
	maxHoliday     = 31 * day
)

const day = 24 * time.Hour

// Options say which events are days off.
type Options struct {
	// From and Until are the first and the last day, each as midnight in UTC.
	From, Until time.Time
	// Zone, if set, replaces the calendar's own time zone.
	Zone *time.Location
	// Regions are the places whose regional holidays count.
	Regions []string
	// Kinds are the labels of the kinds of events that are days off.
	Kinds []string
	// Only, Include and Exclude hold words of events' names.
	Only, Include, Exclude []string
}

// Import reads a calendar and returns its days off.
func Import(r io.Reader, options Options) (*Result, error) {
	events, err := readEvents(r, options.Zone)
	if err != nil {
		return nil, err
	}
	kinds := sortIntoKinds(options.candidates(events))
	if err := options.checkUsed(events); err != nil {
		return nil, err
	}
	c := collector{Options: options, names: map[days][]string{}, leftOut: map[omission][]string{}, budget: maxOccurrences}
	c.result.Kinds = kinds
	for _, e := range events {
		if err := c.add(e); err != nil {
			return nil, fmt.Errorf("event %q: %w", e.name, err)
		}
		if len(c.names) > maxEntries {
			return nil, fmt.Errorf("there are more than %d holidays: choose fewer with --from, --until or --only", maxEntries)
		}
	}
	return c.finish(), nil
}

// days is a run of whole days. Both ends count, and each is a midnight in UTC.
type days struct{ first, last time.Time }

func (d days) String() string {
	if d.first.Equal(d.last) {
		return d.first.Format(time.DateOnly)
	}
	return d.first.Format(time.DateOnly) + ".." + d.last.Format(time.DateOnly)
}

type omission struct {
	name string
	why  reason
}

// A collector sorts events into days off and omissions.
type collector struct {
	Options
	result  Result
	names   map[days][]string
	leftOut map[omission][]string
	// budget is how many more occurrences of recurring events may be looked at.
	budget int
}

func (c *collector) add(e *event) error {
	if why := c.unwanted(e); why != "" {
		// Its dates need not be readable, so that --exclude gets past a broken event.
		c.omitUnread(e, why)
		return nil
	}
	first, why, err := e.firstDays()
	if err != nil {
		return err
	} else if why != "" {
		c.omitUnread(e, why)
		return nil
	}
	series, err := e.expand(first, c.Until, &c.budget)
	if err != nil {
		return err
	}
	if series.cut {
		c.omit(e, changedSeries, "")
	}
	why = c.doubt(e, first)
	inRange := false
	for _, run := range series.runs {
		if run.last.Before(c.From) || run.first.After(c.Until) {
			continue
		}
		inRange = true
		run = days{
			slices.MaxFunc([]time.Time{run.first, c.From}, time.Time.Compare), slices.MinFunc([]time.Time{run.last, c.Until}, time.Time.Compare),
		}
		if why != "" {
			c.omit(e, why, run.String())
		} else if names := c.names[run]; !slices.Contains(names, e.name) {
			c.names[run] = append(names, e.name)
		}
	}
	if why == "" && series.continues {
		c.result.Continues = true
	}
	if !inRange {
		c.result.OutOfRange++
	} else if why == "" && !e.marks.public && len(e.kinds) == 0 && !e.matches(c.Include) {
		c.result.Unmarked++
	}
	return nil
}

// omitUnread leaves out an event whose days were not worked out.
func (c *collector) omitUnread(e *event, why reason) {
	start, err := e.stamp("DTSTART")
	date := start.in(e.zone).Truncate(day)
	switch {
	case err != nil:
		c.omit(e, why, "")
	case date.After(c.Until) || date.Before(c.From.Add(-maxHoliday)) && len(e.properties["RRULE"]) == 0:
		c.result.OutOfRange++
	default:
		c.omit(e, why, date.Format(time.DateOnly))
	}
}

func (c *collector) omit(e *event, why reason, when string) {
	key := omission{e.name, why}
	if why == regional && len(e.marks.regions) > 0 {
		key.name += " [" + oneLine(strings.Join(e.marks.regions, ", "), 500) + "]"
	}
	c.leftOut[key] = append(c.leftOut[key], when)
}

func (c *collector) finish() *Result {
	r := &c.result
	r.From, r.Until = c.From.Format(time.DateOnly), c.Until.Format(time.DateOnly)
	r.Holidays.Dates, r.Names, r.LeftOut = []string{}, map[string][]string{}, []LeftOut{}
	for run, names := range c.names {
		r.Names[run.String()] = slices.Sorted(slices.Values(names))
	}
	r.Holidays.Dates = append(r.Holidays.Dates, slices.Sorted(maps.Keys(r.Names))...)
	for key, dates := range c.leftOut {
		slices.Sort(dates)
		dates = slices.DeleteFunc(slices.Compact(dates), func(date string) bool { return date == "" })
		r.LeftOut = append(r.LeftOut, LeftOut{Name: key.name, Reason: string(key.why), Dates: dates})
	}
	slices.SortFunc(r.LeftOut, func(a, b LeftOut) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), slices.Compare(a.Dates, b.Dates), cmp.Compare(a.Name, b.Name))
	})
	return r
}
