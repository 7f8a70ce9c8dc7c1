package external

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Job is one goal for one resource.
type Job[R any] struct {
	// Object names the resource in problems and in the log.
	Object string
	// FailureReason is that of a problem that is no PermanentError.
	FailureReason string
	Progress      *Progress[R]
	// Pass makes one attempt, in bounded time. It starts from the record and the resource
	// as they are, so it may be cut off at any step. blocked says why no sleep may start.
	Pass func(ctx context.Context, blocked string) error
}

// worker repeats a job's pass until it succeeds, and again after each poke.
type worker[R any] struct {
	job     Job[R]
	stop    context.CancelFunc
	done    chan struct{}
	pokes   kube.Signal
	changed kube.Signal

	mu      sync.Mutex
	state   State[R]
	blocked string
	// idle is true when there is nothing more to do for now, and ignoringPokes when a poke does not end that.
	idle, ignoringPokes bool
}

func (w *worker[R]) read() (state State[R], idle bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state, w.idle
}

func (w *worker[R]) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *worker[R]) publish(state State[R]) {
	w.locked(func() { w.state = state })
	w.changed.Raise()
}

func (w *worker[R]) poke(blocked string) {
	w.locked(func() {
		w.blocked, w.idle = blocked, w.idle && w.ignoringPokes
		w.pokes.Raise()
	})
}

func (w *worker[R]) run(ctx context.Context) {
	logger, progress := log.FromContext(ctx).WithValues("object", w.job.Object), w.job.Progress
	var tries attempts
	for {
		var blocked string
		w.locked(func() { blocked, w.idle, w.ignoringPokes = w.blocked, w.idle && tries.failures >= maxFailures, false })
		before := progress.State
		err := w.job.Pass(ctx, blocked)
		if ctx.Err() != nil {
			return
		}
		delay, pokes := w.conclude(err, &tries, Clock(ctx).Now())
		if problem := progress.Problem; problem != nil && (before.Problem == nil || *before.Problem != *problem) {
			logger.Info("A resource is not as its schedule asks", "reason", problem.Reason, "message", problem.Message)
		} else if progress.Phase != before.Phase {
			logger.Info("A resource changed its phase", "phase", progress.Phase)
		}
		// Pokes are counted under the lock, or one that came just now would leave the worker idle with work to do.
		w.locked(func() {
			w.state, w.ignoringPokes = progress.State, pokes == nil
			w.idle = (err == nil || ReasonOf(err) != "" || tries.failures >= maxFailures) && len(pokes) == 0
		})
		w.changed.Raise()
		if !pause(ctx, delay, pokes) {
			return
		}
	}
}

// conclude puts a pass's result into the state, and returns what brings on the next.
func (w *worker[R]) conclude(err error, tries *attempts, now time.Time) (delay time.Duration, pokes kube.Signal) {
	progress, reason := w.job.Progress, w.job.FailureReason
	if err == nil {
		*tries, progress.Problem = attempts{}, nil
		return 0, w.pokes
	}
	if permanentError, ok := errors.AsType[*PermanentError](err); ok {
		*tries, reason, delay = attempts{}, permanentError.Reason, cmp.Or(permanentError.RetryAfter, obstacleRetry)
		if !permanentError.IgnorePokes {
			pokes = w.pokes
		}
	} else {
		// A failure waits out its backoff whatever happens, so pokes cannot hammer a cloud that is in trouble.
		var patient bool
		delay, patient = tries.fail(err, now)
		if patient {
			progress.Message = Plain("waiting: " + err.Error())
			return delay, nil
		}
	}
	progress.Message = Plain(err.Error())
	progress.Problem = &v1alpha1.Problem{Object: w.job.Object, Reason: reason, Message: progress.Message}
	return delay, pokes
}
