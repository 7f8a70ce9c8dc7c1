package usage

import (
	"fmt"
	"time"

	"github.com/turndown-gitops/turndown/policies/text"
)

// Shape is the kind of use that a namespace has.
type Shape string

// The shapes. They are public, in scan's JSON.
const (
	// TooLittle is a history from which nothing follows.
	TooLittle Shape = "TooLittleHistory"
	Regular   Shape = "Regular"
	Sporadic  Shape = "Sporadic"
	Unused    Shape = "Unused"
	Constant  Shape = "Constant"
)

// Pattern is what a record says of the weeks to come.
type Pattern struct {
	Shape Shape
	// Awake has the hours in which use must be expected. For sporadic use, it has only those of jobs.
	Awake Week
	// Message says what was seen.
	Message string
}

const (
	// leastKnownHours of the week must have been seen at least once.
	leastKnownHours = HoursInWeek * 9 / 10
	// An hour of the day is one of work if it was used on this share of the working days, and one of a job on that share.
	workShare, jobShare = 0.2, 0.8
	// Use is regular if it fills this share of its hours, and if they hold that share of it.
	leastFill, leastCover = 0.4, 0.6
	// shortestSleep is the fewest hours that are worth a sleep.
	shortestSleep = 3
	// proofOfDayOff is how often a working day must have been quiet. Two may be holidays, as Christmas and New Year are a week apart.
	proofOfDayOff = 3
	// leastSleep is the fewest hours in a week that are worth a schedule.
	leastSleep = 14
)

// Pattern finds the hours of use. assumed has the hours of work that hold where there is no history, and so tells the working days.
func (r Record) Pattern(zone *time.Location, assumed Week) Pattern {
	t := r.Tally(zone)
	var unseen Week
	for hour, known := range t.Known {
		unseen[hour] = known == 0
	}
	days := text.Count(r.Days(), "day")
	switch seen := HoursInWeek - unseen.Count(); {
	case seen == 0:
		return Pattern{Shape: TooLittle, Message: "there is no history of it"}
	case r.Days() < daysInWeek:
		return Pattern{Shape: TooLittle, Message: "its history is shorter than a week"}
	case seen < leastKnownHours:
		message := fmt.Sprintf("its history shows it running in only %d of the week's %d hours", seen, HoursInWeek)
		return Pattern{Shape: TooLittle, Message: message}
	case r.Count(Used) == 0:
		return Pattern{Shape: Unused, Message: "no use was seen in " + days}
	}
	working, off := t.days(assumed)
	jobs := t.daily(working, jobShare).Union(t.daily(off, jobShare))
	awake := t.daily(working, workShare).Union(jobs).Union(t.weekly())
	awake = awake.Union(awake.Not().short(shortestSleep - 1))
	if awake.Not().Count() < leastSleep {
		return Pattern{Shape: Constant, Message: "it was in use round the clock for " + days}
	}
	used, known := t.in(awake.Days())
	all, _ := t.in(awake.Jobs().Not())
	if used == 0 || used < leastFill*known || used < leastCover*all {
		jobs = jobs.Union(t.always().without(assumed))
		return Pattern{Shape: Sporadic, Awake: jobs, Message: fmt.Sprintf("it was used in %s of %s", text.Count(r.Count(Used), "hour"), days)}
	}
	return Pattern{Shape: Regular, Awake: awake.Union(unseen), Message: "these are its hours of use in " + days}
}

func (t Tally) in(w Week) (used, known float64) {
	for hour, in := range w {
		if in {
			used, known = used+float64(t.Used[hour]), known+float64(t.Known[hour])
		}
	}
	return used, known
}

// days splits the week into working days and days off, each given by its first hour.
// A day starts in the quietest part of the 24 hours, so that work in another time zone is not cut in two.
func (t Tally) days(assumed Week) (working, off []int) {
	const quietHours = 14
	start, least := 0, -1
	for middle := range hoursInDay {
		used := 0
		for hour := range HoursInWeek {
			if wrap(hour-middle+quietHours/2)%hoursInDay < quietHours {
				used += t.Used[hour]
			}
		}
		if least < 0 || used < least {
			start, least = middle, used
		}
	}
	if start >= hoursInDay/2 {
		start -= hoursInDay
	}
	for day := range daysInWeek {
		first, worked, proven := day*hoursInDay+start, false, true
		for hour := range hoursInDay {
			at := wrap(first + hour)
			worked = worked || assumed[day*hoursInDay+hour]
			proven = proven && t.Used[at] == 0 && t.Known[at] >= proofOfDayOff
		}
		if worked && !proven {
			working = append(working, first)
		} else {
			off = append(off, first)
		}
	}
	return working, off
}

// daily returns, on all these days, the hours of the day that were used on a share of them. One day of the week alone does not count.
func (t Tally) daily(days []int, share float64) (w Week) {
	for hour := range hoursInDay {
		used, known, weekdays := 0, 0, 0
		for _, first := range days {
			at := wrap(first + hour)
			used, known, weekdays = used+t.Used[at], known+t.Known[at], weekdays+min(1, t.Used[at])
		}
		for _, first := range days {
			w[wrap(first+hour)] = weekdays > 1 && float64(used) >= share*float64(known)
		}
	}
	return w
}

// weekly returns the hours that were used in most weeks. Of those that were seen only once, it takes what lasted like a day's work.
func (t Tally) weekly() Week {
	var mostly, once Week
	for hour, used := range t.Used {
		mostly[hour], once[hour] = used > 1 && 2*used > t.Known[hour], used == 1 && t.Known[hour] == 1
	}
	return mostly.Union(once.Days())
}

// always returns the hours that were used in every week, of two or more.
func (t Tally) always() (w Week) {
	for hour, used := range t.Used {
		w[hour] = used > 1 && used == t.Known[hour]
	}
	return w
}
