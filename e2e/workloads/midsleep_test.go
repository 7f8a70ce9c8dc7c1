package workloads_test

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func scaledToOneAtNight(s *stage) {
	web, api, idle := s.deployment("web", 5), s.deployment("api", 5), s.deployment("idle", 0)
	schedule := s.schedule("{workloads: {gracePeriod: 1h}}")
	s.night()
	s.Scale(s.t, web, 1)
	s.Scale(s.t, idle, 1)
	s.awaitRecord(web, `"count":1`)
	s.keeps(web, 1)
	s.has(idle, 1)

	s.Patch(s.t, schedule, "spec: {workloads: {gracePeriod: 1s}}")
	s.AwaitReplicas(s.t, web, 0)
	s.AwaitReplicas(s.t, idle, 0)

	// This one is still up for debugging when the morning comes.
	s.Patch(s.t, schedule, "spec: {workloads: {gracePeriod: 1h}}")
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep)
	s.Scale(s.t, api, 1)
	s.morning()
	s.has(web, 5)
	s.has(api, 5)
}

func deployedAtNight(s *stage) {
	web := s.deployment("web", 3)
	s.schedule("{workloads: {gracePeriod: 1s}}")
	s.night()
	s.Patch(s.t, web, `spec: {replicas: 4, template: {spec: {containers: [{name: app, image: "shop:2"}]}}}`)
	s.awaitRecord(web, `"was":4`)
	s.AwaitReplicas(s.t, web, 0)
	s.morning()
	s.AwaitReplicas(s.t, web, 4)
	if image := web.(*appsv1.Deployment).Spec.Template.Spec.Containers[0].Image; image != "shop:2" {
		s.t.Errorf("the morning has the image %s", image)
	}
}

// aSecondLater waits for the next second, since creation times have no finer ones.
func (s *stage) aSecondLater(than time.Time) {
	harness.Eventually(s.t, func() error {
		if time.Now().Before(than.Add(time.Second)) {
			return fmt.Errorf("it is still %s", than)
		}
		return nil
	})
}

func createdAtNight(s *stage) {
	schedule := s.schedule("{workloads: {gracePeriod: 1h}}")
	s.night()
	s.aSecondLater(schedule.CreationTimestamp.Time)
	preview := s.deployment("preview", 2)
	s.keeps(preview, 2)
	s.Turndown(s.t, "explain", "deploy/preview", "-n", s.name).Want(s.t, 0, "grace period")
	s.Patch(s.t, schedule, "spec: {workloads: {gracePeriod: 3s}}")
	s.AwaitReplicas(s.t, preview, 0)
	s.morning()
	s.has(preview, 2)
}

func operatorRevertsEveryWrite(s *stage) {
	s.fight(func(web client.Object) error {
		return s.Client.Patch(s.t.Context(), web, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"replicas":3}}`)), client.FieldOwner("stubborn-operator"))
	})
}

// Replacing the object takes our record away each time, and the count in it.
func operatorReplacesTheObject(s *stage) {
	s.fight(func(client.Object) error {
		return s.Client.Update(s.t.Context(), harness.Deployment(s.name, "web", 3), client.FieldOwner("stubborn-operator"))
	})
}

func (s *stage) fight(revert func(web client.Object) error) {
	web := s.deployment("web", 3)
	s.schedule("{workloads: {gracePeriod: 0s}}")
	s.setWindow(harness.Open())
	for range 3 {
		s.AwaitReplicas(s.t, web, 0)
		harness.Check(s.t, revert(web))
	}
	s.awaitProblem("/web", "Contested", "stubborn-operator")
	s.keeps(web, 3)

	s.morning()
	s.has(web, 3)
	s.night()
	s.has(web, 0)
}

// This is what `kubectl rollout undo` does to a sleeping Deployment.
func recordIsStripped(s *stage) {
	web := s.deployment("web", 3)
	s.schedule("")
	s.night()
	s.Patch(s.t, web, "metadata: {annotations: null}")
	s.awaitRecord(web, `"was":3`)
	s.morning()
	s.has(web, 3)
}

func wakeNever(s *stage) {
	web := s.deployment("web", 2)
	schedule := s.schedule("{workloads: {gracePeriod: 0s}}")
	first := harness.Moment(time.Now().Add(-time.Hour))
	s.setWindow(v1alpha1.Window{Sleep: first, Wake: "never"})
	s.AwaitReplicas(s.t, web, 0)
	s.Scale(s.t, web, 1)
	s.awaitRecord(web, `"count":1`)
	s.keeps(web, 1)

	s.Patch(s.t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: never}, {sleep: %q, wake: never}]}", first, harness.Moment(harness.In(time.Second))))
	s.AwaitReplicas(s.t, web, 0)
	s.Delete(s.t, schedule)
	s.AwaitReplicas(s.t, web, 2)
}
