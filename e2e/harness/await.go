package harness

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// refresh replaces obj, where reading into it would keep the fields that have gone since.
func (e *Env) refresh(t T, obj client.Object) error {
	value := reflect.ValueOf(obj).Elem()
	fresh := reflect.New(value.Type()).Interface().(client.Object)
	fresh.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	if err := e.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), fresh); err != nil {
		return err
	}
	value.Set(reflect.ValueOf(fresh).Elem())
	return nil
}

// Await reads obj again, in place, until it exists and check returns nil.
func (e *Env) Await(t T, obj client.Object, check func() error) {
	t.Helper()
	Eventually(t, func() error {
		if err := e.refresh(t, obj); err != nil {
			return err
		}
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", obj.GetName(), err)
		}
		return nil
	})
}

// AwaitGone waits until an object does not exist.
func (e *Env) AwaitGone(t T, obj client.Object) {
	t.Helper()
	Eventually(t, func() error {
		err := e.refresh(t, e.reference(t, obj))
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		return fmt.Errorf("%s still exists", obj.GetName())
	})
}

// HasReplicas returns an error unless the object's spec.replicas is as wanted now.
func (e *Env) HasReplicas(t T, obj client.Object, want int32) error {
	t.Helper()
	live := e.reference(t, obj)
	if err := e.refresh(t, live); err != nil {
		return err
	}
	got, found, err := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if err == nil && (!found || got != int64(want)) {
		err = fmt.Errorf("%s %s/%s has %d replicas (set: %t), want %d", live.GetKind(), live.GetNamespace(), live.GetName(), got, found, want)
	}
	return err
}

// AwaitReplicas waits until spec.replicas is as wanted, then reads obj again in place.
func (e *Env) AwaitReplicas(t T, obj client.Object, want int32) {
	t.Helper()
	Eventually(t, func() error { return e.HasReplicas(t, obj, want) })
	e.Get(t, obj)
}

// AwaitPhase waits until a schedule's status is current and has the phase.
func (e *Env) AwaitPhase(t T, name string, want v1alpha1.Phase) *v1alpha1.TurndownSchedule {
	t.Helper()
	schedule := &v1alpha1.TurndownSchedule{}
	schedule.Name = name
	e.Await(t, schedule, func() error {
		if status := schedule.Status; status.ObservedGeneration != schedule.Generation || status.Phase != want {
			return fmt.Errorf("want phase %s at generation %d, have %q at %d; conditions %v; problems %v",
				want, schedule.Generation, status.Phase, status.ObservedGeneration, status.Conditions, status.Problems)
		}
		return nil
	})
	return schedule
}

// Consistently is the function of that name for what the controller must not do. Its time starts only once the controller
// has made a new evaluation, which the status of a schedule that selects nothing proves.
func (e *Env) Consistently(t T, during time.Duration, check func() error) {
	t.Helper()
	e.awaitEvaluation(t, check)
	Consistently(t, during, check)
}

// AwaitEvaluation returns once the controller has seen a schedule that was made after the call.
func (e *Env) AwaitEvaluation(t T) {
	t.Helper()
	e.awaitEvaluation(t, func() error { return nil })
}

func (e *Env) awaitEvaluation(t T, check func() error) {
	t.Helper()
	canary := Schedule("", Closed(), "no-such-namespace")
	canary.GenerateName, canary.Spec.Disabled = "canary-", true
	e.Create(t, canary)
	e.Await(t, canary, func() error {
		Check(t, check())
		if canary.Status.ObservedGeneration != canary.Generation {
			return errors.New("the controller has not looked")
		}
		return nil
	})
	e.Delete(t, canary)
}

// AwaitPods waits until a namespace has just this many pods, all Ready. It needs nodes.
func (e *Env) AwaitPods(t T, namespace string, want int) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	Eventually(t, func() error {
		pods = corev1.PodList{}
		if err := e.Client.List(t.Context(), &pods, client.InNamespace(namespace)); err != nil {
			return err
		}
		ready := 0
		for i := range pods.Items {
			if pod := &pods.Items[i]; podutils.IsPodReady(pod) && pod.DeletionTimestamp == nil {
				ready++
			}
		}
		if ready != want || len(pods.Items) != want {
			return fmt.Errorf("%s has %d pods, %d of them Ready; want %d", namespace, len(pods.Items), ready, want)
		}
		return nil
	})
	return pods.Items
}
