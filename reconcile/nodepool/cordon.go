package nodepool

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/placement"
)

// cordon stores the record, then cordons. It checks again afterwards, since
// a pod that must not be harmed may have landed on the nodes until then.
func (m *machine) cordon(ctx context.Context, record *Record, r removal) error {
	closing := slices.Concat(r.drained(), r.departing)
	release, err := m.cordons.reserve(ctx, m.key, closing, func() error { return m.recheck(ctx, r) })
	if err != nil {
		return err
	}
	defer release()
	open := sets.List(placement.Names(filter(closing, func(node Node) bool { return !node.Cordoned })))
	if record.ConfigMap == nil && len(open) > 0 {
		// Without the right to cordon, the wake could not take off the cordons that its record lists.
		if err := setCordon(ctx, m.client, open[:1], true, client.DryRunAll); apierrors.IsForbidden(err) {
			return fmt.Errorf("its nodes cannot be cordoned; is the node-pools component installed? %w", err)
		}
	}
	if err := m.checkSleepAllowed(record); err != nil {
		return err
	}
	// A node that an earlier pass chose may have to stay after all.
	spared := r.Kept().Intersection(sets.New(record.Cordoned...))
	if err := setCordon(ctx, m.client, sets.List(spared), false); err != nil {
		return err
	}
	// The record names the nodes before they are cordoned, so a crash leaves no cordon that a wake would miss.
	record.Cordoned = sets.List(sets.New(record.Cordoned...).Difference(spared).Insert(open...))
	if err := m.records.put(ctx, record); err != nil {
		return err
	}
	if m.Problem != nil && m.Problem.Reason != reasonSleepFailed {
		m.Problem = nil // the permanent error is gone, and other pools must not count on this one
	}
	m.show(record, "stopping its autoscaling")
	if err := setCordon(ctx, m.client, open, true); err != nil {
		return err
	}
	return m.recheck(ctx, r)
}

// reservations are the nodes that pools are about to cordon. Without them, two pools could each count on the
// other's nodes. Only the check takes turns, and it only reads, so a webhook that stalls one pool's cordons stalls no other's.
type reservations struct {
	turn  *semaphore.Weighted
	mu    sync.Mutex
	nodes map[key][]Node
}

// reserve sets the nodes aside if check allows it. The caller releases them once they are cordoned.
func (r *reservations) reserve(ctx context.Context, pool key, nodes []Node, check func() error) (release func(), err error) {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.turn.Release(1)
	if err := check(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[pool] = nodes
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.nodes, pool)
	}, nil
}

func (r *reservations) ofOthers(pool key) (nodes []Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k, reserved := range r.nodes {
		if k != pool {
			nodes = append(nodes, reserved...)
		}
	}
	return nodes
}
