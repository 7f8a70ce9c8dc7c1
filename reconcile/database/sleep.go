package database

import (
	"context"
	"errors"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

const (
	// restartSlack allows for a cloud that counts its days from a little earlier than we do.
	restartSlack = time.Hour
	// askedAtLasts spares a quick retry a write of the record.
	askedAtLasts = 15 * time.Second

	stoppedByOthers = "turndown did not stop it, and so will not start it"
)

// errBlocked ends a pass that may not start a stop. A poke follows when it may.
var errBlocked = errors.New("no stop may start")

// sleep stops the database. While sleeps are blocked, it follows a stop that has begun but asks for none.
func (m *machine) sleep(ctx context.Context, r *Record, blocked string) error {
	// A record that someone wants gone goes by way of a wake.
	if r != nil && (r.Deleting() || blocked != "" && r.Phase == v1alpha1.PhaseWaking) {
		if err := m.wake(ctx, r); err != nil {
			return err
		}
		if m.Record == nil {
			r = nil
		}
	}
	if r != nil && r.Phase == v1alpha1.PhaseAwake && blocked != "" {
		m.show(r, blocked)
		return nil
	}
	database, err := m.latest(ctx, r)
	switch {
	case err != nil:
		return err
	case r != nil && r.Phase == v1alpha1.PhaseAsleep && !r.restartedByCloud(database, external.Clock(ctx).Now()):
		return m.rest(ctx, r, database)
	case r != nil:
	case database.State.Down():
		m.Show(v1alpha1.PhaseAsleep, nil, stoppedByOthers)
		return nil
	case database.Refusal != "":
		return m.refuse(ctx, nil, database.Refusal)
	case blocked != "":
		m.show(nil, blocked)
		return nil
	}
	return m.stop(ctx, r, database, blocked)
}

// restartedByCloud tells the cloud's own start from a person's, by its time.
func (r *Record) restartedByCloud(database provider.Database, now time.Time) bool {
	return !database.State.Down() && !r.Raised && !r.RestartsAt.IsZero() && now.After(r.RestartsAt.Add(-restartSlack))
}

// expectRestart notes when the cloud will end a stop that was made at the given time.
func (r *Record) expectRestart(database provider.Database, stopped time.Time) {
	if !database.RestartsAt.IsZero() {
		r.RestartsAt = database.RestartsAt.UTC()
	} else if database.MaxStop > 0 && !stopped.IsZero() {
		r.RestartsAt = stopped.Add(database.MaxStop).UTC().Truncate(time.Second)
	}
}

// rest reports on a database that has fallen asleep. Whoever starts it needs it, so it stays up.
func (m *machine) rest(ctx context.Context, r *Record, database provider.Database) error {
	var stoppedAgain time.Time
	switch database.State {
	case provider.Running, provider.Occupied, provider.Starting:
		r.Raised = true
	case provider.Stopped:
		if r.Raised {
			r.Raised, stoppedAgain = false, external.Clock(ctx).Now()
		}
		r.expectRestart(database, stoppedAgain)
	}
	if err := m.records.put(ctx, r); err != nil {
		return err
	}
	m.show(r, "")
	if r.Raised {
		return &external.PermanentError{Reason: reasonRaised, Message: "something started it, so it is left up for this sleep; " +
			"if that was Terraform, Crossplane or Config Connector, have it ignore whether the database runs"}
	}
	return nil
}

// refuse lets go of the record of a database that runs, and cannot be stopped.
func (m *machine) refuse(ctx context.Context, r *Record, why string) error {
	if r != nil && r.ConfigMap != nil {
		if err := m.records.Delete(ctx, r.ConfigMap); err != nil {
			return err
		}
	}
	m.show(nil, "")
	return &external.PermanentError{Reason: reasonRefused, Message: "stays up: " + why}
}

func (m *machine) stop(ctx context.Context, r *Record, database provider.Database, blocked string) error {
	if r == nil {
		r = &Record{DatabaseRef: m.ref, Identity: database.Identity, Phase: v1alpha1.PhaseFallingAsleep} // stored only with the request
		m.Show(v1alpha1.PhaseFallingAsleep, nil, m.Message)
	} else {
		r.Phase, r.Raised, r.WatchUntil = v1alpha1.PhaseFallingAsleep, false, time.Time{}
		m.show(r, m.Message)
	}
	database, err := m.runTransition(ctx, r, transition{
		stop: true, verb: "stop",
		seen: func(provider.Database) (bool, error) { return true, nil },
		ask:  func(database provider.Database) error { return m.askToStop(ctx, r, database, blocked) },
	})
	refusal, refused := errors.AsType[provider.Refusal](err)
	switch {
	case refused && database.State == provider.Running:
		return m.refuse(ctx, r, string(refusal))
	case errors.Is(err, errBlocked):
		m.Say("%s", blocked)
		return nil
	case err != nil:
		return err
	case r.ConfigMap == nil:
		m.Show(v1alpha1.PhaseAsleep, nil, stoppedByOthers)
		return nil
	}
	r.expectRestart(database, r.StopAskedAt)
	r.Phase, r.StopAskedAt = v1alpha1.PhaseAsleep, time.Time{}
	if err := m.records.put(ctx, r); err != nil {
		return err
	}
	m.show(r, "")
	return nil
}

// askToStop saves the record, and then makes the request.
func (m *machine) askToStop(ctx context.Context, r *Record, database provider.Database, blocked string) error {
	switch why := m.sleepBlocked(); {
	case blocked != "":
		return errBlocked
	case why != "":
		return external.Waiting(why)
	case database.Tag != m.tag:
		return external.Waiting("it has lost its tag")
	case database.Refusal != "":
		return provider.Refusal(database.Refusal)
	}
	return m.location.call(ctx, func(p provider.Provider) error {
		if now := external.Clock(ctx).Now(); now.Sub(r.StopAskedAt).Abs() > askedAtLasts {
			r.StopAskedAt = now.UTC().Truncate(time.Second)
		}
		r.Classes = database.Classes
		if err := m.records.put(ctx, r); err != nil {
			return err
		}
		m.show(r, m.Message)
		return p.Stop(ctx, database)
	})
}
