package external

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Outcome tells a single run when a controller has nothing left to do or to try.
type Outcome struct{ last atomic.Pointer[result] }

type result struct {
	evaluation *evaluate.Evaluation
	problems   []v1alpha1.Problem
}

// Set takes the end of a round. idle is true if nothing is under way for that evaluation.
func (o *Outcome) Set(idle bool, s *evaluate.Evaluation, problems []v1alpha1.Problem) {
	if idle {
		o.last.Store(&result{s, problems})
	} else {
		o.last.Store(nil)
	}
}

// Await returns once the controller is idle for the latest evaluation. failures has an error for each problem that is no warning.
func (o *Outcome) Await(ctx context.Context, what string, latest func() *evaluate.Evaluation) (failures, err error) {
	var last *result
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		last = o.last.Load()
		return last != nil && last.evaluation == latest() && last.evaluation.Settled(), nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", what, err)
	}
	for _, problem := range last.problems {
		if !problem.Warning {
			failures = errors.Join(failures, fmt.Errorf("%s: %s", problem.Object, problem.Message))
		}
	}
	return failures, nil
}
