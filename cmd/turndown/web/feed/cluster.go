package feed

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

const (
	// minRest comes between two states, so that a mass wake leaves time to serve them.
	minRest      = 100 * time.Millisecond
	pollInterval = 2 * time.Second
)

// Watch follows the whole cluster with an engine of its own, until ctx ends.
func (f *Feed) Watch(ctx context.Context, cluster inspect.Cluster) {
	var running sync.WaitGroup
	defer running.Wait()
	caches := cache.NewFactory(cluster.Config)
	e := engine.New(engine.Options{Caches: caches, SystemNamespace: cluster.SystemNamespace, ReadOnly: true})
	e.Store.SetPools(&evaluate.Pools{})     // only the controller asks the clouds, and tells of them in status
	running.Go(func() { _ = e.Start(ctx) }) // it ends only with ctx
	evaluated, follower, addresses := e.Store.Subscribe(), inspect.NewFollower(cluster), watchLinks(ctx, &running, caches, "")
	running.Go(func() { follower.Run(ctx) })
	for rest := time.Duration(0); backoff.Sleep(ctx, clock.RealClock{}, rest); {
		select {
		case <-ctx.Done():
			return
		case <-evaluated:
		case <-e.Inputs.SchedulesTouched():
		case <-follower.Changed():
		case <-addresses.changed:
		}
		started := time.Now()
		schedules := e.Inputs.AllSchedules()
		e.Store.SetDatabases(evaluate.DatabasesInStatus(schedules)) // a config keeps the status that it was compiled with
		if latest := e.Store.Evaluation(); latest != nil {
			answers := follower.Answers(latest, schedules)
			f.show(view.Inputs{View: inspect.Of(latest), Answers: answers, Schedules: schedules, Links: addresses.byNamespace()})
		}
		f.setBehind(ctx, e.Behind())
		rest = max(minRest, time.Since(started))
	}
}

// MayWatch reports whether a user may read all that Watch does.
func MayWatch(ctx context.Context, cluster inspect.Cluster) (bool, error) {
	in, err := engine.ReadInputs(ctx, cluster.Config, cluster.SystemNamespace)
	if apierrors.IsForbidden(err) || err == nil && in.Unknown != "" {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return access.OfSelf(cluster.Client)(ctx, signin.Identity{}, access.Question{Right: access.See})
}

// Poll is Watch for someone who may not watch the whole cluster. It looks as `turndown status` does, at one namespace.
func (f *Feed) Poll(ctx context.Context, cluster inspect.Cluster, namespace string) {
	var running sync.WaitGroup
	defer running.Wait()
	var answers *answer.Answers
	addresses := watchLinks(ctx, &running, cache.NewFactory(cluster.Config), namespace)
	for rest := time.Duration(0); backoff.Sleep(ctx, clock.RealClock{}, rest); {
		started := time.Now()
		look, err := cluster.Look(ctx, namespace)
		if err == nil {
			answers = look.Answers(answers)
			f.show(view.Inputs{
				View: look, Answers: answers, Schedules: look.Config.Inputs.Schedules, Links: addresses.byNamespace(), Only: namespace,
			})
		}
		f.setBehind(ctx, err)
		rest = max(pollInterval, 3*time.Since(started))
	}
}

func (f *Feed) show(in view.Inputs) {
	next := view.NewCluster(in)
	f.update(func(s *State) { s.Cluster = next })
}

// setBehind keeps the cause for the log, since it may name what a reader should not know of.
func (f *Feed) setBehind(ctx context.Context, cause error) {
	if f.Latest().Behind == (cause != nil) || ctx.Err() != nil {
		return
	}
	if cause != nil {
		log.FromContext(ctx).Error(cause, "The page is out of date until the cluster can be read")
	}
	f.update(func(s *State) { s.Behind = cause != nil })
}
