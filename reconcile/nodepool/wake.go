package nodepool

import (
	"context"
	"errors"
	"fmt"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// maxWrites is more than any provider needs to restore a pool.
const maxWrites = 5

// wake undoes all that the pool's record lists, and deletes the record once
// the nodes are back. A pool without one is awake.
func (m *machine) wake(ctx context.Context) error {
	record, err := m.load(ctx)
	if err != nil {
		return err
	}
	if record == nil {
		if m.Phase != v1alpha1.PhaseAwake { // or the word on the last wake would be lost
			m.show(nil, "")
		}
		return nil
	}
	// The cordons come off first: that needs no cloud.
	if err := setCordon(ctx, m.client, record.Cordoned, false); err != nil {
		return err
	}
	record.Phase, record.Cordoned = v1alpha1.PhaseWaking, nil
	if err := m.records.put(ctx, record); err != nil {
		return err
	}
	if m.Phase != v1alpha1.PhaseWaking || m.Message == "" {
		m.show(record, "restoring its size")
	}
	if err := m.connect(ctx, record); err != nil {
		return err
	}
	return m.dropIfDeleted(ctx, m.bringBack(ctx, record))
}

func (m *machine) bringBack(ctx context.Context, record *Record) error {
	pool, err := m.provider.Get(ctx, m.key.name)
	if err != nil {
		return err
	}
	if !record.Restored || pool.Failure != "" {
		if err := m.restore(ctx, record); err != nil {
			return err
		}
	}
	err = external.Poll(ctx, func(ctx context.Context) (bool, error) {
		if pool, err = m.provider.Get(ctx, m.key.name); err != nil {
			return false, err
		}
		return m.isBack(ctx, record, pool)
	})
	if err != nil {
		return err
	}
	// The record goes last. Until then, a new leader knows that the nodes are still owed.
	if err := m.records.Delete(ctx, record.ConfigMap); err != nil {
		return err
	}
	message := difference(record.Saved, pool)
	if len(pool.Departures) > 0 {
		message = external.Plain("at the wake, " + pool.departures())
	}
	m.show(nil, message)
	return nil
}

// restore returns when the pool reads back as saved.
func (m *machine) restore(ctx context.Context, record *Record) error {
	for range maxWrites {
		done, err := m.provider.Restore(ctx, m.key.name, record.toRestore())
		if err != nil {
			return err
		}
		if !done {
			continue
		}
		if delivered, ok := m.provider.(Delivered); ok {
			if err := delivered.Release(ctx, m.key.name, record.FluxHeld); err != nil {
				return err
			}
		}
		// From here on a retry must not restore again, or it would undo what the autoscaler has done since.
		record.Restored, record.FluxHeld = true, false
		return m.records.put(ctx, record)
	}
	return errors.New("it does not keep the settings that are restored")
}

func (m *machine) isBack(ctx context.Context, record *Record, pool *Pool) (bool, error) {
	nodes, err := pool.nodes(ctx, m.client)
	if err != nil {
		return false, err
	}
	nodes, _ = pool.split(nodes)
	// Its autoscaler is at work again, and may want fewer nodes than there were.
	ready, wanted := countReady(nodes), min(record.ReadyNodes, pool.Nodes)
	switch {
	case ready >= wanted:
		return true, nil
	case pool.Failure != "":
		return false, fmt.Errorf("%d of %d nodes are Ready: %s", ready, wanted, pool.Failure)
	case pool.Progress != "":
		m.Say("waiting for its nodes: %s", pool.Progress)
	default:
		m.Say("waiting for its nodes")
	}
	return false, nil
}

// difference says where a woken pool is not quite as it was.
func difference(saved Settings, pool *Pool) string {
	rounded := pool.reachable(saved.Size)
	for _, size := range saved.Zones {
		rounded = max(rounded, size*pool.Zones)
	}
	switch now := pool.Settings; {
	case now.Size > saved.Size && now.Size == rounded:
		return fmt.Sprintf("woke with %d nodes, rounded up from %d, as each of its %d zones gets the same size", now.Size, saved.Size, pool.Zones)
	case saved.Bounds != nil && now.Bounds != nil && now.Bounds.Max > saved.Bounds.Max:
		return fmt.Sprintf("its maximum is now %d, not %d, to keep a size that was raised during the sleep", now.Bounds.Max, saved.Bounds.Max)
	}
	return ""
}
