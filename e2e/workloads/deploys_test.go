package workloads_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// manifest is a Deployment as a chart or a repo has it. fields start its spec.
func manifest(namespace, name, fields string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: %s}
spec:
  %s
  selector: {matchLabels: {app: x}}
  template: %s
`, namespace, name, fields, fmt.Sprintf(pods, "Always"))
}

// deploysMeetNoConflict deploys at night with the same size and another, and the next day with a third.
func (s *stage) deploysMeetNoConflict(deploy func(replicas int)) {
	web := harness.Deployment(s.name, "web", 0)
	deploy(3)
	s.schedule("{workloads: {gracePeriod: 0s}}")
	s.night()
	for i, replicas := range []int{3, 4} {
		s.Await(s.t, web, func() error {
			if *web.Spec.Replicas != 0 || claimed(web) {
				return errors.New("it is awake, or turndown still claims its fields")
			}
			return nil
		})
		deploy(replicas)
		s.awaitRecord(web, fmt.Sprintf(`"count":%d`, i+1))
	}
	s.morning()
	s.has(web, 4)
	deploy(6)
	s.has(web, 6)
}

func helmUpgrades(s *stage) {
	chart := s.t.TempDir()
	harness.WriteFiles(s.t, chart, harness.Files{
		"Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
		"templates/web.yaml": manifest(s.name, "web", "replicas: {{ .Values.replicas }}"),
	})
	s.deploysMeetNoConflict(func(replicas int) {
		s.Tool(s.t, tools.Helm, "upgrade", "--install", "shop", chart, "-n", s.name, "--server-side=true", fmt.Sprint("--set=replicas=", replicas)).Want(s.t, 0)
	})
}

func kubectlAppliesServerSide(s *stage) {
	dir := s.t.TempDir()
	s.deploysMeetNoConflict(func(replicas int) {
		harness.WriteFiles(s.t, dir, harness.Files{"web.yaml": manifest(s.name, "web", fmt.Sprint("replicas: ", replicas))})
		s.Tool(s.t, tools.Kubectl, "apply", "--server-side", "-f", dir).Want(s.t, 0)
	})
}

const fluxHold = "kustomize.toolkit.fluxcd.io/reconcile"

// fluxReconciles applies objects with Flux's library, set up as kustomize-controller sets it up.
func (s *stage) fluxReconciles(kustomization, text string, ignore ...jsondiff.IgnoreRule) {
	s.t.Helper()
	manager := ssa.NewResourceManager(s.Client, nil, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	objects := harness.Objects(s.t, text)
	manager.SetOwnerLabels(objects, kustomization, s.name)
	options := ssa.DefaultApplyOptions()
	options.ExclusionSelector = map[string]string{fluxHold: "disabled", "kustomize.toolkit.fluxcd.io/ssa": "ignore"}
	options.DriftIgnoreRules = ignore
	options.Cleanup = ssa.ApplyCleanupOptions{FieldManagers: []ssa.FieldManager{
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "kustomize-controller", OperationType: metav1.ManagedFieldsOperationUpdate},
	}}
	_, err := manager.ApplyAll(s.t.Context(), objects, options)
	harness.Check(s.t, err)
}

func fluxIsHeld(s *stage) {
	customKind(s.t, s.Env, "kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
	customKind(s.t, s.Env, "helm.toolkit.fluxcd.io", "v2", "HelmRelease")
	s.create(`
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps},
 status: {inventory: {entries: [{id: flux_sized_apps_Deployment}, {id: flux_paused_apps_Deployment}]}}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: ignoring},
 spec: {ignore: [{paths: [/spec/replicas], target: {kind: Deployment}}]}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: correcting}, spec: {driftDetection: {mode: enabled}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: lenient}, spec: {}}`)
	reconcile := func() {
		s.fluxReconciles("apps", strings.Join([]string{
			manifest(s.name, "sized", "replicas: 3"), manifest(s.name, "unsized", ""),
			manifest(s.name, "paused", "replicas: 2"), manifest(s.name, "removed", "replicas: 2"),
		}, "---\n"))
		s.fluxReconciles("ignoring", manifest(s.name, "ignored", "replicas: 2"), jsondiff.IgnoreRule{Paths: []string{"/spec/replicas"}})
	}
	reconcile()
	for _, release := range []string{"correcting", "lenient"} {
		deployment := harness.Deployment(s.name, release, 2)
		deployment.Labels = map[string]string{"helm.toolkit.fluxcd.io/name": release, "helm.toolkit.fluxcd.io/namespace": s.name}
		s.Create(s.t, deployment)
	}
	s.Patch(s.t, harness.Deployment(s.name, "paused", 0), "metadata: {annotations: {"+fluxHold+": disabled}}")

	holds := map[string]string{
		"sized": fluxHold, "removed": fluxHold, "paused": fluxHold, "unsized": "", "ignored": "",
		"correcting": "helm.toolkit.fluxcd.io/driftDetection", "lenient": "",
	}
	var all []client.Object
	for name := range holds {
		all = append(all, harness.Deployment(s.name, name, 0))
	}
	asBefore := s.snapshot(all...)
	s.schedule("")
	// The first night takes the field from Flux, and the second must still see that Flux would revert it.
	for range 2 {
		s.night()
		reconcile()
		for _, deployment := range all {
			s.has(deployment, 0)
			annotations := s.read(deployment).GetAnnotations()
			delete(annotations, v1alpha1.SavedAnnotation)
			if hold := holds[deployment.GetName()]; hold == "" && len(annotations) > 0 || hold != "" && annotations[hold] != "disabled" {
				s.t.Errorf("%s has the annotations %v, want the hold %q", deployment.GetName(), annotations, hold)
			}
		}
		s.morning()
		harness.Check(s.t, asBefore())
		s.awaitProblem("/removed", "LeftFluxInventory", "will not prune")
		reconcile()
	}
}

func whatGitRemovedStaysAsleep(s *stage) {
	customKind(s.t, s.Env, "kustomize.toolkit.fluxcd.io", "v1", "Kustomization")
	inventory := func(names ...string) string {
		var entries []string
		for _, name := range names {
			entries = append(entries, fmt.Sprintf("{id: %s_%s_apps_Deployment}", s.name, name))
		}
		return "status: {inventory: {entries: [" + strings.Join(entries, ", ") + "]}}"
	}
	deliver := func(kustomization string, names ...string) client.Object {
		for _, name := range names {
			s.fluxReconciles(kustomization, manifest(s.name, name, "replicas: 2"))
		}
		return s.create(fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: %s}, spec: {prune: true}, %s}",
			kustomization, inventory(names...)))[0]
	}
	named := func(name string) client.Object { return harness.Deployment(s.name, name, 0) }
	apps, whole := deliver("apps", "stays", "removed", "moved", "unpruned"), deliver("whole", "last")
	s.Patch(s.t, named("unpruned"), "metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}")
	woken, removedAsBefore := s.snapshot(named("stays"), named("moved"), named("unpruned")), s.snapshot(named("removed"))
	s.schedule("")
	s.night()
	s.Patch(s.t, apps, inventory("stays"))
	s.Delete(s.t, whole)
	deliver("elsewhere", "moved")
	s.keeps(named("removed"), 0) // which also outlasts what the controller has read of Flux
	s.morning()
	harness.Check(s.t, woken())
	for _, name := range []string{"removed", "last"} {
		s.has(named(name), 0)
		s.awaitProblem("/"+name, "LeftFluxInventory", "left asleep")
	}
	s.fluxReconciles("apps", manifest(s.name, "removed", "replicas: 2")) // Git has it again
	harness.Eventually(s.t, removedAsBefore)
}

// Argo CD's managedFieldsManagers hides only fields that we own, so our claim must last through the night.
func argoSeesOurClaim(s *stage) {
	sync := func() {
		desired := harness.Objects(s.t, manifest(s.name, "web", "replicas: 3"))[0]
		harness.Check(s.t, s.Client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(desired), client.FieldOwner("argocd-controller"), client.ForceOwnership))
	}
	sync()
	web := harness.Deployment(s.name, "web", 0)
	s.schedule("{workloads: {gracePeriod: 0s}}")
	s.night()
	s.Consistently(s.t, aWhile, func() error {
		if !claimed(s.read(web)) {
			return errors.New("the claim was dropped")
		}
		return nil
	})
	for range 3 {
		s.AwaitReplicas(s.t, web, 0)
		sync()
	}
	s.awaitProblem("/web", "Contested", "RespectIgnoreDifferences")
}
