package engine

import (
	"testing"

	"github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func TestALateWriteSparesTheNextLeadersRules(t *testing.T) {
	g, env := gomega.NewWithT(t), harness.Start(t, cluster.Options{})
	env.Create(t, harness.Namespace(harness.SystemNamespace))
	save := func(s *ruleStore, kinds ...string) error {
		var rules []*sleeprule.Rule
		for _, kind := range kinds {
			rules = append(rules, &sleeprule.Rule{Kind: schema.GroupKind{Kind: kind}, Fields: []sleeprule.Field{{Path: "/spec/paused", Value: "true"}}})
		}
		_, err := s.save(t.Context(), rules, func(schema.GroupKind) bool { return false })
		return err
	}
	for _, late := range [][]string{nil, {"Topic"}} { // a deletion, and an update
		old := ruleStore{client: env.Client, namespace: harness.SystemNamespace}
		next := old
		g.Expect(save(&old, "Queue")).To(gomega.Succeed())
		g.Expect(save(&next, "Queue", "Stream")).To(gomega.Succeed())
		g.Expect(save(&old, late...)).To(gomega.MatchError(apierrors.IsConflict, "a conflict"))
		g.Expect(readRules(t.Context(), env.Client, harness.SystemNamespace)).To(gomega.HaveField("Kinds", gomega.HaveLen(2)))
		g.Expect(save(&old, late...)).To(gomega.Succeed(), "one that still leads reads them anew")
	}
}
