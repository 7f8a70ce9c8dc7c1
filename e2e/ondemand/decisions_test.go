package ondemand

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// TestWhatKeepsANamespaceAwake has a cluster of its own, since a policy or a CRD can bear on every namespace.
func TestWhatKeepsANamespaceAwake(t *testing.T) {
	env := harness.Start(t, cluster.Options{Audit: true, APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount"}})
	env.Install(t, "on-demand")
	s := &stage{env: env, network: &direct{}, host: harness.HostAddress(t)}
	sites.StartWaker(t, env, s.host, sites.Ports(t, s.host, 100)).Publish(t)
	env.StartController(t)

	t.Run("scenes", func(t *testing.T) {
		s.scene(t, "where nobody could look, it is not idle", nobodyCouldLook)
		s.scene(t, "a Service always has an endpoint", aServiceAlwaysHasAnEndpoint)
		s.scene(t, "a worker with no port is ready first", aWorkerIsReadyFirst(0))
		s.scene(t, "a worker with one of the ports is ready first", aWorkerIsReadyFirst(1))
		s.scene(t, "a Job calls before its address is known", aJobCallsBeforeItsAddressIsKnown)
		s.scene(t, "only a pod that stays awake wakes its namespace", callsFromInside)
		s.scene(t, "a late wake fails its health checks", aLateWakeIsNotHidden)
		s.scene(t, "a front end that ignores the waker", aFrontEndIgnoresTheWaker)
	})
	t.Run("a caller that cannot reach the waker", func(t *testing.T) { aCallerCannotReachTheWaker(t, s) })
	t.Run("kinds that come, are forbidden and go", func(t *testing.T) { otherProjectsKinds(t, s) })
}

// running is a site that serves, in a namespace of its own.
func (s *stage) running(t *testing.T) *site {
	web := s.site(t, s.namespace(t), "web")
	s.start(t, web)
	return web
}

// pod makes one of a Deployment's, with the address that the test's requests come from.
func (s *stage) pod(t *testing.T, namespace, deployment string) {
	template := harness.PodTemplate(deployment)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Labels["pod-template-hash"] = namespace, deployment+"-1-a", "1"
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-1", UID: "1", Controller: new(true)},
	}
	s.env.Create(t, pod)
	pod.Status.PodIP, pod.Status.PodIPs = s.host, []corev1.PodIP{{IP: s.host}}
	harness.Check(t, s.env.Client.Status().Update(t.Context(), pod))
}

func (s *stage) networkPolicy(t *testing.T, namespace, fields string) {
	s.env.ApplyIn(t, namespace, "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: rules}\nspec: {"+fields+"}")
}

// staysAwakeFor waits until the controller has found it idle, and has kept it awake for a reason, with the waker out of its way.
func (s *site) staysAwakeFor(t *testing.T, reason, why string) {
	t.Helper()
	s.awaitProblem(t, why)
	s.awaitReason(t, reason)
	harness.Check(t, s.env.HasReplicas(t, s.deployment, 2))
	harness.Check(t, sites.NoSlices(t.Context(), s.env, s.name()))
}

func nobodyCouldLook(t *testing.T, s *stage) {
	web := s.running(t)
	s.networkPolicy(t, web.name(), "podSelector: {}, ingress: [{from: [{podSelector: {}}]}]")
	s.env.AwaitEvaluation(t)
	schedule := s.night(t, web.name(), "{idleAfter: 3s}")
	web.staysAwakeFor(t, "UseUnknown", "the waker cannot watch Service web, as NetworkPolicy rules guards its pods")

	s.env.Patch(t, schedule, "spec: {onDemand: {activity: {preset: none}}}")
	web.awaitAsleep(t)
	web.awaitConfig(t, "keep away from the pods", func(c wakerapi.ServiceConfig) bool { return c.Redirects("http") })
}

func aServiceAlwaysHasAnEndpoint(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.running(t)
	s.night(t, web.name(), "{idleAfter: 30s, activity: {preset: none}}")
	web.awaitAsleep(t)
	writes := slices.DeleteFunc(s.env.ControllerWrites(t, time.Time{}), func(r cluster.Request) bool { return r.Namespace != web.name() })
	led := slices.IndexFunc(writes, func(r cluster.Request) bool { return r.Resource == "endpointslices" && r.Verb == "update" })
	slept := slices.IndexFunc(writes, func(r cluster.Request) bool { return r.Resource == "deployments" })
	g.Expect(writes[slept].Received.Sub(writes[led].Received)).To(gomega.BeNumerically(">=", 2*time.Second), "%v", writes)

	// The Service still lists the pod that is ending.
	conn := dial(t, s.address(t, web, "http"))
	_, err := fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: web\r\nContent-Length: 2\r\n\r\na")
	harness.Check(t, err)
	s.env.AwaitReplicas(t, web.deployment, 2)
	sites.Withdraw(t, s.env, web.service, s.host)
	web.awaitState(t, wakerapi.Starting)

	s.start(t, web)
	web.awaitDraining(t)
	g.Expect(web.slices(t)[0].Endpoints).To(gomega.ConsistOf(gomega.HaveField("Conditions", gomega.And(
		gomega.HaveField("Ready", new(false)), gomega.HaveField("Serving", new(true)), gomega.HaveField("Terminating", new(true)),
	))))
	g.Expect(s.env.ControllerWrites(t, time.Time{})).NotTo(gomega.ContainElement(gomega.And(
		gomega.HaveField("Namespace", web.name()), gomega.HaveField("Verb", "delete"),
	)))
	harness.Check(t, conn.Close())
	web.awaitNoSlice(t)
}

func callsFromInside(t *testing.T, s *stage) {
	g, queue := gomega.NewWithT(t), s.site(t, s.namespace(t), "queue")
	worker := harness.Deployment(queue.name(), "worker", 1)
	s.env.Create(t, worker)
	s.pod(t, queue.name(), "worker")
	s.night(t, queue.name(), "{idleAfter: 1h}")
	queue.awaitAsleep(t)
	queue.awaitConfig(t, "know the worker", func(c wakerapi.ServiceConfig) bool { return c.IsSleeper(s.host) })
	g.Expect(send(once, queue.request(t, http.MethodGet, "/", ""))).To(beToldToRetry())
	g.Expect(queue.leaseWrites(t)).To(gomega.BeEmpty())

	s.env.Patch(t, worker, `metadata: {labels: {`+v1alpha1.ExcludeKey+`: "true"}}`)
	queue.awaitConfig(t, "forget the worker", func(c wakerapi.ServiceConfig) bool { return !c.IsSleeper(s.host) })
	harness.Eventually(t, func() error {
		send(once, queue.request(t, http.MethodGet, "/", "", browser...))
		return s.env.HasReplicas(t, queue.deployment, 2)
	})
}

func aLateWakeIsNotHidden(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	check := func() int { return send(once, web.request(t, http.MethodGet, "/healthz", "")).Status }
	g.Expect(check()).To(gomega.Equal(http.StatusOK))
	morning := harness.Closed()
	s.env.Patch(t, harness.Schedule(web.name(), morning), fmt.Sprintf(
		"spec: {windows: [{sleep: %q, wake: %q}], wakeOrder: [{kinds: [Deployment], timeout: 1s}]}", morning.Sleep, morning.Wake,
	))
	g.Eventually(check, harness.Patience, 100*time.Millisecond).Should(gomega.Equal(http.StatusServiceUnavailable))
}

func aFrontEndIgnoresTheWaker(t *testing.T, s *stage) {
	web := s.sleeper(t)
	ingress := func(annotations string) {
		s.env.ApplyIn(t, web.name(), `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: f5}
spec: {controller: nginx.org/ingress-controller}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site, annotations: {`+annotations+`}}
spec: {ingressClassName: f5, defaultBackend: {service: {name: web, port: {name: http}}}}`)
	}
	ingress("")
	web.comeUp(t)
	web.awaitNoSlice(t)
	web.staysAwakeFor(t, "NoWaker", "for Service web, F5's NGINX serves Ingress site, and ignores the waker")
	sites.Withdraw(t, s.env, web.service, s.host)
	ingress(`nginx.org/use-cluster-ip: "true"`)
	s.env.Patch(t, harness.Schedule(web.name(), harness.Open()), "spec: {onDemand: {idleAfter: 3s}}")
	web.awaitAsleep(t)
}

func aCallerCannotReachTheWaker(t *testing.T, s *stage) {
	web, front := s.running(t), s.namespace(t)
	to := func(namespace string) string {
		return "{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}}]}"
	}
	s.pod(t, front, "caller")
	s.networkPolicy(t, front, "podSelector: {}, policyTypes: [Egress], egress: ["+to(web.name())+"]")
	s.env.AwaitEvaluation(t)
	s.night(t, web.name(), "{idleAfter: 3s}")
	web.staysAwakeFor(t, "NoWaker", "a NetworkPolicy of another namespace keeps one of its callers from the waker")
	finding := gomega.ContainSubstring("NetworkPolicy/" + front + "/rules keeps a caller of Service/" + web.name() + "/web from the waker")
	gomega.NewWithT(t).Expect(s.env.Turndown(t, "doctor").Stdout).To(finding)

	s.networkPolicy(t, front, "podSelector: {}, policyTypes: [Egress], egress: ["+to(web.name())+", "+to(v1alpha1.WakerNamespace)+"]")
	web.awaitAsleep(t)
	gomega.NewWithT(t).Expect(s.env.Turndown(t, "doctor").Stdout).NotTo(finding)
	s.networkPolicy(t, front, "podSelector: {}")
}

func otherProjectsKinds(t *testing.T, s *stage) {
	web := s.sleeper(t)
	s.env.Apply(t, harness.OpenCRD("cilium.io", "v2", "CiliumNetworkPolicy"))
	s.env.ApplyIn(t, web.name(), "apiVersion: cilium.io/v2\nkind: CiliumNetworkPolicy\nmetadata: {name: rules}\nspec: {ingress: [{}]}")
	web.awaitConfig(t, "keep away from the pods", func(c wakerapi.ServiceConfig) bool { return c.Redirects("http") })
	gomega.NewWithT(t).Expect(s.env.Turndown(t, "doctor").Stdout).
		To(gomega.ContainSubstring("the cluster has ciliumnetworkpolicies.cilium.io"))

	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "turndown-on-demand"}}
	s.env.Get(t, role)
	all := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return rule.APIGroups[0] == "networking.istio.io" })
	harness.Check(t, s.env.Client.Update(t.Context(), role))
	istio := harness.OpenCRD("networking.istio.io", "v1beta1", "DestinationRule")
	s.env.Apply(t, istio)
	web.awaitProblem(t, "the controller may not list destinationrules.networking.istio.io")

	s.env.ApplyIn(t, web.name(), `
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: versions}
spec: {host: web, subsets: [{name: v1}]}`)
	role.Rules = all
	harness.Check(t, s.env.Client.Update(t.Context(), role))
	web.awaitProblem(t, "DestinationRule versions has subsets")
	s.env.AwaitReplicas(t, web.deployment, 2)
	s.env.Delete(t, harness.Objects(t, istio)[0])
	web.awaitAsleep(t)
}
