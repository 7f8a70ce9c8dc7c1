package engine

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
)

// Anyone with edit can fill these objects to the API server's limit, so the caches keep only what is read.

func trimLocalSchedule(obj runtime.Object) (*v1alpha1.TurndownSchedule, bool) {
	kept := obj.(*v1alpha1.TurndownLocalSchedule).AsSchedule()
	kept.ObjectMeta = delivery.TrimMeta(kept.ObjectMeta)
	decide.TrimLocal(kept)
	return kept, true
}

func trimOverride(obj runtime.Object) (*v1alpha1.TurndownOverride, bool) {
	kept := *obj.(*v1alpha1.TurndownOverride)
	kept.ObjectMeta = delivery.TrimMeta(kept.ObjectMeta)
	decide.TrimOverride(&kept)
	return &kept, true
}
