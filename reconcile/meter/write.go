package meter

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

// write stores what is owed, and only then hands it to the report: a successor must never know less than the branch does.
// It is false if it must be called again.
func (m *Meter) write(ctx context.Context) (done bool) {
	if now := m.Store.Clock().Now(); m.owed && !now.Before(m.retryAt) {
		switch err := m.store(ctx, now); {
		case errors.Is(err, errTooSoon):
			m.retryAt = now.Add(nodesInterval)
		case err != nil:
			m.failures++
			m.retryAt = now.Add(retry.After(m.failures))
			log.FromContext(ctx).Error(err, "Could not write the record of savings")
		default:
			m.owed, m.failures, m.wroteAt, m.storedRate = false, 0, now, m.memory.Ledger.Rate.Real.Total()
		}
	}
	// A record that cannot be written at all must not keep the figures from the report.
	if !m.owed || m.failures >= maxFailures {
		if m.metered.Snapshot = m.seen; !m.metered.Due.Equal(m.memory.Due) {
			m.metered.Due, m.metered.Tallies = m.memory.Due, m.memory.Ledger.Tallies
		}
	}
	return !m.owed
}

// maxFailures is how many writes may fail before the report goes ahead without.
const maxFailures = 3

var errTooSoon = errors.New("the record has been written too often")

func (m *Meter) store(ctx context.Context, now time.Time) error {
	if err := m.fetch(ctx); err != nil || m.foreign {
		return err
	}
	memory := m.memory
	if m.metered.Real.Currency != "" {
		memory.Baseline = memory.Baseline.Of(m.sleepers)
	}
	content, err := pack(memory)
	if err != nil {
		return err
	}
	if !m.bytes.AllowN(now, min(len(content.Gzip), maxRecordBytes)) {
		return errTooSoon
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	m.stored, err = recordKind.Write(ctx, m.Client, m.name(), content, m.stored)
	m.current = err == nil
	return err
}

func (m *Meter) name() client.ObjectKey {
	return client.ObjectKey{Namespace: m.Namespace, Name: RecordName}
}

func (m *Meter) fetch(ctx context.Context) error {
	if m.current {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := record.Get(ctx, m.Client, m.name())
	if err != nil {
		return err
	}
	m.stored, m.current = stored, true
	m.foreign = stored != nil && errors.As(recordKind.Decode(stored, &packed{}), new(record.NewerError))
	return nil
}
