package database

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

const (
	// listLag is how long a list may go on showing as running a database whose stop has been accepted.
	listLag = 30 * time.Second
	// maintenanceTime is twice the length of Azure's maintenance window.
	maintenanceTime = 2 * time.Hour
)

// wake starts the database, and deletes its record once it is available. One without a record is left as it is.
func (m *machine) wake(ctx context.Context, r *Record) error {
	if r == nil {
		m.show(nil, "")
		return nil
	}
	if r.Phase == v1alpha1.PhaseAwake {
		if down, err := m.watch(ctx, r); err != nil || !down {
			return err
		}
	}
	// Azure starts a stopped PostgreSQL server for maintenance, and then stops it again. Until we see it down, this may be such a start.
	r.Raised = r.Provider == v1alpha1.ProviderAzurePostgres && (r.Raised || r.Phase == v1alpha1.PhaseAsleep)
	r.Phase, r.WatchUntil = v1alpha1.PhaseWaking, time.Time{}
	if err := m.records.put(ctx, r); err != nil {
		return err
	}
	m.show(r, m.Message)
	_, err := m.runTransition(ctx, r, transition{
		verb: "start",
		seen: func(database provider.Database) (bool, error) {
			if database.State.Down() {
				r.StopAskedAt, r.Raised = time.Time{}, false
			}
			// To let go of the record now could leave a stopped database that nobody starts.
			return external.Clock(ctx).Since(r.StopAskedAt).Abs() > askedAtLasts+listLag, m.records.put(ctx, r)
		},
		ask: func(database provider.Database) error {
			return m.location.call(ctx, func(p provider.Provider) error { return p.Start(ctx, database) })
		},
	})
	if err != nil {
		return err
	}
	if r.Raised {
		r.Phase, r.Raised = v1alpha1.PhaseAwake, false
		r.WatchUntil = external.Clock(ctx).Now().Add(maintenanceTime).UTC().Truncate(time.Second)
	}
	return m.finishWake(ctx, r)
}

// watch looks at a database that is awake and still has its record, and reports whether it has stopped again.
func (m *machine) watch(ctx context.Context, r *Record) (down bool, err error) {
	database, err := m.look(ctx, r)
	if err != nil || database.State.Down() {
		return err == nil, err
	}
	return false, m.finishWake(ctx, r)
}

// finishWake deletes the record of a database that is up, unless it is still to be watched.
func (m *machine) finishWake(ctx context.Context, r *Record) error {
	if m.watches && !r.Deleting() && external.Clock(ctx).Now().Before(r.WatchUntil) {
		if err := m.records.put(ctx, r); err != nil {
			return err
		}
		m.show(r, "it was up before its wake, perhaps for maintenance, "+
			"so it is started again if it stops by "+r.WatchUntil.Format("15:04 MST"))
		return nil
	}
	if err := m.records.Delete(ctx, r.ConfigMap); err != nil {
		return err
	}
	m.show(nil, "")
	return nil
}
