// Package external is the one mechanism behind everything that sleeps by a provider's API, as
// node pools and databases do. A Lister finds the resources, a Store keeps a record of each
// that is not awake, Workers gives each a goroutine that pursues its goal, and a Controller runs them.
package external

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

// Engine is the part of store.Store that reaches down to the providers.
type Engine interface {
	Clock() clock.WithTickerAndDelayedExecution
	AwaitLease(context.Context) error
}

type engineKey struct{}

// WithEngine makes all work under ctx go by the engine's clock and lease. They travel in the
// context because an SDK passes nothing else on to its transport. Without an engine, as
// in a command, the clock is the real one and there is no lease to wait for.
func WithEngine(ctx context.Context, engine Engine) context.Context {
	return context.WithValue(ctx, engineKey{}, engine)
}

// Clock returns the clock that work under ctx goes by.
func Clock(ctx context.Context) clock.WithTickerAndDelayedExecution {
	if engine, ok := ctx.Value(engineKey{}).(Engine); ok {
		return engine.Clock()
	}
	return clock.RealClock{}
}

// AwaitLease returns once this replica is sure to lead. Every SDK client calls it before each request.
func AwaitLease(ctx context.Context) error {
	if engine, ok := ctx.Value(engineKey{}).(Engine); ok {
		return engine.AwaitLease(ctx)
	}
	return nil
}

// Within runs work for at most limit, and reports whether it failed for lack of time.
func Within(ctx context.Context, limit time.Duration, work func(context.Context) error) (timedOut bool, err error) {
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer Clock(ctx).AfterFunc(limit, cancel).Stop()
	err = work(limited)
	return err != nil && limited.Err() != nil && ctx.Err() == nil, err
}

var pollBackoff = backoff.Exponential{First: 100 * time.Millisecond, Max: 10 * time.Second}

// pollPause gives each wait twice, so that an end is noticed soon after it comes.
func pollPause(polls int) time.Duration { return pollBackoff.After(1 + polls/2) }

// Poll calls check until it is done or fails: quickly at first, then every ten seconds.
func Poll(ctx context.Context, check func(context.Context) (done bool, err error)) error {
	for polls := 0; ctx.Err() == nil; polls++ {
		if done, err := check(ctx); done || err != nil {
			return err
		}
		// Jitter spreads the pools of one schedule.
		backoff.Sleep(ctx, Clock(ctx), wait.Jitter(pollPause(polls), 0.1))
	}
	return ctx.Err()
}
