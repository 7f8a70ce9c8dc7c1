package ondemand

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// maxSkew is how far a waker's clock may be ahead of ours.
const maxSkew = time.Minute

// namespace is the unit of use.
type namespace struct {
	name      string
	workloads []evaluate.OnDemandWorkload
	// onDemands are those of all its workloads, by the name of their schedule.
	onDemands []*decide.OnDemand
	onRequest bool
	// asleep is true once any of it has gone to sleep for being idle, and running while any of it runs.
	asleep, running bool

	// stored is its Lease, if it has one. That holds before, and should hold record.
	stored         *coordinationv1.Lease
	before, record wakerapi.Record

	services []*service
	// sleepers are its pods that sleep with it, and closing its running workloads that are idle or in the closing period.
	sleepers []*placement.Pod
	closing  sets.Set[target.Ref]
	// cannotWake is known before any slice is tried.
	cannotWake string
	// watched is nil unless witnesses have a say now, and silent is true if nothing speaks against a sleep.
	watched *watched
	silent  bool
	// outdated is true if its verdicts are from before its last use.
	outdated bool
}

func newNamespace(name string, workloads []evaluate.OnDemandWorkload) *namespace {
	n := &namespace{name: name, workloads: workloads}
	slices.SortFunc(workloads, func(a, b evaluate.OnDemandWorkload) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Kind, b.Kind.Kind))
	})
	for _, w := range workloads {
		n.asleep, n.running = n.asleep || w.Record != nil && w.Verdict.Asleep && w.Verdict.Idle, n.running || w.Running()
		for _, own := range w.OnDemands {
			if !slices.Contains(n.onDemands, own) {
				n.onDemands, n.onRequest = append(n.onDemands, own), n.onRequest || own.OnRequest
			}
		}
	}
	slices.SortFunc(n.onDemands, func(a, b *decide.OnDemand) int { return cmp.Compare(a.Schedule.Name, b.Schedule.Name) })
	return n
}

func (p *pass) readUse(n *namespace) (err error) {
	n.stored, _ = p.Store.Inputs().Leases().Get(types.NamespacedName{Namespace: v1alpha1.WakerNamespace, Name: n.name})
	if n.stored != nil {
		n.before, err = wakerapi.ReadRecord(n.stored)
	}
	n.record = n.before
	p.noteDeploys(n)
	return err
}

// noteDeploys adds to a record the use that the workloads and the schedules themselves show.
// All of it follows from what is stored, so a deploy counts even if no controller was there to see it.
func (p *pass) noteDeploys(n *namespace) {
	record, first := &n.record, n.stored == nil
	if record.Last.After(p.now.Add(maxSkew)) {
		record.Last = p.now.UTC().Truncate(time.Microsecond)
	}
	// A creation's time is cut to the second, and comes from another clock.
	created := func(t time.Time, by string) {
		if t.After(record.Last) && !t.After(p.now) {
			record.Renew(p.now, by)
		}
	}
	var sums []string
	grown := false
	for _, w := range n.workloads {
		sum := fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, w.Ref, w.Template)))
		sums = append(sums, sum)
		if _, known := slices.BinarySearch(record.Deployed, sum); known {
			continue
		}
		grown = true
		for _, own := range w.OnDemands {
			// With no record to compare with, only what is recent, and newer than its schedule, was deployed.
			recent := w.Created.After(own.Schedule.Source.CreationTimestamp.Time) && p.now.Sub(w.Created) < p.evaluation.Config.IdleAfter(own)
			if own.OnDeploy && (!first || recent) {
				record.Renew(p.now, "a deploy of "+w.Kind.Kind+" "+w.Name)
			} else if own.Always && !first {
				created(w.Created, "the new "+w.Kind.Kind+" "+w.Name)
			}
		}
	}
	if grown { // a workload that is gone is no use, and no reason for a write
		slices.Sort(sums)
		record.Deployed = sums
	}
	for _, own := range n.onDemands {
		switch {
		case !own.Always:
		case !first && !record.Last.IsZero():
			created(own.Schedule.Source.CreationTimestamp.Time, "the new schedule "+own.Schedule.Name)
		case n.running && !n.asleep: // a Lease that was lost wakes nothing
			record.Renew(p.now, "the new schedule "+own.Schedule.Name)
		}
	}
}
