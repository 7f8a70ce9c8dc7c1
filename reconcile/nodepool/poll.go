package nodepool

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Poll calls check until it is done or fails: quickly at first, then every ten seconds.
func Poll(ctx context.Context, check func(context.Context) (done bool, err error)) error {
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.4, Jitter: 0.1, Steps: math.MaxInt32, Cap: 10 * time.Second}
	return backoff.DelayFunc().Until(ctx, true, true, check)
}
