package ics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

// A series is the occurrences of an event, less those that were removed or replaced.
type series struct {
	runs []days
	// continues is true if the rule goes on past the last day that was asked for.
	continues bool
	// cut is true if a change to "this and all later" occurrences ended it.
	cut bool
}

var errTooManyOccurrences = fmt.Errorf(
	"the calendar's events recur more than %d times: choose fewer with --until, --only or --exclude", maxOccurrences)

// expand lists the occurrences up to until, of which first is the first, and takes their number off budget.
func (e *event) expand(first days, until time.Time, budget *int) (series, error) {
	if e.text("RECURRENCE-ID") != "" {
		return series{runs: []days{first}}, nil
	}
	if len(e.properties["EXRULE"]) > 0 || len(e.properties["RRULE"]) > 1 {
		return series{}, errors.New("EXRULE and a second RRULE are not supported: leave the event out with --exclude")
	}
	start, err := e.stamp("DTSTART")
	if err != nil {
		return series{}, err
	}
	// A time that names an occurrence is a midnight on the clock on which the series starts at one.
	zone := e.zone
	if start.zone != nil && isMidnight(start.wall) {
		zone = start.zone
	}
	var s series
	starts := []time.Time{first.first}
	if rule := e.text("RRULE"); rule != "" {
		if starts, s.continues, err = recur(rule, start, first.first, until, zone, budget); err != nil {
			return series{}, fmt.Errorf("RRULE: %w", err)
		}
	}
	added, err := e.midnights("RDATE", zone)
	if err != nil {
		return series{}, err
	}
	starts = append(starts, added...)
	removed, err := e.midnights("EXDATE", zone)
	if err != nil {
		return series{}, err
	}
	*budget -= len(e.changes)
	if *budget < 0 {
		return series{}, errTooManyOccurrences
	}
	for _, change := range e.changes {
		replaced, err := change.midnights("RECURRENCE-ID", zone)
		if err != nil {
			return series{}, err
		}
		removed = append(removed, replaced...)
		if len(change.properties["RECURRENCE-ID"][0].ICalParameters["RANGE"]) > 0 {
			starts = slices.DeleteFunc(starts, replaced[0].Before)
			s.cut, s.continues = true, false
		}
	}
	slices.SortFunc(removed, time.Time.Compare)
	for _, date := range starts {
		if _, gone := slices.BinarySearchFunc(removed, date, time.Time.Compare); !gone {
			s.runs = append(s.runs, days{date, date.Add(first.last.Sub(first.first))})
		}
	}
	return s, nil
}

func (e *event) midnights(name string, zone *time.Location) (dates []time.Time, err error) {
	all, err := e.stamps(name)
	for _, s := range all {
		date, err := s.midnight(zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		dates = append(dates, date)
	}
	return dates, err
}

// recur returns the first day of each occurrence up to until, and whether more follow.
// The series starts at start, which stands for the day first.
func recur(text string, start stamp, first, until time.Time, zone *time.Location, budget *int) (dates []time.Time, more bool, err error) {
	options, last, err := parseRule(text, zone)
	if err != nil {
		return nil, false, err
	}
	// A rule counts days on the clock of DTSTART, where the event may start on the eve of its day.
	written, count := start.wall.Truncate(day), options.Count
	options.Dtstart, options.Count, options.Until = written, 0, endOfTime
	rule, err := rrule.NewRRule(*options)
	if err != nil {
		return nil, false, err
	}
	next := rule.Iterator()
	date, ok := next()
	switch {
	case !ok:
		// Finding that out takes a search to the year 9999, which must not be repeated for each event of a file.
		return nil, false, errors.New("no day matches it")
	case date.Equal(written):
		date, ok = next()
	case !written.Equal(first):
		return nil, false, errWhichRuleDay
	}
	for dates = []time.Time{first}; ok && len(dates) != count; date, ok = next() {
		date = date.Add(first.Sub(written))
		if date.After(last) || date.After(until) {
			return dates, !date.After(last), nil
		}
		*budget--
		if *budget < 0 {
			return nil, false, errTooManyOccurrences
		}
		dates = append(dates, date)
	}
	return dates, false, nil
}

var (
	endOfTime       = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
	errWhichRuleDay = errors.New("it does not match DTSTART, so its days could be one off: leave the event out with --exclude")
)

// parseRule returns a rule of whole days, and the latest time at which one of them may start.
func parseRule(text string, zone *time.Location) (*rrule.ROption, time.Time, error) {
	text = strings.TrimSuffix(strings.ToUpper(text), ";")
	options, err := rrule.StrToROption(text)
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("%q: %s", oneLine(text, 80), oneLine(err.Error(), 80))
	}
	inMonth := options.Freq == rrule.MONTHLY || len(options.Bymonth) > 0
	switch {
	case options.Freq > rrule.DAILY || len(options.Byhour) > 1 || len(options.Byminute) > 1 || len(options.Bysecond) > 1:
		return nil, time.Time{}, errors.New("it repeats more often than daily")
	// The library would run for minutes on some of these, and fail on others.
	case options.Interval > 1000 || options.Count < 0 || len(text) > 500 || len(options.Byeaster) > 0,
		len(options.Bysetpos) > 7 && options.Freq > rrule.MONTHLY,
		inMonth && slices.ContainsFunc(options.Byweekday, func(d rrule.Weekday) bool { return d.N() > 5 || d.N() < -5 }):
		return nil, time.Time{}, fmt.Errorf("%q is not supported: leave the event out with --exclude", oneLine(text, 80))
	}
	options.Byhour, options.Byminute, options.Bysecond = nil, nil, nil
	switch last := options.Until.UTC(); {
	case last.IsZero():
		return options, endOfTime, nil
	case isMidnight(last) || isLastMinute(last):
		return options, last, nil
	case zone != nil:
		return options, stamp{wall: last, zone: time.UTC}.in(zone), nil
	// With no zone to go by: Google writes the last second of the last day, and Outlook that day's start.
	case last.Second() == 59:
		return options, last.Add(-12 * time.Hour), nil
	default:
		return options, last.Add(11 * time.Hour), nil
	}
}
