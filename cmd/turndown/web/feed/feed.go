// Package feed keeps what all readers share: the cluster as it is now, and what it has saved.
// However many pages are open, it makes the same requests.
package feed

import (
	"sync"
	"sync/atomic"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// State is everything at one time. It never changes.
type State struct {
	// Cluster is nil until it has first been read. Behind is true while it may be out of date.
	Cluster *view.Cluster
	Behind  bool
	Savings Savings

	replaced chan struct{}
}

// Savings is what the status branch says.
type Savings struct {
	// Followed is false if no branch is named.
	Followed bool
	// Account is nil until the branch has first been read. Behind is true if the last try failed.
	Account *history.Account
	Behind  bool
}

// Replaced is closed once there is a newer state.
func (s *State) Replaced() <-chan struct{} { return s.replaced }

// Feed holds the latest state.
type Feed struct {
	updating sync.Mutex
	state    atomic.Pointer[State]
}

// New returns a feed that knows nothing yet.
func New() *Feed {
	f := &Feed{}
	f.state.Store(&State{replaced: make(chan struct{})})
	return f
}

// Latest returns the present state.
func (f *Feed) Latest() *State { return f.state.Load() }

func (f *Feed) update(change func(*State)) {
	f.updating.Lock()
	defer f.updating.Unlock()
	old := f.Latest()
	next := *old
	next.replaced = make(chan struct{})
	change(&next)
	f.state.Store(&next)
	close(old.replaced)
}
