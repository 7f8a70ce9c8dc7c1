// Package leader stops a replica from acting unless it is sure to be the leader.
//
// client-go's elector gives up only after it has failed to renew for a whole deadline. A process that
// was frozen past its lease would go on acting for that long after it thaws, beside its successor.
package leader

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
)

// ErrLost means that another replica holds the lease, or has held it meanwhile.
var ErrLost = errors.New("this replica has lost the leader's lease")

// Guard is a lock for client-go's elector that knows how long its last renewal is good for.
type Guard struct {
	resourcelock.Interface
	clock    clock.PassiveClock
	validFor time.Duration
	lost     chan struct{}

	mu sync.Mutex
	// renewedAt is when the last renewal was sent, which is no later than another replica saw it.
	renewedAt time.Time
	// renewed is closed and replaced at each renewal.
	renewed chan struct{}
	// before is the lease as it was last seen before it became ours.
	before resourcelock.LeaderElectionRecord
}

// NewGuard wraps a lock. validFor must be shorter than the lease's duration.
func NewGuard(lock resourcelock.Interface, c clock.PassiveClock, validFor time.Duration) *Guard {
	return &Guard{Interface: lock, clock: c, validFor: validFor, lost: make(chan struct{}), renewed: make(chan struct{})}
}

// Await returns nil once the lease is sure to be ours. A nil Guard stands for no election, and never waits.
func (g *Guard) Await(ctx context.Context) error {
	for g != nil {
		held, renewed := g.state()
		if g.isLost() {
			return ErrLost
		}
		if held {
			break
		}
		select {
		case <-renewed:
		case <-g.lost:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (g *Guard) state() (held bool, renewed <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	now := g.clock.Now()
	return max(now.Sub(g.renewedAt), now.Round(0).Sub(g.renewedAt)) < g.validFor, g.renewed
}

func (g *Guard) isLost() bool {
	select {
	case <-g.lost:
		return true
	default:
		return false
	}
}

// Start returns ErrLost as soon as the lease is lost, which ends the process. All that it
// remembers may be out of date, so it must not lead again.
func (g *Guard) Start(ctx context.Context) error {
	select {
	case <-g.lost:
		return ErrLost
	case <-ctx.Done():
		return nil
	}
}

// Transport makes every write to the API server wait until the lease is sure to be ours.
func (g *Guard) Transport(next http.RoundTripper) http.RoundTripper { return fence{g, next} }

type fence struct {
	guard *Guard
	next  http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := f.guard.Await(request.Context()); err != nil {
			return nil, err
		}
	}
	return f.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the connections below.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }

// Get notices another holder.
func (g *Guard) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := g.Interface.Get(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil && record.HolderIdentity != g.Identity() && !g.renewedAt.IsZero() && !g.isLost() {
		close(g.lost)
	}
	if err == nil && record.HolderIdentity != g.Identity() && g.renewedAt.IsZero() {
		g.before = *record
	}
	return record, raw, err
}

// Predecessor says when the last leader took the lease, and when it last renewed it. Both are zero where that is not known.
func (g *Guard) Predecessor() (acquired, renewed time.Time) {
	if g == nil {
		return acquired, renewed
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.before.AcquireTime.Time, g.before.RenewTime.Time
}

// Create takes a lease that does not exist yet.
func (g *Guard) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return g.write(ctx, record, g.Interface.Create)
}

// Update takes, renews or releases the lease.
func (g *Guard) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return g.write(ctx, record, g.Interface.Update)
}

func (g *Guard) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	if g.isLost() {
		return ErrLost // above all, the successor's lease is not ours to release
	}
	sentAt := g.clock.Now()
	if err := write(ctx, record); err != nil {
		return err
	}
	if record.HolderIdentity != g.Identity() {
		sentAt = time.Time{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.renewed)
	g.renewedAt, g.renewed = sentAt, make(chan struct{})
	return nil
}
