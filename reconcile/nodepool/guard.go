package nodepool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// maxNamedKeeps is how many a pool's message names. Each has a problem of its own too.
const maxNamedKeeps = 3

// keptUp is the permanent error of a pool that stays up, or keeps some nodes, for what runs on it.
func keptUp(lead string, keeps []placement.Keep) error {
	reason := reasonKept
	if keeps[0].Reason == placement.ReasonLastPlace {
		reason = reasonLastPlace
	}
	var messages []string
	for _, keep := range keeps {
		messages = append(messages, keep.Message)
	}
	if messages = slices.Compact(messages); len(messages) > maxNamedKeeps {
		messages = append(messages[:maxNamedKeeps], fmt.Sprintf("and %d more", len(messages)-maxNamedKeeps))
	}
	return permanentError(reason, lead+": "+strings.Join(messages, "; "))
}

// available picks the nodes that could take a pool's pods: those that take any, and that no other pool is about to remove.
func (s *shared) available(k key, nodes, reserved []Node) []Node {
	nodes = filter(placement.Without(nodes, placement.Names(reserved)), Node.TakesPods)
	for other, pool := range *s.pendingSleeps.Load() {
		if other != k {
			nodes = slices.DeleteFunc(nodes, pool.Owns)
		}
	}
	return nodes
}

// view returns what runs, or an error while that is unknown.
func (m *machine) view() (*placement.Cluster, error) {
	cluster := m.store.Cluster()
	if cluster.Unknown != "" {
		return nil, external.Waiting(cluster.Unknown)
	}
	return cluster, nil
}

func (m *machine) guards(cluster *placement.Cluster) placement.Guards {
	return m.store.Evaluation().Guards(cluster, m.self, m.key.provider, m.key.name)
}

// availableNow asks the API server, since the view may not show another pool's cordons yet.
func (m *machine) availableNow(ctx context.Context) ([]Node, error) {
	// The reservations are read first. One that has ended by then shows in the list as a cordon.
	reserved := m.cordons.ofOthers(m.key)
	nodes, err := listNodes(ctx, m.client, nil)
	return m.available(m.key, nodes, reserved), err
}

// choose works out which nodes go. Nodes that do not exist yet can be counted on.
func (m *machine) choose(ctx context.Context, r removal, planned ...Node) (placement.Shrink, error) {
	cluster, err := m.view()
	if err != nil {
		return placement.Shrink{}, err
	}
	available, err := m.availableNow(ctx)
	available = placement.Without(available, placement.Names(r.departing))
	return cluster.Shrink(r.pool, r.target, append(available, planned...), m.guards(cluster)), err
}

// removal is one attempt to shrink a pool.
type removal struct {
	pool   placement.Pool
	target int32
	// departing are the nodes that the provider has told to go already. It empties those, and one that refuses must not block our drain.
	departing []Node
	placement.Shrink
}

// planRemoval chooses among the pool's Nodes as they are now. record may be nil.
func (m *machine) planRemoval(ctx context.Context, pool *Pool, size int32, record *Record) (r removal, err error) {
	m.reads.Store(m.key, pool)
	nodes, err := pool.nodes(ctx, m.client)
	if err != nil {
		return r, err
	}
	nodes, r.departing = pool.split(nodes)
	r.pool, r.target = pool.withNodes(nodes), pool.reachable(size)
	if record != nil {
		// The zones were weighed before the first change, when the pool had its whole size.
		r.pool.Cordoned, r.pool.ZonesAtRandom = record.Cordoned, false
	}
	r.Shrink, err = m.choose(ctx, r)
	return r, err
}

// kept counts the nodes that stay, if something keeps any of them.
func (r removal) kept() int32 {
	if len(r.Keeps) == 0 {
		return 0
	}
	return int32(len(r.pool.Nodes) - len(r.Leaving))
}

// removed stands for the nodes that go, also where the provider has yet to pick them.
func (r removal) removed() []Node {
	if r.ProviderPicks {
		return r.Leaving[:min(len(r.Leaving), int(r.pool.Machines-r.target))]
	}
	return r.Leaving
}

// drained are the nodes that we cordon and empty.
func (r removal) drained() []Node {
	if r.ProviderPicks {
		return nil
	}
	return r.Leaving
}

// look returns the drain as it is now. The pods of its nodes come from the API server: the view may lack one that has just landed.
func (m *machine) look(ctx context.Context, r removal) (placement.Drain, error) {
	cluster, err := m.view()
	if err != nil {
		return placement.Drain{}, err
	}
	var pods []*placement.Pod
	for _, node := range r.Leaving {
		var list corev1.PodList
		if err := m.client.List(ctx, &list, client.MatchingFields{"spec.nodeName": node.Name}); err != nil {
			return placement.Drain{}, err
		}
		for i := range list.Items {
			if pod, runs := placement.NewPod(&list.Items[i]); runs {
				pods = append(pods, pod)
			}
		}
	}
	available, err := m.availableNow(ctx)
	cluster = cluster.WithPods(r.Leaving, pods)
	d := placement.Drain{
		Cluster: cluster, Guards: m.guards(cluster), Leaving: r.Leaving,
		Staying: placement.Without(available, placement.Names(slices.Concat(r.Leaving, r.departing))),
	}
	if r.ProviderPicks {
		d.Essentials = nil // some nodes remain for them
	}
	return d, err
}

// recheck fails if the removal has come to harm something since it was chosen.
func (m *machine) recheck(ctx context.Context, r removal) error {
	if len(r.Leaving) == 0 {
		return nil
	}
	d, err := m.look(ctx, r)
	if err != nil {
		return err
	}
	keeps := d.Keeps()
	if len(keeps) == 0 && len(r.departing) > 0 {
		// What a wake needs may be on its way from a departing node to one of ours.
		d.Leaving, d.Force = slices.Concat(d.Leaving, r.departing), true
		return stopFor(d.Keeps(), false)
	}
	return stopFor(keeps, r.pool.NodeByNode)
}

// stopFor is the error that ends a removal for these keeps, if there are any. With chooseAgain, the next pass spares only their nodes.
func stopFor(keeps []placement.Keep, chooseAgain bool) error {
	switch {
	case len(keeps) == 0:
		return nil
	case chooseAgain:
		return external.Waiting(keeps[0].Message)
	}
	return keptUp("stays up", keeps)
}
