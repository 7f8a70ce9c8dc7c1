package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// records looks for what is asleep with nobody asking for it, or with no way back.
func (e *exam) records(ctx context.Context) ([]Result, error) {
	s, err := e.evaluation()
	if err != nil {
		return nil, err
	}
	pools, err := nodepool.Records(ctx, e.Client, e.SystemNamespace)
	if err != nil {
		return nil, err
	}
	databases, results, orphans, err := e.databaseRecords(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, due := range s.Due {
		if due.Action == sleeprule.Wake && s.Plan(*due.Workload, e.now).Waiting == "" {
			orphans = append(orphans, due.String())
		}
	}
	for _, w := range s.Workloads {
		if w.RecordErr != nil {
			results = append(results, Result{
				Status: Failure, Message: fmt.Sprintf("the record of %s cannot be used: %v", w.Ref, w.RecordErr),
				Cure: "set its size by hand and remove the annotation " + v1alpha1.SavedAnnotation,
			})
		}
	}
	for _, pool := range pools {
		switch {
		case pool.Err != nil:
			results = append(results, Result{
				Status: Failure, Message: pool.Err.Error(), Cure: "resize the pool by hand, then remove that ConfigMap's finalizer and delete it",
			})
		case s.Pool(pool.Provider, pool.Pool).Asleep:
		case pool.Phase == v1alpha1.PhaseWaking:
			results = append(results, Result{
				Status: Warning, Message: "the node pool " + pool.Pool + " is still waking",
				Cure: "if that lasts, turndown status says what it waits for",
			})
		default:
			orphans = append(orphans, fmt.Sprintf("NodePool/%s/%s", pool.Provider, pool.Pool))
		}
	}
	if len(orphans) > 0 {
		slices.Sort(orphans)
		results = append(results, Result{
			Status: Failure, Message: "still asleep, although nothing asks for it: " + text.Some(orphans),
			Cure: "a working controller wakes them at once; without one, run turndown restore",
		})
	}
	if databases > 0 {
		return orOK(results, "%d workloads, %d node pools and %d databases have one, and none is orphaned",
			len(s.Sleepers()), len(pools), databases), nil
	}
	return orOK(results, "%d workloads and %d node pools have one, and none is orphaned", len(s.Sleepers()), len(pools)), nil
}
