package nodepool

import (
	"context"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

func (e *entry) goal() goal {
	if !e.verdict.Asleep {
		return goal{}
	}
	return goal{true, e.verdict.Size}
}

// assign gives each pool that has something to do a worker for its goal.
func (c *Controller) assign(ctx context.Context, v *view) {
	// This is stored before any worker starts, or the first could count on the second's nodes.
	pending := c.findPendingSleeps(v)
	c.pendingSleeps.Store(&pending)
	for k, pool := range v.pools {
		pool.keeps = c.keepsNow(v, k)
		if c.Workers.Has(k) || pool.record != nil || pool.adopted || pool.verdict.Asleep {
			c.Workers.Assign(ctx, k, pool.goal(), c.triggerOf(v, k), pool.verdict.Blocked, func() external.Job[Record] {
				return c.machine(k, pool.record).job(pool.goal())
			})
		}
	}
	c.Workers.Prune(func(k key) bool { return v.pools[k] != nil })
}

func (c *Controller) findPendingSleeps(v *view) map[key]Ref {
	pending := map[key]Ref{}
	for k, pool := range v.pools {
		progress, _ := c.Workers.State(k, stateOf(pool.record))
		if pool.verdict.Asleep && progress.Problem == nil && progress.Phase != v1alpha1.PhaseAsleep {
			pending[k] = pool.ref
		}
	}
	return pending
}

// trigger holds all that could change the result of a worker's next pass.
type trigger struct {
	facts poolFacts
	nodes []nodeFacts
	keeps []placement.Keep
}

type poolFacts struct{ listed, blocked, recorded, recordDeleted, guarded, clusterUnknown bool }

type nodeFacts struct {
	name            string
	ready, cordoned bool
	taints          int
}

func (t trigger) Equal(other trigger) bool {
	return t.facts == other.facts && slices.Equal(t.nodes, other.nodes) && slices.Equal(t.keeps, other.keeps)
}

func (c *Controller) triggerOf(v *view, k key) trigger {
	pool := v.pools[k]
	if !pool.verdict.Asleep {
		// Only a record that is not the worker's own doing is news.
		return trigger{facts: poolFacts{recorded: pool.record != nil && pool.record.Phase != v1alpha1.PhaseWaking}}
	}
	// Becoming guarded is news too, or a keep that went just after the worker saw it would never be missed.
	progress, _ := c.Workers.State(k, stateOf(pool.record))
	t := trigger{keeps: pool.keeps, facts: poolFacts{
		listed: pool.listed, blocked: pool.verdict.Blocked != "", recordDeleted: pool.record != nil && pool.record.Deleting(),
		guarded: guarded(progress.Problem), clusterUnknown: v.cluster.Unknown != "",
	}}
	for _, node := range filter(v.cluster.Nodes, pool.ref.Owns) {
		t.nodes = append(t.nodes, nodeFacts{node.Name, node.Ready, node.Cordoned, len(node.Taints)})
	}
	return t
}
