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

	weekdayNumbers = strings.NewReplacer("sun-sun", "0", "-sun", "-7", "sun", "0", "mon", "1",
		"tue", "2", "wed", "3", "thu", "4", "fri", "5", "sat", "6")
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

func (r *recurrence) timesADay() int { return bits.OnesCount64(r.minutes) * bits.OnesCount64(r.hours) }

// daysOf returns the days, as bits from 1, of a month that starts on the weekday first.
func (r *recurrence) daysOf(length int, first time.Weekday) uint64 {
	const oneWeek, fiveWeeks = 1<<7 - 1, 1<<1 | 1<<8 | 1<<15 | 1<<22 | 1<<29
	week := r.weekdays & oneWeek
	byWeekday := ((week>>first | week<<(7-first)) & oneWeek) * fiveWeeks
	days := r.days & byWeekday
	if r.eitherDay {
		days = r.days | byWeekday
	}
	return days & (1<<(length+1) - 2)
}

func (r *recurrence) daysIn(year int, month time.Month) uint64 {
	if r.months&(1<<month) == 0 {
		return 0
	}
	return r.daysOf(monthLength(year, month), midnight(year, month, 1).Weekday())
}

func midnight(year int, month time.Month, dayOfMonth int) time.Time {
	return time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
}

func monthLength(year int, month time.Month) int { return midnight(year, month+1, 0).Day() }

// meets reports whether both recurrences ever happen in the same minute. Sooner or later, each month starts on each weekday.
func (r *recurrence) meets(other *recurrence) bool {
	const leapYear = 2000
	if r.minutes&other.minutes == 0 || r.hours&other.hours == 0 {
		return false
	}
	for month := time.January; month <= time.December; month++ {
		if r.months&other.months&(1<<month) == 0 {
			continue
		}
		length := monthLength(leapYear, month)
		for first := time.Sunday; first <= time.Saturday; first++ {
			if r.daysOf(length, first)&other.daysOf(length, first) != 0 {
				return true
			}
		}
	}
	return false
}

// above and below return the bits of a set on one side of n, and lowest and highest its ends.
func above(set uint64, n int) uint64 { return set &^ (1<<(n+1) - 1) }
func below(set uint64, n int) uint64 { return set & (1<<n - 1) }
func lowest(set uint64) int          { return bits.TrailingZeros64(set) }
func highest(set uint64) int         { return bits.Len64(set) - 1 }

// next returns the first occurrence after wall.
func (r *recurrence) next(wall time.Time) time.Time {
	year, month, today := wall.Date()
	hour, minute, _ := wall.Clock()
	days := r.daysIn(year, month)
	if days&(1<<today) != 0 {
		if later := above(r.minutes, minute); later != 0 && r.hours&(1<<hour) != 0 {
			return time.Date(year, month, today, hour, lowest(later), 0, 0, time.UTC)
		}
		if later := above(r.hours, hour); later != 0 {
			return time.Date(year, month, today, lowest(later), lowest(r.minutes), 0, 0, time.UTC)
		}
	}
	for days = above(days, today); days == 0; days = r.daysIn(year, month) {
		if month++; month > time.December {
			year, month = year+1, time.January
		}
	}
	return time.Date(year, month, lowest(days), lowest(r.hours), lowest(r.minutes), 0, 0, time.UTC)
}

// latest returns the last occurrence at or before wall.
func (r *recurrence) latest(wall time.Time) time.Time {
	year, month, today := wall.Date()
	hour, minute, _ := wall.Clock()
	days := r.daysIn(year, month)
	if days&(1<<today) != 0 {
		if earlier := below(r.minutes, minute+1); earlier != 0 && r.hours&(1<<hour) != 0 {
			return time.Date(year, month, today, hour, highest(earlier), 0, 0, time.UTC)
		}
		if earlier := below(r.hours, hour); earlier != 0 {
			return time.Date(year, month, today, highest(earlier), highest(r.minutes), 0, 0, time.UTC)
		}
	}
	for days = below(days, today); days == 0; days = r.daysIn(year, month) {
		if month--; month < time.January {
			year, month = year-1, time.December
		}
	}
	return time.Date(year, month, highest(days), highest(r.hours), highest(r.minutes), 0, 0, time.UTC)
}
