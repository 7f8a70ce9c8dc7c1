package sleeprule

import (
	"cmp"
	"strings"

	"github.com/robfig/cron/v3"
)

// Runs is when a CronJob starts its Jobs. It is kept as text, since only a review of the schedules parses it.
type Runs struct {
	Schedule, TimeZone string
	// HasDeadline is true if a run that is late may be dropped.
	HasDeadline bool
}

func readRuns(spec content) *Runs {
	return &Runs{
		Schedule: spec.get("schedule").text(), TimeZone: spec.get("timeZone").text(),
		HasDeadline: spec.get("startingDeadlineSeconds").value() != Absent,
	}
}

// Zone is the CronJob's own, or else that in which controller managers usually run.
func (r *Runs) Zone() string { return cmp.Or(r.TimeZone, "UTC") }

// Times is empty for a schedule that is invalid, or that never comes.
func (r *Runs) Times() []cron.Schedule {
	line := r.Schedule
	if !strings.Contains(line, "TZ=") {
		line = "CRON_TZ=" + r.Zone() + " " + line
	}
	return parseBackups(fiveFields, []string{line})
}

// Suspended reports whether a CronJob's owner has suspended it. Our own sleep does not count.
func (o *Object) Suspended() bool { return o.Runs != nil && o.awake(suspend[0]) == suspend[0].Value }
