package kubecost

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/pause"
)

// Adoption is what became of one marked workload. The zero value is no change.
type Adoption struct {
	Changed bool
	// Saved is the field and value that a wake restores, such as "replicas: 3", if there is one.
	Saved string
}

// Adopt turns the annotations of Kubecost's controller into a saved record, in
// one write. The workload then wakes, or sleeps on, like any other.
func Adopt(ctx context.Context, c client.Client, marked *metav1.PartialObjectMetadata, dryRun bool) (adoption Adoption, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := read(ctx, c, marked)
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if adoption.Saved, err = adopt(after); err != nil {
			return err
		}
		if adoption.Changed = !equality.Semantic.DeepEqual(before, after); !adoption.Changed || dryRun {
			return nil
		}
		return c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(v1alpha1.FieldManager))
	})
	return adoption, client.IgnoreNotFound(err)
}

// adopt leaves the rollout mark, which is the only sign that a value was lost.
func adopt(obj *unstructured.Unstructured) (saved string, err error) {
	asleep, err := sleepOf(obj)
	if err != nil {
		return "", unreadableError{err}
	}
	annotations := obj.GetAnnotations()
	if asleep != nil && metav1.GetControllerOf(obj) != nil {
		// No schedule reaches what another controller owns, so it wakes at once.
		if err := unstructured.SetNestedField(obj.Object, asleep.was, "spec", asleep.field); err != nil {
			return "", err
		}
	} else if asleep != nil {
		// A record that is there already holds the earlier, and so the true, value.
		rule := pause.Find(pause.Builtin(), obj.GroupVersionKind().GroupKind())
		annotations[v1alpha1.SavedAnnotation] = cmp.Or(annotations[v1alpha1.SavedAnnotation], pause.Adopt(rule, pause.Value(fmt.Sprint(asleep.was))))
		saved = asleep.String()
	}
	if was, ok := annotations[safeEvictMark]; ok {
		if err := restoreEviction(obj, was); err != nil {
			return "", err
		}
	}
	delete(annotations, replicasMark)
	delete(annotations, suspendMark)
	delete(annotations, safeEvictMark)
	obj.SetAnnotations(annotations)
	return saved, nil
}

// unreadableError is an annotation from which no value can be recovered. The workload is left as it is.
type unreadableError struct{ error }

func restoreEviction(obj *unstructured.Unstructured, was string) error {
	path := []string{"spec", "template", "metadata", "annotations", safeToEvict}
	if now, _, _ := unstructured.NestedString(obj.Object, path...); now != "true" {
		return nil // someone has set it since
	}
	if was == "" {
		unstructured.RemoveNestedField(obj.Object, path...)
		return nil
	}
	return unstructured.SetNestedField(obj.Object, was, path...)
}
