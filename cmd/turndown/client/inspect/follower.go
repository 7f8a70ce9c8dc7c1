package inspect

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// Follower keeps the answers of a whole cluster current, for a process that has an engine of its own.
type Follower struct {
	changed   kube.Signal
	summaries *cache.Cache[*v1alpha1.TurndownSummary]
	leases    *cache.Cache[*coordinationv1.Lease]

	mu     sync.Mutex
	latest *answer.Answers
	// stopped is what latest was told.
	stopped bool
}

// NewFollower returns one that knows nothing until it runs.
func NewFollower(c Cluster) *Follower {
	f, caches := &Follower{changed: kube.NewSignal()}, cache.NewFactory(c.Config)
	f.summaries = cache.New(caches, cache.Options[*v1alpha1.TurndownSummary]{
		Resource: kube.Summaries, Trim: trimSummary, OnChange: func(types.NamespacedName) { f.changed.Raise() },
	})
	f.leases = cache.New(caches, cache.Options[*coordinationv1.Lease]{
		Resource: coordinationv1.SchemeGroupVersion.WithResource("leases"), Namespace: c.SystemNamespace,
		FieldSelector: "metadata.name=" + kube.LeaseName, Trim: cache.Keep[*coordinationv1.Lease],
	})
	return f
}

func trimSummary(obj runtime.Object) (*v1alpha1.TurndownSummary, bool) {
	summary := obj.(*v1alpha1.TurndownSummary)
	kept := &v1alpha1.TurndownSummary{Problems: summary.Problems, Causes: summary.Causes, Omitted: summary.Omitted}
	kept.Namespace = summary.Namespace
	return kept, summary.Name == v1alpha1.SummaryName && len(summary.Problems)+len(summary.Causes) > 0
}

// Run watches until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { f.summaries.Run(ctx) })
	running.Go(func() { f.leases.Run(ctx) })
	// A controller that stops sends no event.
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			if f.isOutdated(now) {
				f.changed.Raise()
			}
		}
	}
}

func (f *Follower) isOutdated(now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stopped == f.stoppedAt(now).IsZero() || f.latest != nil && !f.latest.Next.IsZero() && !now.Before(f.latest.Next)
}

func (f *Follower) stoppedAt(now time.Time) time.Time {
	// A copy that is not current says nothing of the controller.
	_, err := f.leases.Status()
	if leases := f.leases.List(); err == nil && len(leases) > 0 {
		return answer.StoppedAt(leases[0], now)
	}
	return time.Time{}
}

// Changed fires when Answers has something new, though the evaluation is the same.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Answers returns those of an evaluation. The schedules have their latest status.
func (f *Follower) Answers(evaluation *evaluate.Evaluation, schedules []*v1alpha1.TurndownSchedule) *answer.Answers {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	facts := answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{}, Schedules: schedules, StoppedAt: f.stoppedAt(now)}
	for _, summary := range f.summaries.List() {
		facts.Summaries[summary.Namespace] = summary
	}
	f.latest, f.stopped = answer.New(evaluation, facts, now, f.latest), !facts.StoppedAt.IsZero()
	return f.latest
}
