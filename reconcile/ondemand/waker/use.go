package waker

import (
	"context"
	"errors"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// writesPerIdle is how often in each idleAfter a Lease is renewed at most.
	writesPerIdle = 4
	// A use within this part of idleAfter after the one on record is not worth a write of its own.
	slackParts = 10

	writeTimeout = 10 * time.Second
)

var writeRetry = backoff.Exponential{First: 20 * time.Millisecond, Max: 2 * time.Second}

// recorder turns any number of requests into a few writes of their namespace's Lease.
type recorder struct {
	ctx     context.Context
	client  client.Client
	leases  *cache.Cache[*coordinationv1.Lease]
	metrics *metrics
	// portsChanged fires when the Lease of the ports may have gone.
	portsChanged kube.Signal

	mu sync.Mutex
	// pending has the latest use of each namespace that has a writer.
	pending   map[string]use
	announced bool
	forbidden error
}

type use struct {
	at        time.Time
	by        string
	idleAfter time.Duration
}

func newRecorder(c client.Client, leases *cache.Cache[*coordinationv1.Lease], m *metrics) *recorder {
	return &recorder{client: c, leases: leases, metrics: m, pending: map[string]use{}, portsChanged: kube.NewSignal()}
}

func (r *recorder) stored(name string) *coordinationv1.Lease {
	lease, _ := r.leases.Get(types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: name})
	return lease
}

func (r *recorder) record(namespace string) (record wakerapi.Record, stored *coordinationv1.Lease, err error) {
	if stored = r.stored(namespace); stored != nil {
		record, err = wakerapi.ReadRecord(stored)
	}
	return record, stored, err
}

// recent reports whether a use is on record, or on its way there, that keeps a namespace awake.
func (r *recorder) recent(namespace string, idleAfter time.Duration) bool {
	r.mu.Lock()
	latest := r.pending[namespace].at
	r.mu.Unlock()
	record, _, _ := r.record(namespace)
	return time.Since(latest) < idleAfter || time.Since(record.Last) < idleAfter
}

// note does not block.
func (r *recorder) note(service types.NamespacedName, idleAfter time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, writing := r.pending[service.Namespace]
	// Nothing of the request is kept: a stranger wrote it, and operators would read it.
	r.pending[service.Namespace] = use{time.Now(), "a request to Service " + service.Name, max(idleAfter, time.Second)}
	if !writing {
		go r.write(service.Namespace)
	}
}

// write ends once the latest use is on record. It changes the version that it has seen, so of two replicas only one succeeds.
func (r *recorder) write(namespace string) {
	for failures := 0; ; {
		record, stored, unreadable := r.record(namespace)
		r.mu.Lock()
		latest := r.pending[namespace]
		if unreadable != nil || latest.at.Sub(record.Last) < latest.idleAfter/slackParts {
			delete(r.pending, namespace)
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()
		pause := time.Until(record.Last.Add(latest.idleAfter / writesPerIdle))
		if pause <= 0 {
			record.Renew(latest.at, latest.by)
			if err := r.send(record.Lease(namespace, stored)); err == nil {
				r.awaitMirror(namespace, stored)
				failures = 0
				continue
			}
			failures++
			pause = writeRetry.After(failures)
		}
		if !backoff.Sleep(r.ctx, clock.RealClock{}, pause) {
			return
		}
	}
}

// awaitMirror waits for the watch to bring a write, since a second one would only conflict.
func (r *recorder) awaitMirror(name string, before *coordinationv1.Lease) {
	for tries := 1; tries < 10 && r.stored(name) == before && backoff.Sleep(r.ctx, clock.RealClock{}, writeRetry.After(tries)); tries++ {
	}
}

func (r *recorder) send(lease *coordinationv1.Lease) (err error) {
	ctx, cancel := context.WithTimeout(r.ctx, writeTimeout)
	defer cancel()
	if lease.ResourceVersion == "" {
		err = r.client.Create(ctx, lease)
	} else {
		err = r.client.Update(ctx, lease)
	}
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && r.ctx.Err() == nil {
		r.metrics.writeErrors.Inc()
		log.FromContext(ctx).Error(err, "Could not write a Lease", "name", lease.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || apierrors.IsForbidden(err) {
		r.forbidden = err
	}
	return err
}

func (r *recorder) leaseChanged(name string) {
	if name == "" || name == wakerapi.PortsLease {
		r.portsChanged.Raise()
	}
}

// announce tells the controller which ports to allot. The replica that started last has the say, so
// a rollout can change them. After that it only replaces a Lease that was lost, or two would fight.
func (r *recorder) announce(own wakerapi.PortRange) {
	for announced, failures := false, 0; ; {
		if failures == 0 {
			select {
			case <-r.portsChanged:
			case <-r.ctx.Done():
				return
			}
		} else if !backoff.Sleep(r.ctx, clock.RealClock{}, writeRetry.After(failures)) {
			return
		}
		if listed, _ := r.leases.Status(); !listed {
			continue
		}
		stored := r.stored(wakerapi.PortsLease)
		if ports, ok := wakerapi.ReadPorts(stored); !ok || ports != own && !announced {
			if err := r.send(own.Lease(stored)); err != nil {
				failures++
				continue
			}
		}
		announced, failures = true, 0
		r.mu.Lock()
		r.announced = true
		r.mu.Unlock()
	}
}

func (r *recorder) ready() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.leases.Status(); apierrors.IsForbidden(err) {
		return err
	}
	if !r.announced {
		return errors.Join(errors.New("the Lease "+wakerapi.PortsLease+" has not been written"), r.forbidden)
	}
	return r.forbidden
}
