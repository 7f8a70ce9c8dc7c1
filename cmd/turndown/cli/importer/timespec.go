package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	always = "always"
	never  = "never"
)

// A timespec is a set of instants in a downscaler's notation. The zero value is never.
type timespec struct {
	weekly []weeklySpan
	spans  []openSpan
}

// weeklySpan holds on each of its days. If it wraps, it holds at both ends of
// each of those days, and does not run on into the next.
type weeklySpan struct {
	days        [7]bool
	from, until int
	zone        *time.Location
}

// openSpan is unbounded on a side that is zero.
type openSpan struct{ from, until time.Time }

func (s timespec) isNever() bool { return len(s.weekly)+len(s.spans) == 0 }

func (s timespec) isAlways() bool { return slices.Contains(s.spans, openSpan{}) }

func (s timespec) dropLastSeconds() {
	for i, span := range s.spans {
		if !span.until.IsZero() {
			s.spans[i].until = span.until.Add(-time.Second)
		}
	}
}

// has tests the spans with t, and the weekly ones with the minute of the week in their zone.
func (s timespec) has(t time.Time, minuteIn func(*time.Location) int) bool {
	return slices.ContainsFunc(s.spans, func(s openSpan) bool {
		return !t.Before(s.from) && (s.until.IsZero() || t.Before(s.until))
	}) || slices.ContainsFunc(s.weekly, func(s weeklySpan) bool {
		minute := minuteIn(s.zone)
		day, clock := minute/minutesPerDay, minute%minutesPerDay
		if s.from > s.until {
			return s.days[day] && (clock >= s.from || clock < s.until)
		}
		return s.days[day] && clock >= s.from && clock < s.until
	})
}

const (
	pyTimestamp = `(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[-+]\d\d:\d\d)`
	goTimestamp = `(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d))`
)

var (
	recurringItem  = regexp.MustCompile(`^(?:([A-Za-z]{3}-[A-Za-z]{3}) )?(\d\d):([0-5]\d)-(\d\d):([0-5]\d)(?: ([\w/+-]+))?$`)
	pyAbsoluteItem = regexp.MustCompile(`^` + pyTimestamp + `-` + pyTimestamp + `$`)
	goAbsoluteItem = regexp.MustCompile(`^` + goTimestamp + ` *- *` + goTimestamp + `$`)
	goOpenItem     = regexp.MustCompile(`^(from|until) *-? *` + goTimestamp + `$`)
)

// notation is one downscaler's way of writing times, with its defaults.
type notation struct {
	python          bool
	zone, weekframe string
}

// parse also returns the items that are well-formed and yet never match.
func (n notation) parse(text string) (spec timespec, idle []string, err error) {
	items := strings.Split(text, ",")
	for _, item := range items {
		item = strings.TrimSpace(item)
		constant, isConstant := n.constant(item)
		switch {
		case isConstant && n.python && item != text:
			err = errors.New("must be the whole value, with no space around it")
		case isConstant:
			if constant {
				spec.spans = append(spec.spans, openSpan{})
			}
		case recurringItem.MatchString(item):
			var span weeklySpan
			span, err = n.recurring(item)
			if span.from == span.until || span.from > span.until && n.python {
				idle = append(idle, item)
			} else {
				spec.weekly = append(spec.weekly, span)
			}
		default:
			var span openSpan
			span, err = n.absolute(item)
			spec.spans = append(spec.spans, span)
		}
		if err != nil {
			return timespec{}, nil, fmt.Errorf("%q %w", item, err)
		}
	}
	return spec, idle, nil
}

func (n notation) constant(item string) (value, ok bool) {
	item = strings.ToLower(item)
	if !n.python && (item == "true" || item == "false") {
		return item == "true", true
	}
	return item == always, item == always || item == never
}

func (n notation) recurring(item string) (weeklySpan, error) {
	match := recurringItem.FindStringSubmatch(item)
	number := func(i int) int {
		value, _ := strconv.Atoi(match[i]) // two digits
		return value
	}
	span := weeklySpan{from: number(2)*60 + number(3), until: number(4)*60 + number(5)}
	days, zone := cmp.Or(match[1], n.weekframe), cmp.Or(match[6], n.zone)
	switch {
	case max(span.from, span.until) > minutesPerDay:
		return span, errors.New("has a time after 24:00")
	case days == "":
		return span, errors.New("has no days, and DEFAULT_WEEKFRAME is not set")
	case zone == "":
		return span, errors.New("has no time zone, and DEFAULT_TIMEZONE is not set")
	case n.python && strings.ContainsAny(zone, "0123456789+-"):
		return span, errors.New("has a time zone that only GoKubeDownscaler reads")
	}
	first, last, _ := strings.Cut(days, "-")
	day, end := dayIndex(first), dayIndex(last)
	if day < 0 || end < 0 {
		return span, fmt.Errorf("has %q for a range of days such as Mon-Fri", days)
	}
	for span.days[end] = true; day != end; day = (day + 1) % 7 {
		span.days[day] = true
	}
	var err error
	if span.zone, err = window.LoadZone(zone); err != nil {
		return span, fmt.Errorf("has a wrong time zone: %w", err)
	}
	return span, nil
}

func dayIndex(name string) int {
	return slices.IndexFunc(dayNames, func(day string) bool { return strings.EqualFold(day, name) })
}

func (n notation) absolute(item string) (openSpan, error) {
	pattern := goAbsoluteItem
	if n.python {
		pattern = pyAbsoluteItem
	} else if match := goOpenItem.FindStringSubmatch(item); match != nil {
		edge, err := timestamp(match[2])
		if match[1] == "from" {
			return openSpan{from: edge}, err
		}
		return openSpan{until: edge}, err
	}
	match := pattern.FindStringSubmatch(item)
	if match == nil {
		return openSpan{}, errors.New("is not a span of time that this tool reads")
	}
	from, fromErr := timestamp(match[1])
	until, untilErr := timestamp(match[2])
	if n.python {
		until = until.Add(time.Second) // its end is inclusive
	}
	return openSpan{from, until}, cmp.Or(fromErr, untilErr)
}

func timestamp(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("is not a time in RFC 3339")
	}
	return t.Truncate(time.Second), nil
}

// deadline reads the value of downscaler/exclude-until.
func (n notation) deadline(text string) (time.Time, error) {
	if !n.python {
		return timestamp(text)
	}
	for _, layout := range []string{"2006-01-02T15:04:05Z", "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("is not a date or a time in UTC")
}
