// Package quota finds the largest size that a cloud grants, where it refuses a
// resize as a whole because some of the machines cannot be had.
package quota

import (
	"errors"
	"sync"
)

type exceeded struct{ error }

func (e exceeded) Unwrap() error { return e.error }

// Exceeded marks a refusal that a smaller size might not meet.
func Exceeded(err error) error { return exceeded{err} }

// Search remembers where each pool was last stopped. Asking again from there
// takes one request, which matters as AKS allows one write a minute.
type Search struct{ stoppedAt sync.Map }

// Grow takes a pool from have as far towards want as resize allows. If it gets
// only part of the way, it returns the cloud's refusal of the next node.
func (s *Search) Grow(pool string, have, want int32, resize func(size int32) error) (refusal error) {
	ask, tooMany := want, want+1
	if at, ok := s.stoppedAt.LoadAndDelete(pool); ok && at == have {
		ask = have + 1
	}
	for have+1 < tooMany {
		switch err := resize(ask); {
		case err == nil:
			have = ask
		case errors.As(err, new(exceeded)):
			tooMany, refusal = ask, err
		default:
			return err
		}
		ask = want
		if refusal != nil {
			ask = (have + tooMany) / 2
		}
	}
	if refusal != nil {
		s.stoppedAt.Store(pool, have)
	}
	return refusal
}
