package adopt

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const adoptRetry = 10 * time.Second

// Adopter adopts what the evaluations show to be marked. It has no watch of its
// own, so it costs nothing in a cluster that never ran Kubecost's controller.
type Adopter struct {
	Client client.Client
	Store  *state.Store
	// Eager makes it sweep once even if no evaluation shows a mark.
	Eager bool

	swept bool
	// settled has the version at which each marked workload needed nothing more.
	settled map[types.UID]string
}

// Start adopts until ctx ends.
func (a *Adopter) Start(ctx context.Context) error {
	for evaluated := a.Store.Subscribe(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-evaluated:
		}
		for err := a.look(ctx); err != nil; err = a.look(ctx) {
			log.FromContext(ctx).Error(err, "Could not adopt all that Kubecost's controller left asleep")
			if !backoff.Sleep(ctx, a.Store.Clock(), adoptRetry) {
				return nil
			}
		}
	}
}

func (a *Adopter) look(ctx context.Context) (errs error) {
	settled := map[types.UID]string{}
	for _, workload := range a.Store.Evaluation().Workloads {
		if !workload.Legacy || workload.Kind != deploymentKind.GroupKind() && workload.Kind != cronJobKind.GroupKind() {
			continue
		}
		a.Eager = true
		if a.settled[workload.UID] != workload.ResourceVersion {
			marked := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: workload.Name}}
			marked.SetGroupVersionKind(workload.Kind.WithVersion("v1"))
			if err := a.adopt(ctx, marked); err != nil {
				errs = errors.Join(errs, err)
				continue
			}
		}
		settled[workload.UID] = workload.ResourceVersion
	}
	a.settled = settled
	if a.Eager && !a.swept {
		err := a.Sweep(ctx)
		a.swept, errs = err == nil, errors.Join(errs, err)
	}
	return errs
}

// Sweep adopts every marked workload, also those that no evaluation covers:
// DaemonSets, and whatever another controller owns.
func (a *Adopter) Sweep(ctx context.Context) error {
	all, err := Marked(ctx, a.Client, "")
	for _, marked := range all {
		err = errors.Join(err, a.adopt(ctx, marked))
	}
	return err
}

func (a *Adopter) adopt(ctx context.Context, marked *metav1.PartialObjectMetadata) error {
	switch adoption, err := Adopt(ctx, a.Client, marked, false); {
	case errors.As(err, &unreadableError{}):
		log.FromContext(ctx).Error(err, "A workload that Kubecost's controller left asleep must be woken by hand", "object", Describe(marked))
	case err != nil:
		return fmt.Errorf("%s: %w", Describe(marked), err)
	case adoption.Changed:
		log.FromContext(ctx).Info("Adopted from Kubecost's controller", "object", Describe(marked), "saved", adoption.Saved)
	}
	return nil
}
