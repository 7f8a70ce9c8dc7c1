// Package ondemand gives sleeping Services a way back, and keeps the record of each namespace's use.
//
// It never touches a workload. It tells the evaluation which of the idle ones may go to
// sleep: those whose Services lead to a waker, and of which a witness that could see saw no use.
package ondemand

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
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
	// NamePods lets an endpoint name the waker's Pod, as cloud load balancers need.
	NamePods bool
	// Observer and Prometheus may be nil.
	Observer, Prometheus Witness

	// watches is nil while the component is not installed.
	watches *watches
	changed kube.Signal

	ports      allotter
	writes     *tasks[writeKey, error]
	probes     *tasks[probeKey, error]
	busyProbes *tasks[types.UID, bool]
	attempts   map[writeKey]*attempt
	// answers has the last probe of each waker that is not in its slice yet.
	answers map[probeKey]probeResult
	// histories go by a Service's UID, drains by a slice's, and idleAt by namespace.
	histories map[types.UID]*history
	drains    map[types.UID]*draining
	idleAt    map[string]time.Time
}

// Start runs a pass after each evaluation and each change of what it watches, until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("ondemand"))
	c.changed = kube.NewSignal()
	c.writes, c.probes = newTasks[writeKey, error](16, c.changed), newTasks[probeKey, error](256, c.changed)
	c.busyProbes = newTasks[types.UID, bool](64, c.changed)
	c.attempts, c.answers = map[writeKey]*attempt{}, map[probeKey]probeResult{}
	go c.followPods(ctx)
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

// followPods asks for a pass when pods have changed, at most once a second.
func (c *Controller) followPods(ctx context.Context) {
	for changes := c.Store.SubscribeToCluster(); ctx.Err() == nil; backoff.Sleep(ctx, clock.RealClock{}, time.Second) {
		select {
		case <-ctx.Done():
		case <-changes:
			if latest := c.Store.Evaluation(); latest != nil && latest.Config.HasOnDemand() {
				c.changed.Raise()
			}
		}
	}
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
	case !installed && c.watches != nil:
		c.watches.stop()
		if slices.ContainsFunc(c.watches.slices.List(), func(slice *wakerapi.Slice) bool { return slice.Ours != nil }) {
			go withdraw(ctx, c.Client)
		}
		c.watches = nil
	case installed && c.watches == nil:
		c.watches = newWatches(ctx, c)
	}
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

	// seen, draining and idle replace the controller's histories, drains and idleAt.
	seen     map[types.UID]*history
	draining map[types.UID]*draining
	idle     map[string]time.Time
	// cleared is what the last pass let sleep.
	cleared sets.Set[target.Ref]

	report evaluate.Wakers
	doubts map[string]state.StayAwakeReasons
}

func (c *Controller) newPass(ctx context.Context, latest *evaluate.Evaluation) *pass {
	return &pass{
		Controller: c, ctx: ctx, evaluation: latest, now: c.Store.Clock().Now().Round(0), doubts: map[string]state.StayAwakeReasons{},
		kept: sets.New[types.NamespacedName](), touched: sets.New[writeKey](), probed: sets.New[probeKey](),
		seen: map[types.UID]*history{}, draining: map[types.UID]*draining{}, idle: map[string]time.Time{}, cleared: c.Store.Wakers().Cleared,
	}
}

func (c *Controller) pass(ctx context.Context, latest *evaluate.Evaluation) (next time.Time) {
	p, namespaces := c.newPass(ctx, latest), latest.OnDemand()
	switch doubt, waiting := c.blind(); {
	case waiting || doubt == state.StayAwakeReasons{} && !p.read(namespaces):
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
	if c.watches == nil {
		return state.StayAwakeReasons{Unknown: state.NoWaker, CannotWake: state.NoWaker}, false
	}
	for _, m := range []status{c.Store.Inputs().Leases(), c.watches.services, c.watches.slices} {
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

// read reports whether all that a look needs has been listed.
func (p *pass) read(namespaces map[string][]evaluate.OnDemandWorkload) bool {
	p.watches.onDemand.Store(new(sets.KeySet(namespaces)))
	p.readCluster()
	return len(namespaces) == 0 || p.readNetwork()
}

func (p *pass) look(namespaces map[string][]evaluate.OnDemandWorkload) {
	p.collect()
	var readable []*namespace
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		n := newNamespace(name, namespaces[name])
		if err := p.readUse(n); err != nil {
			p.conclude(n, state.StayAwakeReasons{Unknown: err.Error(), CannotWake: err.Error()})
			continue
		}
		p.gather(n)
		readable = append(readable, n)
	}
	p.ports.reserve(readable)
	p.askWitnesses(readable)
	for _, n := range readable {
		p.tend(n)
	}
	// While some workloads are unknown, what looks left over may be their way back.
	if p.evaluation.SeesAll() {
		p.tidy(namespaces)
	}
	maps.DeleteFunc(p.attempts, func(key writeKey, _ *attempt) bool { return !p.touched.Has(key) })
	maps.DeleteFunc(p.answers, func(key probeKey, _ probeResult) bool { return !p.probed.Has(key) })
	p.histories, p.drains, p.idleAt = p.seen, p.draining, p.idle
}

func (p *pass) tend(n *namespace) {
	known := p.evaluation.Config.Inputs.Use[n.name]
	finding := p.weighWitnesses(n)
	if p.unlisted != "" && n.onRequest {
		finding.Silent, finding.Unknown = false, p.unlisted
	}
	// Idle, as the evaluation says, holds only if it knew the last use.
	n.outdated = !n.record.Last.Equal(known.Last)
	n.silent = finding.Silent && !n.outdated && n.cannotWake == ""
	covered, failure := p.cover(n, known.CannotWake)
	doubt := state.StayAwakeReasons{Unknown: finding.Unknown, CannotWake: cmp.Or(n.cannotWake, failure)}
	if finding.Pending { // the doubt on record stands until there is an answer
		doubt.Unknown = cmp.Or(doubt.Unknown, n.before.Unknown)
	}
	n.record.Unknown, n.record.CannotWake = doubt.Unknown, doubt.CannotWake
	if n.stored == nil || !n.record.Equal(n.before) {
		if err := p.write(n.record.Lease(n.name, n.stored)); err != nil {
			doubt.Unknown = "its Lease cannot be written: " + err.Error()
		}
	}
	p.conclude(n, doubt)
	if n.stored == nil || !n.silent || !covered || doubt != (state.StayAwakeReasons{}) {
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
	problem := v1alpha1.Problem{Object: object, Reason: reason, Message: message, Warning: true}
	for _, own := range n.onDemands {
		name := own.Schedule.Name
		p.report.Problems[name] = append(p.report.Problems[name], problem)
	}
}

// tidy drains the slices that no Service needs, and deletes the Leases of namespaces that are not on demand.
func (p *pass) tidy(namespaces map[string][]evaluate.OnDemandWorkload) {
	for name, slice := range p.ours {
		if !p.kept.Has(name) {
			p.drain(slice, slice.ServiceConfig, false)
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
