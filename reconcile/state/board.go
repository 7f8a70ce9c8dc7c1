// Package state is all that a controller sees of the engine. It reads snapshots from the
// board, asks it whether it may act, and reports to it what the next survey must know.
package state

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
)

// Clock is real in the controller and stepped in tests.
type Clock = clock.WithTickerAndDelayedExecution

// Options connect a board with its engine. A test may leave any of them out.
type Options struct {
	Clock Clock
	// Lease says whether this replica may act. Nil means that it always may.
	Lease *leader.Guard
	// Gate says why no sleep may start, or nothing.
	Gate      func() string
	Workloads Workloads
	// Cluster returns what runs.
	Cluster func() *placement.Cluster
}

// Board holds the latest snapshot, and what the controllers have reported since.
type Board struct {
	options Options

	snapshot  atomic.Pointer[Snapshot]
	pools     atomic.Pointer[evaluate.Pools]
	databases atomic.Pointer[evaluate.Databases]
	// poolsChanged asks for a new survey.
	poolsChanged  Signal
	wakers        atomic.Pointer[evaluate.Wakers]
	wakersChanged Signal
	resizes       atomic.Int32
	histories     histories

	mu                              sync.Mutex
	subscribers, clusterSubscribers []Signal
}

// Snapshot is a survey with its place in the series. The numbers let a controller
// tell whether it has seen this one, without keeping an old one in memory.
type Snapshot struct {
	*evaluate.Survey
	// Number rises with each survey, and WorldNumber with each that has a new World.
	Number, WorldNumber uint64
	// Paused is true if sleeps were paused on purpose, which is nobody's problem.
	Paused bool
}

// New returns an empty board.
func New(options Options) *Board {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	if options.Gate == nil {
		options.Gate = func() string { return "" }
	}
	b := &Board{options: options, poolsChanged: NewSignal(), wakersChanged: NewSignal()}
	b.wakers.Store(&evaluate.Wakers{})
	return b
}

// Clock returns the clock that every controller goes by.
func (b *Board) Clock() Clock { return b.options.Clock }

// Snapshot returns the latest snapshot, or nil before the first.
func (b *Board) Snapshot() *Snapshot { return b.snapshot.Load() }

// Survey returns the latest snapshot's survey, or nil before the first.
func (b *Board) Survey() *evaluate.Survey {
	if latest := b.Snapshot(); latest != nil {
		return latest.Survey
	}
	return nil
}

// Subscribe returns a channel that fires after each survey, and at once if there is one already.
func (b *Board) Subscribe() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	signal := NewSignal()
	if b.Snapshot() != nil {
		signal.Raise()
	}
	b.subscribers = append(b.subscribers, signal)
	return signal
}

// Publish makes a survey the latest snapshot.
func (b *Board) Publish(s *evaluate.Survey) { b.publish(s, false) }

// PublishPaused is Publish for a survey that was taken while sleeps were paused.
func (b *Board) PublishPaused(s *evaluate.Survey) { b.publish(s, true) }

func (b *Board) publish(s *evaluate.Survey, paused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := &Snapshot{Survey: s, Number: 1, WorldNumber: 1, Paused: paused}
	if last := b.Snapshot(); last != nil {
		next.Number, next.WorldNumber = last.Number+1, last.WorldNumber
		if last.World != s.World {
			next.WorldNumber++
		}
	}
	b.snapshot.Store(next)
	for _, signal := range b.subscribers {
		signal.Raise()
	}
}

// SleepBlocked says why a sleep that a verdict asks for may not start, or nothing if it may.
// Every controller asks just before it starts one, since the gate may have closed after the survey.
func (b *Board) SleepBlocked(verdict decide.Verdict) string {
	return cmp.Or(verdict.Blocked, b.options.Gate())
}

// AwaitLease returns once this replica is sure to hold the lease. Writes to the API
// server wait for that by themselves; a controller calls it before it writes to anything else.
func (b *Board) AwaitLease(ctx context.Context) error { return b.options.Lease.Await(ctx) }

// SetPools reports the state of all node pools. The caller must not change it afterwards.
func (b *Board) SetPools(next *evaluate.Pools) {
	if !reflect.DeepEqual(b.pools.Swap(next), next) {
		b.poolsChanged.Raise()
	}
}

// Pools returns the last state of the node pools that was reported, or nil before the first.
func (b *Board) Pools() *evaluate.Pools { return b.pools.Load() }

// SetDatabases reports the state of all databases. The caller must not change it afterwards.
func (b *Board) SetDatabases(next *evaluate.Databases) {
	if !reflect.DeepEqual(b.databases.Swap(next), next) {
		b.poolsChanged.Raise()
	}
}

// Databases returns the last state of the databases that was reported, or nil before the first.
func (b *Board) Databases() *evaluate.Databases { return b.databases.Load() }

// PoolsChanged fires when Pools or Databases has changed. The survey loop is its one reader.
func (b *Board) PoolsChanged() <-chan struct{} { return b.poolsChanged }

// SetWakers reports what may sleep for being idle. Until the first report nothing may. The caller must not change it afterwards.
func (b *Board) SetWakers(next *evaluate.Wakers) {
	if !reflect.DeepEqual(b.wakers.Swap(next), next) {
		b.wakersChanged.Raise()
	}
}

// Wakers returns the last report of SetWakers.
func (b *Board) Wakers() *evaluate.Wakers { return b.wakers.Load() }

// WakersChanged fires when Wakers has changed. The survey loop is its one reader.
func (b *Board) WakersChanged() <-chan struct{} { return b.wakersChanged }

// rushSize is how many sleeps and wakes under way at once make a rush.
const rushSize = 8

// Resizing counts a write that puts a workload to sleep or wakes it, until done is called.
func (b *Board) Resizing() (done func()) {
	b.resizes.Add(1)
	return func() { b.resizes.Add(-1) }
}

// Rushing reports whether sleeps or wakes are waiting for the API server. Work that only tells of them should give way.
func (b *Board) Rushing() bool { return b.resizes.Load() >= rushSize }
