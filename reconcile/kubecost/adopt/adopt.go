package adopt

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
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// Adoption is what became of one marked workload. The zero value is no change.
type Adoption struct {
	Changed bool
	// Saved is the field and value that it had before the sleep, such as "replicas: 3", if it was asleep.
	Saved string
	// Woken is true if that value is back already, and false if it is in the record.
	Woken bool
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
		if adoption, err = adopt(after); err != nil {
			return err
		}
		adoption.Changed = !equality.Semantic.DeepEqual(before, after)
		if !adoption.Changed || dryRun {
			return nil
		}
		return c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}),
			client.FieldOwner(v1alpha1.FieldManager))
	})
	return adoption, client.IgnoreNotFound(err)
}

// adopt leaves the rollout mark, which is the only sign that a value was lost.
func adopt(obj *unstructured.Unstructured) (adoption Adoption, err error) {
	asleep, err := sleepOf(obj)
	if err != nil {
		return Adoption{}, unreadableError{err}
	}
	annotations := obj.GetAnnotations()
	if asleep != nil {
		// No schedule reaches what another controller owns, so it wakes at once.
		adoption.Saved, adoption.Woken = asleep.String(), metav1.GetControllerOf(obj) != nil
	}
	if adoption.Woken {
		if err := unstructured.SetNestedField(obj.Object, asleep.was, "spec", asleep.field); err != nil {
			return Adoption{}, err
		}
	} else if asleep != nil {
		// A record that is there already holds the earlier, and so the true, value.
		rule := sleeprule.Find(sleeprule.Builtin(), obj.GroupVersionKind().GroupKind())
		annotations[v1alpha1.SavedAnnotation] = cmp.Or(annotations[v1alpha1.SavedAnnotation],
			sleeprule.Adopt(rule, sleeprule.Value(fmt.Sprint(asleep.was))))
	}
	if was, ok := annotations[safeEvictMark]; ok {
		if err := restoreEviction(obj, was); err != nil {
			return Adoption{}, err
		}
	}
	delete(annotations, replicasMark)
	delete(annotations, suspendMark)
	delete(annotations, safeEvictMark)
	obj.SetAnnotations(annotations)
	return adoption, nil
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
