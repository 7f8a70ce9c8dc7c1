package restore

import (
	"context"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/database"
)

// starts are the databases that a restore is starting.
// As under the controller, only the workloads of a database's own schedules wait for it.
type starts struct {
	cfg     *decide.Config
	pending map[string]start
}

type start struct {
	schedules []*decide.Schedule
	// done is closed once the start has ended, however it did, or has taken too long.
	done <-chan struct{}
	end  context.CancelFunc
}

// startDatabases returns at once. wait returns when all starts have ended.
func (r Request) startDatabases(ctx context.Context, cfg *decide.Config, result *Result) (s *starts, wait func() error) {
	s = &starts{cfg: cfg, pending: map[string]start{}}
	if r.Namespace != "" {
		return s, func() error { return nil }
	}
	all, endAll := context.WithCancel(ctx)
	records, _ := database.Records(ctx, r.Client, r.SystemNamespace) // Restore meets the same error
	for _, record := range records {
		if record.Err == nil && record.Phase != v1alpha1.PhaseAwake && !r.DryRun {
			own, end := context.WithTimeout(all, evaluate.DatabaseTimeout)
			s.pending[record.Object()] = start{cfg.Database(record.DatabaseRef, time.Now()).Selecting, own.Done(), end}
		}
	}
	ended := make(chan error, 1)
	go func() {
		defer endAll()
		ended <- r.Databases.Restore(ctx, r.Client, r.SystemNamespace, r.DryRun, func(object, outcome string, err error) {
			result.add(object, outcome, err)
			if own, known := s.pending[object]; known {
				own.end()
			}
		})
	}()
	return s, func() error { return <-ended }
}

// awaitedBy returns the end of a start that the workload has to wait for, or nil.
func (s *starts) awaitedBy(workload *sleeprule.Object) <-chan struct{} {
	if len(s.pending) == 0 {
		return nil
	}
	selecting := s.cfg.Workload(&workload.Object, time.Now()).Selecting
	for _, own := range s.pending {
		select {
		case <-own.done:
		default:
			if slices.ContainsFunc(own.schedules, func(schedule *decide.Schedule) bool { return slices.Contains(selecting, schedule) }) {
				return own.done
			}
		}
	}
	return nil
}
