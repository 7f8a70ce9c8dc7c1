package nodepool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// maxShrinks is how often a pool may grow back before it is left alone.
const maxShrinks = 3

// sleep takes the pool down to size nodes. While sleeps are blocked, it finishes
// what has begun but starts nothing.
func (m *machine) sleep(ctx context.Context, size int32, blocked string) error {
	record, err := m.load(ctx)
	if err != nil {
		return err
	}
	// A larger size, or a record that someone wants gone, is reached by way of a wake.
	if record != nil && (record.Deleting() || size > record.Size || blocked != "" && record.Phase == v1alpha1.PhaseWaking) {
		if err := m.wake(ctx); err != nil {
			return err
		}
		record = nil
	}
	if blocked != "" && record == nil {
		m.show(nil, blocked)
		return nil
	}
	if err := m.connect(ctx, record); err != nil {
		return err
	}
	pool, err := m.provider.Get(ctx, m.key.name)
	switch cluster := m.store.Cluster(); {
	case err != nil:
	case record != nil && record.Phase == v1alpha1.PhaseAsleep && (size == record.Size || blocked != ""):
		err = m.stayAsleep(ctx, record, pool, blocked)
	case cluster.Forbidden || record == nil && cluster.Unknown != "" && !cluster.Listing:
		// A drain that has begun waits out a passing fault. An older role does not pass.
		err = staysUp(reasonDiscovery, "%s", cluster.Unknown)
	default:
		err = m.fallAsleep(ctx, record, pool, size)
	}
	// A pool that stays up must not be left cordoned or held.
	givenUp := slices.Contains([]string{reasonLastPlace, reasonKept, reasonDrainBlocked, reasonRefused, reasonDiscovery},
		external.ReasonOf(err))
	if givenUp && m.Phase != v1alpha1.PhaseAsleep {
		if undoErr := m.wake(ctx); undoErr != nil {
			return undoErr
		}
	}
	return m.dropIfDeleted(ctx, err)
}

// reachable is the smallest size, from size up, that the pool can have.
func (p *Pool) reachable(size int32) int32 { return PerZone(size, p.Zones) * max(p.Zones, 1) }

// stayAsleep takes a sleeping pool further down if it has kept nodes that can go now.
func (m *machine) stayAsleep(ctx context.Context, record *Record, pool *Pool, blocked string) error {
	if record.Kept == 0 || pool.Nodes > record.Kept {
		return m.rest(record, pool, nil)
	}
	r, err := m.planRemoval(ctx, pool, record.Size, record)
	if err != nil {
		return err
	}
	if blocked != "" || len(r.Leaving) == 0 && r.kept() == record.Kept {
		return m.rest(record, pool, r.Keeps)
	}
	return m.fallAsleep(ctx, record, pool, record.Size)
}

// rest reports on a pool that has fallen asleep. Whoever raises it needs the
// nodes, so it stays raised.
func (m *machine) rest(record *Record, pool *Pool, keeps []placement.Keep) error {
	target := max(pool.reachable(record.Size), record.Kept)
	if pool.Nodes > target {
		raised := *record
		raised.Removed = nil
		m.show(&raised, "")
		return permanentError(reasonRaised,
			fmt.Sprintf("something raised it to %d nodes, so it is left up for this sleep; if that was Flux or Argo CD, "+
				"have it ignore the pool's size and limits", pool.Nodes))
	}
	if len(keeps) > 0 {
		m.show(record, "")
		return keptUp("keeps "+text.Count(pool.Nodes, "node"), keeps)
	}
	if len(pool.Departures) > 0 {
		partly := *record
		partly.Removed = lessDepartures(record.Removed, len(pool.Departures))
		m.show(&partly, "")
		return permanentError(reasonStuck, pool.departures())
	}
	message := ""
	if pool.Nodes > record.Size && record.Kept == 0 {
		message = fmt.Sprintf("keeps %d nodes, not %d, as each of its %d zones has the same size", pool.Nodes, record.Size, pool.Zones)
	}
	m.show(record, message)
	return nil
}

func (m *machine) fallAsleep(ctx context.Context, record *Record, pool *Pool, size int32) error {
	if record == nil && pool.Refusal != "" {
		return staysUp(reasonRefused, "%s", pool.Refusal)
	}
	if err := m.spareControlPlane(ctx, pool); err != nil {
		return err
	}
	if pool.Busy && (record == nil || record.Restored) {
		return external.ErrBusy // the size of a pool in mid-upgrade is not one to save
	}
	r, err := m.planRemoval(ctx, pool, size, record)
	if err != nil {
		return err
	}
	if err := m.checkSleepAllowed(record); err != nil {
		return err
	}
	if err := m.makePlace(ctx, r); err != nil {
		return err
	}
	if m.hostType != "" { // there may be a new place
		if r.Shrink, err = m.choose(ctx, r); err != nil {
			return err
		}
	}
	// Where nodes go one by one, those of an earlier pass are not brought back for the rest.
	if r.StaysUp && (record == nil || !pool.NodeByNode) {
		return keptUp("stays up", r.Keeps)
	}
	record = m.plan(record, pool, r, size)
	if err := m.cordon(ctx, record, r); err != nil {
		return err
	}
	// The hold comes before the drain, or an autoscaler would add nodes for the pods that are evicted.
	if err := m.hold(ctx, record); err != nil {
		return err
	}
	m.Say("draining")
	if err := m.withinDrainTime(ctx, func(ctx context.Context) error { return m.drain(ctx, r) }); err != nil {
		return err
	}
	return m.shrink(ctx, record, r)
}

// plan returns the record for this sleep, not yet stored.
func (m *machine) plan(record *Record, pool *Pool, r removal, size int32) *Record {
	switch {
	case record == nil:
		template := placement.NewTemplate(r.pool.Nodes)
		record = &Record{
			Provider: m.key.provider, Cluster: m.provider.Cluster(), Pool: m.key.name,
			Saved: pool.Settings, ReadyNodes: countReady(r.pool.Nodes), NodeLabels: template.Labels, NodeTaints: template.Taints,
		}
		if saved, err := previous(pool, 0, false); err == nil && pool.Settings.Size == 0 { // its adoption failed
			record.Saved = saved
		}
	case record.Restored:
		// The last wake got the settings back, but not all nodes. The settings
		// may have been edited since; the missing nodes are still owed.
		owed := record.Saved
		record.Saved, record.Restored = pool.Settings.AtLeast(owed.Size), false
		if pool.Settings.Size < owed.Size {
			record.Saved.Zones = owed.Zones
		}
	}
	switch removed := countTypes(r.removed()); {
	case record.Phase == v1alpha1.PhaseAsleep && record.Removed != nil: // these come on top of those that have gone
		for instanceType, count := range removed {
			record.Removed[instanceType] += count
		}
	case len(record.Cordoned) == 0 && len(removed) > 0:
		record.Removed = removed
	}
	record.Saved.Rebalances = record.Saved.Rebalances || pool.Settings.Rebalances
	record.Phase, record.Size, record.Kept = v1alpha1.PhaseFallingAsleep, size, r.kept()
	record.FluxHeld = record.FluxHeld || pool.FluxApplies && m.store.Evaluation().Config.Limits.FluxHold
	return record
}

// checkSleepAllowed fails if a sleep that has not begun may not. The pass may be minutes older than the latest evaluation.
func (m *machine) checkSleepAllowed(record *Record) error {
	if record != nil && record.ConfigMap != nil {
		return nil
	}
	if why := m.store.SleepBlocked(m.store.Evaluation().Pool(m.key.provider, m.key.name)); why != "" {
		return external.Waiting(why)
	}
	return nil
}

func (m *machine) hold(ctx context.Context, record *Record) error {
	if delivered, ok := m.provider.(Delivered); ok && record.FluxHeld {
		if err := delivered.HoldFromFlux(ctx, m.key.name); err != nil {
			return err
		}
	}
	return m.provider.Hold(ctx, m.key.name)
}

func (m *machine) shrink(ctx context.Context, record *Record, r removal) error {
	target := max(r.target, record.Kept)
	// Without this, a pool that keeps some nodes might be raised to that number.
	pool, err := m.provider.Get(ctx, m.key.name)
	if err != nil {
		return err
	}
	if err := m.spareControlPlane(ctx, pool); err != nil { // a node may have joined during the drain
		return err
	}
	if err := m.spareNewcomers(ctx, pool, r); err != nil {
		return err
	}
	m.Say("waiting for its nodes to go")
	if err := m.provider.Shrink(ctx, m.key.name, min(target, pool.Nodes), r.drained()); err != nil {
		return err
	}
	err = external.Poll(ctx, func(ctx context.Context) (bool, error) {
		if pool, err = m.provider.Get(ctx, m.key.name); err != nil {
			return false, err
		}
		if len(pool.Departures) > 0 {
			m.Say("waiting for its nodes to go: %s", pool.departures())
		}
		return !m.departures.worthWaiting(pool.Departures, m.drainTimeout, external.Clock(ctx).Now()) && !pool.Busy, nil
	})
	if err != nil {
		return err
	}
	m.shrinks++
	if pool.Nodes > target && m.shrinks < maxShrinks {
		return external.Busy(errors.New("new nodes arrived while the others left"))
	}
	// After a crash before this write, the next pass repeats the steps above, and they find nothing to do.
	record.Phase = v1alpha1.PhaseAsleep
	if err := m.records.put(ctx, record); err != nil {
		return err
	}
	return m.rest(record, pool, r.Keeps)
}
