package network

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

// scene is the Service dev/web with the pods web and worker, which sleep, and a front end in the namespace front.
type scene struct {
	// dev, front and waker are the specs of the NetworkPolicies there.
	dev, front, waker []string
	// service and ingress have fields of those objects, and other is "RESOURCE: OBJECT" of another project, all in YAML.
	service, ingress, other    string
	podLabels, namespaceLabels labels.Set
	namePods, podsUnknown      bool
}

func (s scene) judge(g Gomega) Path {
	pod := func(namespace, address string, set labels.Set) *placement.Pod {
		whole := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: address, Labels: set}}
		whole.Status.PodIPs = []corev1.PodIP{{IP: address}}
		trimmed, _ := placement.NewPod(whole)
		return trimmed
	}
	sleepers := []*placement.Pod{
		pod("dev", "10.1.0.2", labels.Merge(s.podLabels, labels.Set{"app": "web"})), pod("dev", "10.1.0.3", labels.Set{"app": "worker"}),
	}
	objects := placement.Objects{
		Pods: append(slices.Clone(sleepers), pod("front", "10.1.0.4", labels.Set{"app.kubernetes.io/name": "traefik"})),
	}
	if s.podsUnknown {
		objects = placement.Objects{Unknown: "pods may not be listed"}
	}
	namespaces := []target.Namespace{
		{Name: "dev", Labels: labels.Merge(s.namespaceLabels, labels.Set{"name": "dev"})},
		{Name: "turndown-waker", Labels: labels.Set{"name": "waker"}},
	}
	in := Inputs{
		Policies: NewPolicies(parsePolicies(g, map[string][]string{"dev": s.dev, "front": s.front, "turndown-waker": s.waker}), namespaces),
		Cluster:  placement.NewCluster(objects), Waker: Waker([2]netip.Addr{netip.MustParseAddr("10.1.0.9")}), WakerPorts: wakerPorts,
		NamePods: s.namePods,
	}
	if s.ingress != "" {
		whole := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "site"}}
		whole.Spec.DefaultBackend = &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: "web"}}
		g.Expect(yaml.UnmarshalStrict([]byte("{"+s.ingress+"}"), whole)).To(Succeed())
		in.Signs = NewIngress(whole).Signs(map[string]string{
			"": "k8s.io/ingress-nginx", "f5": "nginx.org/ingress-controller", "haproxy": "haproxy.org/ingress-controller/haproxy",
		})
	}
	if resource, object, has := strings.Cut(s.other, ": "); has {
		data, err := yaml.YAMLToJSON([]byte("{kind: Thing, " + object + "}"))
		g.Expect(err).NotTo(HaveOccurred())
		whole := &unstructured.Unstructured{}
		g.Expect(whole.UnmarshalJSON(data)).To(Succeed())
		i := slices.IndexFunc(Kinds, func(kind Kind) bool { return strings.HasPrefix(kind.String(), resource) })
		in.Signs = Kinds[i].Signs(whole)
	}
	whole := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "web"}}
	for _, fields := range []string{"spec: {selector: {app: web}, ports: [{name: http, protocol: TCP, targetPort: 8080}]}", s.service} {
		g.Expect(yaml.UnmarshalStrict([]byte("{"+fields+"}"), whole)).To(Succeed())
	}
	view, service := NewView(in), NewService(whole)
	return view.Judge(service, Backend{Pods: view.PodsBehind(service)}, sleepers)
}

func TestWhatTheWakerCanDoForAService(t *testing.T) {
	const (
		in, out  = "policyTypes: [Ingress], ", "policyTypes: [Egress], "
		toDev    = "{to: [{namespaceSelector: {matchLabels: {name: dev}}}]}"
		toWaker  = "{to: [{namespaceSelector: {matchLabels: {name: waker}}}]}"
		anywhere = "{to: [{ipBlock: {cidr: 0.0.0.0/0}}]}"
		twoPorts = "spec: {ports: [{name: http, protocol: TCP, targetPort: 8080}, {name: admin, protocol: TCP, targetPort: 9090}]}"
		inDev    = ": metadata: {namespace: dev, name: it}, "
		subsets  = "subsets: [{name: v1}]"
		caller   = "keeps one of its callers from the waker"
	)
	// noRejoin and noWake are parts of those messages, or empty for none. The waker never rejoins where nothing could wake.
	for name, test := range map[string]struct {
		scene
		noRejoin, redirect, noWake string
	}{
		"nothing in the way":       {},
		"a policy that allows all": {scene: scene{dev: []string{in + "ingress: [{}]", out + "egress: [{}]"}}},
		"a policy for other pods":  {scene: scene{dev: []string{in + "podSelector: {matchLabels: {app: db}}"}}},
		"one that opens the port":  {scene: scene{dev: []string{in + "ingress: [{ports: [{port: 8080}]}]"}}},
		"and not a second": {
			scene{dev: []string{in + "ingress: [{ports: [{port: 8080}]}]"}, service: twoPorts}, "guards", "admin", "",
		},
		"one that admits its namespace": {
			scene{dev: []string{in + "ingress: [{from: [{podSelector: {}}]}]"}}, "NetworkPolicy rules", "http", "",
		},
		"one that admits only the waker": {
			scene{dev: []string{in + "ingress: [{from: [{namespaceSelector: {matchLabels: {name: waker}}}]}]"}}, "guards", "http", "",
		},
		"a caller confined to it":          {scene{front: []string{out + "egress: [" + toDev + "]"}}, caller, "", "another namespace " + caller},
		"and to the waker":                 {scene: scene{front: []string{out + "egress: [" + toDev + ", " + toWaker + "]"}}},
		"to the waker alone":               {scene{front: []string{out + "egress: [" + toWaker + "]"}}, "not its pods", "http", ""},
		"to its port":                      {scene{front: []string{out + "egress: [{ports: [{port: 8080}]}]"}}, caller, "", "TCP 20000-29999"},
		"to a name that may be its port's": {scene{front: []string{out + "egress: [{ports: [{port: web}]}]"}}, caller, "", caller},
		"to another port":                  {scene: scene{front: []string{out + "egress: [{ports: [{port: 53}]}]"}}},
		"to every address":                 {scene: scene{front: []string{out + "egress: [" + anywhere + "]"}}},
		"which under Cilium is no pod's":   {scene{front: []string{out + "egress: [" + anywhere + ", " + toDev + "]"}}, caller, "", caller},
		"a caller that it does not admit":  {scene{front: []string{out + "egress: [" + toDev + "]"}, dev: []string{in}}, "guards", "http", ""},
		"its own sleepers, confined":       {scene{dev: []string{out + "egress: [" + toDev + "]"}}, "NetworkPolicy rules " + caller, "", ""},
		"callers that cannot be listed":    {scene{front: []string{out}, podsUnknown: true}, "may not be listed", "", ""},
		"a waker that may not call out":    {scene{waker: []string{out}}, "the waker from its pods", "http", ""},
		"a waker that admits no ingress":   {scene{waker: []string{in}}, "from the waker", "", caller},

		"Cilium's policy": {scene{other: "ciliumnetworkpolicies" + inDev + "spec: {}"}, "Thing it", "http", ""},
		"elsewhere":       {scene: scene{other: "ciliumnetworkpolicies: metadata: {namespace: front}, spec: {ingress: [{}]}"}},
		"elsewhere, for egress": {
			scene{other: "ciliumnetworkpolicies: metadata: {namespace: front}, specs: [{egress: [{}]}]"}, "egress", "", "",
		},
		"that names it and not the waker": {
			scene{other: ciliumTo("{matchLabels: {k8s:io.kubernetes.pod.namespace: dev}}")}, "egress", "", "not the waker",
		},
		"that names both": {
			scene{other: ciliumTo("{matchExpressions: [{key: io.kubernetes.pod.namespace, operator: In, values: [dev, turndown-waker]}]}")},
			"egress", "", "",
		},
		"that has its name as a pod's label": {scene{other: ciliumTo("{matchLabels: {app: dev}}")}, "egress", "", ""},
		"Calico's, by a label": {
			scene{
				namespaceLabels: labels.Set{"team": "shop"},
				other:           `globalnetworkpolicies: spec: {egress: [{action: Allow, destination: {namespaceSelector: "team == 'shop'"}}]}`,
			}, "guard", "http", "not the waker",
		},
		"an admin's, that denies": {
			scene{other: "adminnetworkpolicies: spec: {egress: [{action: Deny, to: [{namespaces: {matchLabels: {name: dev}}}]}]}"},
			"guard", "http", "",
		},
		"an admin's policy":      {scene{other: "adminnetworkpolicies: metadata: {name: all}"}, "Thing all", "http", ""},
		"Istio's sidecars":       {scene{namespaceLabels: labels.Set{"istio-injection": "enabled"}}, "mesh", "http", ""},
		"turned off":             {scene: scene{namespaceLabels: labels.Set{"istio-injection": "disabled"}}},
		"Linkerd":                {scene{podLabels: labels.Set{"linkerd.io/control-plane-ns": "linkerd"}}, "mesh", "http", ""},
		"session affinity":       {scene{service: "spec: {sessionAffinity: ClientIP}"}, "affinity", "", ""},
		"a Local traffic policy": {scene{service: "spec: {internalTrafficPolicy: Local}"}, "Local", "", ""},
		"Traefik's sticky cookie": {
			scene{service: `metadata: {annotations: {traefik.ingress.kubernetes.io/service.sticky.cookie: "true"}}`}, "sticky", "", "",
		},

		"ingress-nginx":           {scene: scene{ingress: "spec: {}"}},
		"with a sticky cookie":    {scene{ingress: "metadata: {annotations: {nginx.ingress.kubernetes.io/affinity: cookie}}"}, "sticky", "", ""},
		"with two numbered ports": {scene{ingress: "spec: {}", service: twoPorts}, "ingress-nginx", "", ""},
		"before a headless one":   {scene{ingress: "spec: {}", service: "spec: {clusterIP: None}"}, "", "", "Ingress site leads to it"},
		"F5's NGINX":              {scene{ingress: "spec: {ingressClassName: f5}"}, "", "", "use-cluster-ip"},
		"by the cluster IP": {
			scene: scene{ingress: `spec: {ingressClassName: f5}, metadata: {annotations: {nginx.org/use-cluster-ip: "true"}}`},
		},
		"F5's VirtualServer": {scene{other: "virtualservers" + inDev + "spec: {upstreams: [{service: web}]}"}, "", "", "use-cluster-ip"},
		"Application Gateway": {
			scene{ingress: "metadata: {annotations: {kubernetes.io/ingress.class: azure/application-gateway}}"}, "", "", "Azure",
		},
		"HAProxy": {scene{ingress: "spec: {ingressClassName: haproxy}"}, "3.2.7", "", ""},
		"GKE's endpoint groups": {
			scene{service: `metadata: {annotations: {cloud.google.com/neg-status: "{}"}}`}, "Google", "", "--waker-target-ref",
		},
		"with the flag": {
			scene{service: `metadata: {annotations: {cloud.google.com/neg-status: "{}"}}`, namePods: true}, "Google", "", "",
		},
		"AWS's ip targets": {
			scene{other: "targetgroupbindings" + inDev + "spec: {targetType: ip, serviceRef: {name: web}}"}, "straight", "", "straight",
		},
		"its instance targets": {scene: scene{other: "targetgroupbindings" + inDev + "spec: {targetType: instance, serviceRef: {name: web}}"}},
		"Istio's subsets": {
			scene{other: "destinationrules" + inDev + "spec: {host: web, " + subsets + "}"}, "", "", "Thing it has subsets",
		},
		"of another Service": {scene: scene{other: "destinationrules" + inDev + "spec: {host: api, " + subsets + "}"}},
		"from another namespace": {
			scene{other: "destinationrules: metadata: {namespace: front, name: it}, spec: {host: '*.dev.svc.cluster.local', " + subsets + "}"},
			"", "", "another namespace's Thing has",
		},
		"a Route by number": {scene{other: "routes" + inDev + "spec: {to: {name: web}, port: {targetPort: 8080}}"}, "", "", "name the port"},
		"a Route by name":   {scene{other: "routes" + inDev + "spec: {to: {name: web}, port: {targetPort: http}}"}, "sticky", "", ""},
		"an HTTPRoute":      {scene: scene{other: "httproutes" + inDev + "spec: {rules: [{backendRefs: [{name: web}]}]}"}},
		"to a headless Service": {
			scene{other: "httproutes" + inDev + "spec: {rules: [{backendRefs: [{name: web}]}]}", service: "spec: {clusterIP: None}"},
			"", "", "Thing it leads to it",
		},
		"an IngressRoute to one": {
			scene{other: "ingressroutes" + inDev + "spec: {routes: [{services: [{name: web}]}]}", service: "spec: {clusterIP: None}"},
			"", "", "Thing it leads to it",
		},
		"a sticky HTTPRoute": {
			scene{other: "httproutes" + inDev + "spec: {rules: [{sessionPersistence: {}, backendRefs: [{name: web}]}]}"}, "sticky", "", "",
		},
		"a sticky IngressRoute": {
			scene{other: "ingressroutes" + inDev + "spec: {routes: [{services: [{name: web, sticky: {cookie: {}}}]}]}"}, "sticky", "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			path := test.judge(g)
			g.Expect(cmp.Or(path.NoRejoin, "nothing")).To(ContainSubstring(cmp.Or(test.noRejoin, "nothing")))
			g.Expect(cmp.Or(path.NoWake, "nothing at all")).To(ContainSubstring(cmp.Or(test.noWake, "nothing at all")))
			g.Expect(strings.Join(path.Redirect, " ")).To(Equal(test.redirect))
			g.Expect(path.NoRejoin+path.NoWake).NotTo(ContainSubstring("front"), "a team reads it")
		})
	}
}

func TestWhereAnEndpointNamesTheWakersPod(t *testing.T) {
	g, ambient := NewWithT(t), labels.Set{"istio.io/dataplane-mode": "ambient"}
	g.Expect(scene{}.judge(g).NamePod).To(BeFalse())
	g.Expect(scene{namePods: true}.judge(g).NamePod).To(BeTrue())
	g.Expect(scene{namePods: true, namespaceLabels: ambient}.judge(g).NamePod).To(BeFalse())
}

func ciliumTo(endpoints string) string {
	return "ciliumnetworkpolicies: metadata: {namespace: front}, spec: {egress: [{toEndpoints: [" + endpoints + "]}]}"
}
