package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// The reasons of problems.
const (
	reasonRefused     = "DatabaseRefused"
	reasonRaised      = "DatabaseRaised"
	reasonSleepFailed = "DatabaseSleepFailed"
	reasonWakeFailed  = "DatabaseWakeFailed"
	reasonNoSuch      = "NoSuchDatabase"
	reasonDiscovery   = "DatabaseDiscoveryFailed"
	reasonClusterName = "ClusterNameRefused"
)

const (
	// maxPass has room for a stop on RDS.
	maxPass = time.Hour
	// excusedFailures are no problem yet, since a problem lets the workloads wake without their database.
	excusedFailures = 2
)

// errGone means that a database has been deleted or, if it has no record, has lost its tag.
var errGone = errors.New("it is gone")

type progress = external.State[Record]

// machine takes one database to sleep and back. It keeps nothing that a crash
// could lose: each pass starts from the record and the database as they are.
type machine struct {
	external.Progress[Record]
	ref      v1alpha1.DatabaseRef
	location *location
	records  store
	// took is told how long a stop or a start took that this machine asked for at askedAt.
	took    func(stop bool, duration time.Duration)
	askedAt time.Time
	// failures counts the passes that have failed in a row.
	failures int

	// watches is true if the machine outlasts a wake, as that of a command does not.
	watches bool

	// The rest serves only a sleep. sleepBlocked says why none may start.
	tag          string
	sleepBlocked func() string
}

func stateOf(r *Record) progress {
	if r == nil {
		return progress{Phase: v1alpha1.PhaseAwake}
	}
	return progress{Phase: r.Phase, Record: r}
}

// show publishes the database's state as the record has it.
func (m *machine) show(r *Record, message string) { m.Show(stateOf(r).Phase, r, message) }

// job has the machine pursue a goal.
func (m *machine) job(asleep bool) external.Job[Record] {
	job := external.Job[Record]{Object: m.ref.Object(), FailureReason: reasonSleepFailed, Progress: &m.Progress}
	job.Pass = func(ctx context.Context, blocked string) error {
		err := m.pass(ctx, asleep, blocked)
		if err == nil {
			m.failures = 0
		} else if external.ReasonOf(err) == "" && !errors.Is(err, external.ErrBusy) {
			m.failures++
			if m.failures <= excusedFailures {
				return external.Waiting(err.Error())
			}
		}
		return err
	}
	if !asleep {
		job.FailureReason = reasonWakeFailed
		if m.Record != nil && m.Record.Phase != v1alpha1.PhaseAwake { // workloads must wait for it from the first moment
			m.Phase = v1alpha1.PhaseWaking
		}
	}
	return job
}

// pass makes one attempt at a goal, in bounded time.
func (m *machine) pass(ctx context.Context, asleep bool, blocked string) error {
	err := m.Within(ctx, maxPass, func(ctx context.Context) error {
		r, err := m.records.Load(ctx, recordName(m.ref))
		switch {
		case err != nil:
			return err
		case asleep:
			return m.sleep(ctx, r, blocked)
		}
		return m.wake(ctx, r)
	})
	if errors.Is(err, errGone) {
		m.show(nil, "it was deleted")
		return nil
	}
	return err
}

// latest returns the database as the last list had it, which is enough to conclude that nothing is to be done.
func (m *machine) latest(ctx context.Context, r *Record) (provider.Database, error) {
	if database, found := m.location.Read().Found.find(m.ref, r, m.tag); found {
		return database, nil
	}
	return m.look(ctx, r)
}

// look returns the database as a new list has it. It lets go of the record of one that no longer exists.
func (m *machine) look(ctx context.Context, r *Record) (provider.Database, error) {
	listing, err := m.location.Next(ctx)
	if err != nil {
		return provider.Database{}, err
	}
	database, found := listing.Found.find(m.ref, r, m.tag)
	if found {
		return database, nil
	}
	if r == nil {
		return database, errGone
	}
	err = m.location.call(ctx, func(p provider.Provider) (err error) {
		found, err = p.Exists(ctx, r.Identity)
		return err
	})
	switch {
	case err != nil:
		return database, fmt.Errorf("it is not in the list: %w", err)
	case found:
		return database, external.Waiting("it exists, but is not in the list")
	case r.ConfigMap != nil:
		if err := m.records.Delete(ctx, r.ConfigMap); err != nil {
			return database, err
		}
	}
	return database, errGone
}

// transition is the way to being stopped, or to being available.
type transition struct {
	stop bool
	// verb is stop or start.
	verb string
	// seen is told of each look. It returns false if the database's state cannot be trusted yet.
	seen func(provider.Database) (trusted bool, err error)
	// ask requests the stop or the start.
	ask func(provider.Database) error
}

// runTransition acts on the state that it sees, so it waits out a stop before it starts a database, and the reverse. It asks once at most.
func (m *machine) runTransition(ctx context.Context, r *Record, j transition) (provider.Database, error) {
	asked, moved := false, false
	for {
		database, err := m.look(ctx, r)
		if err != nil {
			return database, err
		}
		trusted, err := j.seen(database)
		startFailed := database.State == provider.StartFailed
		arrived := (database.State == provider.Stopped) == j.stop && !startFailed
		switch {
		case err != nil:
			return database, err
		case database.State == provider.Broken, startFailed && (j.stop || asked):
			return database, fmt.Errorf("its state is %s", database.Status)
		case database.State == provider.Unknown, database.State == provider.Occupied && j.stop:
			return database, external.Waiting("its state is " + database.Status)
		case database.State == provider.Stopping && !j.stop:
			m.Say("waiting for its stop to end")
			continue
		case database.State == provider.Stopping, database.State == provider.Starting:
			moved = asked
			m.Say("waiting for it to %s", j.verb)
			continue
		case !trusted:
			continue
		}
		var operation provider.Operation
		if arrived || asked {
			if operation, err = m.operation(ctx, database); err != nil {
				return database, err
			}
		}
		switch {
		case operation.Running:
			m.Say("waiting for it to %s", j.verb)
		case arrived && operation.Failure == "":
			if !m.askedAt.IsZero() {
				m.took(j.stop, external.Clock(ctx).Since(m.askedAt))
			}
			m.askedAt = time.Time{}
			return database, nil
		case asked && operation.Failure != "":
			return database, errors.New(operation.Failure)
		case moved:
			return database, fmt.Errorf("the %s was accepted, but its state went back to %s", j.verb, database.Status)
		case asked:
			return database, external.Waiting("the " + j.verb + " has not taken hold")
		default:
			if err := j.ask(database); err != nil {
				return database, err
			}
			asked, m.askedAt = true, external.Clock(ctx).Now()
			m.Say("waiting for it to %s", j.verb)
			m.location.Refresh()
		}
	}
}

func (m *machine) operation(ctx context.Context, database provider.Database) (operation provider.Operation, err error) {
	err = m.location.call(ctx, func(p provider.Provider) error {
		operation, err = p.Operation(ctx, database)
		return err
	})
	return operation, err
}
