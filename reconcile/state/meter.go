package state

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
)

// Metered is the meter's latest word.
type Metered struct {
	// Rate is that of the present hour.
	savings.Rate
	// Snapshot is the number of the last one of which the meter has nothing more to tell.
	Snapshot uint64
	Tallied
}

// Tallied is what the meter has for the report. It changes only with what sleeps and with the month,
// so that nodes which come and go make no commit.
type Tallied struct {
	// Since is when the measuring began. The report must have the tallies up to Due, and they may go further.
	Since, Due time.Time
	Tallies    []savings.Tally
}

// SetMetered reports a reading. The caller must not change it afterwards.
func (s *Store) SetMetered(next *Metered) {
	if last := s.metered.Swap(next); last == nil || !last.Due.Equal(next.Due) {
		s.talliesChanged.Raise()
	}
}

// Metered returns the last reading, or nil before the first.
func (s *Store) Metered() *Metered { return s.metered.Load() }

// TalliesChanged fires when more is due in the report. The reporter is its one reader.
func (s *Store) TalliesChanged() <-chan struct{} { return s.talliesChanged }

// SetReported says that the status branch has the tallies up to a time.
func (s *Store) SetReported(until time.Time) { s.reported.Store(&until) }

// Reported returns that time, or zero.
func (s *Store) Reported() time.Time {
	if until := s.reported.Load(); until != nil {
		return *until
	}
	return time.Time{}
}
