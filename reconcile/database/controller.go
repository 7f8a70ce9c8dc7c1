package database

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// Options configure the controller.
type Options struct {
	Caches *cache.Factory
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
	*external.Controller[v1alpha1.DatabaseRef, goal, trigger, Record]
	options Options
	// tag is the cluster's name, or nothing if nameErr refuses that.
	tag     string
	nameErr error

	records store
	timings timings
	// locations belongs to Start's goroutine.
	locations map[place]*runningSite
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
		records: newStore(options.Client, options.Namespace), locations: map[place]*runningSite{},
	}
	if c.nameErr == nil {
		c.tag = options.ClusterName
	}
	c.Controller = external.NewController[v1alpha1.DatabaseRef, goal, trigger](external.ControllerOptions[Record]{
		Caches: options.Caches, Store: options.Store, Records: c.records.Store, Reconcile: c.reconcile,
		Plural: "databases", DiscoveryReason: reasonDiscovery, ManualWake: "start the database by hand",
	})
	return c
}

// Start runs the controller until ctx ends.
func (c *Controller) Start(ctx context.Context) error { return c.Run(ctx) }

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
	record   *Record
	// listed is set if found is true.
	listed  provider.Database
	found   bool
	verdict decide.Verdict
	// backup is as listed or, until its cloud has answered, as last known. weighed is true if the verdict allows for it.
	backup  decide.BackupWindow
	weighed bool
}

func (c *Controller) untagged(e *entry) bool { return c.tag == "" || e.found && e.listed.Tag != c.tag }

func (c *Controller) reconcile(ctx context.Context, records []*Record, problems []v1alpha1.Problem) {
	v := &view{
		evaluation: c.options.Store.Evaluation(), problems: problems,
		listings: map[place]external.Listing[catalog]{}, databases: map[v1alpha1.DatabaseRef]*entry{},
	}
	if v.evaluation == nil {
		return
	}
	for _, r := range records {
		v.databases[r.DatabaseRef] = &entry{record: r}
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
			s = &runningSite{location: c.options.Clouds.newSite(at, c.Changed), stop: stop}
			c.locations[at] = s
			c.Go(listing, s.Run)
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
	evaluated := map[v1alpha1.DatabaseRef]decide.BackupWindow{}
	for _, known := range v.evaluation.Databases() {
		evaluated[known.Status.DatabaseRef] = known.Backup
		c.timings.recall(known.Status)
		if s := c.siteOf(known.Status.DatabaseRef); s != nil && v.listings[s.place].Found == nil {
			add(known.Status.DatabaseRef)
		}
	}
	for ref, e := range v.databases {
		e.location, e.verdict = c.siteOf(ref), v.evaluation.Database(ref)
		e.listed, e.found = v.listings[e.location.place].Found.find(ref, e.record, c.tag)
		e.backup = evaluated[ref]
		if e.found {
			e.backup = e.listed.Backup
		}
		e.weighed = e.backup == evaluated[ref]
	}
}
