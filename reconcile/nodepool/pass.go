package nodepool

import (
	"context"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// goal is what a pool should be.
type goal struct {
	asleep bool
	size   int32
}

// job has the machine pursue a goal.
func (m *machine) job(g goal) external.Job[Record] {
	job := external.Job[Record]{
		Object: m.key.String(), FailureReason: reasonSleepFailed, Progress: &m.Progress,
		Pass: func(ctx context.Context, blocked string) error { return m.pass(ctx, g, blocked) },
	}
	if !g.asleep {
		job.FailureReason = reasonWakeFailed
		if m.Record != nil { // workloads must wait for it from the first moment
			m.Phase = v1alpha1.PhaseWaking
		}
	}
	return job
}

// pass makes one attempt at a goal, in bounded time.
func (m *machine) pass(ctx context.Context, g goal, blocked string) error {
	limit, step := external.Overdue, m.wake
	if g.asleep {
		limit, step = limit+m.drainTimeout, func(ctx context.Context) error { return m.sleep(ctx, g.size, blocked) }
	}
	return m.Within(ctx, limit, step)
}
