package window

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/text"
)

const maxMoment = 256

// Moment is a point on the wall clock: one that recurs, a date and time, or an instant.
type Moment struct {
	recurs *recurrence
	// at is a wall-clock time, or with exact an instant.
	at    time.Time
	exact bool
}

var (
	errMomentForm = errors.New(
		"not a moment: use HH:MM, DAYS HH:MM (such as Mon-Fri 20:00), YYYY-MM-DD HH:MM, an RFC 3339 time or five-field cron")

	clockPattern     = regexp.MustCompile(`^(\d{1,2}):(\d\d)(?::00)?$`)
	datePattern      = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	separatorPattern = regexp.MustCompile(` ?([,-]) ?`)

	dayNames = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
)

// ParseMoment reads HH:MM, DAYS HH:MM, YYYY-MM-DD HH:MM, an RFC 3339 time or five-field cron.
func ParseMoment(s string) (Moment, error) {
	if len(s) > maxMoment {
		return Moment{}, fmt.Errorf("longer than %d characters", maxMoment)
	}
	// Editors and wikis turn a hyphen into an en dash.
	s = strings.Join(strings.Fields(strings.ReplaceAll(s, "–", "-")), " ")
	if datePattern.MatchString(s) {
		return parseDated(s)
	}
	words := strings.Fields(separatorPattern.ReplaceAllString(s, "$1"))
	switch {
	case len(words) == 0:
		return Moment{}, errMomentForm
	case strings.Contains(s, "TZ="):
		return Moment{}, errors.New("a moment has no time zone of its own: set timeZone")
	case len(words) == 5:
		recurs, err := parseCron(words)
		return Moment{recurs: recurs}, err
	case len(words) <= 2 && strings.Contains(words[len(words)-1], ":"):
		recurs, err := parseWeekly(words)
		return Moment{recurs: recurs}, err
	}
	return Moment{}, errMomentForm
}

// ParseTime reads an RFC 3339 time, to the second.
func ParseTime(s string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(s))
	if err != nil {
		return t, errors.New("not an RFC 3339 time, such as 2027-01-15T18:00:00Z")
	}
	return t.UTC().Truncate(time.Second), nil
}

func parseDated(s string) (Moment, error) {
	if t, err := ParseTime(s); err == nil {
		return Moment{at: t, exact: true}, nil
	}
	date, err := time.Parse(time.DateOnly, s[:len(time.DateOnly)])
	if err != nil {
		return Moment{}, fmt.Errorf("%s is not a date", s[:len(time.DateOnly)])
	}
	clock := strings.TrimLeft(s[len(time.DateOnly):], " Tt")
	if clock == "" || clock == s[len(time.DateOnly):] || strings.ContainsAny(clock, "Zz+-") {
		return Moment{}, errors.New("a date needs a time: write YYYY-MM-DD HH:MM, or an RFC 3339 time with seconds and an offset")
	}
	sinceMidnight, err := parseClock(clock)
	return Moment{at: date.Add(sinceMidnight)}, err
}

func parseClock(s string) (time.Duration, error) {
	if match := clockPattern.FindStringSubmatch(s); match != nil {
		hour, _ := strconv.Atoi(match[1])
		minute, _ := strconv.Atoi(match[2])
		if clock := time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute; minute < 60 && clock <= day {
			return clock, nil
		}
	}
	return 0, fmt.Errorf("%q is not a time of day from 00:00 to 24:00", s)
}

func parseWeekly(words []string) (*recurrence, error) {
	clock, err := parseClock(words[len(words)-1])
	if err != nil {
		return nil, err
	}
	days := "Sun-Sat"
	if len(words) == 2 {
		days = words[0]
	}
	recurs := &recurrence{
		minutes: 1 << (clock % time.Hour / time.Minute),
		hours:   1 << (clock % day / time.Hour),
		days:    everyValue,
		months:  everyValue,
	}
	for item := range strings.SplitSeq(days, ",") {
		firstName, lastName, isRange := strings.Cut(item, "-")
		if !isRange {
			lastName = firstName
		}
		first, err := parseDay(firstName)
		if err != nil {
			return nil, err
		}
		last, err := parseDay(lastName)
		if err != nil {
			return nil, err
		}
		for i := range (last-first+7)%7 + 1 {
			// 24:00 is midnight of the next day.
			recurs.weekdays |= 1 << ((first + i + int(clock/day)) % 7)
		}
	}
	return recurs, nil
}

func parseDay(name string) (int, error) {
	index := slices.IndexFunc(dayNames, func(full string) bool {
		return len(name) >= 3 && len(name) <= len(full) && strings.EqualFold(name, full[:len(name)])
	})
	if index >= 0 {
		return index, nil
	}
	if strings.ContainsAny(name, "0123456789") {
		return 0, errors.New("write a date as YYYY-MM-DD, and days of the week by name")
	}
	candidates := slices.Clone(dayNames)
	for _, full := range dayNames {
		candidates = append(candidates, full[:3])
	}
	return 0, fmt.Errorf("%q is not a day of the week%s", name, text.Suggest(name, candidates))
}

// wall returns a moment that happens once as a wall-clock time.
func (m Moment) wall(zone *time.Location) time.Time {
	if m.exact {
		return wallClock(m.at, zone)
	}
	return m.at
}

// instant returns when a moment that happens once happens.
func (m Moment) instant(zone *time.Location) time.Time {
	if m.exact {
		return m.at
	}
	return instant(m.at, zone)
}

// after returns the first time after t at which the moment happens, or zero.
func (m Moment) after(t time.Time, zone *time.Location) time.Time {
	if m.recurs == nil {
		if at := m.instant(zone); at.After(t) {
			return at
		}
		return time.Time{}
	}
	// In an hour that the clock shows twice, a later reading may be in the past.
	for wall := m.recurs.next(wallClock(t, zone)); ; wall = m.recurs.next(wall) {
		if at := instant(wall, zone); at.After(t) {
			return at
		}
	}
}
