package apply

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/sync/validate"
)

// keepNeeds adds the needs that are in force to the placeholder of an invalid local schedule, whose own may be the very mistake.
func keepNeeds(desired, live *unstructured.Unstructured) error {
	if !validate.IsPlaceholder(desired) {
		return nil
	}
	needs, _, _ := unstructured.NestedSlice(live.Object, "spec", "needs")
	written, _, _ := unstructured.NestedSlice(desired.Object, "spec", "needs")
	for _, need := range written {
		if len(needs) < validate.MaxNeeds && !slices.ContainsFunc(needs, func(other any) bool { return reflect.DeepEqual(need, other) }) {
			needs = append(needs, need)
		}
	}
	if len(needs) == 0 {
		return nil
	}
	return unstructured.SetNestedSlice(desired.Object, needs, "spec", "needs")
}

func lacksNamespace(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	missing := ok && apierrors.IsNotFound(err) && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Kind == "namespaces"
	return missing || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
