package nodepool

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// clusterPause is the least time between two rounds that only pods or nodes ask for.
const clusterPause = 250 * time.Millisecond

// Options configure the controller.
type Options struct {
	Caches *cache.Factory
	// Client must not be cached.
	Client client.Client
	Store  *state.Store
	// Namespace holds the records.
	Namespace    string
	Sources      []Source
	Self         evaluate.Self
	DrainTimeout time.Duration
	// HostType is the machine type of the host pool. Empty means no host pool.
	HostType string
	// Sizes are passed to Adopt.
	Sizes map[string]int32
}

// Controller gives each pool a worker for the goal that the latest evaluation
// sets, and tells the store how far they have come.
type Controller struct {
	*shared
	*external.Controller[key, goal, trigger, Record]
	// watchesCluster is true while a schedule or a dry run selects any pool.
	watchesCluster atomic.Bool

	// The rest belongs to Start's goroutine.
	listers map[v1alpha1.Provider]*lister
	// templates outlast the nodes of a pool that its autoscaler empties.
	templates map[key]placement.Template
	pinner    pinner
}

// NewController makes no request.
func NewController(options Options) (*Controller, error) {
	c := &Controller{
		shared:  newShared(options.Client, options.Namespace, options.Sources),
		listers: map[v1alpha1.Provider]*lister{}, templates: map[key]placement.Template{},
	}
	c.store, c.self, c.drainTimeout, c.hostType = options.Store, options.Self, options.DrainTimeout, options.HostType
	c.Controller = external.NewController[key, goal, trigger](external.ControllerOptions[Record]{
		Caches: options.Caches, Store: options.Store, Records: c.records.Store, Reconcile: c.reconcile,
		Plural: "node pools", DiscoveryReason: reasonDiscovery, ManualWake: "size the pool by hand",
	})
	for name := range c.providers {
		c.listers[name] = c.newLister(name, options.Sizes, c.Changed)
	}
	var err error
	c.clientset, err = kubernetes.NewForConfig(options.Caches.Config)
	return c, err
}

// Start runs the controller until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	changes := c.store.SubscribeToCluster()
	tasks := []func(context.Context){func(ctx context.Context) { c.followCluster(ctx, changes) }}
	for _, l := range c.listers {
		tasks = append(tasks, l.Run)
	}
	return c.Run(ctx, tasks...)
}

// followCluster asks for a round when pods or nodes have changed.
func (c *Controller) followCluster(ctx context.Context, changes <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		}
		if c.watchesCluster.Load() {
			c.Changed.Raise()
			backoff.Sleep(ctx, c.store.Clock(), clusterPause)
		}
	}
}

// view is what one round of the controller works from.
type view struct {
	evaluation *evaluate.Evaluation
	listings   map[v1alpha1.Provider]listing
	// cluster is empty while no pool is selected.
	cluster  *placement.Cluster
	pools    map[key]*entry
	problems []v1alpha1.Problem
	// pinned is false while nodes are yet to get our pin, or to lose it.
	pinned bool
}

// entry is a pool that is listed, has a record, or both.
type entry struct {
	ref     Ref
	listed  bool
	adopted bool
	record  *Record
	// dryVerdict is the one that it would have were the dry runs real.
	verdict, dryVerdict decide.Verdict
	keeps               []placement.Keep
}

func (c *Controller) reconcile(ctx context.Context, records []*Record, problems []v1alpha1.Problem) {
	v := &view{evaluation: c.store.Evaluation(), listings: map[v1alpha1.Provider]listing{}, pools: map[key]*entry{}, problems: problems}
	c.gather(v, records)
	c.weigh(v)
	c.relist(v)
	if v.evaluation != nil {
		c.assign(ctx, v)
	}
	v.pinned = c.pin(ctx, v)
	c.publish(v)
}

func (c *Controller) gather(v *view, records []*Record) {
	for name, l := range c.listers {
		v.listings[name] = l.Read()
		for _, ref := range v.listings[name].Found.refs {
			if !isHost(ref.Name) {
				v.pools[key{name, ref.Name}] = &entry{ref: ref, listed: true}
			}
		}
		for _, adoption := range v.listings[name].Found.adoptions {
			k := key{name, adoption.Pool}
			if adoption.Err != nil {
				v.problems = append(v.problems, v1alpha1.Problem{
					Object: k.String(), Reason: reasonNotAdopted, Message: external.Plain(adoption.Err.Error()), Warning: true,
				})
			} else if pool := v.pools[k]; pool != nil {
				pool.adopted = true // the cache may not have its record yet
			}
		}
	}
	for _, record := range records {
		if v.pools[record.key()] == nil {
			v.pools[record.key()] = &entry{}
		}
		v.pools[record.key()].record = record
	}
}

// weigh gives each pool its verdicts, and adds what runs if any pool is selected.
func (c *Controller) weigh(v *view) {
	v.cluster = &placement.Cluster{}
	if v.evaluation == nil {
		return
	}
	selected := false
	for k, pool := range v.pools {
		// After a restart, only its record says what a sleeping pool is for. Without that, any workload would wake it.
		template := c.templates[k]
		if pool.record != nil {
			template = pool.record.template()
		}
		pool.verdict = v.evaluation.PoolWith(k.provider, k.name, template)
		if dry := v.evaluation.DryRun(); dry != nil {
			pool.dryVerdict = dry.PoolWith(k.provider, k.name, template)
		}
		selected = selected || len(pool.verdict.Selecting)+len(pool.dryVerdict.Selecting) > 0
	}
	c.watchesCluster.Store(selected) // before the cluster is read, or a change between the two would be missed
	if !selected {
		return
	}
	v.cluster = c.store.Cluster()
	if v.cluster.Unknown != "" && !v.cluster.Listing {
		message := external.Plain("no pool starts to sleep while " + v.cluster.Unknown)
		v.problems = append(v.problems, v1alpha1.Problem{Object: "Node", Reason: reasonDiscovery, Message: message})
	}
}
