// Package waker answers for sleeping Services.
//
// It learns all that it knows from EndpointSlices: ours say which of its ports stands for which
// Service, and a Service's own say where to pass a connection on. It wakes nothing itself: it renews
// the namespace's Lease, and the controller does the rest. A port alone names the Service, so no header is trusted.
//
// It reads a request only to decide on it. What goes on to a pod is the client's own bytes, or for HTTP/2 its own fields, so net/http,
// which would refuse some requests and rewrite others, has no part in that.
package waker

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// On a stop, the waker goes on for withdrawTime, while proxies learn that it is going, and then for drainTime at most.
	withdrawTime = 5 * time.Second
	drainTime    = 20 * time.Second
	// abortTime is for telling the requests that still wait then.
	abortTime = time.Second
)

// Options configure a waker.
type Options struct {
	Config *rest.Config
	Client client.Client
	// Address is the IP to listen on. Empty means all.
	Address     string
	Ports       wakerapi.PortRange
	HoldTimeout time.Duration
	Metrics     prometheus.Registerer
}

// Waker is one replica. Replicas share nothing but the API server, and each serves every port.
type Waker struct {
	options Options
	// ctx outlasts Start's, by the time that a stop takes.
	ctx      context.Context
	slices   *cache.Cache[*wakerapi.Slice]
	leases   *cache.Cache[*coordinationv1.Lease]
	routes   *routes
	use      *recorder
	metrics  *metrics
	stopping atomic.Bool

	// open and held count by namespace, and connections by Service.
	open, held, connections *quota
	// buffered counts the bytes that wait for their Service.
	buffered atomic.Int64
	// releases has a place for each request that is being passed on just now.
	releases chan struct{}
	// unnamed has the callers whose use waits to be recorded.
	unnamed sync.Map
}

// New returns a waker that makes no request until it starts.
func New(options Options) *Waker {
	w := &Waker{
		options: options, metrics: newMetrics(options.Metrics), releases: make(chan struct{}, maxReleases),
		open: newQuota(maxOpen, maxOpenPerNamespace), held: newQuota(maxHeld, maxHeldPerNamespace),
		connections: newQuota(maxOpen, maxOpen),
	}
	w.routes = newRoutes(w.listen, w.metrics)
	caches := cache.NewFactory(options.Config)
	w.slices = cache.New(caches, cache.Options[*wakerapi.Slice]{
		Resource: wakerapi.Slices, Trim: wakerapi.TrimSlice,
		OnChange: func(name types.NamespacedName) {
			slice, _ := w.slices.Get(name)
			w.routes.update(name, slice)
		},
	})
	w.leases = cache.New(caches, cache.Options[*coordinationv1.Lease]{
		Resource: wakerapi.Leases, Namespace: v1alpha1.WakerNamespace, Trim: cache.Keep[*coordinationv1.Lease],
		OnChange: func(name types.NamespacedName) { w.use.leaseChanged(name.Name) },
	})
	w.use = newRecorder(options.Client, w.leases, w.metrics)
	return w
}

// Start serves until ctx ends, and a little longer, so that a rollout drops no connection.
func (w *Waker) Start(ctx context.Context) error {
	var stop context.CancelFunc
	w.ctx, stop = context.WithCancel(log.IntoContext(context.WithoutCancel(ctx), log.FromContext(ctx).WithName("waker")))
	w.use.ctx = w.ctx
	var running sync.WaitGroup
	running.Go(func() { w.slices.Run(w.ctx) })
	running.Go(func() { w.leases.Run(w.ctx) })
	running.Go(func() { w.use.announce(w.options.Ports) })

	<-ctx.Done()
	w.stopping.Store(true)
	if w.routes.inUse() {
		time.Sleep(withdrawTime)
	}
	w.routes.close()
	w.awaitIdle(drainTime)
	w.routes.abort()
	w.awaitIdle(abortTime)
	stop()
	running.Wait()
	return nil
}

func (w *Waker) awaitIdle(patience time.Duration) {
	idle := func(context.Context) (bool, error) { return w.open.empty(), nil }
	_ = wait.PollUntilContextTimeout(w.ctx, 50*time.Millisecond, patience, true, idle)
}

// Ready fails while this replica could not wake anything, so that the controller does not count on it.
func (w *Waker) Ready(*http.Request) error {
	if w.stopping.Load() {
		return errors.New("stopping")
	}
	if listed, err := w.slices.Status(); !listed {
		return errors.Join(errors.New("EndpointSlices have not been listed"), err)
	}
	return w.use.ready()
}
