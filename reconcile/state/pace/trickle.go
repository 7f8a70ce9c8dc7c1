package pace

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/turndown-gitops/turndown/reconcile/state"
)

// progressInterval is the least time between two writes to one object that only count its progress.
const progressInterval = 2 * time.Second

// Trickle paces the writes of a controller that has a queue of its own. Others act on what it
// writes, so those writes slow down where a Loop's would stop.
type Trickle struct {
	store  *state.Store
	budget *rate.Limiter
}

// NewTrickle allows a burst that is enough for the schedules of most clusters.
func NewTrickle(store *state.Store) *Trickle {
	return &Trickle{store, rate.NewLimiter(rate.Every(progressInterval), 20)}
}

// Delay is how long a write is to wait before it asks again. If that is zero, it has taken its turn.
// progress is true for one that will soon be overtaken, and repeats is the time of the last write that told of the same phase.
func (t *Trickle) Delay(progress bool, repeats time.Time) time.Duration {
	now := t.store.Clock().Now()
	if progress && now.Sub(repeats) < progressInterval || (progress || Busy(t.store)) && !t.budget.AllowN(now, 1) {
		return progressInterval
	}
	return 0
}
