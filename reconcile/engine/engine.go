// Package engine works out what should be asleep, for all controllers at once.
//
// It discovers the cluster's kinds, caches them, and evaluates whenever
// an object or the clock may have changed a verdict. Controllers never look at the
// cluster to decide: they read the latest snapshot from the Store, and act.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// requestTimeout bounds each of the engine's own requests.
const requestTimeout = 30 * time.Second

// Options configure an engine.
type Options struct {
	Caches *cache.Factory
	// Client must not be cached.
	Client client.Client
	// Clock is the only source of time for the engine and its controllers. The default is the real one.
	Clock kube.Clock
	// Lease says whether this replica may act. Nil means that it always may.
	Lease *leader.Guard
	// SystemNamespace holds the records. PodNamespace is where the controller runs, if that is elsewhere.
	SystemNamespace, PodNamespace string
	// ResyncInterval is DefaultResyncInterval unless it is set.
	ResyncInterval time.Duration
	// ReadOnly is for a process that shows evaluations and acts on none. It needs no Client, and makes no write.
	ReadOnly bool
}

// Engine runs the evaluation loop.
type Engine struct {
	Store  *state.Store
	Inputs *Watcher

	kinds   *kinds
	cluster *clusterView
	// podsChanged is the loop's subscription to the cluster.
	podsChanged    <-chan struct{}
	readOnly       bool
	resyncInterval time.Duration
	// lastTurn is when the loop last came round. It is nil on a standby, whose loop has not started.
	lastTurn atomic.Pointer[time.Time]
}

// New returns an engine that makes no request until it starts.
func New(options Options) *Engine {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	e := &Engine{
		Inputs: newWatcher(options.Caches, options.Clock, options.SystemNamespace, options.PodNamespace),
		kinds:  newKinds(options.Caches, options.Clock, ruleStore{client: options.Client, namespace: options.SystemNamespace}),
	}
	e.resyncInterval = cmp.Or(options.ResyncInterval, DefaultResyncInterval)
	e.Inputs.onCRD, e.kinds.defined = e.kinds.crdChanged, e.Inputs.defines
	e.readOnly, e.kinds.rules.readOnly = options.ReadOnly, options.ReadOnly
	if !options.ReadOnly {
		e.Inputs.keepGuards(options.Client)
	}
	e.Inputs.changedALittle = e.kinds.objectChanged
	e.cluster = newClusterView(options.Caches, options.Clock, e.clusterChanged, e.kinds.objectChanged.Raise)
	e.Store = state.New(state.Options{
		Clock: options.Clock, Lease: options.Lease, SleepBlocker: e.Inputs.sleepBlocker.closedBy,
		Inputs: e.Inputs, Workloads: e.kinds, Cluster: e.cluster.current,
	})
	e.podsChanged = e.Store.SubscribeToCluster()
	return e
}

// clusterChanged asks for an evaluation only when a list has ended or failed. Pods that come and go must cost next to nothing.
func (e *Engine) clusterChanged(name types.NamespacedName) {
	e.Store.ClusterChanged()
	if name.Name == "" {
		e.kinds.kindChanged.Raise()
	}
}

// Start runs the engine until ctx ends.
func (e *Engine) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("engine"))
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { _ = e.Inputs.Start(ctx) }) // it ends only with ctx
	running.Go(func() {
		// CRDs are watched before discovery is asked, so that none slips in between.
		select {
		case <-e.Inputs.crdsAnswered:
			e.kinds.run(ctx, e.Inputs.Config, e.Store.Subscribe())
		case <-ctx.Done():
		}
	})
	if !e.readOnly {
		running.Go(func() { e.cluster.run(ctx) })
	}
	e.loop(ctx)
	return nil
}

// Live fails once the loop has stopped turning, so that the kubelet restarts a controller that would miss a wake.
func (e *Engine) Live(*http.Request) error {
	if last := e.lastTurn.Load(); last != nil && e.Store.Clock().Since(*last) > e.resyncInterval+maxEvaluationTime {
		return fmt.Errorf("the evaluation loop last turned at %s", last.UTC().Format(time.RFC3339))
	}
	return nil
}

// PauseSleeps lets no sleep start until ResumeSleeps. Wakes go on.
func (e *Engine) PauseSleeps(why string) {
	e.Inputs.sleepBlocker.paused.Store(&why)
	e.Inputs.invalidate()
}

// ResumeSleeps returns once sleeps follow everything that was written before the call.
func (e *Engine) ResumeSleeps(ctx context.Context) error {
	// A watch does not say how far behind it is, so only new lists can be trusted.
	var listing errgroup.Group
	for _, source := range e.Inputs.sleepBlocker.sources {
		listing.Go(func() error { return source.cache.Refresh(ctx) })
	}
	for _, watch := range e.kinds.all() {
		if watch.objects != nil {
			listing.Go(func() error { return watch.objects.Refresh(ctx) })
		}
	}
	err := listing.Wait()
	e.Inputs.confirmDeletions(ctx)
	e.Inputs.sleepBlocker.paused.Store(nil)
	e.Inputs.invalidate()
	for published := e.Store.Subscribe(); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-published:
			if !e.Store.Snapshot().Paused {
				return nil
			}
		}
	}
	return fmt.Errorf("reading what was applied: %w", err)
}
