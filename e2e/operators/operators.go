// Package operators has stand-ins for controllers that stand between a write of
// turndown's and the pods. Each does to sizes and status what the real one's source does.
package operators

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

const interval = 250 * time.Millisecond

// Operator reconciles the objects of one kind.
type Operator interface {
	kind() schema.GroupVersionKind
	reconcile(ctx context.Context, c client.Client, obj *unstructured.Unstructured) error
}

// CRD returns a definition of an operator's kind that takes any fields.
func CRD(operator Operator) string {
	kind := operator.kind()
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]ss}
  versions:
    - {name: %[2]s, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind.Group, kind.Version, kind.Kind, strings.ToLower(kind.Kind))
}

// Start runs an operator in one namespace, until the test ends or stop is called.
func Start(t *testing.T, c client.Client, namespace string, operator Operator) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	c = client.WithFieldOwner(c, strings.ToLower(operator.kind().Kind)+"-operator")
	go func() {
		defer close(stopped)
		for {
			// A round is never cut short, so that no write of it lands after stop has returned.
			if err := round(context.WithoutCancel(t.Context()), c, namespace, operator); err != nil {
				t.Logf("the stand-in for %s: %v", operator.kind().Kind, err)
			}
			select {
			case <-stopping:
				return
			case <-time.After(interval):
			}
		}
	}()
	stop = sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
	t.Cleanup(stop)
	return stop
}

func round(ctx context.Context, c client.Client, namespace string, operator Operator) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(operator.kind().GroupVersion().WithKind(operator.kind().Kind + "List"))
	if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err
	}
	for i := range list.Items {
		if err := operator.reconcile(ctx, c, &list.Items[i]); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func number(obj *unstructured.Unstructured, path ...string) int32 {
	n, _, _ := unstructured.NestedInt64(obj.Object, path...)
	return int32(n)
}

func text(obj *unstructured.Unstructured, path ...string) string {
	s, _, _ := unstructured.NestedString(obj.Object, path...)
	return s
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// setStatus replaces an object's status. The server ignores a write that changes nothing.
func setStatus[T any](ctx context.Context, c client.Client, obj *unstructured.Unstructured, status T) error {
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, obj,
		client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, encoded)))
}

// keepReplicaSet gives an object pods of its own, and returns their status.
func keepReplicaSet(ctx context.Context, c client.Client, owner *unstructured.Unstructured, size int32) (appsv1.ReplicaSetStatus, error) {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: owner.GetNamespace(), Name: owner.GetName() + "-pods"}}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(set), set); {
	case apierrors.IsNotFound(err):
		set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
		set.Spec.Replicas = &size
		set.Spec.Selector, set.Spec.Template = podsOf(set.Name)
		return set.Status, c.Create(ctx, set)
	case err != nil || *set.Spec.Replicas == size:
		return set.Status, err
	}
	set.Spec.Replicas = &size
	return set.Status, c.Update(ctx, set)
}

func podsOf(name string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	template := harness.PodTemplate(name)
	return &metav1.LabelSelector{MatchLabels: template.Labels}, template
}
