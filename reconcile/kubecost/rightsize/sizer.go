package rightsize

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
)

const (
	fieldManager = "turndown-rightsize"
	// sizedAnnotation holds the time of the last resize, so that a restart does not bring the next one forward.
	sizedAnnotation = "turndown.kubecost.com/sized-at"
)

// Sizer resizes workloads, or reports a patch for those that Git owns.
type Sizer struct {
	Client          client.Client
	SystemNamespace string
	// Cluster is the cost model's name for this cluster.
	Cluster string
}

type resized struct {
	asleep bool
	notes  []string
}

// keptByGitOps reports whether a controller would revert a change. Helm alone would not.
func keptByGitOps(obj metav1.Object) bool {
	annotations := maps.Clone(obj.GetAnnotations())
	delete(annotations, "meta.helm.sh/release-name")
	return delivery.OwnedByGit(&metav1.ObjectMeta{Labels: obj.GetLabels(), Annotations: annotations, ManagedFields: obj.GetManagedFields()})
}

// isAsleep counts what was off already, which has no record, as asleep too.
func isAsleep(obj *unstructured.Unstructured) bool {
	replicas, sized, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
	return obj.GetAnnotations()[v1alpha1.SavedAnnotation] != "" || sized && replicas == 0 || suspended
}

func (s *Sizer) resize(ctx context.Context, target ref, plans map[string]ContainerPlan, d direction) (result resized, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(target.kind.gvk)
		if err := s.Client.Get(ctx, target.NamespacedName, obj); err != nil {
			return err
		}
		if isAsleep(obj) {
			result = resized{asleep: true, notes: []string{"it is asleep, and was left as it is"}}
			return nil
		}
		if owner := metav1.GetControllerOf(obj); owner != nil {
			result = resized{notes: []string{fmt.Sprintf("it is owned by %s/%s, and was left as it is", owner.Kind, owner.Name)}}
			return nil
		}
		wanted, err := s.sizingOf(ctx, target, obj, plans, d)
		if err != nil {
			return err
		}
		result = resized{notes: wanted.notes}
		switch {
		case keptByGitOps(obj):
			if wanted.changed {
				result.notes = append(result.notes, "Git owns it, so its patch is in the report as rightsizing/"+target.file())
			}
			return s.report(ctx, target, wanted)
		case wanted.changed:
			return s.write(ctx, target, obj, wanted)
		}
		return nil
	})
	return result, err
}

func (s *Sizer) sizingOf(
	ctx context.Context, target ref, obj *unstructured.Unstructured, plans map[string]ContainerPlan, d direction,
) (sizing, error) {
	var pod corev1.PodSpec
	content, _, _ := unstructured.NestedMap(obj.Object, target.kind.podSpec...)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &pod); err != nil {
		return sizing{}, err
	}
	var ranges corev1.LimitRangeList
	if err := s.Client.List(ctx, &ranges, client.InNamespace(target.Namespace)); err != nil {
		return sizing{}, err
	}
	return size(pod.Containers, plans, ranges.Items, d), nil
}

// patchFor is the strategic merge patch that sets the requests.
func patchFor(target ref, wanted sizing) *unstructured.Unstructured {
	content := map[string]any{"containers": wanted.containers}
	for _, key := range slices.Backward(target.kind.podSpec) {
		content = map[string]any{key: content}
	}
	patch := &unstructured.Unstructured{Object: content}
	patch.SetGroupVersionKind(target.kind.gvk)
	patch.SetNamespace(target.Namespace)
	patch.SetName(target.Name)
	return patch
}

func (s *Sizer) write(ctx context.Context, target ref, obj *unstructured.Unstructured, wanted sizing) error {
	patch := patchFor(target, wanted)
	patch.SetResourceVersion(obj.GetResourceVersion()) // it may be falling asleep this moment
	patch.SetAnnotations(map[string]string{sizedAnnotation: time.Now().UTC().Format(time.RFC3339)})
	encoded, err := json.Marshal(patch.Object)
	if err != nil {
		return err
	}
	if err := s.Client.Patch(ctx, obj, client.RawPatch(types.StrategicMergePatchType, encoded), client.FieldOwner(fieldManager)); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Resized", "object", target.String(), "containers", wanted.containers)
	return s.release(ctx, obj)
}

// release drops our claim on the requests, with which the next server-side
// apply, such as Helm's, would conflict.
func (s *Sizer) release(ctx context.Context, obj *unstructured.Unstructured) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		before := obj.DeepCopy()
		obj.SetManagedFields(slices.DeleteFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == fieldManager
		}))
		return s.Client.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}),
			client.FieldOwner(fieldManager))
	})
}
