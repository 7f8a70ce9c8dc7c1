package database

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Restore starts every database that has a record, all at once and with no
// controller. It reports each database as it ends, possibly several at a time.
func (c Clouds) Restore(
	ctx context.Context, cluster client.Client, namespace string, dryRun bool, report func(object, result string, err error),
) error {
	store := newStore(cluster, namespace)
	records, err := store.ListUsable(ctx, func(object string, err error) { report(object, "", err) })
	if err != nil {
		return err
	}
	var listing, waking sync.WaitGroup
	defer listing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	locations := map[place]*location{}
	for _, r := range records {
		if dryRun {
			report(r.Object(), "would be started", nil)
			continue
		}
		if locations[r.place()] == nil {
			s := c.newSite(r.place(), kube.NewSignal())
			locations[r.place()] = s
			listing.Go(func() { s.Run(ctx) })
		}
		m := &machine{ref: r.DatabaseRef, location: locations[r.place()], records: store, took: func(bool, time.Duration) {}}
		waking.Go(func() {
			if err := external.Retry(ctx, func(ctx context.Context) error { return m.pass(ctx, false, "") }); err != nil {
				report(r.Object(), "", err)
			} else {
				report(r.Object(), cmp.Or(m.Message, "started"), nil)
			}
		})
	}
	waking.Wait()
	return nil
}

// CheckAccess fails if a database that has a record lies where this identity cannot list.
func (c Clouds) CheckAccess(ctx context.Context, cluster client.Client, namespace string) error {
	records, err := newStore(cluster, namespace).ListUsable(ctx, func(string, error) {})
	if err != nil {
		return err
	}
	checked := map[place]bool{}
	for _, r := range records {
		if checked[r.place()] {
			continue
		}
		checked[r.place()] = true
		if _, err := c.newSite(r.place(), nil).list(ctx); err != nil {
			return fmt.Errorf("%s: %w", r.Object(), err)
		}
	}
	return nil
}
