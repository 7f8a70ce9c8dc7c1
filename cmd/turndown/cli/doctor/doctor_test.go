package doctor

import (
	"cmp"
	"context"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// The rules are those of Kubernetes' reference for NetworkPolicy.
func TestWhatNetworkPoliciesAllow(t *testing.T) {
	const (
		in, out = "policyTypes: [Ingress], ", "policyTypes: [Egress], "
		itsHome = "namespaceSelector: {matchLabels: {name: from}}"
		itsPods = "podSelector: {matchLabels: {app: caller}}"
		others  = "podSelector: {matchLabels: {app: other}}"
	)
	caller, callee := pod{"from", labels.Set{"app": "caller"}}, pod{"to", labels.Set{"app": "callee"}}
	namespaces := []target.Namespace{{Name: "from", Labels: labels.Set{"name": "from"}}, {Name: "to", Labels: labels.Set{"name": "to"}}}
	for name, test := range map[string]struct {
		// from and to are the specs of the policies in each namespace.
		from, to []string
		want     bool
	}{
		"no policy":                   {want: true},
		"deny all ingress":            {to: []string{in}},
		"deny all egress":             {from: []string{out}},
		"the other directions":        {from: []string{in}, to: []string{out}, want: true},
		"a policy for other pods":     {to: []string{in + others}, want: true},
		"policies add up":             {to: []string{in, in + "ingress: [{}]"}, want: true},
		"both ends must allow":        {from: []string{out + "egress: [{}]"}, to: []string{in}},
		"a rule of an unnamed type":   {to: []string{in, out + "ingress: [{}]"}},
		"egress is no ingress":        {to: []string{"policyTypes: [Ingress, Egress], egress: [{}]"}},
		"the caller's namespace":      {to: []string{in + "ingress: [{from: [{" + itsHome + "}]}]"}, want: true},
		"egress to its own namespace": {from: []string{out + "egress: [{to: [{" + itsHome + "}]}]"}},
		"egress to every namespace":   {from: []string{out + "egress: [{to: [{namespaceSelector: {}}]}]"}, want: true},
		"a podSelector stays at home": {to: []string{in + "ingress: [{from: [{" + itsPods + "}]}]"}},
		"one peer needs both":         {to: []string{in + "ingress: [{from: [{" + itsHome + ", " + others + "}]}]"}},
		"two peers need either":       {to: []string{in + "ingress: [{from: [{" + itsHome + "}, {" + others + "}]}]"}, want: true},
		"the waker's ports":           {to: []string{in + "ingress: [{ports: [{port: 20000, endPort: 29999}]}]"}, want: true},
		"all but the last":            {to: []string{in + "ingress: [{ports: [{port: 20000, endPort: 29998}]}]"}},
		"only the first":              {to: []string{in + "ingress: [{ports: [{port: 20000}]}]"}},
		"a named port":                {to: []string{in + "ingress: [{ports: [{port: http}]}]"}},
		"all of TCP":                  {to: []string{in + "ingress: [{ports: [{protocol: TCP}]}]"}, want: true},
		"all of UDP":                  {to: []string{in + "ingress: [{ports: [{protocol: UDP}]}]"}},
		"its namespace, another port": {to: []string{in + "ingress: [{from: [{" + itsHome + "}], ports: [{port: 80}]}]"}},
	} {
		g := NewWithT(t)
		var policies []networkingv1.NetworkPolicy
		for namespace, specs := range map[string][]string{"from": test.from, "to": test.to} {
			for _, spec := range specs {
				policy := networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
				g.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &policy.Spec)).To(Succeed(), name)
				policies = append(policies, policy)
			}
		}
		g.Expect(newNetwork(policies, namespaces).allows(caller, callee, wakerapi.DefaultPorts)).To(Equal(test.want), name)
	}
}

func TestRivalsAreNamed(t *testing.T) {
	for name, test := range map[string]struct {
		image    string
		replicas int32
		listErr  error
		want     Status
		message  string
	}{
		"an application":   {"shop/web:1", 1, nil, OK, "no sign of"},
		"kube-green":       {"ghcr.io/kube-green/kube-green:0.7", 1, nil, Warning, "kube-green runs as Deployment/ops/tool"},
		"kube-downscaler":  {"ghcr.io/caas-team/py-kube-downscaler:25", 1, nil, Warning, "kube-downscaler runs"},
		"GoKubeDownscaler": {"ghcr.io/caas-team/gokubedownscaler:1", 1, nil, Warning, "GoKubeDownscaler runs"},
		"a stopped rival":  {"ghcr.io/kube-green/kube-green:0.7", 0, nil, OK, "no sign of"},
		"no right to look": {"", 1, apierrors.NewForbidden(appsv1.Resource("deployments"), "", errors.New("no")), Skipped, "forbidden"},
		"a server's fault": {"", 1, errors.New("etcd is down"), Failure, "etcd is down"},
	} {
		tool := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "tool"}}
		tool.Spec.Replicas, tool.Spec.Template.Spec.Containers = &test.replicas, []corev1.Container{{Image: test.image}}
		builder := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(tool)
		builder.WithIndex(&corev1.ConfigMap{}, "metadata.name", func(o client.Object) []string { return []string{o.GetName()} })
		c := builder.WithInterceptorFuncs(interceptor.Funcs{
			List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				return cmp.Or(test.listErr, c.List(ctx, list, options...))
			},
		}).Build()
		results, err := (&exam{Options: Options{Client: c, SystemNamespace: "turndown"}}).rivals(t.Context())
		if err != nil {
			results = append(results, unchecked(err))
		}
		want := And(HaveField("Status", test.want), HaveField("Message", ContainSubstring(test.message)))
		NewWithT(t).Expect(results).To(ConsistOf(want), name)
	}
}
