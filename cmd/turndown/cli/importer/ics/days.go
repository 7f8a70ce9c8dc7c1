package ics

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/turndown-gitops/turndown/policies/window"
)

// A config key is a date or a time as the file writes it.
type stamp struct {
	// wall is the clock's reading, as a time in UTC, where every day has 24 hours.
	wall time.Time
	// zone is nil for a date, and for a time whose zone is not given or not known.
	zone   *time.Location
	isDate bool
}

// loadZone knows IANA's and Windows' names, and returns nil for any other.
func loadZone(name string) *time.Location {
	if zone, err := window.LoadZone(name); err == nil && name != "" {
		return zone
	}
	return ics.WindowsTimezoneToIANA(name)
}

func parseStamp(value string, zones []string) (stamp, error) {
	value, inUTC := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(value)), "Z")
	for _, layout := range []string{"20060102", "20060102T150405", time.DateOnly} {
		wall, err := time.Parse(layout, value)
		if err != nil || wall.Year() < 1600 {
			continue
		}
		s := stamp{wall: wall, isDate: !strings.Contains(value, "T")}
		if !s.isDate && inUTC {
			s.zone = time.UTC
		} else if !s.isDate && len(zones) > 0 {
			s.zone = loadZone(zones[0])
		}
		return s, nil
	}
	return stamp{}, fmt.Errorf("%q is not a date such as 20271224, or a time such as 20271224T000000", oneLine(value, 40))
}

// config keys returns every value of a property that may repeat and may hold a list.
func (e *event) stamps(name string) (all []stamp, err error) {
	for _, property := range e.properties[name] {
		for value := range strings.SplitSeq(property.Value, ",") {
			s, err := parseStamp(value, property.ICalParameters["TZID"])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			all = append(all, s)
		}
	}
	return all, nil
}

func (e *event) stamp(name string) (stamp, error) {
	all, err := e.stamps(name)
	if err == nil && len(all) != 1 {
		err = fmt.Errorf("it needs one %s, and has %d", name, len(all))
	}
	if err != nil {
		return stamp{}, err
	}
	return all[0], nil
}

func isMidnight(wall time.Time) bool { return wall.Equal(wall.Truncate(day)) }

func isLastMinute(wall time.Time) bool { return wall.Hour() == 23 && wall.Minute() == 59 }

// in returns what a clock in zone shows at the config key. The edge of a day stays as it is written:
// a holiday is the same date everywhere.
func (s stamp) in(zone *time.Location) time.Time {
	w := s.wall
	if s.zone == nil || zone == nil || isMidnight(w) || isLastMinute(w) {
		return w
	}
	local := time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), w.Second(), 0, s.zone).In(zone)
	_, offset := local.Zone()
	return local.UTC().Add(time.Duration(offset) * time.Second)
}

var errWhichDay = errors.New("its times could mean either of two days: give the zone in which they are midnights as --time-zone")

// midnight returns the start of a day that the config key is known to stand for, in whatever zone it was written.
func (s stamp) midnight(zone *time.Location) (time.Time, error) {
	wall := s.in(zone)
	if !isMidnight(wall) { // it was made in some other zone, and UTC is the nearest to them all
		wall = s.in(time.UTC)
	}
	// Midnight in Auckland and in Honolulu are both about noon in UTC, a day apart.
	if hour := wall.Hour(); hour >= 10 && hour < 13 {
		return time.Time{}, errWhichDay
	}
	return wall.Round(day), nil
}

// firstDays returns the days of the event, or of the first occurrence of a series, or why it is not whole days.
func (e *event) firstDays() (days, reason, error) {
	start, err := e.stamp("DTSTART")
	if err != nil {
		return days{}, "", err
	}
	end, err := e.end(start)
	if err != nil {
		return days{}, "", err
	}
	from, until := start.in(e.zone), end.in(e.zone)
	if until.Before(from) {
		return days{}, "", errors.New("it ends before it starts")
	}
	if isLastMinute(until) {
		until = until.Round(day)
	}
	switch {
	case isMidnight(from) && isMidnight(until) && (start.isDate || until.After(from)):
	case strings.EqualFold(e.text("X-MICROSOFT-CDO-ALLDAYEVENT"), "TRUE") && (until.Equal(from) || until.Sub(from) >= 23*time.Hour):
		length := until.Sub(from).Round(day)
		if from, err = start.midnight(e.zone); err != nil {
			return days{}, "", err
		}
		until = from.Add(length)
	case start.zone == time.UTC && e.zone == nil && until.Sub(from) >= 23*time.Hour:
		return days{}, unknownZone, nil
	default:
		return days{}, partOfDay, nil
	}
	// The end is the day after the last. Some programs give a single day the same start and end.
	if until.After(from) {
		until = until.Add(-day)
	}
	return days{from, until}, "", nil
}

var duration = regexp.MustCompile(`^\+?P(?:(\d{1,4})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

func (e *event) end(start stamp) (stamp, error) {
	if len(e.properties["DTEND"]) > 0 {
		return e.stamp("DTEND")
	}
	parts := duration.FindStringSubmatch(strings.ToUpper(cmp.Or(e.text("DURATION"), "P0D")))
	if parts == nil {
		return stamp{}, fmt.Errorf("DURATION: %q is not a length such as P1D", oneLine(e.text("DURATION"), 40))
	}
	for i, unit := range []time.Duration{7 * day, day, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.Atoi(parts[i+1]) // a part that is missing is 0
		start.wall = start.wall.Add(time.Duration(count) * unit)
	}
	return start, nil
}
