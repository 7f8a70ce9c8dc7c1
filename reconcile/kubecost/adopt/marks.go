package adopt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The annotations of Kubecost's controller.
const (
	markPrefix    = "kubecost.kubernetes.io/"
	replicasMark  = markPrefix + "turn-down-replicas"
	rolloutMark   = markPrefix + "turn-down-rollout"
	suspendMark   = markPrefix + "job-suspend"
	safeEvictMark = markPrefix + "safe-evict"

	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

var (
	deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
	daemonSetKind  = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "DaemonSet"}
	cronJobKind    = schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "CronJob"}
)

// Marked lists the workloads that carry an annotation of Kubecost's
// controller, in one namespace or in all.
func Marked(ctx context.Context, reader client.Reader, namespace string) ([]*metav1.PartialObjectMetadata, error) {
	var marked []*metav1.PartialObjectMetadata
	for _, kind := range []schema.GroupVersionKind{deploymentKind, cronJobKind, daemonSetKind} {
		newPage := func() client.ObjectList {
			page := &metav1.PartialObjectMetadataList{}
			page.SetGroupVersionKind(kind)
			return page
		}
		err := each(ctx, reader, namespace, newPage, func(obj *metav1.PartialObjectMetadata) {
			if slices.ContainsFunc(slices.Collect(maps.Keys(obj.Annotations)), isMark) {
				obj = obj.DeepCopy() // lets go of the page
				obj.SetGroupVersionKind(kind)
				marked = append(marked, obj)
			}
		})
		// The base install has no rights on DaemonSets, and they were never stopped.
		if err != nil && (kind != daemonSetKind || !apierrors.IsForbidden(err)) {
			return marked, err
		}
	}
	return marked, nil
}

func isMark(annotation string) bool { return strings.HasPrefix(annotation, markPrefix) }

func each[T runtime.Object](
	ctx context.Context, reader client.Reader, namespace string, newPage func() client.ObjectList, visit func(T),
) error {
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page := newPage()
		return page, reader.List(ctx, page, client.InNamespace(namespace), client.Limit(options.Limit), client.Continue(options.Continue))
	})
	list.PageBufferSize = 1
	return list.EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		visit(obj.(T))
		return nil
	})
}

// Describe names a workload as status does.
func Describe(obj client.Object) string {
	return obj.GetObjectKind().GroupVersionKind().Kind + "/" + obj.GetNamespace() + "/" + obj.GetName()
}

func read(ctx context.Context, reader client.Reader, marked *metav1.PartialObjectMetadata) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(marked.GroupVersionKind())
	return obj, reader.Get(ctx, client.ObjectKeyFromObject(marked), obj)
}

// A sleep is the one field by which Kubecost's controller holds a workload asleep.
type sleep struct {
	field string
	was   any // as it is in an unstructured object
}

func (s *sleep) String() string { return fmt.Sprintf("%s: %v", s.field, s.was) }

// sleepOf returns nil for a workload that is awake, or that was off before it was turned down.
func sleepOf(obj *unstructured.Unstructured) (*sleep, error) {
	annotations := obj.GetAnnotations()
	if mark, ok := annotations[replicasMark]; ok && obj.GetKind() == deploymentKind.Kind {
		if replicas, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas"); replicas != 0 {
			return nil, nil // someone has set it since
		}
		count, err := strconv.ParseUint(mark, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s is %q, which is not a count", replicasMark, mark)
		} else if count > 0 {
			return &sleep{"replicas", int64(count)}, nil
		}
	}
	if mark, ok := annotations[suspendMark]; ok && obj.GetKind() == cronJobKind.Kind {
		if suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend"); !suspended {
			return nil, nil
		}
		was, err := strconv.ParseBool(mark)
		if err != nil {
			return nil, fmt.Errorf("%s is %q, which is neither true nor false", suspendMark, mark)
		} else if !was {
			return &sleep{"suspend", false}, nil
		}
	}
	return nil, nil
}
