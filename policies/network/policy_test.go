package network

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/policies/target"
)

var wakerPorts = Port{First: 20000, Last: 29999}

// parsePolicies takes their specs by namespace. Each is named "rules".
func parsePolicies(g Gomega, specsIn map[string][]string) (policies []*Policy) {
	for namespace, specs := range specsIn {
		for _, spec := range specs {
			policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "rules"}}
			g.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &policy.Spec)).To(Succeed(), spec)
			policies = append(policies, NewPolicy(policy))
		}
	}
	return policies
}

// The rules are those of Kubernetes' reference for NetworkPolicy.
func TestWhatNetworkPoliciesAllow(t *testing.T) {
	const (
		in, out = "policyTypes: [Ingress], ", "policyTypes: [Egress], "
		itsHome = "namespaceSelector: {matchLabels: {name: from}}"
		itsPods = "podSelector: {matchLabels: {app: caller}}"
		others  = "podSelector: {matchLabels: {app: other}}"
	)
	caller := Peer{"from", labels.Set{"app": "caller"}, [2]netip.Addr{netip.MustParseAddr("10.1.0.5")}}
	callee := Peer{Namespace: "to", Labels: labels.Set{"app": "callee"}}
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
		"a block with the caller":     {to: []string{in + "ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]"}, want: true},
		"a block without it":          {to: []string{in + "ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]"}},
		"all of UDP":                  {to: []string{in + "ingress: [{ports: [{protocol: UDP}]}]"}},
		"its namespace, another port": {to: []string{in + "ingress: [{from: [{" + itsHome + "}], ports: [{port: 80}]}]"}},
	} {
		g := NewWithT(t)
		policies := NewPolicies(parsePolicies(g, map[string][]string{"from": test.from, "to": test.to}), namespaces)
		g.Expect(policies.Allows(caller, callee, wakerPorts)).To(Equal(test.want), name)
	}
}
