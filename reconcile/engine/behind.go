package engine

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Behind says why evaluations may not show the cluster as it is, or nothing. A kind that is absent, or that no schedule needs, is no cause.
func (e *Engine) Behind() error {
	for _, source := range e.Inputs.sleepBlocker.sources {
		if _, err := source.cache.Status(); err != nil && (!apierrors.IsNotFound(err) || source.resource == kube.Schedules) {
			return fmt.Errorf("listing %s: %w", source.resource.Resource, err)
		}
	}
	for _, watch := range e.kinds.all() {
		if _, err := watch.status(); err != nil && watch.objects != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return fmt.Errorf("listing %s: %w", watch.resource.Resource, err)
		}
	}
	return nil
}
