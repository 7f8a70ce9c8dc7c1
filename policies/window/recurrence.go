package window

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	everyValue = ^uint64(0)
	// cronStar is the bit with which the cron parser marks a field given as *.
	cronStar = uint64(1) << 63
)

// recurrence is a set of wall-clock minutes, as bit sets. It walks a plain
// calendar, since cron's own Next is wrong around clock changes and has no Prev.
type recurrence struct {
	minutes, hours, days, months, weekdays uint64
	// eitherDay is cron's rule that a restricted day of the month and a restricted weekday add up.
	eitherDay bool
}

var (
	cronParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	hourParser = cron.NewParser(cron.Hour)

	weekdayNumbers = strings.NewReplacer("sun-sun", "0", "-sun", "-7", "sun", "0", "mon", "1", "tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")
)

func parseCron(fields []string) (*recurrence, error) {
	if strings.HasPrefix(fields[0], "@") {
		return nil, errMomentForm
	}
	weekdays, err := withoutWeekdaySeven(fields[4])
	if err != nil {
		return nil, err
	}
	parsed, err := cronParser.Parse(strings.Join(fields[:4], " ") + " " + weekdays)
	if err != nil {
		return nil, fmt.Errorf("not five-field cron: %w", err)
	}
	spec := parsed.(*cron.SpecSchedule)
	recurs := &recurrence{
		minutes: spec.Minute &^ cronStar, hours: spec.Hour &^ cronStar,
		days: spec.Dom, months: spec.Month, weekdays: spec.Dow,
		eitherDay: (spec.Dom|spec.Dow)&cronStar == 0,
	}
	if !recurs.meets(recurs) {
		return nil, errors.New("this cron line never happens")
	}
	return recurs, nil
}

// withoutWeekdaySeven rewrites the weekday field for a parser that knows Sunday only as 0.
func withoutWeekdaySeven(field string) (string, error) {
	var items []string
	for item := range strings.SplitSeq(weekdayNumbers.Replace(strings.ToLower(field)), ",") {
		if days, _, _ := strings.Cut(item, "/"); item != "7" && !strings.HasSuffix(days, "-7") {
			items = append(items, item)
			continue
		}
		// The hour field takes the same syntax and has room for a 7.
		parsed, err := hourParser.Parse(item)
		if err != nil {
			return "", fmt.Errorf("not five-field cron: %w", err)
		}
		for weekday := range 8 {
			if parsed.(*cron.SpecSchedule).Hour&(1<<weekday) != 0 {
				items = append(items, fmt.Sprint(weekday%7))
			}
		}
	}
	return strings.Join(items, ","), nil
}

func (r *recurrence) onDay(date time.Time) bool {
	_, month, dayOfMonth := date.Date()
	onDate, onWeekday := r.days&(1<<dayOfMonth) != 0, r.weekdays&(1<<date.Weekday()) != 0
	return r.months&(1<<month) != 0 && (onDate && onWeekday || r.eitherDay && (onDate || onWeekday))
}

// meets reports whether both recurrences ever happen in the same minute.
// Dates and weekdays repeat every 28 years.
func (r *recurrence) meets(other *recurrence) bool {
	if r.minutes&other.minutes == 0 || r.hours&other.hours == 0 {
		return false
	}
	for date := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC); date.Year() < 2028; date = date.Add(day) {
		if r.onDay(date) && other.onDay(date) {
			return true
		}
	}
	return false
}

// next returns the first occurrence after wall.
func (r *recurrence) next(wall time.Time) time.Time {
	t := wall.Truncate(time.Minute).Add(time.Minute)
	for {
		later := r.minutes >> t.Minute()
		switch {
		case !r.onDay(t):
			t = t.Truncate(day).Add(day)
		case r.hours&(1<<t.Hour()) == 0 || later == 0:
			t = t.Truncate(time.Hour).Add(time.Hour)
		default:
			return t.Add(time.Duration(bits.TrailingZeros64(later)) * time.Minute)
		}
	}
}

// latest returns the last occurrence at or before wall.
func (r *recurrence) latest(wall time.Time) time.Time {
	t := wall.Truncate(time.Minute)
	for {
		earlier := r.minutes << (63 - t.Minute())
		switch {
		case !r.onDay(t):
			t = t.Truncate(day).Add(-time.Minute)
		case r.hours&(1<<t.Hour()) == 0 || earlier == 0:
			t = t.Truncate(time.Hour).Add(-time.Minute)
		default:
			return t.Add(-time.Duration(bits.LeadingZeros64(earlier)) * time.Minute)
		}
	}
}
