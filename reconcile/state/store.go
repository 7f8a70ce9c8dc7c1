// Package state is all that a controller sees of the engine. It reads snapshots from the
// store, asks it whether it may act, and reports to it what the next evaluation must know.
package state

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
)

// Options connect a store with its engine. A test may leave any of them out.
type Options struct {
	Clock kube.Clock
	// Lease says whether this replica may act. Nil means that it always may.
	Lease *leader.Guard
	// SleepBlocker says why no sleep may start, or nothing.
	SleepBlocker func() string
	Inputs       Inputs
	Workloads    Workloads
	// Cluster returns what runs.
	Cluster func() *placement.Cluster
}

// Store holds the latest snapshot, and what the controllers have reported since.
type Store struct {
	options Options

	snapshot  atomic.Pointer[Snapshot]
	pools     atomic.Pointer[evaluate.Pools]
	databases atomic.Pointer[evaluate.Databases]
	// poolsChanged asks for a new evaluation.
	poolsChanged  kube.Signal
	wakers        atomic.Pointer[evaluate.Wakers]
	wakersChanged kube.Signal
	refusal       atomic.Pointer[Refusal]
	resizes       atomic.Int32
	histories     histories

	metered        atomic.Pointer[Metered]
	reported       atomic.Pointer[time.Time]
	talliesChanged kube.Signal

	mu                              sync.Mutex
	subscribers, clusterSubscribers []kube.Signal
}

// Snapshot is an evaluation with its place in the series. The numbers let a controller
// tell whether it has seen this one, without keeping an old one in memory.
type Snapshot struct {
	*evaluate.Evaluation
	// Number rises with each evaluation, and ConfigNumber with each that has a new Config.
	Number, ConfigNumber uint64
	// Paused is true if sleeps were paused on purpose, which is nobody's problem.
	Paused bool
}

// New returns an empty store.
func New(options Options) *Store {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	if options.SleepBlocker == nil {
		options.SleepBlocker = func() string { return "" }
	}
	b := &Store{options: options, poolsChanged: kube.NewSignal(), wakersChanged: kube.NewSignal(), talliesChanged: kube.NewSignal()}
	b.wakers.Store(&evaluate.Wakers{})
	return b
}

// Clock returns the clock that every controller goes by.
func (s *Store) Clock() kube.Clock { return s.options.Clock }

// Snapshot returns the latest snapshot, or nil before the first.
func (s *Store) Snapshot() *Snapshot { return s.snapshot.Load() }

// Evaluation returns the latest snapshot's evaluation, or nil before the first.
func (s *Store) Evaluation() *evaluate.Evaluation {
	if latest := s.Snapshot(); latest != nil {
		return latest.Evaluation
	}
	return nil
}

// Subscribe returns a channel that fires after each evaluation, and at once if there is one already.
func (s *Store) Subscribe() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	signal := kube.NewSignal()
	if s.Snapshot() != nil {
		signal.Raise()
	}
	s.subscribers = append(s.subscribers, signal)
	return signal
}

// Publish makes an evaluation the latest snapshot.
func (s *Store) Publish(e *evaluate.Evaluation) { s.publish(e, false) }

// PublishPaused is Publish for an evaluation that was taken while sleeps were paused.
func (s *Store) PublishPaused(e *evaluate.Evaluation) { s.publish(e, true) }

func (s *Store) publish(e *evaluate.Evaluation, paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &Snapshot{Evaluation: e, Number: 1, ConfigNumber: 1, Paused: paused}
	if last := s.Snapshot(); last != nil {
		next.Number, next.ConfigNumber = last.Number+1, last.ConfigNumber
		if last.Config != e.Config {
			next.ConfigNumber++
		}
	}
	s.snapshot.Store(next)
	for _, signal := range s.subscribers {
		signal.Raise()
	}
}

// SleepBlocked says why a sleep that a verdict asks for may not start, or nothing if it may.
// Every controller asks just before it starts one, since the sleep blocker may have come into force after the evaluation.
func (s *Store) SleepBlocked(verdict decide.Verdict) string {
	return cmp.Or(verdict.Blocked, s.options.SleepBlocker())
}

// AwaitLease returns once this replica is sure to hold the lease. Writes to the API
// server wait for that by themselves; a controller calls it before it writes to anything else.
func (s *Store) AwaitLease(ctx context.Context) error { return s.options.Lease.Await(ctx) }

// SetPools reports the state of all node pools. The caller must not change it afterwards.
func (s *Store) SetPools(next *evaluate.Pools) {
	if !reflect.DeepEqual(s.pools.Swap(next), next) {
		s.poolsChanged.Raise()
	}
}

// Pools returns the last state of the node pools that was reported, or nil before the first.
func (s *Store) Pools() *evaluate.Pools { return s.pools.Load() }

// SetDatabases reports the state of all databases. The caller must not change it afterwards.
func (s *Store) SetDatabases(next *evaluate.Databases) {
	if !reflect.DeepEqual(s.databases.Swap(next), next) {
		s.poolsChanged.Raise()
	}
}

// Databases returns the last state of the databases that was reported, or nil before the first.
func (s *Store) Databases() *evaluate.Databases { return s.databases.Load() }

// PoolsChanged fires when Pools, Databases or Refusal has changed. The evaluation loop is its one reader.
func (s *Store) PoolsChanged() <-chan struct{} { return s.poolsChanged }

// SetWakers reports what may sleep for being idle. Until the first report nothing may. The caller must not change it afterwards.
func (s *Store) SetWakers(next *evaluate.Wakers) {
	if !reflect.DeepEqual(s.wakers.Swap(next), next) {
		s.wakersChanged.Raise()
	}
}

// Wakers returns the last report of SetWakers.
func (s *Store) Wakers() *evaluate.Wakers { return s.wakers.Load() }

// WakersChanged fires when Wakers has changed. The evaluation loop is its one reader.
func (s *Store) WakersChanged() <-chan struct{} { return s.wakersChanged }

// Resizing counts a write that puts a workload to sleep or wakes it, until done is called.
func (s *Store) Resizing() (done func()) {
	s.resizes.Add(1)
	return func() { s.resizes.Add(-1) }
}

// Resizes returns how many such writes are under way.
func (s *Store) Resizes() int { return int(s.resizes.Load()) }
