package observer

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
	"github.com/turndown-gitops/turndown/policies/witness/sockets"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// DaemonSet runs the observers.
var DaemonSet = target.Ref{
	Kind: schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}, Namespace: v1alpha1.ObserverNamespace, Name: "turndown-observer",
}

// Witness looks through all observers at a steady pace, and keeps a sockets.Watch for each namespace.
type Witness struct {
	caches  *cache.Factory
	store   *state.Store
	querier querier

	// These run while the observer's namespace, which holds the right to the first, exists. stop is nil otherwise.
	stop       context.CancelFunc
	daemonSets *cache.Cache[struct{}]
	services   *cache.Cache[addressed[types.NamespacedName]]
	finished   *cache.Cache[addressed[target.Ref]]

	mu      sync.Mutex
	watches map[string]*sockets.Watch
	// started is when the latest look did.
	started time.Time
	looking bool
}

// addressed is an object's name, with its addresses.
type addressed[Name any] struct {
	name      Name
	addresses []netip.Addr
}

// NewWitness returns one that does nothing until it is asked.
func NewWitness(caches *cache.Factory, c client.Client, store *state.Store) *Witness {
	return &Witness{caches: caches, store: store, querier: querier{client: c}, watches: map[string]*sockets.Watch{}}
}

// Ask implements ondemand.Witness.
func (w *Witness) Ask(ctx context.Context, now time.Time, questions []witness.Question, changed func()) map[string]witness.Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports := map[string]witness.Report{}
	if len(questions) == 0 {
		clear(w.watches)
		return reports
	}
	if report, ready := w.follow(ctx, changed); !ready {
		for _, q := range questions {
			reports[q.Namespace] = report
		}
		clear(w.watches)
		return reports
	}
	interval, retry := sockets.Interval(questions[0].IdleAfter), false
	for _, q := range questions {
		if w.watches[q.Namespace] == nil {
			w.watches[q.Namespace] = &sockets.Watch{}
		}
		interval, retry = min(interval, sockets.Interval(q.IdleAfter)), retry || w.watches[q.Namespace].Retry()
	}
	if retry { // soon enough that the watch has no gap
		interval /= 3
	}
	if !w.looking && now.Sub(w.started).Abs() >= interval {
		w.looking, w.started = true, now
		go w.look(ctx, now, slices.Clone(questions), byAddress(w.services), byAddress(w.finished), changed)
	}
	for _, q := range questions {
		report := w.watches[q.Namespace].Report(q, now)
		report.Next = w.started.Add(interval)
		reports[q.Namespace] = report
	}
	maps.DeleteFunc(w.watches, func(namespace string, _ *sockets.Watch) bool { return reports[namespace].Next.IsZero() })
	return reports
}

// follow runs the caches. Unless all is ready for a look, it returns the report on every namespace.
func (w *Witness) follow(ctx context.Context, changed func()) (_ witness.Report, ready bool) {
	absent := witness.Report{Absent: "there is no observer: install that, or give onDemand an activity"}
	installed := slices.ContainsFunc(w.store.Evaluation().Config.Inputs.Namespaces, func(n target.Namespace) bool {
		return n.Name == v1alpha1.ObserverNamespace && !n.Terminating
	})
	switch {
	case !installed && w.stop != nil:
		w.stop()
		w.stop = nil
		return absent, false
	case !installed:
		return absent, false
	case w.stop == nil:
		w.startCaches(ctx, changed)
	}
	// What was listed once stands while the API server is away.
	for _, c := range []interface{ Status() (bool, error) }{w.daemonSets, w.services, w.finished} {
		switch listed, err := c.Status(); {
		case !listed && err != nil:
			return witness.Report{Failed: "the controller cannot list what it needs for the observer: " + err.Error()}, false
		case !listed:
			return witness.Report{}, false
		}
	}
	_, exists := w.daemonSets.Get(types.NamespacedName{Namespace: DaemonSet.Namespace, Name: DaemonSet.Name})
	return absent, exists
}

func (w *Witness) startCaches(ctx context.Context, changed func()) {
	clock, core := w.store.Clock(), corev1.SchemeGroupVersion
	onStatus := func(name types.NamespacedName) {
		if name.Name == "" {
			changed()
		}
	}
	w.daemonSets = cache.New(w.caches, cache.Options[struct{}]{
		Resource: appsv1.SchemeGroupVersion.WithResource("daemonsets"), Namespace: DaemonSet.Namespace, MetadataOnly: true, Clock: clock,
		Trim: func(obj runtime.Object) (struct{}, bool) {
			return struct{}{}, obj.(metav1.Object).GetDeletionTimestamp() == nil
		},
		Equal: func(_, _ struct{}) bool { return true }, OnChange: func(types.NamespacedName) { changed() },
	})
	w.services = cache.New(w.caches, cache.Options[addressed[types.NamespacedName]]{
		Resource: core.WithResource("services"), Trim: trimService, OnChange: onStatus, Clock: clock,
	})
	w.finished = cache.New(w.caches, cache.Options[addressed[target.Ref]]{
		Resource: core.WithResource("pods"), Trim: trimFinished, OnChange: onStatus, Clock: clock,
	})
	ctx, w.stop = context.WithCancel(ctx)
	go w.daemonSets.Run(ctx)
	go w.services.Run(ctx)
	go w.finished.Run(ctx)
}

func trimService(obj runtime.Object) (addressed[types.NamespacedName], bool) {
	service := obj.(*corev1.Service)
	kept := addressed[types.NamespacedName]{name: client.ObjectKeyFromObject(service)}
	for _, text := range service.Spec.ClusterIPs {
		kept.add(text)
	}
	return kept, len(kept.addresses) > 0
}

// trimFinished keeps the pods that the engine's view drops. A Job's may come and go between two looks.
func trimFinished(obj runtime.Object) (addressed[target.Ref], bool) {
	pod, finished := placement.NewFinished(obj.(*corev1.Pod))
	return addressed[target.Ref]{pod.Workload, pod.IPs}, finished
}

// add skips what is no address, such as a headless Service's "None".
func (a *addressed[Name]) add(text string) {
	if address, err := netip.ParseAddr(text); err == nil {
		a.addresses = append(a.addresses, address)
	}
}

func byAddress[Name any](objects *cache.Cache[addressed[Name]]) map[netip.Addr]Name {
	names := map[netip.Addr]Name{}
	for _, object := range objects.List() {
		for _, address := range object.addresses {
			names[address] = object.name
		}
	}
	return names
}

// look asks every node, since a connection that its caller closed lingers only on the caller's.
func (w *Witness) look(
	ctx context.Context, now time.Time, questions []witness.Question,
	services map[netip.Addr]types.NamespacedName, finished map[netip.Addr]target.Ref, changed func(),
) {
	defer changed()
	observers := slices.DeleteFunc(slices.Clone(w.store.Cluster().PodsIn(DaemonSet.Namespace)), func(pod *placement.Pod) bool {
		return pod.Workload() != DaemonSet || pod.Terminating || !pod.IPs[0].IsValid()
	})
	nodes := w.querier.queryAll(ctx, observers, sockets.NewQuery(questions, services))
	cluster := w.store.Cluster()
	view := sockets.NewView(sockets.Look{
		At: now, Nodes: nodes, Pods: cluster.Pods, Unknown: cluster.Unknown, Finished: finished, Services: services,
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.looking = false
	for _, q := range questions {
		if watch := w.watches[q.Namespace]; watch != nil {
			watch.Add(view, q)
		}
	}
}
