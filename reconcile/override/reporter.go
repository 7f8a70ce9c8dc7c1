package override

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
)

// progressInterval is the least time between two writes to one override that only count its progress.
const progressInterval = 2 * time.Second

// Reporter is the only writer of an override's status.
type Reporter struct {
	Client client.Client
	Store  *state.Store

	writes map[types.UID]write
}

// write is the last one to an override.
type write struct {
	at time.Time
	// over is the resource version that it replaced, which the next evaluations may still show.
	over string
}

// Start follows the evaluations until ctx ends.
func (r *Reporter) Start(ctx context.Context) error {
	// Each write comes back as a new input, and so costs an evaluation.
	loop := pace.Loop{Name: "the status of overrides", Store: r.Store, Budget: rate.NewLimiter(5, 50)}
	loop.Run(ctx, func(ctx context.Context, latest *state.Snapshot) error {
		if !latest.Complete() || len(latest.Config.Inputs.Overrides) == 0 {
			return nil
		}
		return r.writeAll(ctx, &loop, latest)
	})
	return nil
}

func (r *Reporter) writeAll(ctx context.Context, loop *pace.Loop, latest *state.Snapshot) error {
	describer, before := newDescriber(latest.Evaluation), r.writes
	r.writes = map[types.UID]write{}
	var errs []error
	for _, source := range latest.Config.Inputs.Overrides {
		last := before[source.UID]
		r.writes[source.UID] = last
		if last.over == source.ResourceVersion || source.DeletionTimestamp != nil {
			continue
		}
		status, now := describer.status(source), r.Store.Clock().Now()
		switch first := source.Status.ObservedGeneration == 0; {
		case equality.Semantic.DeepEqual(status, source.Status):
		case status.Phase == v1alpha1.PhaseEnded && !delivery.OwnedByGit(source): // the janitor deletes it
		case status.Phase == source.Status.Phase && status.ObservedGeneration == source.Status.ObservedGeneration &&
			now.Sub(last.at) < progressInterval:
			loop.PutOff()
		case first && loop.MayWriteUrgently(), !first && loop.MayWrite():
			described := source.DeepCopy()
			described.Status = status
			patch := client.MergeFromWithOptions(source, client.MergeFromWithOptimisticLock{})
			err := r.Client.Status().Patch(ctx, described, patch, client.FieldOwner(v1alpha1.FieldManager))
			if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				errs = append(errs, fmt.Errorf("override %s: %w", client.ObjectKeyFromObject(source), err))
			} else {
				r.writes[source.UID] = write{now, source.ResourceVersion}
			}
		}
	}
	return errors.Join(errs...)
}
