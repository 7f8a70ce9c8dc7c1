// Package workloads_test runs the built binary through what happens to workloads by day and by night.
package workloads_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// aWhile is how long a test watches for something that must not happen.
const aWhile = time.Second

// stage is one scenario's namespace, with a schedule of the same name.
type stage struct {
	*harness.Env
	t    *testing.T
	name string
}

type scenario func(*stage)

func newStage(t *testing.T, env *harness.Env, name string) *stage {
	env.Create(t, harness.Namespace(name))
	return &stage{env, t, name}
}

// playAll runs scenarios side by side. They mostly wait, so -parallel would only slow them down.
func playAll(t *testing.T, env *harness.Env, scenarios map[string]scenario) {
	done := make(chan struct{})
	for name, play := range scenarios {
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(name, func(t *testing.T) { play(newStage(t, env, name)) })
		}()
	}
	for range scenarios {
		<-done
	}
}

func (s *stage) deployment(name string, replicas int32) client.Object {
	deployment := harness.Deployment(s.name, name, replicas)
	s.Create(s.t, deployment)
	return deployment
}

// schedule creates the stage's schedule, awake, with a YAML merge patch for its spec.
func (s *stage) schedule(spec string) *v1alpha1.TurndownSchedule {
	s.t.Helper()
	schedule := harness.Schedule(s.name, harness.Closed(), s.name)
	s.Create(s.t, schedule)
	if spec != "" {
		s.Patch(s.t, schedule, "spec: "+spec)
	}
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
	return schedule
}

func (s *stage) setWindow(window v1alpha1.Window) {
	s.t.Helper()
	s.Patch(s.t, harness.Schedule(s.name, window), fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", window.Sleep, window.Wake))
}

func (s *stage) night() *v1alpha1.TurndownSchedule {
	s.t.Helper()
	s.setWindow(harness.Open())
	return s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep)
}

func (s *stage) morning() *v1alpha1.TurndownSchedule {
	s.t.Helper()
	s.setWindow(harness.Closed())
	return s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
}

func (s *stage) has(obj client.Object, replicas int32) {
	s.t.Helper()
	harness.Check(s.t, s.HasReplicas(s.t, obj, replicas))
}

func (s *stage) keeps(obj client.Object, replicas int32) {
	s.t.Helper()
	s.Consistently(s.t, aWhile, func() error { return s.HasReplicas(s.t, obj, replicas) })
}

func (s *stage) read(obj client.Object) *unstructured.Unstructured {
	s.t.Helper()
	kind, err := apiutil.GVKForObject(obj, s.Client.Scheme())
	harness.Check(s.t, err)
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(kind)
	harness.Check(s.t, s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(obj), live))
	return live
}

// snapshot returns a check that objects have the spec, labels and annotations of now, and no claim of ours.
func (s *stage) snapshot(objects ...client.Object) func() error {
	content := func(live *unstructured.Unstructured) []any {
		annotations := maps.Clone(live.GetAnnotations())
		// Kubernetes itself counts changes in these.
		delete(annotations, "deployment.kubernetes.io/revision")
		delete(annotations, "deprecated.daemonset.template.generation")
		return []any{live.Object["spec"], fmt.Sprint(live.GetLabels()), fmt.Sprint(annotations)}
	}
	var before [][]any
	for _, obj := range objects {
		before = append(before, content(s.read(obj)))
	}
	return func() error {
		for i, obj := range objects {
			live := s.read(obj)
			if diff := cmp.Diff(before[i], content(live)); diff != "" {
				return fmt.Errorf("%s %s is not as before:\n%s", live.GetKind(), live.GetName(), diff)
			}
			if claimed(live) {
				return fmt.Errorf("turndown still claims fields of %s %s", live.GetKind(), live.GetName())
			}
		}
		return nil
	}
}

func claimed(obj client.Object) bool {
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == v1alpha1.FieldManager {
			return true
		}
	}
	return false
}

// awaitRecord waits until an object's saved record has a text.
func (s *stage) awaitRecord(obj client.Object, text string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if record := s.read(obj).GetAnnotations()[v1alpha1.SavedAnnotation]; !strings.Contains(record, text) {
			return fmt.Errorf("the record %q lacks %q", record, text)
		}
		return nil
	})
}

func (s *stage) awaitStatus(check func(v1alpha1.ScheduleStatus) bool) v1alpha1.ScheduleStatus {
	s.t.Helper()
	schedule := harness.Schedule(s.name, harness.Closed())
	s.Await(s.t, schedule, func() error {
		if schedule.Status.ObservedGeneration != schedule.Generation || !check(schedule.Status) {
			return fmt.Errorf("the status is %+v", schedule.Status)
		}
		return nil
	})
	return schedule.Status
}

func (s *stage) awaitProblem(object, reason, text string) {
	s.t.Helper()
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return slices.ContainsFunc(status.Problems, func(problem v1alpha1.Problem) bool {
			return strings.HasSuffix(problem.Object, object) && problem.Reason == reason && strings.Contains(problem.Message, text)
		})
	})
}

// customKind installs a CRD that takes any fields.
func customKind(t *testing.T, env *harness.Env, group, version, kind string) {
	env.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, version, kind, plural(kind)))
}

func plural(kind string) string {
	if kind = strings.ToLower(kind); strings.HasSuffix(kind, "s") {
		return kind + "es"
	}
	return kind + "s"
}

// create creates the objects of a YAML stream in the stage's namespace.
func (s *stage) create(text string) []client.Object {
	s.t.Helper()
	var objects []client.Object
	for _, obj := range harness.Objects(s.t, text) {
		obj.SetNamespace(s.name)
		objects = append(objects, obj)
	}
	s.Create(s.t, objects...)
	return objects
}

func (s *stage) awaitField(obj client.Object, want any, path ...string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		live := s.read(obj)
		if got, _, _ := unstructured.NestedFieldNoCopy(live.Object, path...); fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s %s has %v = %v, want %v", live.GetKind(), live.GetName(), path, got, want)
		}
		return nil
	})
}
