package database

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// Options configure the controller.
type Options struct {
	Config *rest.Config
	// Client must not be cached.
	Client client.Client
	Store  *state.Store
	// Namespace holds the records.
	Namespace   string
	ClusterName string
	Clouds      Clouds
}

// Controller gives each database a worker for the goal that the latest evaluation
// sets, and tells the store how far they have come.
type Controller struct {
	options Options
	// tag is the cluster's name, or nothing if nameErr refuses that.
	tag     string
	nameErr error

	records     store
	recordWatch *cache.Cache[*record]
	changed     kube.Signal
	timings     timings
	outcome     external.Outcome

	// The rest belongs to Start's goroutine.
	locations map[place]*runningSite
	workers   *external.Workers[v1alpha1.DatabaseRef, goal, trigger, record]
	running   sync.WaitGroup
}

type runningSite struct {
	*location
	stop context.CancelFunc
	// schedules are what the last refresh was about.
	schedules []external.ScheduleState
}

// NewController makes no request.
func NewController(options Options) *Controller {
	c := &Controller{
		options: options, nameErr: CheckClusterName(options.ClusterName),
		records: newStore(options.Client, options.Namespace), changed: kube.NewSignal(), locations: map[place]*runningSite{},
	}
	if c.nameErr == nil {
		c.tag = options.ClusterName
	}
	c.workers = external.NewWorkers[v1alpha1.DatabaseRef, goal, trigger, record](c.changed)
	c.recordWatch = cache.Records(options.Config, options.Namespace, recordKind.Label, decodeRecord, func(types.NamespacedName) { c.changed.Raise() })
	return c
}

// Start runs the controller until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	ctx = external.WithEngine(ctx, c.options.Store)
	defer c.running.Wait()
	defer c.workers.Wait()
	c.running.Go(func() { c.recordWatch.Run(ctx) })
	evaluations := c.options.Store.Subscribe()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-evaluations:
		case <-c.changed:
		}
		c.reconcile(ctx)
	}
}

// AwaitIdle returns when no database has anything left to do or to try.
func (c *Controller) AwaitIdle(ctx context.Context) error {
	_, err := c.outcome.Await(ctx, "databases", c.options.Store.Evaluation)
	return err
}

// Converge is AwaitIdle, with an error for each database that is not as its schedules ask.
func (c *Controller) Converge(ctx context.Context) error {
	return errors.Join(c.outcome.Await(ctx, "databases", c.options.Store.Evaluation))
}

// view is what one round of the controller works from.
type view struct {
	evaluation *evaluate.Evaluation
	listings   map[place]external.Listing[catalog]
	databases  map[v1alpha1.DatabaseRef]*entry
	problems   []v1alpha1.Problem
}

// entry is a database that carries the tag, has a record, or both.
type entry struct {
	location *location
	record   *record
	// listed is set if found is true.
	listed  provider.Database
	found   bool
	verdict decide.Verdict
	// backup is as listed or, until its cloud has answered, as last known. weighed is true if the verdict allows for it.
	backup  decide.BackupWindow
	weighed bool
}

func (c *Controller) untagged(e *entry) bool { return c.tag == "" || e.found && e.listed.Tag != c.tag }

func (c *Controller) reconcile(ctx context.Context) {
	listed, err := c.recordWatch.Status()
	v := &view{evaluation: c.options.Store.Evaluation(), listings: map[place]external.Listing[catalog]{}, databases: map[v1alpha1.DatabaseRef]*entry{}}
	if v.evaluation == nil || !listed && err == nil { // a sleeping database would pass for awake
		return
	}
	if err != nil {
		v.problems = append(v.problems, v1alpha1.Problem{Object: "ConfigMap", Reason: reasonDiscovery, Message: external.Plain("the database records cannot be listed: " + err.Error())})
	}
	for _, r := range c.recordWatch.List() {
		if r.err == nil {
			v.databases[r.DatabaseRef] = &entry{record: r}
			continue
		}
		message := r.err.Error() + "; start the database by hand, then remove the record's finalizer and delete it"
		v.problems = append(v.problems, v1alpha1.Problem{Object: r.objectName(), Reason: external.ReasonUnreadable, Message: external.Plain(message)})
	}
	c.tendSites(ctx, v)
	c.gather(v)
	c.assign(ctx, v)
	c.publish(v)
}

// tendSites lists each place that a schedule or a record names, anew when one of its schedules changes, sleeps or wakes.
func (c *Controller) tendSites(ctx context.Context, v *view) {
	wanted := map[place]bool{}
	for _, schedule := range v.evaluation.Config.Schedules {
		for _, entry := range schedule.Databases() {
			if c.tag != "" {
				wanted[placeOf(entry)] = true
			}
		}
	}
	asked := slices.Collect(maps.Keys(wanted))
	for ref, e := range v.databases {
		if !slices.ContainsFunc(asked, func(at place) bool { return at.covers(ref) }) {
			wanted[e.record.place()] = true
		}
	}
	for at, s := range c.locations {
		if !wanted[at] {
			s.stop()
			delete(c.locations, at)
		}
	}
	for at := range wanted {
		s, known := c.locations[at]
		if !known {
			listing, stop := context.WithCancel(ctx)
			s = &runningSite{location: c.options.Clouds.newSite(at, c.changed), stop: stop}
			c.locations[at] = s
			c.running.Go(func() { s.Run(listing) })
		}
		v.listings[at] = s.Read()
		if schedules := external.ScheduleStates(v.evaluation, at.askedBy); !known || !slices.Equal(schedules, s.schedules) {
			s.schedules, v.listings[at] = schedules, s.Refresh()
		}
	}
}

// siteOf returns the narrowest site that covers a database, since that needs the fewest rights. It may be nil.
func (c *Controller) siteOf(ref v1alpha1.DatabaseRef) (narrowest *location) {
	for at, s := range c.locations {
		if at.covers(ref) && (narrowest == nil || len(at.location) > len(narrowest.location)) {
			narrowest = s.location
		}
	}
	return narrowest
}

func (c *Controller) gather(v *view) {
	add := func(ref v1alpha1.DatabaseRef) {
		if v.databases[ref] == nil {
			v.databases[ref] = &entry{}
		}
	}
	for _, listing := range v.listings {
		for ref := range listing.Found {
			if _, tagged := listing.Found.find(ref, nil, c.tag); tagged {
				add(ref)
			}
		}
	}
	// After a restart, what status knew stays there until its cloud has answered.
	evaluationed := map[v1alpha1.DatabaseRef]decide.BackupWindow{}
	for _, known := range v.evaluation.Databases() {
		evaluationed[known.Status.DatabaseRef] = known.Backup
		c.timings.recall(known.Status)
		if s := c.siteOf(known.Status.DatabaseRef); s != nil && v.listings[s.place].Found == nil {
			add(known.Status.DatabaseRef)
		}
	}
	for ref, e := range v.databases {
		e.location, e.verdict = c.siteOf(ref), v.evaluation.Database(ref)
		e.listed, e.found = v.listings[e.location.place].Found.find(ref, e.record, c.tag)
		if e.backup = evaluationed[ref]; e.found {
			e.backup = e.listed.Backup
		}
		e.weighed = e.backup == evaluationed[ref]
	}
}
