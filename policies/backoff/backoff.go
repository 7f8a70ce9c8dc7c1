// Package backoff says how long to wait before trying again.
package backoff

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// Exponential doubles the wait with each failure, from First up to Max. It holds
// no count, so a caller can keep its failures wherever they belong, status included.
type Exponential struct{ First, Max time.Duration }

// After returns the wait after that many failures in a row. It is zero after none.
func (e Exponential) After(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	return time.Duration(min(math.Ldexp(float64(e.First), failures-1), float64(e.Max)))
}

// Steps gives the same waits in the form that client-go's loops take.
func (e Exponential) Steps() wait.Backoff {
	return wait.Backoff{Duration: e.First, Cap: e.Max, Factor: 2, Steps: math.MaxInt32}
}

// RateLimiter gives the same waits for each item of a work queue.
func RateLimiter[T comparable](e Exponential) workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](e.First, e.Max)
}

// Sleep waits on the clock. It returns false if ctx ends first.
func Sleep(ctx context.Context, c clock.Clock, d time.Duration) bool {
	timer := c.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C():
		return true
	}
}
