package schedule

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const (
	convergePoll = 100 * time.Millisecond
	// failureTimeout is how long a failed write is retried before a single run gives up on it.
	failureTimeout = 10 * time.Second
	// quietTime lets the watches bring what a revision has just applied.
	quietTime = 500 * time.Millisecond
)

// AwaitConverged blocks until everything that can be done now is done and in
// status. It returns the first failure that remains.
func (c *Controller) AwaitConverged(ctx context.Context) error {
	var settledAt time.Time
	var failure error
	err := wait.PollUntilContextCancel(ctx, convergePoll, true, func(ctx context.Context) (bool, error) {
		latest := c.store.Snapshot()
		var done bool
		if done, failure = c.stored(latest); !done {
			settledAt = time.Time{}
			return false, nil
		}
		if settledAt.IsZero() {
			settledAt = c.store.Clock().Now()
		}
		if quiet := c.store.Clock().Since(settledAt); quiet < quietTime || failure != nil && quiet < failureTimeout {
			return false, nil
		}
		return c.seesAll(ctx, latest.Evaluation), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for workloads and node pools: %w", err)
	}
	return failure
}

// stored reports whether an evaluation is settled and its results are in status, and gives its first failure.
func (c *Controller) stored(latest *state.Snapshot) (done bool, failure error) {
	if latest == nil || latest.Paused || !latest.Settled() {
		return false, nil
	}
	for _, live := range c.store.Inputs().AllSchedules() {
		if live.DeletionTimestamp != nil {
			continue
		}
		s := c.stateOf(live)
		s.mu.Lock()
		current, problems := s.stored && s.snapshot == latest.Number, s.sent.Problems
		s.mu.Unlock()
		if !current {
			return false, nil
		}
		// A team's typo is in its own status, and fails nobody's run.
		if failure == nil && len(problems) > 0 && !problems[0].Warning && (!live.IsLocal() || problems[0].Reason != reasonInvalid) {
			failure = fmt.Errorf("schedule %s: %s: %s", live.ID(), problems[0].Object, problems[0].Message)
		}
	}
	for _, sleeper := range latest.Sleepers() {
		if failure == nil && sleeper.Error != "" {
			failure = fmt.Errorf("%s/%s/%s: %s", sleeper.Kind, sleeper.Namespace, sleeper.Name, sleeper.Error)
		}
	}
	return true, failure
}

// seesAll reports whether an evaluation has every schedule that the server has. The watch may have started before the CRD existed.
func (c *Controller) seesAll(ctx context.Context, latest *evaluate.Evaluation) bool {
	var list v1alpha1.TurndownScheduleList
	if err := c.client.List(ctx, &list); err != nil {
		return meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil
	}
	return !slices.ContainsFunc(list.Items, func(live v1alpha1.TurndownSchedule) bool {
		return live.DeletionTimestamp == nil && !latest.Config.Has(&live)
	})
}
