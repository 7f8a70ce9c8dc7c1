package ondemand

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
)

const (
	// What witnesses see is written this often in each idleAfter at most.
	writesPerIdle = 4
	// A use within this part of idleAfter after the one on record is not worth a write of its own.
	slackParts = 10
)

// Witness sees use that does not pass the waker.
type Witness interface {
	// Ask gets the questions about all namespaces that it should watch, and may forget any other. It answers at once
	// with what it knows, by namespace. It does slow work beside that, until ctx ends, and calls changed when it knows more.
	Ask(ctx context.Context, now time.Time, questions []witness.Question, changed func()) map[string]witness.Report
}

// watched is a namespace that runs while onDemand applies to it, and that is not on a plain timer.
type watched struct {
	witness.Question
	// byTraffic is true if requests are use, and so the observer has a say.
	byTraffic bool
	// services are those in front of what runs.
	services             []*service
	observer, prometheus *witness.Report
}

// gather finds all that the witnesses are asked about, and that a namespace's slices depend on.
func (p *pass) gather(n *namespace) {
	n.closing = sets.New[target.Ref]()
	for _, w := range n.workloads {
		if w.Running() && p.isClosing(w) {
			n.closing.Insert(w.Ref)
		}
	}
	n.sleepers = p.evaluation.SleepingPods(p.network.Cluster.PodsIn(n.name), n.workloads, n.closing)
	if n.onRequest {
		n.services = p.findServices(n)
	}
	n.cannotWake, n.watched = p.cannotWake(n), p.question(n)
}

// isClosing reports whether a workload is idle, or will be within the closing period.
func (p *pass) isClosing(w evaluate.OnDemandWorkload) bool {
	v := w.Verdict
	// What is needed is called by what needs it, which is no use of its own.
	if v.Idle || v.Asleep || v.NeededBy != nil || v.Until.IsZero() {
		return v.Idle
	}
	var idleAfter time.Duration
	for _, own := range w.OnDemands {
		idleAfter = max(idleAfter, p.evaluation.Config.IdleAfter(own))
	}
	return p.passed(v.Until.Add(-witness.Closing(idleAfter))) && p.evaluation.Config.Workload(&w.Object.Object, v.Until).Idle
}

// question is about the workloads that are next to sleep. It is nil if no witness has a say.
func (p *pass) question(n *namespace) *watched {
	running := slices.DeleteFunc(slices.Clone(n.workloads), func(w evaluate.OnDemandWorkload) bool {
		applies := w.Verdict.OnDemand != nil && w.Verdict.Override == nil && w.Verdict.NeededBy == nil
		// A sleep that has begun goes on. A proxy would count the monitors that the waker answers.
		return !w.Running() || !applies && !n.closing.Has(w.Ref) || n.asleep && p.cleared.Has(w.Ref)
	})
	q := &watched{Question: witness.Question{
		Namespace: n.name, Sleepers: n.sleepers, Use: n.record.Use, PrometheusURL: p.evaluation.Config.Limits.PrometheusURL,
	}}
	if slices.ContainsFunc(running, func(w evaluate.OnDemandWorkload) bool { return w.Verdict.Idle }) {
		running = slices.DeleteFunc(running, func(w evaluate.OnDemandWorkload) bool { return !w.Verdict.Idle })
		q.IdleAt = cmp.Or(p.idleAt[n.name], p.now)
		p.idle[n.name] = q.IdleAt
	}
	refs := sets.New[target.Ref]()
	for _, w := range running {
		refs.Insert(w.Ref)
		for _, own := range w.OnDemands {
			q.IdleAfter = max(q.IdleAfter, p.evaluation.Config.IdleAfter(own))
			q.byTraffic = q.byTraffic || own.OnRequest && (own.Source.Activity == nil || own.AsksPrometheus())
			if own.AsksPrometheus() && !slices.Contains(q.Activities, own.Source.Activity) {
				q.Activities = append(q.Activities, own.Source.Activity)
			}
		}
	}
	if !q.byTraffic && len(q.Activities) == 0 {
		return nil
	}
	for _, s := range n.services {
		if slices.ContainsFunc(s.behind, func(w evaluate.OnDemandWorkload) bool { return refs.Has(w.Ref) }) {
			q.services, q.Services = append(q.services, s), append(q.Services, p.witnessed(s))
		}
	}
	return q
}

func (p *pass) witnessed(s *service) witness.Service {
	found := witness.Service{Name: s.Name, Uncovered: s.uncovered != "", NoRejoin: cmp.Or(s.path.NoRejoin, s.noRejoin) != ""}
	found.Pods = slices.DeleteFunc(p.network.Pods(s.Service), func(pod *placement.Pod) bool {
		return !pod.Ready || s.portless.HasAny(pod.IPs[0].String(), pod.IPs[1].String())
	})
	for _, port := range s.Ports {
		if number := s.backend.Target(port).First; number != 0 {
			found.Ports = append(found.Ports, number)
		}
	}
	return found
}

func (p *pass) askWitnesses(namespaces []*namespace) {
	ask := func(w Witness, hasSay func(*watched) bool, keep func(*watched, *witness.Report)) {
		if w == nil {
			return
		}
		var questions []witness.Question
		asked := slices.DeleteFunc(slices.Clone(namespaces), func(n *namespace) bool { return n.watched == nil || !hasSay(n.watched) })
		for _, n := range asked {
			questions = append(questions, n.watched.Question)
		}
		reports := w.Ask(p.ctx, p.now, questions, p.changed.Raise)
		for _, n := range asked {
			keep(n.watched, new(reports[n.name]))
		}
	}
	ask(p.Observer, func(q *watched) bool { return q.byTraffic }, func(q *watched, r *witness.Report) { q.observer = r })
	ask(p.Prometheus, func(q *watched) bool { return len(q.Activities) > 0 }, func(q *watched, r *witness.Report) { q.prometheus = r })
}

// rejoins reports whether the waker should be one of a Service's endpoints, to see whether that is still in use.
func (p *pass) rejoins(n *namespace, s *service) bool {
	if n.watched == nil || len(n.watched.Activities) > 0 || n.outdated {
		return false
	}
	return n.cannotWake == "" && s.path.NoRejoin == "" && len(s.ready) > 0 &&
		slices.ContainsFunc(s.behind, func(w evaluate.OnDemandWorkload) bool { return n.closing.Has(w.Ref) })
}

// weighWitnesses renews a namespace's record with what they have seen.
func (p *pass) weighWitnesses(n *namespace) witness.Finding {
	q := n.watched
	if q == nil {
		return witness.Finding{Silent: true}
	}
	c := witness.Case{IdleAfter: q.IdleAfter, IdleAt: q.IdleAt, Observer: q.observer, Prometheus: q.prometheus}
	for _, activity := range q.Activities {
		c.Query = c.Query || activity.Query != ""
	}
	for _, s := range q.services {
		if !q.byTraffic || len(s.ready) == 0 && p.passed(s.servedAt.Add(witness.Closing(q.IdleAfter))) {
			continue
		}
		coverage := witness.Coverage{
			Name: s.Name, NoRejoin: cmp.Or(s.path.NoRejoin, s.noRejoin), RejoinedAt: s.leadingAt, Uncovered: s.uncovered != "",
		}
		if len(q.Activities) > 0 {
			coverage.NoRejoin = "onDemand has an activity"
		}
		c.Services = append(c.Services, coverage)
	}
	if q.observer != nil {
		n.record.Calls = n.record.Calls.With(q.observer.Calls, p.now)
	}
	finding := c.Decide(p.now)
	p.lookAgainAt(finding.Next)
	if used, last := finding.Used, n.record.Last; used.At.Sub(last) >= q.IdleAfter/slackParts {
		if p.passed(last.Add(q.IdleAfter / writesPerIdle)) {
			n.record.RenewFrom(used.At, used.By, used.Caller)
		} else {
			finding.Silent = false
		}
	}
	return finding
}
