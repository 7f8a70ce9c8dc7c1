package nodepool_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/enginetest"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// onePool is a provider of one pool whose machines never become Nodes.
type onePool struct {
	mu    sync.Mutex
	size  int32
	lists int
	// failure is the answer to a restore, and beforeGet runs before each read.
	failure   error
	beforeGet func()
}

func (p *onePool) with(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *onePool) Cluster() string                    { return "test" }
func (p *onePool) Hold(context.Context, string) error { return nil }

func (p *onePool) List(context.Context) ([]nodepool.Ref, error) {
	p.with(func() { p.lists++ })
	return []nodepool.Ref{{Name: "dev"}}, nil
}

func (p *onePool) Get(context.Context, string) (pool *nodepool.Pool, _ error) {
	p.with(func() {
		if p.beforeGet != nil {
			p.beforeGet()
		}
		pool = &nodepool.Pool{Ref: nodepool.Ref{Name: "dev"}, Settings: nodepool.Settings{Size: p.size}, Nodes: p.size}
	})
	return pool, nil
}

func (p *onePool) Shrink(_ context.Context, _ string, size int32, _ []nodepool.Node) error {
	p.with(func() { p.size = size })
	return nil
}

func (p *onePool) Restore(_ context.Context, _ string, saved nodepool.Settings) (done bool, err error) {
	p.with(func() {
		if err = p.failure; err == nil {
			done, p.size = p.size == saved.Size, saved.Size
		}
	})
	return done, err
}

func TestController(t *testing.T) {
	g, f := gomega.NewWithT(t), enginetest.Start(t, cluster.Options{}, "node-pools")
	provider := &onePool{size: 3}
	controller, err := nodepool.NewController(nodepool.Options{
		Caches: f.Caches, Client: f.EngineClient, Store: f.Engine.Store, Namespace: harness.SystemNamespace, DrainTimeout: time.Minute,
		Sources: []nodepool.Source{{Name: v1alpha1.ProviderGKE, Open: func(context.Context) (nodepool.Provider, error) { return provider, nil }}},
	})
	harness.Check(t, errors.Join(err, f.Manager.Add(controller)))
	await := func(phase v1alpha1.Phase, message string, size int32) {
		t.Helper()
		f.Eventually(t, func() (err error) {
			pools := f.Engine.Store.Pools()
			provider.with(func() {
				if pools == nil || len(pools.Pools) != 1 || pools.Pools[0].Status.Phase != phase || pools.Pools[0].Status.Message != message || provider.size != size {
					err = fmt.Errorf("the size is %d and the store has %+v", provider.size, pools)
				}
			})
			return err
		})
	}
	nights := f.Night("nights")
	nights.Spec.NodePools = []v1alpha1.NodePool{{Name: "dev"}}
	f.Create(t, nights)
	f.AwaitEvaluation(t, "the schedule", func(s *evaluate.Evaluation) bool { return s.Next.Equal(f.Dusk) })
	await(v1alpha1.PhaseAwake, "", 3)

	// The sleep blocker closes after the pass has begun.
	provider.with(func() {
		provider.beforeGet = func() {
			provider.beforeGet = nil
			f.Engine.PauseSleeps("a pause")
		}
	})
	f.StepTo(t, f.Dusk)
	await(v1alpha1.PhaseAwake, "a pause", 3)
	g.Expect(nodepool.Records(t.Context(), f.Client, harness.SystemNamespace)).To(gomega.BeEmpty())
	resumed := make(chan error, 1)
	go func() { resumed <- f.Engine.ResumeSleeps(t.Context()) }()
	await(v1alpha1.PhaseAsleep, "", 0)
	harness.Check(t, <-resumed)

	// Lists at rest, and retries, go by the engine's clock.
	var lists int
	provider.with(func() { lists, provider.failure = provider.lists, errors.New("no stock") })
	f.Eventually(t, func() (err error) {
		f.Clock.Step(time.Minute)
		provider.with(func() {
			if provider.lists < lists+2 {
				err = errors.New("the pools have not been listed again")
			}
		})
		return err
	})
	f.StepTo(t, f.Dawn)
	await(v1alpha1.PhaseWaking, "no stock", 0)
	provider.with(func() { provider.failure = nil })
	f.Clock.Step(time.Minute)
	await(v1alpha1.PhaseAwake, "", 3)
	g.Expect(nodepool.Records(t.Context(), f.Client, harness.SystemNamespace)).To(gomega.BeEmpty())
}
