package workloads_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	releasing     = "{workloads: {gracePeriod: 0s, kinds: [Service/LoadBalancer]}}"
	plainBalancer = "type: LoadBalancer, ports: [{port: 80}]"
)

// fullBalancer has every field that depends on the type, and three node ports from the given one up.
func fullBalancer(first int) string {
	return fmt.Sprintf(`type: LoadBalancer, loadBalancerClass: example.com/lb, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24],
 ports: [{name: web, port: 80, targetPort: http, nodePort: %d}, {name: quic, port: 443, protocol: UDP, nodePort: %d}], healthCheckNodePort: %d`, first, first+1, first+2)
}

func (s *stage) serviceText(name, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s, %s}, spec: {%s}}", s.name, name, metadata, spec)
}

func (s *stage) balancer(name, spec string) client.Object {
	return s.create(s.serviceText(name, "", spec))[0]
}

func (s *stage) serviceSpec(obj client.Object) corev1.ServiceSpec {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: obj.GetName()}}
	s.Get(s.t, service)
	return service.Spec
}

// giveAddress does the cloud's part.
func (s *stage) giveAddress(service client.Object) {
	status := []byte(`{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.7"}]}}}`)
	harness.Check(s.t, s.Client.Status().Patch(s.t.Context(), service, client.RawPatch(types.MergePatchType, status)))
}

func balancersComeBackAsTheyWere(s *stage) {
	all := []client.Object{
		s.balancer("full", fullBalancer(30010)), s.balancer("plain", plainBalancer),
		s.balancer("portless", plainBalancer+", allocateLoadBalancerNodePorts: false"),
		s.create(s.serviceText("external", "annotations: {turndown.kubecost.com/sleep-despite: pinned-address}",
			plainBalancer+", externalIPs: [192.0.2.9], externalTrafficPolicy: Local, loadBalancerIP: 192.0.2.8"))[0],
		s.balancer("dns", "type: LoadBalancer, ports: [{name: a, port: 53, nodePort: 30015}, {name: b, port: 53, protocol: UDP, nodePort: 30015}]"),
		s.create(s.serviceText("annotated", "annotations: {"+corev1.AnnotationLoadBalancerSourceRangesKey+": 192.0.2.0/24}", plainBalancer))[0],
	}
	s.Patch(s.t, all[1], "metadata: {finalizers: [service.kubernetes.io/load-balancer-cleanup]}")
	s.giveAddress(all[1])
	asBefore, untouched := s.snapshot(all...), s.snapshot(s.balancer("nodes", "type: NodePort, ports: [{port: 80}]"), s.balancer("inner", "ports: [{port: 80}]"))
	s.schedule(releasing)
	s.awaitProblem(s.name, "AddressMayChange", "another address")

	// It is asleep once the cloud has let go, and awake once it has an address.
	s.setWindow(harness.Open())
	s.awaitStatus(func(status v1alpha1.ScheduleStatus) bool {
		return status.Phase == v1alpha1.PhaseFallingAsleep && status.Workloads.Selected == 6 && status.Workloads.Asleep == 5
	})
	s.Patch(s.t, all[1], "metadata: {finalizers: null}")
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAsleep)
	for _, service := range all {
		s.awaitField(service, "ClusterIP", "spec", "type")
	}
	harness.Check(s.t, untouched())
	s.setWindow(harness.Closed())
	harness.Eventually(s.t, asBefore)
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseWaking)
	s.giveAddress(all[1])
	s.AwaitPhase(s.t, s.name, v1alpha1.PhaseAwake)
}

func takenPortsFailNoWake(s *stage) {
	web := s.balancer("web", fullBalancer(30020))
	s.schedule(releasing)
	s.night()
	s.balancer("other", "type: NodePort, ports: [{name: a, port: 1, nodePort: 30020}, {name: b, port: 2, nodePort: 30022}]")
	s.morning()
	spec := s.serviceSpec(web)
	if spec.Type != corev1.ServiceTypeLoadBalancer || spec.Ports[0].NodePort == 0 || spec.Ports[1].NodePort != 30021 || spec.HealthCheckNodePort == 0 || len(spec.LoadBalancerSourceRanges) != 1 {
		s.t.Errorf("it woke as %+v", spec)
	}
}

func balancersAreChangedAtNight(s *stage) {
	edited, raised, retyped := s.balancer("edited", fullBalancer(30030)), s.balancer("raised", fullBalancer(30035)), s.balancer("retyped", fullBalancer(30040))
	s.schedule(releasing)
	s.night()
	s.Patch(s.t, edited, "spec: {ports: [{name: new, port: 81}, {name: web, port: 80, targetPort: 8080}]}")
	s.Patch(s.t, raised, "spec: {type: LoadBalancer}")
	s.Patch(s.t, retyped, "spec: {type: NodePort}")
	s.awaitRecord(raised, `"undone":true`)
	s.awaitField(retyped, nil, "metadata", "annotations", v1alpha1.SavedAnnotation)
	s.morning()
	if ports := s.serviceSpec(edited).Ports; len(ports) != 2 || ports[0].Port != 81 || ports[1].NodePort != 30030 || ports[1].TargetPort.IntVal != 8080 {
		s.t.Errorf("the edited ports are %+v", ports)
	}
	if spec := s.serviceSpec(raised); spec.Type != corev1.ServiceTypeLoadBalancer || spec.LoadBalancerClass == nil || len(spec.LoadBalancerSourceRanges) != 1 {
		s.t.Errorf("the raised Service woke as %+v", spec)
	}
	s.awaitField(retyped, "NodePort", "spec", "type")
}

func appliedBalancersAreHandedBack(s *stage) {
	const flux = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}"
	apply := func(change *strings.Replacer) []client.Object {
		return []client.Object{
			s.applyAs("helm", s.serviceText("helm", "", change.Replace(fullBalancer(30050)))),
			s.applyAs("kustomize-controller", s.serviceText("flux", flux, change.Replace(fullBalancer(30055)))),
		}
	}
	applied := apply(strings.NewReplacer())
	argo := s.applyAs("argocd-controller", s.serviceText("argo", "", plainBalancer))
	pinned := s.applyAs("argocd-controller", s.serviceText("pinned", "", plainBalancer+", externalTrafficPolicy: Local"))
	asBefore := s.snapshot(append(applied, argo, pinned)...)
	s.schedule(releasing)
	for range 2 {
		s.night()
		s.awaitField(applied[1], "disabled", "metadata", "annotations", fluxHold)
		s.awaitProblem("/pinned", "CannotSleep", "/spec/externalTrafficPolicy")
		if s.serviceSpec(argo).Type != corev1.ServiceTypeClusterIP || !claimed(s.read(argo)) {
			s.t.Error("Argo CD's Service is not released under our claim")
		}
		s.morning()
		harness.Check(s.t, asBefore())
	}
	// The next deploy meets no conflict, and what it leaves out goes.
	for _, service := range apply(strings.NewReplacer("loadBalancerSourceRanges: [192.0.2.0/24],", "", "nodePort: 3005", "nodePort: 3006")) {
		if spec := s.serviceSpec(service); len(spec.LoadBalancerSourceRanges) > 0 || spec.Ports[0].NodePort < 30060 {
			s.t.Errorf("%s was deployed as %+v", service.GetName(), spec)
		}
	}
}

func balancersNeedTheirOwnName(s *stage) {
	web, hook := s.balancer("web", plainBalancer), s.balancer("hook", plainBalancer)
	s.Apply(s.t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: balanced},
 webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: `+s.name+`, name: hook}},
   rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]}]}`)
	untouched := s.snapshot(web, hook)
	schedule := s.schedule("{workloads: {gracePeriod: 0s, kinds: [Service, Deployment]}}")
	if problems := s.night().Status.Problems; !slices.ContainsFunc(problems, func(p v1alpha1.Problem) bool { return strings.Contains(p.Message, "write Service/LoadBalancer") }) {
		s.t.Errorf("the problems are %v", problems)
	}
	s.Consistently(s.t, aWhile, untouched)
	s.Patch(s.t, schedule, "spec: "+releasing)
	s.awaitField(web, "ClusterIP", "spec", "type")
	s.awaitProblem("/hook", "Backend", "ValidatingWebhookConfiguration/balanced")
	s.awaitField(hook, "LoadBalancer", "spec", "type")

	dir := s.t.TempDir()
	source := harness.Schedule(s.name, harness.Closed(), s.name)
	source.Spec.Workloads.Kinds = []string{"Service/LoadBalancer", "Kafka"}
	harness.WriteFiles(s.t, dir, harness.Files{"nights.yaml": harness.YAML(s.t, source)})
	for _, command := range []string{"check", "plan"} {
		harness.Turndown(s.t, command, dir).Want(s.t, 0, "another address", "no safe way to pause")
	}
}

func balancersAreNeverExposed(s *stage) {
	const classed = plainBalancer + ", allocateLoadBalancerNodePorts: false, loadBalancerClass: service.k8s.aws/nlb"
	web := s.balancer("web", classed)
	nlb := s.create(s.serviceText("nlb", "annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb-ip}",
		classed+", loadBalancerSourceRanges: [192.0.2.0/24]"))[0]
	asBefore, untouched := s.snapshot(web), s.snapshot(nlb)
	s.schedule("{workloads: {gracePeriod: 1h, kinds: [Service/LoadBalancer]}}")
	s.night()
	harness.Check(s.t, untouched())
	s.awaitProblem("/nlb", "CannotSleep", "without its source ranges")
	// The manifest has no class, as a webhook added that when the Service was created.
	for range 3 {
		s.awaitField(web, "ClusterIP", "spec", "type")
		s.Patch(s.t, web, "spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}")
	}
	s.awaitProblem("/web", "Contested", "raised 3 times")
	harness.Eventually(s.t, asBefore)
}
