package external

import (
	"context"
	"sync"
)

// Opener opens a provider when it is first needed. A failure is tried again, as credentials may come later.
type Opener[P any] struct {
	open func(context.Context) (P, error)

	mu sync.Mutex
	// latest is under way, or has succeeded.
	latest *opening[P]
}

type opening[P any] struct {
	done     chan struct{}
	provider P
	err      error
}

// NewOpener does not call open yet.
func NewOpener[P any](open func(context.Context) (P, error)) *Opener[P] {
	return &Opener[P]{open: open}
}

// Open returns the provider. Callers share one attempt, and each can give up on it alone.
func (o *Opener[P]) Open(ctx context.Context) (provider P, err error) {
	select {
	case <-ctx.Done():
		return provider, ctx.Err()
	default:
	}
	attempt := o.begin(ctx)
	select {
	case <-ctx.Done():
		return provider, ctx.Err()
	case <-attempt.done:
		return attempt.provider, attempt.err
	}
}

func (o *Opener[P]) begin(ctx context.Context) *opening[P] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest != nil {
		return o.latest
	}
	attempt := &opening[P]{done: make(chan struct{})}
	o.latest = attempt
	go func() {
		defer close(attempt.done)
		// An SDK keeps this context for refreshing its credentials.
		attempt.provider, attempt.err = o.open(context.WithoutCancel(ctx))
		if attempt.err != nil {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.latest = nil
		}
	}()
	return attempt
}
