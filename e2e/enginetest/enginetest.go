// Package enginetest runs an engine in a test's own process, on a real API server and a stepped clock.
package enginetest

import (
	"errors"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// Fixture is a cluster with turndown's manifests, and an engine that has the shipped rights.
type Fixture struct {
	*harness.Env
	Engine *engine.Engine
	Clock  *clocktesting.FakeClock
	// EngineConfig, EngineClient and Caches are for the controllers under test.
	EngineConfig *rest.Config
	EngineClient client.Client
	Caches       *cache.Factory
	Manager      manager.Manager
	// Dusk and Dawn are an hour and twelve hours ahead of the clock's start.
	Dusk, Dawn time.Time
}

// Start returns once the engine has taken its first evaluation. components are those of harness.Env.Install.
func Start(t *testing.T, options cluster.Options, components ...string) *Fixture {
	t.Helper()
	// The API server stamps objects by the real clock. A day ahead of it, none looks new.
	start := harness.In(24 * time.Hour)
	f := &Fixture{
		Env: harness.Start(t, options), Clock: clocktesting.NewFakeClock(start), Dusk: start.Add(time.Hour), Dawn: start.Add(12 * time.Hour),
	}
	f.Install(t, components...)
	f.EngineConfig = f.ControllerConfig(t)
	f.EngineConfig.QPS = -1
	f.Caches = cache.NewFactory(f.EngineConfig)
	var err error
	f.EngineClient, err = client.New(f.EngineConfig, client.Options{Scheme: kube.Scheme})
	harness.Check(t, err)
	f.Manager, err = manager.New(f.EngineConfig, manager.Options{
		Scheme: kube.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	harness.Check(t, err)
	f.Engine = engine.New(engine.Options{Caches: f.Caches, Client: f.EngineClient, Clock: f.Clock, SystemNamespace: harness.SystemNamespace})
	harness.Check(t, f.Manager.Add(f.Engine))
	stopped := make(chan error)
	go func() { stopped <- f.Manager.Start(t.Context()) }()
	t.Cleanup(func() { harness.Check(t, <-stopped) })
	f.AwaitEvaluation(t, "a first evaluation", func(s *evaluate.Evaluation) bool { return s.Config.Blocked == "" })
	return f
}

// Night builds a schedule that sleeps from Dusk to Dawn.
func (f *Fixture) Night(name string, namespaces ...string) *v1alpha1.TurndownSchedule {
	return harness.Schedule(name, harness.Between(f.Dusk, f.Dawn), namespaces...)
}

// Eventually waits until check returns nil. The clock moves a little with each try, so that debounces and retries run out.
func (f *Fixture) Eventually(t *testing.T, check func() error) {
	t.Helper()
	harness.Eventually(t, func() error {
		err := check()
		if err != nil {
			f.Clock.Step(250 * time.Millisecond)
		}
		return err
	})
}

// AwaitEvaluation returns the latest evaluation once it is as wanted.
func (f *Fixture) AwaitEvaluation(t *testing.T, what string, wanted func(*evaluate.Evaluation) bool) (latest *evaluate.Evaluation) {
	t.Helper()
	f.Eventually(t, func() error {
		if latest = f.Engine.Store.Evaluation(); latest == nil || !wanted(latest) {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
	return latest
}

// StepTo moves the clock, and returns the evaluation that follows.
func (f *Fixture) StepTo(t *testing.T, at time.Time) *evaluate.Evaluation {
	t.Helper()
	f.Clock.SetTime(at)
	return f.AwaitEvaluation(t, "an evaluation at "+at.String(), func(s *evaluate.Evaluation) bool { return !s.Time.Before(at) })
}
