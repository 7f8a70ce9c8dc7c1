package ondemand

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// minDrain gives proxies time to see that the endpoints are terminating. The wakers are asked that often at first, and then less.
	minDrain, maxDrainPoll = 2 * time.Second, 30 * time.Second
	// drainTimeout ends the wait for the connections of a Service that has no pods, or is not on demand.
	drainTimeout = 2 * time.Minute
)

// draining is a slice on its way out.
type draining struct {
	since, askAt time.Time
	// done is true once no waker has a connection for it.
	done bool
}

// drain marks a slice's endpoints as terminating, and deletes it when no connection is left on them. Cilium resets
// a connection whose endpoint has gone. With patient, that is waited for however long it takes.
func (p *pass) drain(slice *wakerapi.Slice, config wakerapi.ServiceConfig, patient bool) {
	uid := slice.Ours.UID
	p.kept.Insert(types.NamespacedName{Namespace: slice.Ours.Namespace, Name: slice.Ours.Name})
	config.State, config.Draining, config.Late = wakerapi.Awake, true, false
	wanted := slice.Ours.DeepCopy()
	setConfig(wanted, config)
	wanted.Endpoints = p.terminating(slice, nil)
	d := cmp.Or(p.drains[uid], &draining{})
	p.draining[uid] = d
	switch {
	case len(wanted.Endpoints) == 0 || d.done:
		p.remove(slice.Ours)
	case !same(wanted, slice):
		_ = p.write(wanted) // it is tried again, and until then the waker passes its share on
	case d.since.IsZero():
		d.since, d.askAt = p.now, p.now.Add(minDrain)
		p.lookAgainAt(d.askAt)
	case !patient && p.passed(d.since.Add(drainTimeout)):
		p.remove(slice.Ours)
	case p.passed(d.askAt):
		ctx := p.ctx
		p.busyProbes.start(uid, func() bool { return isBusy(ctx, slice) })
	}
}

// isBusy takes a waker that does not answer for one that has no connection.
func isBusy(ctx context.Context, slice *wakerapi.Slice) bool {
	return len(slice.Ports) > 0 && slices.ContainsFunc(slice.Endpoints, func(waker wakerapi.Endpoint) bool {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		busy, _ := wakerapi.Busy(ctx, net.JoinHostPort(waker.Address, strconv.Itoa(int(slice.Ports[0].Number))), slice.Ours.UID)
		return busy
	})
}

func (p *pass) collectDrains() {
	for uid, busy := range p.busyProbes.collect() {
		if d := p.drains[uid]; d != nil && !d.since.IsZero() {
			d.done, d.askAt = !busy, p.now.Add(min(max(p.now.Sub(d.since)/4, minDrain), maxDrainPoll))
		}
	}
}
