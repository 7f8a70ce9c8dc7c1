package overrides

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// answerTimeout is generous: the controller gives a new override its status at once, even in a mass wake.
const answerTimeout = 15 * time.Second

// ErrNoController is the error for an override that was written, and that no controller has seen.
var ErrNoController = errors.New("the controller has not acted: the override stays in force, and takes effect once a controller runs. " +
	"Ask the platform team to run turndown doctor")

// AwaitController returns once the controller has seen a written override, or at once for a user who may not read it back.
func (r Request) AwaitController(ctx context.Context, result *Result) error {
	written := result.written.DeepCopy()
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, answerTimeout, true, func(ctx context.Context) (bool, error) {
		err := r.Client.Get(ctx, client.ObjectKeyFromObject(written), written)
		switch {
		case apierrors.IsForbidden(err), apierrors.IsNotFound(err), written.Status.ObservedGeneration > 0:
			return true, nil
		case !r.StoppedAt(ctx).IsZero():
			return false, ErrNoController
		}
		return false, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return ErrNoController
	}
	return err
}
