package ondemand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// probeTimeout is how long a waker has to see a slice and to listen.
const probeTimeout = 10 * time.Second

var (
	probeAgain = backoff.Exponential{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	probeRetry = backoff.Exponential{First: 2 * time.Second, Max: time.Minute}
)

// probeKey is one waker on the ports of one slice.
type probeKey struct {
	slice          types.UID
	address, ports string
	reach          bool
}

// probeResult is how a probe ended.
type probeResult struct {
	err      error
	failures int
	retryAt  time.Time
}

// probe returns how the last probe of a waker ended, if one has, and starts the next when that is due.
func (p *pass) probe(slice *wakerapi.Slice, address string, reach bool) (last probeResult, ended bool) {
	key := probeKey{slice.Ours.UID, address, fmt.Sprint(slice.Ports), reach}
	p.probed.Insert(key)
	last, ended = p.answers[key]
	if ended && (last.err == nil || p.now.Before(last.retryAt)) {
		p.lookAgainAt(last.retryAt)
		return last, true
	}
	ctx := p.ctx
	p.probes.start(key, func() error {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return probeUntilAnswered(ctx, slice.Ports, key)
	})
	return last, ended
}

// probeOnce is content if the pods are reached on one port, since Services often have some that nothing listens on.
func probeOnce(ctx context.Context, ports []wakerapi.Port, key probeKey) error {
	reach := key.reach
	for _, port := range ports {
		err := wakerapi.Probe(ctx, net.JoinHostPort(key.address, strconv.Itoa(int(port.Number))), key.slice, reach)
		if err != nil && !errors.Is(err, wakerapi.ErrUnreached) {
			return err
		}
		reach = reach && err != nil
	}
	if reach {
		return wakerapi.ErrUnreached
	}
	return nil
}

// probeUntilAnswered waits for the network and for another process, so it goes by the real clock.
func probeUntilAnswered(ctx context.Context, ports []wakerapi.Port, key probeKey) (err error) {
	for tries := 0; backoff.Sleep(ctx, clock.RealClock{}, probeAgain.After(tries)); tries++ {
		latest := probeOnce(ctx, ports, key)
		if latest == nil {
			return nil
		}
		if err == nil || ctx.Err() == nil {
			err = latest
		}
	}
	return cmp.Or(err, ctx.Err())
}

func (p *pass) collectProbes() {
	for key, err := range p.probes.collect() {
		result := probeResult{}
		if err != nil {
			failures := p.answers[key].failures + 1
			result = probeResult{err, failures, p.now.Add(probeRetry.After(failures))}
			if failures == 1 {
				log.FromContext(p.ctx).Error(err, "A waker is left out of a Service until it answers", "waker", key.address)
			}
		}
		p.answers[key] = result
	}
}
