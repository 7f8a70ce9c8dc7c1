package nodepool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// withNodes describes the pool to the placement package.
func (p *Pool) withNodes(nodes []Node) placement.Pool {
	return placement.Pool{Nodes: nodes, Machines: p.Nodes, PicksNodes: p.PicksNodes, NodeByNode: p.NodeByNode, ZonesAtRandom: p.ZonesAtRandom}
}

// lastRead returns a pool as its provider last gave it, with the nodes that it has now. It costs no request.
func (s *shared) lastRead(k key, nodes []Node) (*Pool, placement.Pool) {
	pool := &Pool{}
	if read, ok := s.reads.Load(k); ok {
		pool = read.(*Pool)
	}
	nodes, _ = pool.split(nodes)
	shape := pool.withNodes(nodes)
	shape.Machines = int32(len(nodes))
	return pool, shape
}

// readDryRuns reads the pools that a dry run selects, since no worker does.
func (s *shared) readDryRuns(ctx context.Context, name v1alpha1.Provider, provider Provider, refs []Ref) error {
	latest := s.store.Evaluation()
	if latest == nil || latest.Config.DryRun == nil {
		return nil
	}
	for _, ref := range refs {
		selecting := latest.Config.DryRun.Pool(name, ref.Name, latest.Time).Selecting
		if !slices.ContainsFunc(selecting, func(schedule *decide.Schedule) bool { return schedule.Source.Spec.DryRun }) {
			continue
		}
		pool, err := provider.Get(ctx, ref.Name)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		s.reads.Store(key{name, ref.Name}, pool)
	}
	return nil
}

// guarded reports whether a pool's problem is what runs on it, which may change at any time.
func guarded(problem *v1alpha1.Problem) bool {
	return problem != nil && (problem.Reason == reasonKept || problem.Reason == reasonLastPlace)
}

// keepsNow lists what keeps the nodes of a guarded pool, from the view alone. Its worker looks again only when this changes.
func (c *Controller) keepsNow(v *view, k key) []placement.Keep {
	entry := v.pools[k]
	progress, _ := c.Workers.State(k, stateOf(entry.record))
	if !entry.verdict.Asleep || !guarded(progress.Problem) || v.cluster.Unknown != "" {
		return nil
	}
	pool, shape := c.lastRead(k, filter(v.cluster.Nodes, entry.ref.Owns))
	guards := v.evaluation.Guards(v.cluster, c.self, k.provider, k.name)
	return v.cluster.Shrink(shape, pool.reachable(entry.verdict.Size), c.available(k, v.cluster.Nodes, nil), guards).Keeps
}

// forecast plays the sleep of a pool that only a dry run wants asleep. It is nil for any other.
func (c *Controller) forecast(v *view, k key) *evaluate.Forecast {
	entry := v.pools[k]
	if !entry.dryVerdict.Asleep || entry.verdict.Asleep {
		return nil
	}
	foreseen := func(err error) *v1alpha1.Problem {
		return &v1alpha1.Problem{Object: k.String(), Reason: external.ReasonOf(err), Message: external.Plain(err.Error()), Warning: true}
	}
	if v.cluster.Unknown != "" {
		return &evaluate.Forecast{StaysUp: true, Problem: foreseen(staysUp(reasonDiscovery, "%s", v.cluster.Unknown))}
	}
	pool, shape := c.lastRead(k, filter(v.cluster.Nodes, entry.ref.Owns))
	if refusal := cmp.Or(pool.Refusal, controlPlaneRefusal(k.provider, entry.ref, v.cluster.Nodes)); refusal != "" {
		return &evaluate.Forecast{StaysUp: true, Problem: foreseen(staysUp(reasonRefused, "%s", refusal))}
	}
	available := filter(v.cluster.Nodes, Node.TakesPods)
	for other, pool := range v.pools {
		if other != k && pool.dryVerdict.Asleep {
			available = slices.DeleteFunc(available, pool.ref.Owns)
		}
	}
	if c.hostType != "" && !inCluster(k.provider) && len(shape.Nodes) > 0 {
		available = append(available, plannedHost(shape.Nodes[0]))
	}
	target := pool.reachable(entry.dryVerdict.Size)
	guards := v.evaluation.DryRun().GuardsAt(v.cluster, c.self, k.provider, k.name, v.evaluation.Time)
	shrink := v.cluster.Foresee(shape, target, available, guards)
	forecast := &evaluate.Forecast{Keeps: shrink.Keeps, StaysUp: shrink.StaysUp}
	if shrink.StaysUp {
		forecast.Problem = foreseen(keptUp("stays up", shrink.Keeps))
		return forecast
	}
	if len(shrink.Keeps) > 0 {
		forecast.Problem = foreseen(keptUp("keeps "+text.Count(len(shape.Nodes)-len(shrink.Leaving), "node"), shrink.Keeps))
	}
	forecast.Nodes = countTypes(shrink.Leaving[:min(len(shrink.Leaving), max(0, len(shape.Nodes)-int(target)))])
	return forecast
}
