package ondemand

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// A slice leads to the waker for a tenth of idleAfter before the pods go, within these limits, so that every proxy has it by then.
	minLead, maxLead = 2 * time.Second, 10 * time.Second
	// balancerLead is how long a cloud load balancer has to register and check a target, before the one that it has goes.
	balancerLead = 90 * time.Second
	// settleTime is how long after a sleep was undone its pods may still be taken away.
	settleTime = 5 * time.Second
	// maxSleepers keeps a slice small. Calls from further pods count as use.
	maxSleepers = 1000
	// addressKept is how long the address of a pod that has finished is taken to be no other's.
	addressKept = 20 * time.Second
)

// since returns when a condition began to hold, or zero if it does not.
func (p *pass) since(began time.Time, holds bool) time.Time {
	if !holds {
		return time.Time{}
	}
	return cmp.Or(began, p.now)
}

// passed reports whether a time has come, and asks for a pass at it if not.
func (p *pass) passed(t time.Time) bool {
	p.lookAgainAt(t)
	return !t.After(p.now)
}

func hasRecord(w evaluate.OnDemandWorkload) bool { return w.Record != nil }

func isCronJob(w evaluate.OnDemandWorkload) bool { return w.Kind == sleeprule.CronJob }

func hasNoReadyPod(w evaluate.OnDemandWorkload) bool {
	return w.Rule.ReadyPods != "" && w.Pods.Ready == 0
}

// follow brings a Service's history up to date.
func (p *pass) follow(s *service) {
	saved := slices.ContainsFunc(s.behind, hasRecord)
	cleared := slices.ContainsFunc(s.behind, func(w evaluate.OnDemandWorkload) bool { return p.cleared.Has(w.Ref) })
	if cleared && !saved || saved && !s.going {
		s.ending = s.ready
	}
	s.going, s.ending = saved || cleared, s.ending.Intersection(s.ready)
	if s.going || len(s.ending) == 0 {
		s.trustAt = time.Time{}
	} else if s.trustAt = cmp.Or(s.trustAt, p.now.Add(settleTime)); p.passed(s.trustAt) {
		if p.Store.Resizes() == 0 {
			s.ending = nil
		} else { // the sleep's write may be one of them
			p.lookAgainAt(p.now.Add(time.Second))
		}
	}
	// No pass is made while nothing changes, so it has served until this one.
	if len(s.ready) > 0 || !s.servingAt.IsZero() {
		s.servedAt = p.now
	}
	// A worker that has only its port for metrics may be ready first. A port that no pod has is not waited for.
	s.partlyUp = s.lacksPort && slices.ContainsFunc(s.behind, hasNoReadyPod) &&
		!s.wakingAt.IsZero() && !p.passed(s.wakingAt.Add(decide.DefaultStepTimeout))
	s.servingAt = p.since(s.servingAt, len(s.ready) > len(s.ending) && !s.partlyUp)
	s.leadingAt = p.since(s.leadingAt, slices.ContainsFunc(s.live, func(slice *wakerapi.Slice) bool { return len(slice.Ready()) > 0 }))
}

// cannotWake says why some request to the namespace would wake nothing, even with every slice in place.
func (p *pass) cannotWake(n *namespace) string {
	if !n.onRequest || !n.running && !slices.ContainsFunc(n.workloads, hasRecord) {
		return ""
	}
	if len(p.wakers) == 0 {
		return "no waker is ready in namespace " + v1alpha1.WakerNamespace
	}
	for _, s := range n.services {
		// What is needed is awake whenever its callers are.
		needed := !slices.ContainsFunc(s.behind, func(w evaluate.OnDemandWorkload) bool { return w.Verdict.NeededBy == nil })
		if s.path.NoWake != "" && !needed {
			return "for Service " + s.Name + ", " + s.path.NoWake
		}
	}
	if !slices.ContainsFunc(n.services, func(s *service) bool { return s.uncovered == "" }) {
		return "it has no Service that the waker can stand in for: give wakeOn: [Deploy] to let it sleep all the same"
	}
	return ""
}

// cover brings a namespace's slices in line with its verdicts. It reports whether those of what is idle
// are as good as they can get, and why none leads to a waker. before is the last pass's cannotWake.
func (p *pass) cover(n *namespace, before string) (covered bool, failure string) {
	var pending, leading int
	covered = true
	for _, s := range n.services {
		warn := func(what, why string) { p.problem(n, "Service/"+s.String(), "NotCovered", what+": "+why) }
		if s.uncovered != "" {
			warn("a request to it wakes nothing", s.uncovered)
			continue
		}
		if s.Partly != "" {
			warn("not every request to it wakes it", s.Partly)
		}
		config := p.serviceConfig(n, s)
		if config.Draining || len(p.wakers) == 0 {
			for _, slice := range s.live {
				p.drain(slice, config, len(s.ready) > 0)
			}
			continue
		}
		settled, why := p.place(s, config)
		if config.State == wakerapi.Awake && settled && why != s.noRejoin {
			s.noRejoin = why
			p.changed.Raise() // the witnesses were weighed without it
		}
		switch asleep := config.State == wakerapi.Asleep; {
		case !asleep && config.State != wakerapi.Awake:
		case !settled:
			pending, covered = pending+1, covered && !asleep
		case why == "" || why == unreached:
			leading, covered = leading+1, covered && (!asleep || p.handedOver(s, config.IdleAfter))
		default:
			warn("a request to it wakes nothing", why)
			failure = cmp.Or(failure, why)
		}
	}
	switch {
	case leading > 0:
		return covered, ""
	case pending > 0: // what is being tried again is no way back yet
		return covered, before
	}
	return covered, failure
}

// handedOver reports whether a Service has led to the waker for long enough that its pods can go.
func (p *pass) handedOver(s *service, idleAfter time.Duration) bool {
	lead := min(max(idleAfter/10, minLead), maxLead)
	if s.path.ToPods {
		lead = balancerLead
	}
	return len(s.ready) == 0 || !s.leadingAt.IsZero() && p.passed(s.leadingAt.Add(lead))
}

// state says what the waker should make of a request to a Service. It is empty if the Service should not lead there.
func (p *pass) state(n *namespace, s *service) wakerapi.State {
	var idle, held, wanted bool
	for _, w := range s.behind {
		verdict := w.Verdict
		applies := verdict.OnDemand != nil && verdict.OnDemand.OnRequest
		idle = idle || applies && verdict.Idle && (n.silent || w.Record != nil)
		held = held || applies && verdict.Asleep && verdict.Override != nil
		wanted = wanted || !verdict.Asleep || verdict.Idle
	}
	waking := wanted && len(s.live) > 0
	switch {
	case idle:
		return wakerapi.Asleep
	case held:
		return wakerapi.Held
	case waking && len(s.ending) > 0 && s.servingAt.IsZero() && s.live[0].ServiceConfig.State == wakerapi.Asleep:
		return wakerapi.Asleep // in which the waker does not hurry to a pod that may be about to end
	case waking && slices.ContainsFunc(s.behind, hasRecord):
		return wakerapi.Preparing
	case waking && s.servingAt.IsZero():
		return wakerapi.Starting
	case waking && s.path.ToPods && !s.leadingAt.IsZero() && !p.passed(s.servingAt.Add(balancerLead)):
		return wakerapi.Starting
	case p.rejoins(n, s):
		return wakerapi.Awake
	}
	return ""
}

// serviceConfig is all that the waker is told of a Service.
func (p *pass) serviceConfig(n *namespace, s *service) wakerapi.ServiceConfig {
	config := wakerapi.ServiceConfig{State: p.state(n, s), Redirect: s.path.Redirect}
	var finished []netip.Addr
	if config.State == wakerapi.Awake && slices.ContainsFunc(n.workloads, isCronJob) {
		config.Jobs, finished = true, p.justFinished[n.name]
	}
	config.Sleepers = n.sleeperAddresses(finished)
	if s.noRejoin == unreached && config.State != wakerapi.Awake { // something that cannot be read from here guards the pods
		config.Redirect = nil
		for _, port := range s.Ports {
			config.Redirect = append(config.Redirect, port.Name)
		}
	}
	waking := config.State == wakerapi.Preparing || config.State == wakerapi.Starting
	s.wakingAt = p.since(s.wakingAt, waking && (len(s.ready) == 0 || s.partlyUp))
	if !s.wakingAt.IsZero() {
		config.Late = s.live[0].ServiceConfig.Late || p.passed(s.wakingAt.Add(decide.DefaultStepTimeout)) ||
			slices.ContainsFunc(s.behind, func(w evaluate.OnDemandWorkload) bool { return p.evaluation.WakeIsLate(w.Object) })
	}
	config.Draining = config.State == ""
	for _, own := range n.onDemands {
		if !own.OnRequest {
			continue
		}
		idleAfter := p.evaluation.Config.IdleAfter(own)
		config.IdleAfter, config.Confirm = min(cmp.Or(config.IdleAfter, idleAfter), idleAfter), config.Confirm || own.Source.Confirm
		if ignore := own.Source.Ignore; ignore != nil {
			config.Ignore.UserAgents = append(config.Ignore.UserAgents, ignore.UserAgents...)
			config.Ignore.Paths = append(config.Ignore.Paths, ignore.Paths...)
			config.Ignore.SilentConnections = config.Ignore.SilentConnections || ignore.SilentConnections
		}
	}
	return config
}

func (n *namespace) sleeperAddresses(finished []netip.Addr) (addresses []string) {
	ips := slices.Clone(finished[:min(len(finished), maxSleepers)])
	for _, pod := range n.sleepers[:min(len(n.sleepers), maxSleepers)] {
		ips = append(ips, pod.IPs[:]...)
	}
	for _, ip := range ips {
		if ip.IsValid() {
			addresses = append(addresses, ip.String())
		}
	}
	slices.Sort(addresses)
	return addresses
}
