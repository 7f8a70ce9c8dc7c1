package ics

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An event is a VEVENT: a single one, a series, or a changed occurrence of a series.
type event struct {
	name       string
	properties map[string][]ics.BaseProperty
	marks      marks
	kinds      []Kind
	cancelled  bool
	// zone is the calendar's, and nil if it names none.
	zone *time.Location
	// changes are the events that replace occurrences of this series.
	changes []*event
}

func (e *event) text(name string) string {
	if found := e.properties[name]; len(found) > 0 {
		return strings.TrimSpace(found[0].Value)
	}
	return ""
}

func readEvents(r io.Reader, zone *time.Location) ([]*event, error) {
	calendar, err := parse(r)
	if err != nil {
		return nil, err
	}
	header := map[string]string{}
	for _, property := range calendar.CalendarProperties {
		header[property.IANAToken] = property.Value
	}
	zone = cmp.Or(zone, loadZone(header["X-WR-TIMEZONE"]))
	if zones := calendar.Timezones(); zone == nil && len(zones) == 1 {
		if id := zones[0].GetProperty(ics.ComponentPropertyTzid); id != nil {
			zone = loadZone(id.Value)
		}
	}
	var events []*event
	for _, component := range calendar.Events() {
		e := &event{zone: zone, properties: map[string][]ics.BaseProperty{}}
		for _, property := range component.Properties {
			e.properties[property.IANAToken] = append(e.properties[property.IANAToken], property.BaseProperty)
		}
		e.name = oneLine(e.text("SUMMARY"), 200)
		e.cancelled = strings.EqualFold(e.text("STATUS"), "CANCELLED") || strings.EqualFold(header["METHOD"], "CANCEL") ||
			cancelledName.MatchString(e.name)
		events = append(events, e)
	}
	events = latestRevisions(events)
	linkChanges(events)
	described := slices.ContainsFunc(events, func(e *event) bool { return e.text("DESCRIPTION") != "" })
	for _, e := range events {
		e.name = cmp.Or(e.name, "(no name)")
		e.marks = readMarks(e, described)
	}
	return events, nil
}

// Outlook keeps an event that its organizer cancelled, and renames it.
var cancelledName = regexp.MustCompile(`(?i)^cancell?ed:`)

func parse(r io.Reader) (*ics.Calendar, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxBytes:
		return nil, fmt.Errorf("it is larger than %d MiB: export only the holidays, or fewer years", maxBytes>>20)
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return nil, errors.New("it is a ZIP archive: unpack it, and name the .ics file in it")
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	lines := strings.TrimSpace(strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(content)))
	// The library takes a file that ends between two events for a whole one.
	switch upper := strings.ToUpper(lines); {
	case upper == "":
		return nil, errors.New("it is empty")
	case !strings.HasPrefix(upper, "BEGIN:VCALENDAR"):
		return nil, errors.New("it is not an iCalendar (.ics) file in UTF-8 or UTF-16: it does not start with BEGIN:VCALENDAR")
	case !strings.HasSuffix(upper, "END:VCALENDAR"):
		return nil, errors.New("it does not end with END:VCALENDAR, so it may be cut short: export it again")
	case strings.Count(upper, "\nBEGIN:VEVENT") > maxEvents:
		return nil, fmt.Errorf("it has more than %d events: export only the holidays, or fewer years", maxEvents)
	case strings.Contains(upper, "\nBEGIN:VCALENDAR"):
		return nil, errors.New("it holds several calendars: import each from a file of its own")
	}
	// The library's errors count a folded line as one, so quote the line and give no number.
	var last ics.ContentLine
	calendar, err := ics.ParseCalendarWithOptions(strings.NewReader(lines),
		ics.PropertyParser(func(line ics.ContentLine) (*ics.BaseProperty, error) {
			last = line
			return parseLine(string(line))
		}), ics.WithUnknownPropertyHandler(ics.AcceptUnknownPropertyHandler))
	if err != nil {
		return nil, fmt.Errorf("it is not valid iCalendar at the line %q", oneLine(string(last), 80))
	}
	return calendar, nil
}

// unusedLine matches the properties that calendar programs are known to write wrongly, and that say nothing of days.
var unusedLine = regexp.MustCompile(`(?i)^(ATTENDEE|ORGANIZER|ATTACH|X-ALT-DESC|X-APPLE-(STRUCTURED|TRAVEL)-[A-Z-]+)[;:]`)

// parseLine puts names in upper case, which the library expects and the standard does not.
func parseLine(line string) (*ics.BaseProperty, error) {
	if line = strings.TrimSpace(line); line == "" || unusedLine.MatchString(line) {
		return nil, ics.ErrPropertySkipped
	}
	property, err := ics.ParseProperty(ics.ContentLine(strings.ToValidUTF8(line, "\uFFFD")))
	if err != nil || property == nil {
		return nil, cmp.Or(err, errors.New("no value"))
	}
	property.IANAToken = strings.ToUpper(property.IANAToken)
	if property.IANAToken == "BEGIN" || property.IANAToken == "END" {
		property.Value = strings.ToUpper(property.Value)
	}
	parameters := map[string][]string{}
	for name, values := range property.ICalParameters {
		parameters[strings.ToUpper(name)] = values
	}
	property.ICalParameters = parameters
	return property, nil
}

// latestRevisions drops the events that the file also has with a higher SEQUENCE.
func latestRevisions(events []*event) []*event {
	revision := func(e *event) (id [2]string, sequence int) {
		sequence, _ = strconv.Atoi(e.text("SEQUENCE"))
		return [2]string{e.text("UID"), e.text("RECURRENCE-ID")}, sequence
	}
	latest := map[[2]string]int{}
	for _, e := range events {
		id, sequence := revision(e)
		latest[id] = max(latest[id], sequence)
	}
	return slices.DeleteFunc(events, func(e *event) bool {
		id, sequence := revision(e)
		return e.text("UID") != "" && sequence >= 0 && sequence < latest[id]
	})
}

// linkChanges tells each series of its changed occurrences, and gives those what they do not repeat.
func linkChanges(events []*event) {
	series, changes := map[string]*event{}, map[string][]*event{}
	for _, e := range events {
		if uid := e.text("UID"); uid != "" && e.text("RECURRENCE-ID") != "" {
			changes[uid] = append(changes[uid], e)
		} else if uid != "" {
			series[uid] = e
		}
	}
	for _, e := range events {
		parent := series[e.text("UID")]
		switch {
		case e.text("RECURRENCE-ID") == "":
			e.changes = changes[e.text("UID")]
		case parent != nil:
			e.name, e.cancelled = cmp.Or(e.name, parent.name), e.cancelled || parent.cancelled
			for name := range parent.properties {
				if len(e.properties[name]) == 0 && !plumbing.MatchString(name) {
					e.properties[name] = parent.properties[name]
				}
			}
		}
	}
}
