package nodepool

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// clusterPause is the least time between two rounds that only pods or nodes ask for.
const clusterPause = 250 * time.Millisecond

// Options configure the controller.
type Options struct {
	Config *rest.Config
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
	changed     kube.Signal
	recordWatch *cache.Cache[*Record]
	outcome     external.Outcome

	// The rest belongs to Start's goroutine.
	listers map[v1alpha1.Provider]*lister
	workers *external.Workers[key, goal, trigger, Record]
	running sync.WaitGroup
	// templates outlast the nodes of a pool that its autoscaler empties.
	templates map[key]placement.Template
	pinner    pinner
	// watchesCluster is true while a schedule or a dry run selects any pool.
	watchesCluster bool
}

// NewController makes no request.
func NewController(options Options) (*Controller, error) {
	c := &Controller{shared: newShared(options.Client, options.Namespace, options.Sources), changed: kube.NewSignal(), listers: map[v1alpha1.Provider]*lister{}}
	c.templates = map[key]placement.Template{}
	c.store, c.self, c.drainTimeout, c.hostType = options.Store, options.Self, options.DrainTimeout, options.HostType
	c.workers = external.NewWorkers[key, goal, trigger, Record](c.changed)
	for name := range c.providers {
		c.listers[name] = c.newLister(name, options.Sizes, c.changed)
	}
	raise := func(types.NamespacedName) { c.changed.Raise() }
	c.recordWatch = cache.Records(options.Config, options.Namespace, recordKind.Label, decodeRecord, raise)
	var err error
	c.clientset, err = kubernetes.NewForConfig(options.Config)
	return c, err
}

// Start runs the controller until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	ctx = external.WithEngine(ctx, c.store)
	defer c.running.Wait()
	defer c.workers.Wait()
	c.running.Go(func() { c.recordWatch.Run(ctx) })
	for _, l := range c.listers {
		c.running.Go(func() { l.Run(ctx) })
	}
	evaluations, clusterChanged := c.store.Subscribe(), c.store.SubscribeToCluster()
	var paused <-chan time.Time
	for {
		var cluster <-chan struct{}
		if c.watchesCluster && paused == nil {
			cluster = clusterChanged
		}
		select {
		case <-ctx.Done():
			return nil
		case <-paused:
			paused = nil
			continue
		case <-cluster:
			paused = c.store.Clock().After(clusterPause)
		case <-evaluations:
		case <-c.changed:
		}
		c.reconcile(ctx)
	}
}

// AwaitIdle returns when no pool has anything left to do or to try.
func (c *Controller) AwaitIdle(ctx context.Context) error {
	_, err := c.outcome.Await(ctx, "node pools", c.store.Evaluation)
	return err
}

// Converge is AwaitIdle, with an error for each pool that is not as its schedules ask.
func (c *Controller) Converge(ctx context.Context) error {
	return errors.Join(c.outcome.Await(ctx, "node pools", c.store.Evaluation))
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

func (c *Controller) reconcile(ctx context.Context) {
	listed, err := c.recordWatch.Status()
	if !listed && err == nil { // a sleeping pool would pass for awake
		return
	}
	v := c.gather()
	if err != nil {
		v.problems = append(v.problems, v1alpha1.Problem{Object: "ConfigMap", Reason: reasonDiscovery, Message: external.Plain("the pool records cannot be listed: " + err.Error())})
	}
	c.relist(v)
	if v.evaluation != nil {
		c.assign(ctx, v)
	}
	v.pinned = c.pin(ctx, v)
	c.publish(v)
}

func (c *Controller) gather() *view {
	v := &view{evaluation: c.store.Evaluation(), listings: map[v1alpha1.Provider]listing{}, pools: map[key]*entry{}}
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
				v.problems = append(v.problems, v1alpha1.Problem{Object: k.String(), Reason: reasonNotAdopted, Message: external.Plain(adoption.Err.Error()), Warning: true})
			} else if pool := v.pools[k]; pool != nil {
				pool.adopted = true // the cache may not have its record yet
			}
		}
	}
	for _, record := range c.recordWatch.List() {
		if record.Err != nil {
			message := record.Err.Error() + "; size the pool by hand, then remove the record's finalizer and delete it"
			v.problems = append(v.problems, v1alpha1.Problem{Object: "ConfigMap/" + c.records.Namespace + "/" + record.Name, Reason: reasonUnreadable, Message: external.Plain(message)})
			continue
		}
		if v.pools[record.key()] == nil {
			v.pools[record.key()] = &entry{}
		}
		v.pools[record.key()].record = record
	}
	c.weigh(v)
	return v
}

// weigh gives each pool its verdicts, and adds what runs if any pool is selected.
func (c *Controller) weigh(v *view) {
	v.cluster, c.watchesCluster = &placement.Cluster{}, false
	if v.evaluation == nil {
		return
	}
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
		c.watchesCluster = c.watchesCluster || len(pool.verdict.Selecting)+len(pool.dryVerdict.Selecting) > 0
	}
	if !c.watchesCluster {
		return
	}
	if v.cluster = c.store.Cluster(); v.cluster.Unknown != "" && !v.cluster.Listing {
		message := external.Plain("no pool starts to sleep while " + v.cluster.Unknown)
		v.problems = append(v.problems, v1alpha1.Problem{Object: "Node", Reason: reasonDiscovery, Message: message})
	}
}
