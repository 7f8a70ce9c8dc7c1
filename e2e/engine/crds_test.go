package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func crdOf(resource string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: resource + ".kubecost.com"}}
}

func TestCRDsThatAreOlderOrWereDeleted(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	web, nights := harness.Deployment("dev", "web", 2), harness.Schedule("nights", harness.Open(), "dev", "team")
	env.Create(t, harness.Namespace("dev"), web, nights)
	controller := env.StartController(t)
	env.AwaitReplicas(t, web, 0)
	patchSpec := func(t *testing.T, resource, operation, field string) {
		const form = `[{"op": %q, "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/%s", "value": {"type": "string"}}]`
		harness.Check(t, env.Client.Patch(t.Context(), crdOf(resource), client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, form, operation, field))))
	}
	// onlyWakes shows that a sleeping workload wakes, and then does not sleep again.
	onlyWakes := func(t *testing.T, cause string) {
		t.Helper()
		awaitProblem(t, env, nights, "SleepBlocked", cause)
		setWindow(t, env, nights, harness.Closed())
		env.AwaitReplicas(t, web, 2)
		setWindow(t, env, nights, harness.Open())
		env.Await(t, nights, func() error {
			if status := nights.Status; status.ObservedGeneration != nights.Generation || len(status.Problems) == 0 || status.Problems[0].Warning {
				return fmt.Errorf("the problems are %v", status.Problems)
			}
			return nil
		})
		harness.Check(t, env.HasReplicas(t, web, 2))
	}

	t.Run("an older one blocks sleeps, and a newer one does not", func(t *testing.T) {
		patchSpec(t, "turndownoverrides", "remove", "workloads")
		onlyWakes(t, "is older than the controller, and lacks .spec.workloads: run `turndown manifests --crds")
		env.Turndown(t, "explain", "deploy/web", "-n", "dev").Want(t, 0, "no sleep starts: the CRD turndownoverrides")
		env.Turndown(t, "sleep", "deploy/web", "-n", "dev").Want(t, 1, "older than this command", "spec.workloads")
		env.Install(t)
		patchSpec(t, "turndownpolicies", "add", "later")
		env.AwaitReplicas(t, web, 0)
	})

	t.Run("a missing one blocks sleeps", func(t *testing.T) {
		env.Delete(t, crdOf("turndownsummaries"))
		onlyWakes(t, "turndownsummaries.kubecost.com is missing")
		env.Install(t)
		env.AwaitReplicas(t, web, 0)
	})

	t.Run("objects that went with theirs block sleeps across restarts", func(t *testing.T) {
		late := harness.Deployment("team", "late", 1)
		const policy = `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: vault}, spec: {protect: {namespaces: [vault]}}}`
		local := fmt.Sprintf(`{apiVersion: kubecost.com/v1alpha1, kind: TurndownLocalSchedule, metadata: {namespace: team, name: hours},
  spec: {windows: [{sleep: %q, wake: %q}]}}`, harness.Closed().Sleep, harness.Closed().Wake)
		env.Create(t, harness.Namespace("team"))
		env.Apply(t, policy+"\n---\n"+local)
		env.Create(t, late)
		record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-guards"}}
		env.Await(t, record, func() error {
			if saved := fmt.Sprint(record.Data); !strings.Contains(saved, "vault") || !strings.Contains(saved, "team") {
				return fmt.Errorf("it has %s", saved)
			}
			return nil
		})

		controller.Kill()
		env.Delete(t, crdOf("turndownlocalschedules"))
		env.AwaitGone(t, crdOf("turndownlocalschedules"))
		controller.Start(t)
		onlyWakes(t, "turndownlocalschedules.kubecost.com is missing")

		controller.Kill()
		env.Delete(t, crdOf("turndownpolicies"))
		env.AwaitGone(t, crdOf("turndownpolicies"))
		env.Install(t)
		controller.Start(t)
		onlyWakes(t, "(policy vault, the local schedules of 1 of the namespaces)")
		env.Apply(t, policy)
		onlyWakes(t, "(the local schedules of 1 of the namespaces)")
		env.Apply(t, local)
		env.AwaitReplicas(t, web, 0)
		harness.Check(t, env.HasReplicas(t, late, 1))
	})

	t.Run("Kubecost's blocks nothing", func(t *testing.T) {
		env.Delete(t, nights, crdOf("turndownschedules"))
		env.AwaitGone(t, crdOf("turndownschedules"))
		env.AwaitReplicas(t, web, 2)
		kubecost, err := os.ReadFile("../migrate/testdata/kubecost-crd.yaml")
		harness.Check(t, err)
		env.Apply(t, string(kubecost))
		open := harness.Open()
		nightly := &v1alpha1.TurndownSchedule{
			ObjectMeta: metav1.ObjectMeta{Name: "nightly"}, Spec: v1alpha1.ScheduleSpec{Start: open.Sleep, End: open.Wake, Repeat: "none"},
		}
		harness.Eventually(t, func() error { return env.Client.Create(t.Context(), nightly) }) // the new CRD is served a moment later
		env.AwaitReplicas(t, web, 0)
	})
}
