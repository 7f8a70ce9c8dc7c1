package ondemand

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// maxPorts is one namespace's share of the waker's ports. It is also the most that a slice can hold.
	maxPorts = 100
	// The waker rejoins a Service for the last of this many parts of idleAfter.
	rejoinParts = 3
)

// cover brings a namespace's slices in line with its verdicts. With silent, nothing speaks against
// a sleep, so the slices of what is idle go in. It reports whether all of those are as good as they can get.
// before is the last pass's cannotWake.
func (p *pass) cover(n *namespace, silent bool, before string) (covered bool, cannotWake string) {
	if !n.onRequest {
		return true, ""
	}
	all := p.servicesIn[n.name]
	slices.SortFunc(all, func(a, b *service) int { return cmp.Compare(a.Name, b.Name) })
	var fit, pending, leading, ports int
	var failure string
	for _, s := range all {
		// One that was at zero before the sleep does not come back with the wake.
		behind := slices.DeleteFunc(slices.Clone(n.workloads), func(w evaluate.OnDemandWorkload) bool {
			return w.Record == nil && !w.Running() || !slices.ContainsFunc(w.OnDemands, func(o *decide.OnDemand) bool { return o.OnRequest }) ||
				!target.Selects(s.selector, &w.Object.Object)
		})
		uncovered := func(what, why string) {
			p.problem(n, "Service/"+s.String(), "NotCovered", what+": "+why)
		}
		switch {
		case len(behind) == 0 && len(s.selector) > 0:
			continue
		case s.unfit != "":
			uncovered("a request to it wakes nothing", s.unfit)
			continue
		case ports+len(s.ports) > maxPorts:
			uncovered("a request to it wakes nothing", fmt.Sprintf("a namespace may have %d of the waker's ports", maxPorts))
			continue
		case s.partly != "":
			uncovered("not every request to it wakes it", s.partly)
		}
		fit, ports = fit+1, ports+len(s.ports)
		serviceConfig, wanted := p.serviceConfig(n, s, behind, silent)
		if !wanted || len(p.wakers) == 0 {
			continue
		}
		switch settled, why := p.place(s, serviceConfig); {
		case serviceConfig.State != wakerapi.Asleep:
		case !settled:
			pending++
		case why == "":
			leading++
		default:
			uncovered("a request to it wakes nothing", why)
			failure = cmp.Or(failure, why)
		}
	}
	hasPods := n.running || slices.ContainsFunc(n.workloads, func(w evaluate.OnDemandWorkload) bool { return w.Record != nil })
	switch {
	case !hasPods:
	case len(p.wakers) == 0:
		cannotWake = "no waker is ready in namespace " + v1alpha1.WakerNamespace
	case fit == 0:
		cannotWake = "it has no Service that the waker can stand in for: give wakeOn: [Deploy] to let it sleep all the same"
	case leading > 0:
	case pending > 0: // what is being tried again is no way back yet
		cannotWake = before
	default:
		cannotWake = failure
	}
	return pending == 0, cannotWake
}

// serviceConfig says whether a Service should lead to the waker, and what the waker should make of a request.
func (p *pass) serviceConfig(n *namespace, s *service, behind []evaluate.OnDemandWorkload, silent bool) (wakerapi.ServiceConfig, bool) {
	var idle, held, waiting, saved, closing bool
	for _, w := range behind {
		verdict := w.Verdict
		applies := verdict.OnDemand != nil && verdict.OnDemand.OnRequest
		idle = idle || applies && verdict.Idle && (silent || w.Record != nil)
		held = held || applies && verdict.Asleep && verdict.Override != nil
		waiting = waiting || !verdict.Asleep && !verdict.Idle
		saved = saved || w.Record != nil
		closing = closing || p.aboutToIdle(n, w)
	}
	existing := p.stateOf(s)
	serviceConfig := wakerapi.ServiceConfig{}
	switch {
	case idle:
		serviceConfig.State = wakerapi.Asleep
	case held:
		serviceConfig.State = wakerapi.Held
	case waiting && saved && existing != "":
		serviceConfig.State = wakerapi.Preparing
	case waiting && !p.serving.Has(s.NamespacedName) && existing != "":
		serviceConfig.State = wakerapi.Starting
	case closing && p.serving.Has(s.NamespacedName):
		serviceConfig.State = wakerapi.Awake
	default:
		return serviceConfig, false
	}
	for _, own := range n.onDemands {
		if !own.OnRequest {
			continue
		}
		idleAfter := p.evaluation.Config.IdleAfter(own)
		serviceConfig.IdleAfter, serviceConfig.Confirm = min(cmp.Or(serviceConfig.IdleAfter, idleAfter), idleAfter), serviceConfig.Confirm || own.Source.Confirm
		if ignore := own.Source.Ignore; ignore != nil {
			serviceConfig.Ignore.UserAgents, serviceConfig.Ignore.Paths = append(serviceConfig.Ignore.UserAgents, ignore.UserAgents...), append(serviceConfig.Ignore.Paths, ignore.Paths...)
		}
	}
	return serviceConfig, true
}

// aboutToIdle reports whether the waker should rejoin a workload's Services, to see whether they are still in use.
func (p *pass) aboutToIdle(n *namespace, w evaluate.OnDemandWorkload) bool {
	// Through the waker, a client could get past a NetworkPolicy. And what is needed is called by what needs it, which is no use of its own.
	if w.Verdict.Asleep || w.Verdict.NeededBy != nil || w.Verdict.Until.IsZero() || p.withPolicy == nil || p.withPolicy.Has(n.name) {
		return false
	}
	var lead time.Duration
	for _, own := range w.OnDemands {
		if own.Source.Activity != nil {
			return false
		}
		lead = max(lead, p.evaluation.Config.IdleAfter(own)/rejoinParts)
	}
	from := w.Verdict.Until.Add(-lead)
	p.lookAgainAt(from)
	return !p.now.Before(from) && p.evaluation.Config.Workload(&w.Object.Object, w.Verdict.Until).Idle
}
