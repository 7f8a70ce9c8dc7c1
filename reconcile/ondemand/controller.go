// Package ondemand gives sleeping Services a way back, and keeps the record of each namespace's use.
//
// It never touches a workload. It tells the evaluation which of the idle ones may go to
// sleep: those whose Services lead to a waker, and of which no use is left to record.
package ondemand

import (
	"context"
	"maps"
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// Controller writes the EndpointSlices that lead to the waker, and the Leases of use.
type Controller struct {
	Caches *cache.Factory
	Client client.Client
	Store  *state.Store
	// NamePods makes each endpoint name the waker's Pod. Cloud load balancers need that, and Istio's ambient mode fails on it.
	NamePods bool
	// Observer and Prometheus may be nil.
	Observer, Prometheus Witness

	services *cache.Cache[*service]
	slices   *cache.Cache[*wakerapi.Slice]
	// guarded has the namespace of each NetworkPolicy.
	guarded *cache.Cache[string]
	changed kube.Signal
	// stopMirrors is nil while they do not run.
	stopMirrors context.CancelFunc

	ports    allotter
	writes   *tasks[writeKey, error]
	probes   *tasks[probeKey, error]
	queries  *tasks[string, activity]
	attempts map[writeKey]*attempt
	polls    map[string]*poll
	// answers has the last probe of each waker that is not in its slice yet.
	answers map[probeKey]probeResult
}

// Start runs a pass after each evaluation and each change of a Service or a slice, until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("ondemand"))
	c.changed = kube.NewSignal()
	c.writes, c.probes = newTasks[writeKey, error](16, c.changed), newTasks[probeKey, error](256, c.changed)
	c.queries = newTasks[string, activity](8, c.changed)
	c.attempts, c.polls, c.answers = map[writeKey]*attempt{}, map[string]*poll{}, map[probeKey]probeResult{}
	var next time.Time
	for evaluations := c.Store.Subscribe(); ctx.Err() == nil; {
		c.await(ctx, evaluations, next)
		if latest := c.Store.Evaluation(); latest != nil && ctx.Err() == nil {
			c.followComponent(ctx)
			next = c.pass(ctx, latest)
		}
	}
	return nil
}

func (c *Controller) await(ctx context.Context, evaluations <-chan struct{}, next time.Time) {
	var due <-chan time.Time
	if !next.IsZero() {
		timer := c.Store.Clock().NewTimer(next.Sub(c.Store.Clock().Now()))
		defer timer.Stop()
		due = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-evaluations:
	case <-c.changed:
	case <-due:
	}
}

// followComponent runs the caches only while the component on-demand is there to grant the rights.
func (c *Controller) followComponent(ctx context.Context) {
	switch installed := c.Store.Inputs().HasWaker(); {
	case !installed && c.stopMirrors != nil:
		c.stopMirrors()
		c.stopMirrors = nil
		if slices.ContainsFunc(c.slices.List(), func(slice *wakerapi.Slice) bool { return slice.Ours != nil }) {
			go withdraw(ctx, c.Client)
		}
	case installed && c.stopMirrors == nil:
		raise, clock := func(types.NamespacedName) { c.changed.Raise() }, c.Store.Clock()
		c.services = cache.New(c.Caches, cache.Options[*service]{Resource: services, Trim: trimService, OnChange: raise, Clock: clock})
		c.slices = cache.New(c.Caches, cache.Options[*wakerapi.Slice]{
			Resource: wakerapi.Slices, Trim: wakerapi.TrimSlice, Equal: sameToUs, OnChange: raise, Clock: clock,
		})
		c.guarded = cache.New(c.Caches, cache.Options[string]{
			Resource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), MetadataOnly: true, OnChange: raise, Clock: clock,
			Trim: func(obj runtime.Object) (string, bool) { return obj.(metav1.Object).GetNamespace(), true },
		})
		ctx, c.stopMirrors = context.WithCancel(ctx)
		go c.services.Run(ctx)
		go c.slices.Run(ctx)
		go c.guarded.Run(ctx)
	}
}

// sameToUs spares a pass for each pod of the cluster that comes or goes: of a Service's own slices, only having a ready endpoint matters.
func sameToUs(a, b *wakerapi.Slice) bool {
	return a.Ours == nil && b.Ours == nil && a.Service == b.Service && a.Service != wakerapi.WakerService &&
		(len(a.Ready()) > 0) == (len(b.Ready()) > 0)
}

// pass is one look at all on-demand namespaces. It starts what must be done, waits for none of it, and reports.
type pass struct {
	*Controller
	ctx        context.Context
	evaluation *evaluate.Evaluation
	now        time.Time
	// next is when to look again at the latest.
	next time.Time

	cluster
	// kept are our slices that stay, and touched the writes and probes that still matter.
	kept    sets.Set[types.NamespacedName]
	touched sets.Set[writeKey]
	probed  sets.Set[probeKey]

	report evaluate.Wakers
	doubts map[string]state.StayAwakeReasons
}

func (c *Controller) pass(ctx context.Context, latest *evaluate.Evaluation) (next time.Time) {
	p := &pass{
		Controller: c, ctx: ctx, evaluation: latest, now: c.Store.Clock().Now().Round(0), doubts: map[string]state.StayAwakeReasons{},
		kept: sets.New[types.NamespacedName](), touched: sets.New[writeKey](), probed: sets.New[probeKey](),
	}
	namespaces := latest.OnDemand()
	switch doubt, waiting := c.blind(); {
	case waiting:
		c.Store.SetWakers(&evaluate.Wakers{Problems: c.Store.Wakers().Problems})
		return time.Time{}
	case doubt != state.StayAwakeReasons{}:
		for name, workloads := range namespaces {
			p.conclude(newNamespace(name, workloads), doubt)
		}
	default:
		p.look(namespaces)
	}

	c.Store.Inputs().SetStayAwakeReasons(p.doubts)
	c.Store.SetWakers(&p.report)
	return p.next
}

// blind says why the controller can do nothing for any namespace, or that its first lists have not ended.
func (c *Controller) blind() (doubt state.StayAwakeReasons, waiting bool) {
	if c.stopMirrors == nil {
		return state.StayAwakeReasons{Unknown: state.NoWaker, CannotWake: state.NoWaker}, false
	}
	for _, m := range []interface{ Status() (bool, error) }{c.Store.Inputs().Leases(), c.services, c.slices} {
		switch listed, err := m.Status(); {
		case apierrors.IsForbidden(err):
			why := "the controller lacks a right of the component on-demand: " + err.Error()
			return state.StayAwakeReasons{Unknown: why, CannotWake: why}, false
		case err != nil || !listed: // an API server that is away for a moment is no reason to wake everything
			waiting = true
		}
	}
	return state.StayAwakeReasons{}, waiting
}

func (p *pass) look(namespaces map[string][]evaluate.OnDemandWorkload) {
	p.collect()
	p.readCluster()
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		p.tend(newNamespace(name, namespaces[name]))
	}
	// While some workloads are unknown, what looks left over may be their way back.
	if p.evaluation.SeesAll() {
		p.tidy(namespaces)
	}
	maps.DeleteFunc(p.attempts, func(key writeKey, _ *attempt) bool { return !p.touched.Has(key) })
	maps.DeleteFunc(p.answers, func(key probeKey, _ probeResult) bool { return !p.probed.Has(key) })
	maps.DeleteFunc(p.polls, func(name string, _ *poll) bool { return namespaces[name] == nil })
}

func (p *pass) tend(n *namespace) {
	stored, _ := p.Store.Inputs().Leases().Get(types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: n.name})
	before, err := readRecord(stored)
	if err != nil {
		p.conclude(n, state.StayAwakeReasons{Unknown: err.Error(), CannotWake: err.Error()})
		return
	}
	record := before
	p.noteDeploys(n, &record, stored == nil)
	silent, unknown := p.askActivity(n, &record)
	// Idle, as the evaluation says, holds only if it knew the last use.
	current := record.Last.Equal(p.evaluation.Config.Inputs.Use[n.name].Last)
	covered, cannotWake := p.cover(n, silent && current, p.evaluation.Config.Inputs.Use[n.name].CannotWake)
	record.Unknown, record.CannotWake = unknown, cannotWake
	doubt := state.StayAwakeReasons{Unknown: unknown, CannotWake: cannotWake}
	if stored == nil || !record.Equal(before) {
		if err := p.write(record.Lease(n.name, stored)); err != nil {
			doubt.Unknown = "its Lease cannot be written: " + err.Error()
		}
	}
	p.conclude(n, doubt)
	if stored == nil || !current || !silent || !covered || doubt != (state.StayAwakeReasons{}) {
		return
	}
	for _, w := range n.workloads {
		if w.Verdict.Idle {
			if p.report.Cleared == nil {
				p.report.Cleared = sets.New[target.Ref]()
			}
			p.report.Cleared.Insert(w.Ref)
		}
	}
}

// conclude reports a namespace's doubts, to the evaluator and in status.
func (p *pass) conclude(n *namespace, doubt state.StayAwakeReasons) {
	p.doubts[n.name] = doubt
	switch {
	case doubt.CannotWake != "" && n.onRequest:
		p.problem(n, "Namespace/"+n.name, "NoWaker", "does not sleep for being idle, since no request could wake it: "+doubt.CannotWake)
	case doubt.Unknown != "":
		p.problem(n, "Namespace/"+n.name, "UseUnknown", "does not fall asleep for being idle, since its use is unknown: "+doubt.Unknown)
	}
}

func (p *pass) problem(n *namespace, object, reason, message string) {
	if p.report.Problems == nil {
		p.report.Problems = map[string][]v1alpha1.Problem{}
	}
	for _, own := range n.onDemands {
		name := own.Schedule.Name
		p.report.Problems[name] = append(p.report.Problems[name], v1alpha1.Problem{Object: object, Reason: reason, Message: message, Warning: true})
	}
}

// tidy deletes the slices that no Service needs, and the Leases of namespaces that are not on demand.
func (p *pass) tidy(namespaces map[string][]evaluate.OnDemandWorkload) {
	for name, slice := range p.ours {
		if !p.kept.Has(name) {
			p.remove(slice.Ours)
		}
	}
	for _, lease := range p.Store.Inputs().Leases().List() {
		if _, err := wakerapi.ReadRecord(lease); err == nil && lease.Name != wakerapi.PortsLease && namespaces[lease.Name] == nil {
			p.remove(lease)
		}
	}
}

func (p *pass) lookAgainAt(t time.Time) {
	if t.After(p.now) {
		p.next = window.Soonest(p.next, t)
	}
}
