package feed

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube"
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
	evaluated, more := e.Store.Subscribe(), watchExtras(ctx, &running, caches, "")
	for rest := time.Duration(0); backoff.Sleep(ctx, clock.RealClock{}, rest); {
		select {
		case <-ctx.Done():
			return
		case <-evaluated:
		case <-e.Inputs.SchedulesTouched():
		case <-more.changed:
		}
		started := time.Now()
		schedules := e.Inputs.AllSchedules()
		e.Store.SetDatabases(evaluate.DatabasesInStatus(schedules)) // a config keeps the status that it was compiled with
		if latest := e.Store.Evaluation(); latest != nil {
			f.show(more.inputs(inspect.Of(latest), schedules))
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
	more := watchExtras(ctx, &running, cache.NewFactory(cluster.Config), namespace)
	for rest := time.Duration(0); backoff.Sleep(ctx, clock.RealClock{}, rest); {
		started := time.Now()
		look, err := cluster.Look(ctx, namespace)
		if err == nil {
			in := more.inputs(look, look.Config.Inputs.Schedules)
			in.Only = namespace
			f.show(in)
		}
		f.setBehind(ctx, err)
		rest = max(pollInterval, 3*time.Since(started))
	}
}

func (f *Feed) show(in view.Inputs) {
	next := view.NewCluster(in, f.Latest().Cluster)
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

// extras are what the page shows and no verdict depends on. One that cannot be listed is left out.
type extras struct {
	changed   kube.Signal
	summaries *cache.Cache[*v1alpha1.TurndownSummary]
	links     []*cache.Cache[links]
}

func watchExtras(ctx context.Context, running *sync.WaitGroup, caches *cache.Factory, namespace string) *extras {
	x := &extras{changed: kube.NewSignal()}
	onChange := func(types.NamespacedName) { x.changed.Raise() }
	x.summaries = cache.New(caches, cache.Options[*v1alpha1.TurndownSummary]{Resource: kube.Summaries, Namespace: namespace, Trim: trimSummary, OnChange: onChange})
	running.Go(func() { x.summaries.Run(ctx) })
	for resource, trim := range linkSources {
		source := cache.New(caches, cache.Options[links]{Resource: resource, Namespace: namespace, Trim: trim, Equal: links.equal, OnChange: onChange})
		x.links = append(x.links, source)
		running.Go(func() { source.Run(ctx) })
	}
	return x
}

func trimSummary(obj runtime.Object) (*v1alpha1.TurndownSummary, bool) {
	summary := obj.(*v1alpha1.TurndownSummary)
	kept := &v1alpha1.TurndownSummary{Problems: summary.Problems}
	kept.Namespace = summary.Namespace
	return kept, summary.Name == v1alpha1.SummaryName && len(summary.Problems) > 0
}

func (x *extras) inputs(look inspect.View, schedules []*v1alpha1.TurndownSchedule) view.Inputs {
	in := view.Inputs{View: look, Schedules: schedules, Problems: map[string][]v1alpha1.Problem{}, Links: map[string][]string{}}
	for _, summary := range x.summaries.List() {
		in.Problems[summary.Namespace] = summary.Problems
	}
	for _, source := range x.links {
		for _, found := range source.List() {
			in.Links[found.namespace] = append(in.Links[found.namespace], found.urls...)
		}
	}
	return in
}
