package apply

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/sync/render"
)

// NeverPruned reports whether deleting an object of a kind would take others with it.
func NeverPruned(kind schema.GroupKind) bool { return kind == crdKind || kind == namespaceKind }

// PrunedWhenEmpty reports whether a revision with nothing to apply prunes a kind. Such a revision is more
// often a mistake than a wish, so it takes away only what puts things to sleep.
func PrunedWhenEmpty(kind schema.GroupKind) bool {
	return kind == scheduleKind || kind == localScheduleKind || kind == overrideKind
}

// prune deletes the listed objects that are no longer in force. It returns
// those to keep listed: the ones in force, the ones that an empty revision keeps, and the ones it failed to delete.
func (a *Applier) prune(ctx context.Context, listed []objectID) (remaining []objectID, findings []render.Finding) {
	var stages [stageCount][]*step
	for _, id := range listed {
		switch kind := id.kind(); {
		case a.inForce[id] != nil, len(a.inForce) == 0 && !a.AllowEmpty && !PrunedWhenEmpty(kind):
			remaining = append(remaining, id)
		case !NeverPruned(kind) && a.kinds.Allows(kind):
			stages[stageOf(kind)] = append(stages[stageOf(kind)], &step{target: &target{id: id}})
		}
	}
	for _, steps := range slices.Backward(stages[:]) {
		findings = append(findings, forEach(steps, func(s *step) error {
			if s.failure = a.remove(ctx, s.id); s.failure != nil {
				return fmt.Errorf("it left Git but cannot be deleted: %w", s.failure)
			}
			return nil
		})...)
		for _, s := range steps {
			if s.failure != nil {
				remaining = append(remaining, s.id)
			}
		}
	}
	return remaining, findings
}

func (a *Applier) remove(ctx context.Context, id objectID) error {
	found, err := a.client.RESTMapper().RESTMapping(id.kind())
	if meta.IsNoMatchError(err) {
		return nil // it went with its CRD
	}
	if err != nil {
		return err
	}
	resource := a.resourceOf(&target{id: id, resource: found.Resource})
	live, err := resource.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil || !a.mayPrune(id, live) {
		return client.IgnoreNotFound(err)
	}
	// The UID keeps us from deleting a namesake that was created since we looked.
	err = resource.Delete(ctx, id.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(live.GetUID())), PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	if err == nil {
		log.FromContext(ctx).Info("Pruned", "object", id.String())
	}
	return client.IgnoreNotFound(err)
}
