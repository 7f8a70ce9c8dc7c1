package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// Watcher caches what verdicts depend on, and keeps a Config current: our kinds,
// Namespaces, and what the API server needs in order to accept a wake.
type Watcher struct {
	// Schedules and LocalSchedules have every schedule with its latest status, the local ones as their AsSchedule gives them.
	Schedules, LocalSchedules *cache.Cache[*v1alpha1.TurndownSchedule]
	// Changed fires when Config has something new, and schedulesTouched when any part of a schedule has changed.
	Changed, schedulesTouched kube.Signal

	use

	caches       *cache.Factory
	clock        kube.Clock
	sleepBlocker *sleepBlocker
	policies     *cache.Cache[*v1alpha1.TurndownPolicy]
	overrides    *cache.Cache[*v1alpha1.TurndownOverride]
	namespaces   *cache.Cache[target.Namespace]
	services     *cache.Cache[labels.Set]
	extensions   []*cache.Cache[extension]
	ingresses    *cache.Cache[ingress]
	balancers    *cache.Cache[balancer]
	// guards is nil in a process that only reads.
	guards *guardStore

	// changedALittle stands in for Changed where an evaluation may wait as it does for a workload.
	changedALittle kube.Signal

	// objectDeleted asks for the deletions to be confirmed.
	objectDeleted kube.Signal

	// onCRD is told the group of each CRD that changes after crdsAnswered is closed.
	onCRD        func(group string)
	crdsAnswered chan struct{}

	base  decide.Inputs
	stale atomic.Bool
	// specs holds each schedule's specVersion, so that a status write makes no new Config.
	specs sync.Map
	// active holds the names of the Namespaces that exist and are not being deleted.
	active sync.Map

	mu  sync.Mutex
	cfg *decide.Config
	// deletions are those of the objects that cfg still has. The map is replaced and never changed.
	deletions deletions
}

type specVersion struct {
	uid        types.UID
	generation int64
	deleting   bool
	// lead is the one part of status that moves an edge.
	lead string
}

// newWatcher returns a watcher that is empty until it starts. podNamespace may be empty.
func newWatcher(caches *cache.Factory, c kube.Clock, systemNamespace, podNamespace string) *Watcher {
	w := &Watcher{
		Changed: kube.NewSignal(), schedulesTouched: kube.NewSignal(), objectDeleted: kube.NewSignal(),
		caches: caches, clock: c, sleepBlocker: &sleepBlocker{}, onCRD: func(string) {}, crdsAnswered: make(chan struct{}),
		base: decide.Inputs{SystemNamespace: systemNamespace, PodNamespace: podNamespace},
	}
	w.cfg, w.changedALittle = decide.NewConfig(w.base), w.Changed
	w.setUpUse()
	w.Schedules = watch(w, cache.Options[*v1alpha1.TurndownSchedule]{
		Resource: kube.Schedules, Trim: trimSchedule, OnChange: w.scheduleChanged,
	})
	w.LocalSchedules = watch(w, cache.Options[*v1alpha1.TurndownSchedule]{
		Resource: kube.LocalSchedules, Trim: trimLocalSchedule, OnChange: w.scheduleChanged,
	})
	w.policies = watch(w, cache.Options[*v1alpha1.TurndownPolicy]{Resource: kube.Policies, Trim: cache.Keep[*v1alpha1.TurndownPolicy]})
	w.overrides = watch(w, cache.Options[*v1alpha1.TurndownOverride]{Resource: kube.Overrides, Trim: trimOverride})
	w.namespaces = watch(w, cache.Options[target.Namespace]{
		Resource: namespaces, MetadataOnly: true, Trim: trimNamespace, Equal: target.Namespace.Equal, OnChange: w.namespaceChanged,
	})
	w.services = watch(w, cache.Options[labels.Set]{Resource: services, Trim: trimService, Equal: labels.Equals, OnChange: w.serviceChanged})
	w.watchIngresses()
	for _, resource := range extensionResources {
		w.extensions = append(w.extensions, watch(w, cache.Options[extension]{Resource: resource, Trim: trimExtension}))
	}
	w.sleepBlocker.crds = watch(w, cache.Options[crd]{Resource: crds, Trim: trimCRD, OnChange: w.crdChanged})
	return w
}

func watch[T any](w *Watcher, options cache.Options[T]) *cache.Cache[T] {
	options.Clock = w.clock
	if options.OnChange == nil {
		options.OnChange = func(types.NamespacedName) { w.invalidate() }
	}
	m := cache.New(w.caches, options)
	w.sleepBlocker.sources = append(w.sleepBlocker.sources, source{options.Resource, m})
	return m
}

func trimSchedule(obj runtime.Object) (*v1alpha1.TurndownSchedule, bool) {
	kept := *obj.(*v1alpha1.TurndownSchedule)
	kept.ManagedFields = nil
	return &kept, true
}

// Schedule returns one schedule. A name with a namespace is a local one's.
func (w *Watcher) Schedule(name types.NamespacedName) (*v1alpha1.TurndownSchedule, bool) {
	if name.Namespace != "" {
		return w.LocalSchedules.Get(name)
	}
	return w.Schedules.Get(name)
}

// AllSchedules lists the schedules of both kinds.
func (w *Watcher) AllSchedules() []*v1alpha1.TurndownSchedule {
	return append(w.Schedules.List(), w.LocalSchedules.List()...)
}

// SchedulesTouched implements state.Inputs.
func (w *Watcher) SchedulesTouched() <-chan struct{} { return w.schedulesTouched }

func trimNamespace(obj runtime.Object) (target.Namespace, bool) {
	return target.NewNamespace(obj.(metav1.Object)), true
}

// namespaceChanged asks for an evaluation at once only for new labels, which may protect what is being put to sleep.
// Where previews come and go, namespaces do so as often as workloads.
func (w *Watcher) namespaceChanged(name types.NamespacedName) {
	w.namespacesChanged.Raise()
	relabelled := false
	if namespace, exists := w.namespaces.Get(name); exists && !namespace.Terminating {
		_, relabelled = w.active.Swap(name, true)
	} else {
		w.active.Delete(name)
	}
	if relabelled || name.Name == "" {
		w.invalidate()
		return
	}
	w.invalidateSoon()
}

func (w *Watcher) invalidateSoon() {
	w.stale.Store(true)
	w.changedALittle.Raise()
}

func (w *Watcher) serviceChanged(name types.NamespacedName) {
	isIt := func(b target.Backend) bool { return b.Namespace == name.Namespace && b.Name == name.Name }
	if name.Name == "" || slices.ContainsFunc(w.backends(), isIt) {
		w.invalidate()
	}
}

func (w *Watcher) invalidate() {
	w.stale.Store(true)
	w.Changed.Raise()
}

func (w *Watcher) scheduleChanged(name types.NamespacedName) {
	w.schedulesTouched.Raise()
	if schedule, ok := w.Schedule(name); ok {
		version := specVersion{schedule.UID, schedule.Generation, schedule.DeletionTimestamp != nil, schedule.Status.WakeAhead}
		previous, _ := w.specs.Swap(name, version)
		if previous == version {
			return
		}
	} else {
		w.specs.Delete(name)
	}
	w.invalidate()
}

func (w *Watcher) crdChanged(name types.NamespacedName) {
	select {
	case <-w.crdsAnswered:
		if _, group, ok := strings.Cut(name.Name, "."); ok {
			w.onCRD(group)
		}
	default:
		if name.Name == "" { // the first list has ended
			close(w.crdsAnswered)
		}
	}
	w.invalidate()
}

// Start watches until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for _, source := range w.sleepBlocker.sources {
		running.Go(func() { source.cache.Run(ctx) })
	}
	if w.guards != nil {
		running.Go(func() { w.guards.run(ctx, w.clock, w.invalidate) })
	}
	running.Go(func() { w.ingresses.Run(ctx) })
	running.Go(func() { w.watchLeases(ctx) })
	running.Go(func() { w.followDeletions(ctx) })
	running.Wait()
	return nil
}

// Listed reports whether the schedules have been listed, and whether every
// other input has been too, or has been refused.
func (w *Watcher) Listed() (schedules, all bool) {
	all = true
	for _, source := range w.sleepBlocker.sources {
		listed, err := source.cache.Status()
		all = all && (listed || apierrors.IsForbidden(err))
	}
	schedules, _ = w.Schedules.Status()
	return schedules, all && w.leasesAnswered() && w.ingressesAnswered()
}

// Config returns the latest inputs, compiled.
func (w *Watcher) Config() *decide.Config {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stale.Swap(false) {
		w.cfg = w.cfg.Next(w.inputs())
	}
	return w.cfg
}

func (w *Watcher) inputs() decide.Inputs {
	in, before := w.base, w.cfg.Inputs
	// The sleep blocker is asked before the caches are read, or a first list that ended in between would count as known
	// and empty. It is asked again after, or so would a resource that ceased to be served.
	policies, locals := source{kube.Policies, w.policies}, source{kube.LocalSchedules, w.LocalSchedules}
	unreadBefore, policyCRD, localCRD := w.sleepBlocker.unread(), w.sleepBlocker.definedBy(policies), w.sleepBlocker.definedBy(locals)
	in.Schedules, in.Policies, in.Overrides = w.AllSchedules(), w.policies.List(), w.overrides.List()
	in.Namespaces, in.Backends, in.Use = w.namespaces.List(), append(w.backends(), w.ingressBackends(in.Schedules)...), w.readUse()
	w.deletions = w.keepUnconfirmed(&in, before)
	in.Unknown, in.Blocked = cmp.Or(unreadBefore, w.sleepBlocker.unread()), w.sleepBlocker.outdated()
	if w.guards != nil {
		// Objects that were read while their CRD changed belong to neither for certain.
		if policyCRD != w.sleepBlocker.definedBy(policies) || localCRD != w.sleepBlocker.definedBy(locals) {
			policyCRD, localCRD, in.Unknown = "", "", cmp.Or(in.Unknown, "turndown's CRDs are changing")
		}
		// An object that is gone may have belonged to an earlier CRD, so it must not be recorded under this one.
		save := in.Unknown == "" && len(w.deletions) == 0
		in.Blocked = cmp.Or(in.Blocked, w.guards.restore(&in, policyCRD, localCRD, save))
	}
	return in
}
