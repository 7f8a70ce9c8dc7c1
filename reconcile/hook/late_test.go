package hook

import (
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func TestALateRequestSparesTheNextLeadersRecords(t *testing.T) {
	g, ctx, env := gomega.NewWithT(t), t.Context(), harness.Start(t, cluster.Options{})
	env.Create(t, harness.Namespace(harness.SystemNamespace))
	c := &Controller{Client: env.Client, SystemNamespace: harness.SystemNamespace}
	conflict := gomega.MatchError(apierrors.IsConflict, "a conflict")

	id, owed := scheduleID{"nights", "1"}, &v1alpha1.TurndownSchedule{}
	old, err := c.storeOwed(ctx, id, nil, owed)
	g.Expect(err).To(gomega.Succeed())
	owed.Status.Workloads.Selected++
	current, err := c.storeOwed(ctx, id, old, owed)
	g.Expect(err).To(gomega.Succeed())
	for _, late := range []*v1alpha1.TurndownSchedule{nil, {}} {
		_, err = c.storeOwed(ctx, id, old, late)
		g.Expect(err).To(conflict)
	}
	_, err = c.storeOwed(ctx, id, current, nil)
	g.Expect(err).To(gomega.Succeed())
	g.Expect(env.Client.Get(ctx, c.owedName(id), &corev1.ConfigMap{})).To(gomega.MatchError(apierrors.IsNotFound, "not found"))

	sent := sentMessages{key: "warn"}
	g.Expect(c.storeSent(ctx, &sent, nil, true)).To(gomega.Succeed())
	spent := sent.object
	g.Expect(c.storeSent(ctx, &sent, hooks.SentMessages{"dev": {}}, true)).To(gomega.Succeed())
	g.Expect(sentKind.Delete(ctx, c.Client, spent)).To(conflict)
}
