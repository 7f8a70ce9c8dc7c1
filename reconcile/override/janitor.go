// Package override gives overrides their default end and their status, and deletes those that have ended.
package override

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// Janitor only tidies: an override that has ended counts for nothing, deleted or not.
type Janitor struct {
	Client client.Client
	Store  *state.Store
}

// Start looks after each evaluation, until ctx ends.
func (j *Janitor) Start(ctx context.Context) error {
	evaluations, deleted := j.Store.Subscribe(), sets.New[types.UID]()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-evaluations:
			deleted = j.sweep(ctx, j.Store.Evaluation(), deleted)
		}
	}
}

// sweep returns the ended overrides that are deleted, since the next evaluation may still show them.
func (j *Janitor) sweep(ctx context.Context, latest *evaluate.Evaluation, before sets.Set[types.UID]) sets.Set[types.UID] {
	deleted := sets.New[types.UID]()
	for _, override := range latest.Config.Overrides {
		source := override.Source
		if source.Annotations[v1alpha1.DefaultEndAnnotation] != "" && !delivery.OwnedByGit(source) && !override.IsBrake() {
			j.setDefaultEnd(ctx, latest, override)
		}
		if latest.Time.Before(override.Until) || delivery.OwnedByGit(source) {
			continue
		}
		if !before.Has(source.UID) {
			// The precondition spares one that was extended just now.
			err := j.Client.Delete(ctx, source.DeepCopy(), client.Preconditions{UID: &source.UID, ResourceVersion: &source.ResourceVersion})
			if client.IgnoreNotFound(err) != nil {
				if !apierrors.IsConflict(err) {
					log.FromContext(ctx).Error(err, "Could not delete an override that has ended", "override", client.ObjectKeyFromObject(source))
				}
				continue
			}
		}
		deleted.Insert(source.UID)
	}
	return deleted
}

func (j *Janitor) setDefaultEnd(ctx context.Context, latest *evaluate.Evaluation, override *decide.Override) {
	source, cfg := override.Source, latest.Config
	end := cfg.NextScheduledChange(override.Scope(), source.CreationTimestamp.Time)
	if end.IsZero() {
		end = override.Until
	}
	if limit := cfg.Limits.MaxOverride; limit > 0 {
		end = window.Soonest(end, source.CreationTimestamp.Add(limit))
	}
	// A patch made by comparing would drop the annotations that the cache does not keep.
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:null}},"spec":{"until":%q}}`,
		source.ResourceVersion, v1alpha1.DefaultEndAnnotation, end.UTC().Format(time.RFC3339))
	err := j.Client.Patch(ctx, source.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		log.FromContext(ctx).Error(err, "Could not set an override's default end", "override", client.ObjectKeyFromObject(source))
	}
}
