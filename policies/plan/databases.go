package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Database is a managed database that carries the cluster's tag, and can be stopped.
type Database struct {
	v1alpha1.DatabaseRef
	// Classes counts its instances by class.
	Classes map[string]int32
	Backup  decide.BackupWindow
}

func (d Database) play(t *track, cfg *decide.Config, wanted *demand.Demand, from, until time.Time) {
	verdict := wanted.Database(cfg.Database(d.DatabaseRef, from))
	// The config knows nothing of the backup window's edges.
	for from.Before(until) {
		backup := d.Backup.Next(from)
		edge := window.Soonest(until, backup.Until)
		if backup.From.After(from) {
			edge = window.Soonest(edge, backup.From)
		}
		t.verdict = verdict.WithBackup(d.DatabaseRef, d.Backup, from)
		t.add(from, edge.In(from.Location()))
		from = edge.In(from.Location())
	}
}

// backupWindow is the weekly time at which the database is up whatever its hours, if it has one.
func (d Database) backupWindow(t track) string {
	if !t.verdict.KeepsBackups(d.DatabaseRef) {
		return ""
	}
	return d.Backup.String()
}

// standsFor puts an entry's glob in the place of a name: what holds for that holds for all that it matches.
func standsFor(entry v1alpha1.Database) v1alpha1.DatabaseRef {
	return v1alpha1.DatabaseRef{Name: entry.Name, Provider: entry.Provider, Location: entry.Location}
}

func coversDatabase(s *decide.Schedule, narrow v1alpha1.Database) bool {
	return slices.ContainsFunc(s.Source.Spec.Databases, func(wide v1alpha1.Database) bool {
		return wide.Covers(standsFor(narrow)) && globCovers(strings.ToLower(wide.Name), strings.ToLower(narrow.Name))
	})
}

func (i *instant) databaseSleeps(own *decide.Schedule, entry v1alpha1.Database) bool {
	return i.sleeps(own, func(s *decide.Schedule) bool {
		return coversDatabase(s, entry)
	}) && !i.limits.Database(standsFor(entry), i.now).Protected()
}
