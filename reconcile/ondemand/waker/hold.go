package waker

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const dialTimeout = 2 * time.Second

// A pod can be listed as ready a moment before it is reachable, or after it has gone.
var redial = backoff.Exponential{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}

// visit is one HTTP request, or one connection of another protocol.
type visit struct {
	route route
	// deadline ends its hold.
	deadline time.Time
	// counts is false for what is no use: a health check, or a call from the namespace's own pods, which could keep each other awake for ever.
	counts bool
	// clicked is true for the button of the waiting page.
	clicked bool
}

// holdError says why a visit could not go on.
type holdError outcome

func (e holdError) Error() string { return string(e) }

func outcomeOf(err error) outcome {
	var held holdError
	if errors.As(err, &held) {
		return outcome(held)
	}
	return forwarded
}

// admit notes a visit as use, if it is one. It reports whether the Service is awake or on its way there.
func (w *Waker) admit(v visit, now serviceState) (waking bool) {
	serviceConfig := now.serviceConfig
	asleep := serviceConfig.State == wakerapi.Asleep && !now.withdrawn && !w.use.recent(v.route.service.Namespace, serviceConfig.IdleAfter)
	if serviceConfig.State == wakerapi.Held || asleep && (!v.counts || serviceConfig.Confirm && !v.clicked) {
		return false
	}
	if v.counts {
		w.use.note(v.route.service, serviceConfig.IdleAfter)
		if len(now.backends) == 0 && serviceConfig.State != wakerapi.Awake {
			w.routes.noteWake(v.route)
		}
	}
	return true
}

// hold admits a visit, and returns once its Service has a ready endpoint. pause
// waits until changed ends or the time has come, and returns false if the client has left.
func (w *Waker) hold(v visit, pause func(changed context.Context, until time.Time) bool) (backends []string, err error) {
	for holding := false; ; {
		// A visit that waits is use all the while, or a slow wake could end in a sleep.
		now := w.routes.serviceState(v.route)
		switch waking := w.admit(v, now); {
		case len(now.backends) > 0:
			return now.backends, nil
		case !waking:
			return nil, holdError(refused)
		case !time.Now().Before(v.deadline):
			return nil, holdError(timedOut)
		case holding:
		case !w.held.take(v.route.service.Namespace):
			return nil, holdError(overLimit)
		default:
			holding = true
			w.metrics.held.Inc()
			defer w.held.give(v.route.service.Namespace)
			defer w.metrics.held.Dec()
		}
		until := v.deadline
		if renewal := time.Now().Add(max(now.serviceConfig.IdleAfter, time.Second) / writesPerIdle); renewal.Before(until) {
			until = renewal
		}
		if !pause(now.changed, until) {
			return nil, holdError(abandoned)
		}
	}
}

// whileWanted is hold's pause for a visit whose context ends when its client leaves.
func whileWanted(ctx context.Context) func(context.Context, time.Time) bool {
	return func(changed context.Context, until time.Time) bool {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		select {
		case <-ctx.Done():
			return false
		case <-changed.Done():
		case <-timer.C:
		}
		return true
	}
}

// dial connects to one of the Service's own pods, never to its cluster IP, which may lead back here.
// Nothing has been sent yet, so trying again is safe for any request.
func (w *Waker) dial(ctx context.Context, v visit) (net.Conn, error) {
	for failures := 1; ; failures++ {
		backends, err := w.hold(v, whileWanted(ctx))
		if err != nil {
			return nil, err
		}
		if conn, err := dialAny(ctx, backends); err == nil {
			return conn, nil
		}
		if !time.Now().Before(v.deadline) {
			return nil, holdError(timedOut)
		}
		if !backoff.Sleep(ctx, clock.RealClock{}, redial.After(failures)) {
			return nil, holdError(abandoned)
		}
	}
}

func dialAny(ctx context.Context, backends []string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", backends[rand.IntN(len(backends))])
}
