package state

// Refusal is a commit that is not in force. The zero Refusal is none.
type Refusal struct {
	Commit, Why string
	// Unknown is true until Git has first been polled.
	Unknown bool
}

// SetRefusal reports how the last poll of Git went.
func (b *Store) SetRefusal(next Refusal) {
	if before := b.refusal.Swap(&next); before == nil || *before != next {
		b.poolsChanged.Raise()
	}
}

// Refusal returns the last report of SetRefusal.
func (b *Store) Refusal() Refusal {
	if refusal := b.refusal.Load(); refusal != nil {
		return *refusal
	}
	return Refusal{}
}
