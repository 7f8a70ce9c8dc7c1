package workload

import (
	"errors"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// A leader that was killed may have had the same write under way as its successor.
func TestAClaimThatIsAlreadyDroppedIsNoFailure(t *testing.T) {
	g, env := gomega.NewWithT(t), harness.Start(t, cluster.Options{})
	web := harness.Deployment("dev", "web", 0)
	env.Create(t, harness.Namespace("dev"))
	harness.Check(t, env.Client.Create(t.Context(), web, client.FieldOwner("a-deployer"))) // its entry sorts before ours
	wake := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":3}}`))
	harness.Check(t, env.Client.Patch(t.Context(), web, wake, client.FieldOwner(v1alpha1.FieldManager)))
	object, readErr := sleeprule.Read(sleeprule.Builtin()[0], web)
	patcher, clientErr := metadata.NewForConfig(env.Config)
	harness.Check(t, errors.Join(readErr, clientErr))
	step := sleeprule.Next(object, sleeprule.Want{}, sleeprule.Memory{}, time.Now())
	g.Expect(step.Action).To(gomega.Equal(sleeprule.Release))

	w := newWriter(patcher, appsv1.SchemeGroupVersion.WithResource("deployments"), object)
	g.Expect(w.do(t.Context(), step, time.Time{})).To(gomega.Succeed())
	g.Expect(w.do(t.Context(), step, time.Time{})).To(gomega.MatchError(overtaken, "overtaken"))
}
