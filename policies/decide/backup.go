package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

// ReasonBackup is the verdict on a database that is up only for its backup window.
const ReasonBackup Reason = "BackupWindow"

const (
	// backupDay is a working day in every time zone, so a window that lies in the waking hours costs no start.
	// A fixed day needs no memory of the last backup, and so a restart or a plan cannot get it wrong.
	backupDay = time.Wednesday
	// backupLead leaves time for a slow start, and for retries of one that fails.
	backupLead = time.Hour

	fullDay  = 24 * time.Hour
	fullWeek = 7 * fullDay
)

// BackupWindow is the time of day, in UTC, in which a cloud begins a database's backup. The zero value means that there is none.
type BackupWindow struct{ Start, Length time.Duration }

// ParseBackupWindow reads HH:MM-HH:MM, or what String gives. Anything else is no window.
func ParseBackupWindow(text string) BackupWindow {
	from, until, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(text, "Wed "), " UTC"), "-")
	start, startErr := time.Parse("15:04", from)
	end, endErr := time.Parse("15:04", until)
	if startErr != nil || endErr != nil {
		return BackupWindow{}
	}
	return BackupWindow{Start: start.Sub(start.Truncate(fullDay)), Length: (end.Sub(start) + fullDay) % fullDay}
}

// String names the weekly time at which the database is up, as in Wed 03:00-03:30 UTC.
func (b BackupWindow) String() string {
	if b.Length == 0 {
		return ""
	}
	start := time.Time{}.Add(b.Start)
	return fmt.Sprintf("%.3s %s-%s UTC", backupDay, start.Format("15:04"), start.Add(b.Length).Format("15:04"))
}

// Next returns the first time up for a backup that has yet to end. It is zero if there is no window.
func (b BackupWindow) Next(now time.Time) window.Span {
	if b.Length == 0 {
		return window.Span{}
	}
	monday := now.UTC().Truncate(fullWeek) // as the zero time is one
	start := monday.Add(time.Duration(backupDay-time.Monday)*fullDay + b.Start)
	if !now.Before(start.Add(b.Length)) {
		start = start.Add(fullWeek)
	}
	return window.Span{From: start.Add(-backupLead), Until: start.Add(b.Length)}
}

// KeepsBackups reports whether any entry that selects the database wants it up for its backup window.
func (v Verdict) KeepsBackups(ref v1alpha1.DatabaseRef) bool {
	keeps := func(entry v1alpha1.Database) bool {
		return entry.Backups != v1alpha1.BackupsSkip && SelectsDatabase(entry, ref)
	}
	return slices.ContainsFunc(v.Selecting, func(s *Schedule) bool { return slices.ContainsFunc(s.Databases(), keeps) })
}

// WithBackup overrules a database's sleep for its weekly backup, even one that a person has asked for.
func (v Verdict) WithBackup(ref v1alpha1.DatabaseRef, backup BackupWindow, now time.Time) Verdict {
	if !v.Asleep || backup.Length == 0 || !v.KeepsBackups(ref) {
		return v
	}
	next := backup.Next(now)
	if now.Before(next.From) {
		v.Until = window.Soonest(v.Until, next.From)
		return v
	}
	return Verdict{
		Reason: ReasonBackup, Message: "its backup window is " + backup.String(), Schedule: v.Schedule, Selecting: v.Selecting,
		Since: next.From, Until: window.Soonest(v.Until, next.Until), deciding: v.deciding,
	}
}
