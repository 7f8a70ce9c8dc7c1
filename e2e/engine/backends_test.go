package engine

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestWhatOthersDependOnStaysAwake(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "load-balancers")
	env.StartController(t)
	// night starts a namespace's sleep, and returns when all that will sleep does.
	night := func(t *testing.T, namespace string) *v1alpha1.TurndownSchedule {
		schedule := harness.Schedule(namespace, harness.Closed(), namespace)
		schedule.Spec.Workloads.GracePeriod = "0s"
		schedule.Spec.Workloads.Kinds = []string{"Deployment", "StatefulSet", "Service/LoadBalancer"}
		env.Create(t, schedule)
		env.AwaitPhase(t, namespace, v1alpha1.PhaseAwake)
		setWindow(t, env, schedule, harness.Open())
		return env.AwaitPhase(t, namespace, v1alpha1.PhaseAsleep)
	}
	balancer := func(t *testing.T, namespace, name string) *corev1.Service {
		env.ApplyIn(t, namespace, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s},
  spec: {type: LoadBalancer, selector: {app: %[1]s}, ports: [{port: 80}]}}`, name))
		service := &corev1.Service{}
		service.Namespace, service.Name = namespace, name
		return service
	}
	ingress := func(t *testing.T, namespace, service string) client.Object {
		object := harness.Objects(t, fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %s, name: %s},
  spec: {defaultBackend: {service: {name: %[2]s, port: {number: 80}}}}}`, namespace, service))[0]
		env.Create(t, object)
		return object
	}
	hasType := func(t *testing.T, service *corev1.Service, want corev1.ServiceType) error {
		if env.Get(t, service); service.Spec.Type != want {
			return fmt.Errorf("%s has the type %s", service.Name, service.Spec.Type)
		}
		return nil
	}

	t.Run("a webhook that is one pod of a StatefulSet", func(t *testing.T) {
		hook, db := harness.StatefulSet("hooks", "hook", 1), harness.StatefulSet("hooks", "db", 1)
		env.Create(t, harness.Namespace("hooks"), hook, db)
		env.ApplyIn(t, "hooks", `{apiVersion: v1, kind: Service, metadata: {name: hook},
  spec: {selector: {statefulset.kubernetes.io/pod-name: hook-0}, ports: [{port: 443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook},
 webhooks: [{name: hook.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: hooks, name: hook}},
   rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]}]}`)
		night(t, "hooks")
		harness.Check(t, errors.Join(env.HasReplicas(t, db, 0), env.HasReplicas(t, hook, 1)))
	})

	t.Run("a load balancer whose node ports an Ingress uses", func(t *testing.T) {
		web := harness.Deployment("ports", "web", 1)
		env.Create(t, harness.Namespace("ports"), web)
		used, unused := balancer(t, "ports", "web"), balancer(t, "ports", "api")
		ingress(t, "ports", "web")
		schedule := night(t, "ports")
		harness.Check(t, errors.Join(hasType(t, used, "LoadBalancer"), hasType(t, unused, "ClusterIP"), env.HasReplicas(t, web, 0)))
		awaitProblem(t, env, schedule, "Backend", "Ingress/web")
		ingress(t, "ports", "api")
		harness.Eventually(t, func() error { return hasType(t, unused, "LoadBalancer") })
	})

	t.Run("the ingress controller, while a schedule has onDemand", func(t *testing.T) {
		known, unknown, web := harness.Deployment("edge", "known", 1), harness.Deployment("edge", "unknown", 1), harness.Deployment("edge", "web", 1)
		known.Spec.Template.Labels["app.kubernetes.io/name"] = "ingress-nginx"
		env.Create(t, harness.Namespace("edge"), known, unknown, web)
		entrance, address := balancer(t, "edge", "unknown"), []byte(`{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.7"}]}}}`)
		for _, object := range []client.Object{entrance, ingress(t, "default", "preview")} {
			harness.Check(t, env.Client.Status().Patch(t.Context(), object, client.RawPatch(types.MergePatchType, address)))
		}
		previews := harness.Schedule("previews", harness.Open(), "pr-*")
		previews.Spec.OnDemand = &v1alpha1.OnDemand{}
		env.Create(t, previews)
		schedule := night(t, "edge")
		harness.Check(t, errors.Join(env.HasReplicas(t, web, 0), env.HasReplicas(t, known, 1), env.HasReplicas(t, unknown, 1)))
		harness.Check(t, hasType(t, entrance, "LoadBalancer"))
		awaitProblem(t, env, schedule, "Backend", "onDemand")
		env.Delete(t, previews)
		env.AwaitReplicas(t, known, 0)
		env.AwaitReplicas(t, unknown, 0)
	})
}
