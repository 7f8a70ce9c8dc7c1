package engine

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

func guardsFrom(encoded string) storedGuards {
	return decodeGuards(&corev1.ConfigMap{Data: map[string]string{guardsKind.Key(): encoded}})
}

func TestWhichGuardsAreLost(t *testing.T) {
	content, err := os.ReadFile("testdata/v1/guards.json")
	stored := guardsFrom(strings.TrimSpace(string(content)))
	NewWithT(t).Expect(stored.err, err).NotTo(HaveOccurred())
	NewWithT(t).Expect(stored.encode()).To(Equal(stored.encoded))

	const policyCRD, localCRD = "0d6f7c52-9a31-4c0e-8a54-6d1f0b7e2a11", "7b1e4f90-52c3-4d8b-b6a7-3e9c8d2f5c22"
	for name, test := range map[string]struct {
		policyCRD, localCRD          types.UID
		policies, locals, namespaces string
		lostPolicies, lostNamespaces int
	}{
		"deleted on purpose":          {policyCRD, localCRD, "", "", "pay shop", 0, 0},
		"the CRDs are missing":        {"", "", "", "", "pay shop", 1, 0},
		"the CRDs are back":           {"new", "new", "", "", "pay shop", 1, 2},
		"others are created":          {"new", "new", "other", "qa", "pay qa shop", 1, 2},
		"some are back":               {"new", "new", "default", "pay", "pay shop", 0, 1},
		"all are back":                {"new", "new", "default", "pay shop", "pay shop", 0, 0},
		"a namespace is gone as well": {policyCRD, "new", "default", "pay", "pay", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var in decide.Inputs
			for name := range strings.FieldsSeq(test.policies) {
				in.Policies = append(in.Policies, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}})
			}
			for namespace := range strings.FieldsSeq(test.locals) {
				local := v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hours"}}
				in.Schedules = append(in.Schedules, local.AsSchedule())
			}
			for name := range strings.FieldsSeq(test.namespaces) {
				in.Namespaces = append(in.Namespaces, target.Namespace{Name: name})
			}
			next, lost := stored.next(in, test.policyCRD, test.localCRD)
			g.Expect(lost.policies).To(HaveLen(test.lostPolicies))
			g.Expect(lost.namespaces).To(Equal(test.lostNamespaces))

			// Saving the record forgets no loss, and calls for no further write.
			again, stillLost := next.next(in, test.policyCRD, test.localCRD)
			g.Expect(stillLost).To(Equal(lost))
			g.Expect(again.encode()).To(Equal(next.encode()))
		})
	}
}

func TestNewerGuardsAreRefused(t *testing.T) {
	NewWithT(t).Expect(guardsFrom(`{"version": 2}`).err).To(MatchError(ContainSubstring("version 2")))
}
