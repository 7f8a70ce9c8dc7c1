package nodepool

import (
	"context"
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// spareNewcomers has the nodes chosen again if one has joined during the drain. It is the only one that is not cordoned,
// so new and evicted pods land on it, and the provider would remove it with no guard having looked.
func (m *machine) spareNewcomers(ctx context.Context, pool *Pool, r removal) error {
	nodes, err := pool.nodes(ctx, m.client)
	if err != nil {
		return err
	}
	nodes, _ = pool.split(nodes)
	if joined := placement.Without(nodes, placement.Names(slices.Concat(r.pool.Nodes, r.departing))); len(joined) > 0 {
		return external.Waiting("node " + joined[0].Name + " has joined during the drain")
	}
	return nil
}
