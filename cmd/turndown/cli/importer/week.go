package importer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	minutesPerDay  = 24 * 60
	minutesPerWeek = 7 * minutesPerDay
)

var dayNames = []string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}

// state is what a downscaler does to a workload at one instant.
type state uint8

const (
	unchanged state = iota
	awake
	asleep
)

// week has a state for each minute of the wall clock, from Monday 00:00.
type week [minutesPerWeek]state

func minuteOfWeek(t time.Time) int {
	return (int(t.Weekday())+6)%7*minutesPerDay + t.Hour()*60 + t.Minute()
}

// weekOf is asleep during spans that are on UTC's clock, and otherwise awake.
func weekOf(spans window.Spans) (w week) {
	for minute := range w {
		w[minute] = awake
	}
	for _, span := range spans {
		for at := span.From; at.Before(span.Until); at = at.Add(time.Minute) {
			w[minuteOfWeek(at.UTC())] = asleep
		}
	}
	return w
}

// wakeStretch removes the whole run of sleep that a minute is in.
func (w *week) wakeStretch(minute int) {
	if w[minute] != asleep {
		return
	}
	w[minute] = awake
	for _, step := range []int{1, minutesPerWeek - 1} {
		for i := (minute + step) % minutesPerWeek; w[i] == asleep; i = (i + step) % minutesPerWeek {
			w[i] = awake
		}
	}
}

func (w *week) has(s state) bool { return slices.Contains(w[:], s) }

// settled gives each unchanged minute the state that was last set before it.
func (w week) settled() week {
	last := unchanged
	for i := range 2 * minutesPerWeek {
		if s := w[i%minutesPerWeek]; s != unchanged {
			last = s
		}
		w[i%minutesPerWeek] = last
	}
	return w
}

// A stretch is a run of sleep, in minutes of the week.
type stretch struct{ from, until int }

func (w *week) stretches() []stretch {
	var all []stretch
	for from := range minutesPerWeek {
		if w[from] != asleep || w[(from+minutesPerWeek-1)%minutesPerWeek] == asleep {
			continue
		}
		until := from
		for w[until] == asleep {
			until = (until + 1) % minutesPerWeek
		}
		all = append(all, stretch{from, until})
	}
	return all
}

// windows returns windows that are open exactly while the week is asleep.
func (w week) windows() []v1alpha1.Window {
	switch {
	case !w.has(asleep):
		return nil
	case w.has(awake):
		settled := w.settled()
		return groupStretches(settled.stretches())
	case !w.has(unchanged):
		// A window must close, so two of them cover the day.
		return []v1alpha1.Window{{Sleep: "00:00", Wake: "12:00"}, {Sleep: "12:00", Wake: "00:00"}}
	}
	windows := groupStretches(w.stretches())
	for i := range windows {
		windows[i].Wake = never
	}
	return windows
}

// groupStretches makes one window of the stretches that start and end at the
// same times of day. They do not overlap, so each start meets its own end first.
func groupStretches(stretches []stretch) []v1alpha1.Window {
	type days struct{ sleep, wake [7]bool }
	var order []stretch
	groups := map[stretch]*days{}
	for _, s := range stretches {
		key := stretch{s.from % minutesPerDay, s.until % minutesPerDay}
		if groups[key] == nil {
			groups[key] = &days{}
			order = append(order, key)
		}
		groups[key].sleep[s.from/minutesPerDay] = true
		groups[key].wake[s.until/minutesPerDay] = true
	}
	var windows []v1alpha1.Window
	for _, key := range order {
		windows = append(windows, v1alpha1.Window{Sleep: moment(groups[key].sleep, key.from), Wake: moment(groups[key].wake, key.until)})
	}
	return windows
}

// moment writes days, from Monday, and a minute of the day as a person would.
func moment(days [7]bool, minute int) string {
	clock := fmt.Sprintf("%02d:%02d", minute/60, minute%60)
	if !slices.Contains(days[:], false) {
		return clock
	}
	var ranges []string
	for first := range 7 {
		if !days[first] || days[(first+6)%7] {
			continue
		}
		last := first
		for days[(last+1)%7] {
			last = (last + 1) % 7
		}
		if last == first {
			ranges = append(ranges, dayNames[first])
		} else {
			ranges = append(ranges, dayNames[first]+"-"+dayNames[last])
		}
	}
	return strings.Join(ranges, ",") + " " + clock
}
