package state

// Refusal is a commit that is not in force. The zero Refusal is none.
type Refusal struct {
	Commit, Why string
	// Unknown is true until Git has first been polled.
	Unknown bool
}

// SetRefusal reports how the last poll of Git went.
func (s *Store) SetRefusal(next Refusal) {
	if before := s.refusal.Swap(&next); before == nil || *before != next {
		s.poolsChanged.Raise()
	}
}

// Refusal returns the last report of SetRefusal.
func (s *Store) Refusal() Refusal {
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal
	}
	return Refusal{}
}
