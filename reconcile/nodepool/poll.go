package nodepool

import (
	"context"

	"github.com/turndown-gitops/turndown/reconcile/external"
)

// Poll calls check until it is done or fails: quickly at first, then every ten seconds.
func Poll(ctx context.Context, check func(context.Context) (done bool, err error)) error {
	return external.Poll(ctx, check)
}
