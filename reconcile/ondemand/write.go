package ondemand

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
)

const (
	writeTimeout = 30 * time.Second
	// watchTimeout is how long a cache has to show a write, before it is made again.
	watchTimeout = 5 * time.Second
	// refusedAfter is the number of failures in a row that is more than a hiccup of the API server.
	refusedAfter = 5
)

var writeRetry = backoff.Exponential{First: 200 * time.Millisecond, Max: 30 * time.Second}

type writeKey struct {
	types.NamespacedName
	lease bool
}

// attempt is the last write of an object.
type attempt struct {
	// on is the version that it was made on. Until the cache has another, a second write would only conflict.
	on       string
	retryAt  time.Time
	failures int
	err      error
}

// collect takes in the work that has ended since the last pass.
func (p *pass) collect() {
	for key, err := range p.writes.collect() {
		switch a := p.attempts[key]; {
		case a == nil:
		case err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			a.failures, a.err, a.retryAt = 0, nil, p.now.Add(watchTimeout)
		default:
			a.failures++
			if a.failures == refusedAfter {
				log.FromContext(p.ctx).Error(err, "A write fails and will be retried", "object", key.NamespacedName)
			}
			a.err, a.retryAt = err, p.now.Add(writeRetry.After(a.failures))
		}
	}
	p.collectProbes()
	p.collectDrains()
}

// write starts to create or update an object. It returns an error once that keeps failing.
func (p *pass) write(obj client.Object) error {
	return p.try(obj, func(ctx context.Context) error {
		if obj.GetResourceVersion() == "" {
			return p.Client.Create(ctx, obj, client.FieldOwner(v1alpha1.FieldManager))
		}
		return p.Client.Update(ctx, obj, client.FieldOwner(v1alpha1.FieldManager))
	})
}

func (p *pass) remove(obj client.Object) {
	own, version := obj.DeepCopyObject().(client.Object), obj.GetResourceVersion()
	_ = p.try(obj, func(ctx context.Context) error { // the failure is logged, and there may be no schedule left to tell
		return p.Client.Delete(ctx, own, client.Preconditions{ResourceVersion: &version})
	})
}

func (p *pass) try(obj client.Object, send func(context.Context) error) error {
	_, lease := obj.(*coordinationv1.Lease)
	key, version := writeKey{client.ObjectKeyFromObject(obj), lease}, obj.GetResourceVersion()
	p.touched.Insert(key)
	a := p.attempts[key]
	switch {
	case p.writes.isBusy(key):
	case a == nil || a.on != version:
		a = &attempt{on: version}
		p.attempts[key] = a
		fallthrough
	case !p.now.Before(a.retryAt):
		ctx := p.ctx
		p.writes.start(key, func() error {
			ctx, cancel := context.WithTimeout(ctx, writeTimeout)
			defer cancel()
			return send(ctx)
		})
	default:
		p.lookAgainAt(a.retryAt)
	}
	if a != nil && a.failures >= refusedAfter {
		return a.err
	}
	return nil
}
