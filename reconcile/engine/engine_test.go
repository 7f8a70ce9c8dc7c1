package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

func has(s *evaluate.Evaluation, name string) bool {
	return slices.ContainsFunc(s.Workloads, func(w evaluate.Workload) bool { return w.Name == name })
}

func dueToSleep(s *evaluate.Evaluation, name string) bool {
	return slices.ContainsFunc(s.Due, func(due evaluate.Due) bool { return due.Name == name && due.Action == sleeprule.Sleep })
}

func TestEngine(t *testing.T) {
	f := enginetest.Start(t, cluster.Options{})
	store := f.Engine.Store
	f.Create(t, harness.Namespace("dev"), harness.Namespace("vault"), harness.Deployment("dev", "web", 2), harness.Deployment("vault", "keys", 1))
	protect := `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: vault}, spec: {protect: {namespaces: [vault]}}}`
	f.Apply(t, protect)
	f.AwaitEvaluation(t, "the policy", func(s *evaluate.Evaluation) bool {
		return len(s.Config.Policies) == 1 && has(s, "web") && has(s, "keys")
	})
	f.Create(t, f.Night("nights", "dev", "vault"))
	f.AwaitEvaluation(t, "the schedule", func(s *evaluate.Evaluation) bool { return s.Next.Equal(f.Dusk) })

	t.Run("the edge alone makes a workload due", func(t *testing.T) {
		g := gomega.NewWithT(t)
		g.Expect(dueToSleep(f.StepTo(t, f.Dusk.Add(-time.Minute)), "web")).To(gomega.BeFalse())
		dusk := f.StepTo(t, f.Dusk)
		g.Expect(dueToSleep(dusk, "web")).To(gomega.BeTrue())
		g.Expect(dueToSleep(dusk, "keys")).To(gomega.BeFalse())
	})

	t.Run("a pause blocks sleeps at once, and its end shows what was written meanwhile", func(t *testing.T) {
		g := gomega.NewWithT(t)
		f.Engine.PauseSleeps("testing")
		g.Expect(store.SleepBlocked(decide.Verdict{Asleep: true})).To(gomega.Equal("testing"))
		f.AwaitEvaluation(t, "the pause", func(s *evaluate.Evaluation) bool { return store.Snapshot().Paused && !dueToSleep(s, "web") })
		f.Create(t, harness.Deployment("dev", "late", 1))
		harness.Check(t, f.Engine.ResumeSleeps(t.Context()))
		g.Expect(store.SleepBlocked(decide.Verdict{Asleep: true})).To(gomega.BeEmpty())
		g.Expect(has(store.Evaluation(), "late")).To(gomega.BeTrue())
	})

	t.Run("policies that go with their CRD stay in force until somebody lets go of them", func(t *testing.T) {
		g := gomega.NewWithT(t)
		definition := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: kube.Policies.GroupResource().String()}}
		protected := func(s *evaluate.Evaluation) *evaluate.Evaluation {
			g.Expect(dueToSleep(s, "keys")).To(gomega.BeFalse())
			return s
		}
		record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-guards"}}
		f.Eventually(t, func() error { return f.Client.Get(t.Context(), client.ObjectKeyFromObject(record), record) })
		f.Delete(t, definition)
		f.AwaitGone(t, definition)
		f.AwaitEvaluation(t, "blocked sleeps", func(s *evaluate.Evaluation) bool {
			return strings.Contains(protected(s).Config.Blocked, definition.Name)
		})
		protected(f.StepTo(t, f.Dusk.Add(time.Hour)))
		f.Install(t)
		f.AwaitEvaluation(t, "the loss", func(s *evaluate.Evaluation) bool {
			return strings.Contains(protected(s).Config.Blocked, "policy vault")
		})
		later := protected(f.StepTo(t, f.Dusk.Add(2*time.Hour)))
		g.Expect(later.Config.Namespace("vault", later.Time).Reason).To(gomega.Equal(decide.ReasonPolicy))
		f.Delete(t, record)
		f.AwaitEvaluation(t, "sleeps that may start", func(s *evaluate.Evaluation) bool { return dueToSleep(s, "web") && dueToSleep(s, "keys") })
	})
}

func TestAnOverrideWaitsForNoDebounce(t *testing.T) {
	g := gomega.NewWithT(t)
	f := enginetest.Start(t, cluster.Options{})
	f.Create(t, harness.Namespace("held"), harness.Namespace("other"), f.Night("nights", "held", "other"))
	f.AwaitEvaluation(t, "the schedule", func(s *evaluate.Evaluation) bool { return s.Next.Equal(f.Dusk) && len(s.Config.Reaching("other")) == 1 })
	f.StepTo(t, f.Dusk)
	for range 16 {
		defer f.Engine.Store.Resizing()()
	}
	// The clock stands still meanwhile, so no debounce runs out.
	cached := func(namespace, name string) {
		f.Create(t, harness.Deployment(namespace, name, 1))
		g.Eventually(func() (found bool) {
			ref := target.Ref{Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: namespace, Name: name}
			f.Engine.Store.WithWorkload(ref, func(state.Workload) state.History {
				found = true
				return state.History{Memory: sleeprule.Memory{SeenAwake: true}} // which touches it for certain
			})
			return found
		}, harness.Patience).Should(gomega.BeTrue())
	}
	evaluationAfter := func(namespace, name string, state v1alpha1.OverrideState) *evaluate.Evaluation {
		before := len(f.Engine.Store.Evaluation().Config.Inputs.Overrides)
		f.Create(t, harness.Override(namespace, name, state, f.Dusk.Add(time.Hour)))
		g.Eventually(func() int { return len(f.Engine.Store.Evaluation().Config.Inputs.Overrides) }, harness.Patience).Should(gomega.Equal(before + 1))
		return f.Engine.Store.Evaluation()
	}

	cached("held", "wanted")
	cached("other", "first")
	held := evaluationAfter("held", "alice", v1alpha1.OverrideAwake)
	g.Expect(has(held, "wanted")).To(gomega.BeTrue())
	g.Expect(has(held, "first")).To(gomega.BeTrue())

	cached("other", "second")
	g.Expect(has(evaluationAfter("other", "early", v1alpha1.OverrideAsleep), "second")).To(gomega.BeTrue(), "a change that concerns it shows it at once")
}

func TestLivenessFailsOnceTheLoopHasStopped(t *testing.T) {
	g := gomega.NewWithT(t)
	stepped := clocktesting.NewFakeClock(time.Now())
	config := &rest.Config{Host: "http://" + harness.FreeAddress(t)} // where nothing listens
	e := engine.New(engine.Options{Caches: cache.NewFactory(config), Client: fake.NewFakeClient(), Clock: stepped, SystemNamespace: "turndown"})
	stepped.Step(time.Hour)
	g.Expect(e.Live(nil)).To(gomega.Succeed(), "a standby is live")

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- e.Start(ctx) }()
	for range 5 {
		harness.Eventually(t, func() error {
			if !stepped.HasWaiters() {
				return errors.New("the loop has not started")
			}
			stepped.Step(time.Minute)
			return e.Live(nil)
		})
	}
	stop()
	g.Expect(<-stopped).To(gomega.Succeed())
	stepped.Step(4 * time.Minute)
	g.Expect(e.Live(nil)).To(gomega.MatchError(gomega.ContainSubstring("last turned")))
}
