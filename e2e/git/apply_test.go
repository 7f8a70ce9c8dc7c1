package git_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size, shape]
              properties: {size: {type: integer}, shape: {type: string, default: round}, note: {type: string}}
`

func widget(namespace, spec string) string {
	return fmt.Sprintf("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: one, namespace: %s}\nspec: %s\n", namespace, spec)
}

// access is a Namespace, a ServiceAccount, a Role and a RoleBinding, the dependent ones first.
func access(namespace, resource, subjectKind string) string {
	return fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
  - {kind: %[3]s, name: reader, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: %[1]s}
rules: [{apiGroups: [""], resources: [%[2]s], verbs: [get]}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader, namespace: %[1]s}
---
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
`, namespace, resource, subjectKind)
}

const widgetRights = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: widgets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widgets}
subjects: [{kind: ServiceAccount, name: turndown, namespace: turndown}]
`

func testBadCommits(t *testing.T, f *fixture) {
	f.Create(t, harness.Namespace("bad"), harness.Deployment("default", "web", 1)) // a namesake of a stand-in
	f.Apply(t, strings.NewReplacer("[example.com]", `[""]`, "widgets", "secrets", `["*"]`, "[get, create, patch]").Replace(widgetRights))
	controller := f.StartController(t, flags(f.repo.URL, "--apply-kinds", "*")...)
	good := f.repo.Push(t, file(t, "good.yaml", configMap("bad", "settings", "good", nil), harness.Schedule("kept", harness.Closed(), "bad")))
	f.awaitRevision(t, "revision", good, "phase: Awake")

	since := time.Now()
	badZone := harness.Schedule("zone", harness.Closed(), "bad")
	badZone.Spec.TimeZone = "Europe/Berln"
	negative := harness.Deployment("new", "web", -1)
	for _, bad := range []struct {
		content string
		want    []string
	}{
		{"kind: [\n", []string{"stage: validate"}},
		{harness.YAML(t, badZone), []string{"stage: validate", "did you mean Europe/Berlin"}},
		{"# " + strings.Repeat("x", 4<<20), []string{"larger than 4 MiB"}},
		{widget("bad", "{}"), []string{"stage: dry-run", "serves no Widget in example.com/v1"}},
		{harness.YAML(t, configMap("missing", "a", "", nil)), []string{"stage: dry-run", "namespaces missing not found"}},
		{"{apiVersion: v1, kind: Secret, metadata: {name: pin, namespace: bad}, stringData: {pin: 9021077123}}", []string{"Secret/bad/pin"}},
		// These depend on what comes in the same commit.
		{harness.YAML(t, harness.Namespace("new"), negative), []string{"stage: dry-run", "Deployment/new/web", "spec.replicas"}},
		{access("new", "nodes/proxy", "ServiceAccount"), []string{"stage: dry-run", "permissions not currently held"}},
		{access("new", "services", "Robot"), []string{"stage: dry-run", "line: 6", "Unsupported value: Robot"}},
		{widgetCRD + "---\n" + widget("bad", "{size: big, colour: red}"), []string{"stage: dry-run", "spec.size in body must be of type integer", "unknown field spec.colour"}},
	} {
		// Each also changes one object and removes another.
		files := file(t, "good.yaml", configMap("bad", "settings", "changed", nil))
		files["bad.yaml"] = bad.content
		f.awaitRevision(t, "refusedRevision", f.repo.Push(t, files), append(bad.want, "file: bad.yaml", "revision: "+good)...)
	}
	tellsOfRefusal := func(r cluster.Request) bool { return r.Resource == "turndownsummaries" }
	if writes := slices.DeleteFunc(lasting(f.ControllerWrites(t, since)), tellsOfRefusal); len(writes) > 0 {
		t.Errorf("bad commits wrote %v", writes)
	}
	controller.AwaitLog(t, "did you mean Europe/Berlin")
	if all := controller.Log(t) + f.repo.Git(t, "--git-dir", f.repo.URL, "log", "--patch", harness.StatusBranch); strings.Contains(all, "9021077") {
		t.Errorf("a Secret's value shows in\n%s", all)
	}

	// The last good revision is in force, also for a controller that starts on a bad one.
	f.Patch(t, configMap("bad", "settings", "", nil), "data: {key: drifted}")
	f.awaitValue(t, "bad", "settings", "good")
	controller.Restart(t)
	f.Delete(t, configMap("bad", "settings", "", nil))
	f.awaitValue(t, "bad", "settings", "good")

	if report := f.apply(t, nil, "bad.yaml"); strings.Contains(report, "errors:") {
		t.Errorf("the report still has errors: %s", report)
	}
	f.awaitValue(t, "bad", "settings", "changed")
}

func testBundle(t *testing.T, f *fixture) {
	f.Apply(t, widgetRights)
	controller := f.StartController(t, flags(f.repo.URL, "--apply-kinds", "default,Widget", "--allow-empty")...)
	f.apply(t, harness.Files{
		"base/kustomization.yaml": "resources: [widget.yaml, access.yaml, crd.yaml]",
		"base/widget.yaml":        widget("bundle", "{size: 1}"),
		"base/access.yaml":        access("bundle", "services", "ServiceAccount"),
		"base/crd.yaml":           widgetCRD,
	})
	one, binding := reference("example.com/v1", "Widget", "bundle", "one"), reference("rbac.authorization.k8s.io/v1", "RoleBinding", "bundle", "reader")
	if !f.exists(t, one) || !f.exists(t, binding) || one.GetAnnotations()[v1alpha1.SourceAnnotation] != "base/widget.yaml" {
		t.Errorf("not all is applied: %v, %v", one, binding)
	}

	// A field and its first use come in one commit.
	f.apply(t, harness.Files{"base/crd.yaml": strings.Replace(widgetCRD, "note:", "colour:", 1), "base/widget.yaml": widget("bundle", "{size: 1, colour: red}")})
	if log := controller.Log(t); strings.Contains(log, "Cannot sync") {
		t.Errorf("it took more than one pass:\n%s", log)
	}

	f.apply(t, nil, "base")
	crd, namespace := reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets.example.com"), harness.Namespace("bundle")
	if f.exists(t, one) || f.exists(t, binding) {
		t.Error("not all is pruned")
	}
	if !f.exists(t, crd) || !f.exists(t, namespace) || namespace.DeletionTimestamp != nil {
		t.Error("the CRD or the Namespace was pruned")
	}
}

func testEmptyPath(t *testing.T, f *fixture) {
	web, keys := harness.Deployment("emptied", "web", 2), harness.Deployment("guarded", "keys", 2)
	f.Create(t, harness.Namespace("emptied"), harness.Namespace("guarded"), web, keys)
	f.StartController(t, flags(f.repo.URL)...)
	policy := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{Namespaces: []string{"guarded"}}}}
	policy.Name = "guarded"
	early := harness.Override("emptied", "early", v1alpha1.OverrideAsleep, harness.In(time.Hour))
	files := file(t, "all.yaml", policy, early, harness.Schedule("emptied", harness.Open(), "emptied"))
	files["own.yaml"], files["access.yaml"] = localSchedule("emptied", harness.Open(), ""), access("emptied", "services", "ServiceAccount")
	f.apply(t, files)
	f.Create(t, harness.Schedule("elsewhere", harness.Open(), "guarded"))
	f.AwaitReplicas(t, web, 0)

	f.awaitRevision(t, "revision", f.repo.Push(t, harness.Files{"README.md": "Moved"}, "all.yaml", "own.yaml", "access.yaml"), "no manifests")
	f.AwaitReplicas(t, web, 2)
	binding := reference("rbac.authorization.k8s.io/v1", "RoleBinding", "emptied", "reader")
	if !f.exists(t, policy) || !f.exists(t, binding) {
		t.Error("the policy or the binding was pruned")
	}
	if f.exists(t, early) || f.exists(t, reference(v1alpha1.GroupVersion.String(), v1alpha1.LocalScheduleKind, "emptied", "hours")) {
		t.Error("the override or the local schedule was kept")
	}
	harness.Check(t, f.HasReplicas(t, keys, 2))

	// What was kept is still ours to prune.
	f.apply(t, file(t, "policy.yaml", &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}, Spec: policy.Spec}))
	if f.exists(t, binding) {
		t.Error("a later commit did not prune the binding")
	}
}

func testLeftAlone(t *testing.T, f *fixture) {
	ensure := map[string]string{"addonmanager.kubernetes.io/mode": "EnsureExists"}
	argo := configMap("alone", "argo", "theirs", nil)
	argo.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "app:/ConfigMap:alone/argo"}
	theirs := []client.Object{
		configMap("alone", "flux", "theirs", map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps"}), argo,
		configMap("alone", "existing", "theirs", nil),
		configMap(harness.SystemNamespace, "record", "theirs", map[string]string{v1alpha1.RecordLabel: "test"}),
	}
	f.Create(t, append([]client.Object{harness.Namespace("alone")}, theirs...)...)
	f.StartController(t, flags(f.repo.URL, "--apply-kinds", "default,configmap", "--allow-empty")...)
	f.apply(t, file(t, "all.yaml",
		configMap("alone", "flux", "ours", nil), configMap("alone", "argo", "ours", nil), configMap("alone", "existing", "ours", ensure),
		configMap(harness.SystemNamespace, "record", "ours", nil), configMap(harness.SystemNamespace, "turndown-inventory", "ours", nil),
		configMap("alone", "seed", "first", ensure), configMap("alone", "handed-over", "ours", nil),
		configMap("alone", "own", "ours", map[string]string{"app.kubernetes.io/name": "turndown"}), harness.Deployment("alone", "web", 1)))
	f.awaitStatus(t, "ConfigMap/alone/flux is not applied: Flux", "ConfigMap/alone/argo is not applied",
		"record is not applied: it is one of", "turndown-inventory is not applied", "--apply-kinds does not include Deployment")
	if f.exists(t, harness.Deployment("alone", "web", 1)) {
		t.Error("a kind outside --apply-kinds was applied")
	}

	f.Delete(t, f.awaitValue(t, "alone", "seed", "first"))
	f.Patch(t, f.awaitValue(t, "alone", "seed", "first"), "data: {key: edited}")
	f.Patch(t, configMap("alone", "handed-over", "", nil), "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps}}")
	f.apply(t, nil, "all.yaml")
	for _, object := range theirs {
		f.awaitValue(t, object.GetNamespace(), object.GetName(), "theirs")
	}
	for name, value := range map[string]string{"seed": "edited", "handed-over": "ours", "own": "ours"} {
		f.awaitValue(t, "alone", name, value)
	}
}

func testDrift(t *testing.T, f *fixture) {
	// Kubecost's form, applied by hand: merged with Git's form, it would be invalid.
	adopted := &v1alpha1.TurndownSchedule{Spec: v1alpha1.ScheduleSpec{Start: "2001-01-01T00:00:00Z", End: "2001-01-02T00:00:00Z"}}
	adopted.Name = "drift"
	f.Create(t, adopted)
	want := harness.Schedule("drift", harness.Closed(), "drift")
	revision := f.repo.Push(t, file(t, "a.yaml", want))
	f.StartController(t, "--git-url", f.repo.URL, "--git-interval", "1h")

	asInGit := func() {
		t.Helper()
		live := harness.Schedule("drift", harness.Closed())
		f.Await(t, live, func() error {
			if got := harness.YAML(t, &v1alpha1.TurndownSchedule{Spec: live.Spec}); got != harness.YAML(t, &v1alpha1.TurndownSchedule{Spec: want.Spec}) ||
				live.Annotations[v1alpha1.RevisionAnnotation] != revision {
				return fmt.Errorf("it has %v and %s", live.Annotations, got)
			}
			return nil
		})
	}
	asInGit()
	for _, patch := range []string{"spec: {workloads: {namespaces: [other]}}", "spec: {disabled: true}"} {
		f.Patch(t, adopted, patch)
		asInGit()
	}
	f.Delete(t, adopted)
	asInGit()
}

func testWorkloadFromGit(t *testing.T, f *fixture) {
	web := harness.Deployment("gitapp", "web", 3)
	f.StartController(t, flags(f.repo.URL, "--apply-kinds", "*")...)
	f.apply(t, file(t, "web.yaml", harness.Namespace("gitapp"), web))
	f.repo.Push(t, file(t, "nights.yaml", harness.Schedule("gitapp", harness.Between(harness.In(time.Second), harness.In(time.Hour)), "gitapp")))
	live := web.DeepCopy()
	f.AwaitReplicas(t, live, 0)

	web.Spec.Template.Spec.Containers[0].Image += "-next"
	f.apply(t, file(t, "web.yaml", harness.Namespace("gitapp"), web))
	if f.Get(t, live); *live.Spec.Replicas != 0 || !strings.HasSuffix(live.Spec.Template.Spec.Containers[0].Image, "-next") {
		t.Errorf("after a deploy in mid-sleep: %+v", live.Spec)
	}
	f.repo.Push(t, nil, "nights.yaml")
	f.AwaitReplicas(t, live, 3)
}

func TestTheControllersOwnCRDsComeFromGit(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	web := harness.Deployment("dev", "web", 2)
	env.Create(t, harness.Namespace("dev"), web)
	f := &fixture{env, harness.NewRepo(t)}
	f.repo.Push(t, file(t, "nights.yaml", harness.Schedule("nights", harness.Open(), "dev")))
	harness.Command{Kubeconfig: env.Kubeconfig}.StartController(t, flags(f.repo.URL)...)
	f.awaitStatus(t, "serves no TurndownSchedule")

	f.repo.Push(t, harness.Files{"crds.yaml": harness.Kustomize(t, "manifests/crds")})
	f.AwaitReplicas(t, web, 0)
	f.awaitStatus(t, "phase: Asleep")
}
