package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/external"
)

// Restore wakes every pool that has a record, all at once and with no
// controller. It reports each pool as it ends, one call at a time.
func Restore(
	ctx context.Context, c client.Client, namespace string, sources []Source, dryRun bool, report func(object, result string, err error),
) error {
	s := newShared(c, namespace, sources)
	records, err := s.records.ListUsable(ctx, func(object string, err error) { report(object, "", err) })
	if err != nil {
		return err
	}
	var reporting sync.Mutex
	var running sync.WaitGroup
	for _, record := range records {
		running.Go(func() {
			result, err := s.machine(record.key(), record).restoreAlone(ctx, record, dryRun)
			reporting.Lock()
			defer reporting.Unlock()
			report(record.key().String(), result, err)
		})
	}
	running.Wait()
	return nil
}

func (m *machine) restoreAlone(ctx context.Context, record *Record, dryRun bool) (string, error) {
	if dryRun {
		return fmt.Sprintf("would be restored to size %d", record.Saved.Size), m.connect(ctx, record)
	}
	if err := external.Retry(ctx, func(ctx context.Context) error { return m.pass(ctx, goal{}, "") }); err != nil {
		return "", err
	}
	return cmp.Or(m.Message, fmt.Sprintf("restored to size %d", record.Saved.Size)), nil
}

// CheckAccess fails if a pool that has a record is beyond the reach of the sources, or of this identity.
func CheckAccess(ctx context.Context, c client.Client, namespace string, sources []Source) error {
	s := newShared(c, namespace, sources)
	records, err := s.records.ListUsable(ctx, func(string, error) {})
	if err != nil {
		return err
	}
	for _, record := range records {
		m := s.machine(record.key(), record)
		err := m.connect(ctx, record)
		if err == nil {
			_, err = m.provider.Get(ctx, record.Pool)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("%s: %w", record.key(), err)
		}
	}
	return nil
}
