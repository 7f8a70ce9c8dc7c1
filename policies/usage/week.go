package usage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	hoursInDay, daysInWeek = 24, 7
	// HoursInWeek is the length of a Week.
	HoursInWeek = daysInWeek * hoursInDay
	// longestJob is the most hours of use that are taken for a job, and not for a working day.
	longestJob = 3
	// jobLead is how long before a job its namespace wakes.
	jobLead = 15 * time.Minute
)

// DayNames are those of a Week's days.
var DayNames = [daysInWeek]string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}

// Week is a set of the week's hours, from Monday 00:00 on the wall clock.
type Week [HoursInWeek]bool

// HourOf returns a time's place in a Week, in the time's own zone.
func HourOf(t time.Time) int { return (int(t.Weekday())+daysInWeek-1)%daysInWeek*hoursInDay + t.Hour() }

// WeekOf returns the hours of the week from a time on that lie mostly in the spans.
func WeekOf(spans window.Spans, from time.Time) (w Week) {
	for hour := range HoursInWeek {
		start := time.Date(from.Year(), from.Month(), from.Day(), from.Hour()+hour, 0, 0, 0, from.Location())
		w[(HourOf(from)+hour)%HoursInWeek] = spans.Clip(start, start.Add(time.Hour)).Total() >= time.Hour/2
	}
	return w
}

func wrap(hour int) int { return (hour%HoursInWeek + HoursInWeek) % HoursInWeek }

// Count returns the number of hours.
func (w Week) Count() (hours int) {
	for _, in := range w {
		if in {
			hours++
		}
	}
	return hours
}

// Union returns the hours that are in either.
func (w Week) Union(other Week) Week {
	for hour, in := range other {
		w[hour] = w[hour] || in
	}
	return w
}

// Not returns the other hours.
func (w Week) Not() Week {
	for hour, in := range w {
		w[hour] = !in
	}
	return w
}

func (w Week) without(other Week) Week { return w.Not().Union(other).Not() }

// run is a stretch of hours. It may go on past the end of the week.
type run struct{ from, until int }

// runs is empty for a week that has all hours, as for one that has none.
func (w Week) runs() (runs []run) {
	for hour, in := range w {
		if in && !w[wrap(hour-1)] {
			r := run{hour, hour}
			for w[wrap(r.until)] {
				r.until++
			}
			runs = append(runs, r)
		}
	}
	return runs
}

// short returns the hours that are in stretches of at most so many.
func (w Week) short(most int) (found Week) {
	for _, r := range w.runs() {
		for hour := r.from; hour < r.until && r.until-r.from <= most; hour++ {
			found[wrap(hour)] = true
		}
	}
	return found
}

// Jobs returns the short stretches.
func (w Week) Jobs() Week { return w.short(longestJob) }

// Days returns the stretches that are too long for a job.
func (w Week) Days() Week { return w.without(w.Jobs()) }

// UsualHours returns the hours of the day at which most stretches start and end.
func (w Week) UsualHours() (from, until int) {
	counts, most := map[run]int{}, 0
	for _, r := range w.runs() {
		clock := run{r.from % hoursInDay, (r.until-1)%hoursInDay + 1}
		if counts[clock]++; counts[clock] > most {
			from, until, most = clock.from, clock.until, counts[clock]
		}
	}
	return from, until
}

// Windows returns those that sleep in all other hours than the week's.
func (w Week) Windows() (windows []v1alpha1.Window) {
	for _, moments := range w.Not().moments(0) {
		windows = append(windows, v1alpha1.Window{Sleep: moments[0], Wake: moments[1]})
	}
	return windows
}

// KeepAwake returns the entries that keep the week's hours awake, starting a little early so that all is ready.
func (w Week) KeepAwake(reason string) (entries []v1alpha1.KeepAwake) {
	for _, moments := range w.moments(jobLead) {
		entries = append(entries, v1alpha1.KeepAwake{From: moments[0], Until: moments[1], Reason: reason})
	}
	return entries
}

// moments gives the start and end of the stretches. Those that start and end at the same times of day share one pair.
func (w Week) moments(lead time.Duration) (pairs [][2]string) {
	const minutesInDay = hoursInDay * 60
	var clocks [][2]int
	days := map[[2]int][2][daysInWeek]bool{}
	for _, r := range w.runs() {
		from, until := (HoursInWeek+r.from)*60-int(lead.Minutes()), r.until*60
		clock := [2]int{from % minutesInDay, until % minutesInDay}
		if !slices.Contains(clocks, clock) {
			clocks = append(clocks, clock)
		}
		on := days[clock]
		on[0][from/minutesInDay%daysInWeek], on[1][until/minutesInDay%daysInWeek] = true, true
		days[clock] = on
	}
	for _, clock := range clocks {
		pairs = append(pairs, [2]string{moment(days[clock][0], clock[0]), moment(days[clock][1], clock[1])})
	}
	return pairs
}

func moment(on [daysInWeek]bool, minute int) string {
	clock := fmt.Sprintf("%02d:%02d", minute/60, minute%60)
	if !slices.Contains(on[:], false) {
		return clock
	}
	var parts []string
	for day := 0; day < daysInWeek; day++ {
		if !on[day] {
			continue
		}
		first := day
		for day+1 < daysInWeek && on[day+1] {
			day++
		}
		if day == first {
			parts = append(parts, DayNames[day])
		} else {
			parts = append(parts, DayNames[first]+"-"+DayNames[day])
		}
	}
	return strings.Join(parts, ",") + " " + clock
}
