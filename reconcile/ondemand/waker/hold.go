package waker

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	dialTimeout = 2 * time.Second
	// endingTime is how long after the first use the controller has to say that a sleep is called off. It first waits to see whether
	// the pods end after all. If it is away, requests then go to those that are left.
	endingTime = 10 * time.Second
	// unreachedTime is how long the pods of a Service that is back may be out of reach, before a policy that nobody knew of is assumed.
	unreachedTime = 5 * time.Second
	// releaseTime is how long a request that goes on after its wait keeps others waiting at most.
	releaseTime = 100 * time.Millisecond

	// Once a Service is back, proxies get spreadTime to learn of it before a client is redirected. One that comes again waits
	// for returnTime, and after redirectTime is refused. So no client is redirected more than five times.
	spreadTime   = time.Second
	returnTime   = 3 * time.Second
	redirectTime = 12 * time.Second
)

// A pod can be listed as ready a moment before it is reachable, or after it has gone.
var redial = backoff.Exponential{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}

// visit is one HTTP request, or one connection of another protocol.
type visit struct {
	*caller
	arrived time.Time
	// ignored is true for a health check, and clicked for the button of the waiting page.
	ignored, clicked bool
	// silent is true for a client that has sent nothing. It is use only if it has to wait.
	silent bool
	// unreachedSince is when a pod first failed to answer its connection at all.
	unreachedSince time.Time
}

// counts reports whether the visit is use. Pods that sleep together could otherwise keep each other awake for ever.
func (v visit) counts(now serviceState) bool {
	if now.config.IsSleeper(v.address) {
		v.sleeper.Store(true)
	}
	return !v.ignored && !v.sleeper.Load() && (!v.silent || !now.passable())
}

// pause waits until changed ends or the time has come. It returns false if the client has left.
type pause func(changed context.Context, until time.Time) bool

// whileWanted is the pause of a visit whose context ends when its client leaves.
func whileWanted(ctx context.Context) pause {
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

// admit notes a visit as use, if it is one. It reports whether the Service is awake or on its way there.
func (w *Waker) admit(v visit, now serviceState) (waking bool) {
	config, counts := now.config, v.counts(now)
	asleep := config.State == wakerapi.Asleep && !now.withdrawn && !w.use.recent(v.route.service.Namespace, config.IdleAfter)
	unconfirmed := config.Confirm && !v.clicked && len(now.backends) == 0
	if config.State == wakerapi.Held || asleep && (!counts || unconfirmed) {
		return false
	}
	if counts {
		w.noteUse(v.caller, now)
		if (len(now.backends) == 0 || now.mayBeEnding) && config.State != wakerapi.Awake {
			w.routes.noteWake(v.route)
		}
	}
	return true
}

// fate says what becomes of a visit if nothing changes, and when. The zero time is at once.
func (w *Waker) fate(v visit, now serviceState) (outcome, time.Time) {
	switch waking := w.admit(v, now); {
	case now.back() && v.shutOut(now):
		return v.sendBack(now)
	case now.passable() && now.mayBeEnding && waking && v.counts(now):
		return forwarded, cmp.Or(now.wokenAt, v.arrived).Add(min(endingTime, w.options.HoldTimeout))
	case now.passable():
		return forwarded, time.Time{}
	case now.back():
		return v.sendBack(now)
	case !waking:
		return refused, time.Time{}
	}
	return timedOut, v.arrived.Add(w.options.HoldTimeout)
}

// shutOut reports whether something unknown keeps the waker from the pods. Those that have taken other connections are only busy.
func (v visit) shutOut(now serviceState) bool {
	return !now.reached && !v.unreachedSince.IsZero() && min(time.Since(v.unreachedSince), time.Since(now.backSince)) > unreachedTime
}

// sendBack is the fate of a visit that must take the Service's own way to its pods.
func (v visit) sendBack(now serviceState) (outcome, time.Time) {
	switch late := v.connected.Sub(now.backSince); {
	case late < spreadTime:
		return redirected, now.backSince.Add(spreadTime)
	case late < redirectTime:
		return redirected, v.connected.Add(returnTime)
	}
	return refused, time.Time{}
}

// hold admits a visit, and returns once its fate has come, with the state that decided it.
func (w *Waker) hold(v visit, wait pause) (outcome, serviceState) {
	for holding := false; ; {
		now := w.routes.serviceState(v.route)
		result, until := w.fate(v, now)
		switch {
		case !time.Now().Before(until):
			return result, now
		case holding:
		case !w.held.take(v.route.service.Namespace):
			return overLimit, now
		default:
			holding = true
			w.metrics.held.Inc()
			defer w.held.give(v.route.service.Namespace)
			defer w.metrics.held.Dec()
		}
		// A visit that waits is use all the while, or a slow wake could end in a sleep.
		if renewal := time.Now().Add(max(now.config.IdleAfter, time.Second) / writesPerIdle); renewal.Before(until) {
			until = renewal
		}
		if !wait(now.changed, until) {
			return abandoned, now
		}
	}
}

// forward holds a visit, connects to one of the Service's own pods, and has relay do the rest. It never
// dials the cluster IP, which may lead back here. Nothing is sent before relay, so trying again is safe for any request.
func (w *Waker) forward(v visit, wait pause, relay func(pod *net.TCPConn) outcome) outcome {
	for failures := 1; ; failures++ {
		result, now := w.hold(v, wait)
		if result != forwarded {
			return result
		}
		release := w.pace()
		pod, err := dialAny(w.ctx, now.backends)
		if err == nil {
			if !now.reached {
				w.routes.noteReached(v.route)
			}
			defer release()
			defer func() { _ = pod.Close() }()
			return relay(pod)
		}
		release()
		if errors.Is(err, syscall.ECONNREFUSED) { // with no readiness probe, a pod is ready long before it listens
			v.unreachedSince = time.Time{}
		} else if v.unreachedSince.IsZero() {
			v.unreachedSince = time.Now()
		}
		if time.Since(v.arrived) >= w.options.HoldTimeout {
			return timedOut
		}
		if !wait(now.changed, time.Now().Add(redial.After(failures))) {
			return abandoned
		}
	}
}

// pace keeps a crowd from going on all at once, which would take much memory and overflow the pod's backlog.
func (w *Waker) pace() (release func()) {
	w.releases <- struct{}{}
	release = sync.OnceFunc(func() { <-w.releases })
	time.AfterFunc(releaseTime, release)
	return release
}

func dialAny(ctx context.Context, backends []string) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", backends[rand.IntN(len(backends))])
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}
