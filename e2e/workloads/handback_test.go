package workloads_test

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// daemonSet is a manifest whose pods fit no node. fields start its pods' spec.
func (s *stage) daemonSet(name, labels, fields string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s nodeName: none, containers: [{name: app, image: shop}]}}}}`, s.name, name, labels, fields)
}

func (s *stage) applyAs(manager, text string) client.Object {
	s.t.Helper()
	desired := harness.Objects(s.t, text)[0]
	harness.Check(s.t, s.Client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(desired), client.FieldOwner(manager)))
	return desired
}

func appliedFieldsAreHandedBack(s *stage) {
	var daemonSets, caches []client.Object
	apply := func(selector, cacheSpec string) {
		daemonSets, caches = nil, nil
		// We drop our claim for the night where Helm applies, and keep it under the other two.
		for _, manager := range []string{"helm", "argocd-controller", "kustomize-controller"} {
			daemonSets = append(daemonSets, s.applyAs(manager, s.daemonSet(manager, "", selector)))
			caches = append(caches, s.applyAs(manager, fmt.Sprintf("{apiVersion: example.com/v1, kind: Cache, metadata: {namespace: %s, name: %s}, spec: {%s name: a}}", s.name, manager, cacheSpec)))
		}
	}
	apply("nodeSelector: {pool: a},", "size: 2, flags: {fast: please},")
	asBefore := s.snapshot(append(daemonSets, caches...)...)
	s.schedule("{workloads: {kinds: [DaemonSet, Cache]}}")
	for range 2 {
		s.night()
		s.awaitField(daemonSets[0], "true", "spec", "template", "spec", "nodeSelector", "turndown.kubecost.com/asleep")
		s.awaitField(caches[0], "yes", "spec", "flags", "stopped")
		s.morning()
		harness.Check(s.t, asBefore())
	}
	apply("", "")
	for i := range daemonSets {
		s.awaitField(daemonSets[i], nil, "spec", "template", "spec", "nodeSelector")
		s.awaitField(caches[i], nil, "spec", "flags")
		s.awaitField(caches[i], nil, "spec", "size")
	}
}

func helmIsHeldForANodeSelector(s *stage) {
	const hold = "helm.toolkit.fluxcd.io/driftDetection"
	customKind(s.t, s.Env, "helm.toolkit.fluxcd.io", "v2", "HelmRelease")
	s.create("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: agents}, spec: {driftDetection: {mode: enabled}}}")
	labels := "helm.toolkit.fluxcd.io/name: agents, helm.toolkit.fluxcd.io/namespace: " + s.name
	applied := s.applyAs("helm-controller", s.daemonSet("applied", labels, "nodeSelector: {pool: a},"))
	created := s.create(s.daemonSet("created", labels, "nodeSelector: {pool: a},"))[0]
	anywhere := s.applyAs("helm-controller", s.daemonSet("anywhere", labels, ""))
	asBefore := s.snapshot(applied, created, anywhere)
	s.schedule("{workloads: {kinds: [DaemonSet]}}")
	s.night()
	s.awaitField(applied, "disabled", "metadata", "annotations", hold)
	s.awaitField(created, "disabled", "metadata", "annotations", hold)
	s.awaitField(anywhere, nil, "metadata", "annotations", hold)
	s.morning()
	harness.Check(s.t, asBefore())
}

// The controller is stopped between the two writes, of the sleep and of the wake.
func restartsLoseNoHandBack(s *stage) {
	var deployments []client.Object
	managers := []string{"helm", "argocd-controller", "kustomize-controller"}
	for _, manager := range managers {
		deployments = append(deployments, s.applyAs(manager, manifest(s.name, manager, "replicas: 3")))
	}
	asBefore := s.snapshot(deployments...)
	for _, turn := range []struct {
		window   v1alpha1.Window
		replicas int32
	}{{harness.Open(), 0}, {harness.Closed(), 3}} {
		proxy := s.StartProxy(s.t)
		proxy.Inject(func(request cluster.Request) harness.Fault {
			if request.Verb != "patch" || request.Resource != "deployments" {
				return harness.Pass
			}
			// Only the write that changes the size gets through.
			live := harness.Deployment(s.name, request.Name, 0)
			if err := s.Client.Get(context.Background(), client.ObjectKeyFromObject(live), live); err != nil || *live.Spec.Replicas == turn.replicas {
				return harness.Fail
			}
			return harness.Pass
		})
		if turn.replicas == 0 {
			schedule := harness.Schedule(s.name, turn.window, s.name)
			s.Create(s.t, schedule)
			s.Patch(s.t, schedule, "spec: {workloads: {gracePeriod: 0s}}")
		}
		s.setWindow(turn.window)
		controller := proxy.StartController(s.t)
		for _, deployment := range deployments {
			s.AwaitReplicas(s.t, deployment, turn.replicas)
		}
		controller.Stop()
	}
	s.StartController(s.t)
	harness.Eventually(s.t, asBefore)
	// A field that is handed back goes when its manager leaves it out.
	for i, manager := range managers {
		s.applyAs(manager, manifest(s.name, manager, ""))
		s.has(deployments[i], 1)
	}
}
