package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
)

// A feature is one part of `turndown run`: its flags and its wiring.
type feature interface {
	bind(flags *pflag.FlagSet)
	setUp(ctx context.Context, app *app) error
}

// newFeatures lists them in the order of their set-up. Kubecost's key file must be read before a cloud is.
func newFeatures() []feature {
	pools := &poolsFeature{}
	return []feature{
		&gitFeature{}, meterFeature{}, &hooksFeature{}, &kubecostFeature{}, metricsFeature{},
		&onDemandFeature{}, pools, databasesFeature{&pools.cloud},
	}
}

// app is what the features of a running controller share.
type app struct {
	manager manager.Manager
	config  *rest.Config
	caches  *cache.Factory
	client  client.Client // uncached; its writes, like all of config, wait for the lease
	// standbyClient writes without the lease, for the routes that every replica serves.
	standbyClient   client.Client
	engine          *engine.Engine
	systemNamespace string
	clusterName     string
	once            bool
	// lease is nil with no election, and reports is true once there is a reporter.
	lease   *leader.Guard
	reports bool
	stages  [stageCount][]func(context.Context) error
}

// A stage is a step of --once. The steps run in this order.
type stage int

const (
	stageApply stage = iota
	stageConverge
	stageHooks
	stageMeter
	stageReport
	stageCount
)

// await makes --once call wait at the given stage. It blocks until that work is done.
func (a *app) await(s stage, wait func(context.Context) error) {
	a.stages[s] = append(a.stages[s], wait)
}

// runOnce runs the manager until every stage is done. A failed stage stops no
// later one: a refused commit must still let the cluster wake, and be reported.
func (a *app) runOnce(ctx context.Context, timeout time.Duration) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- a.manager.Start(running)
	}()

	var errs []error
	select {
	case <-a.manager.Elected():
		for _, waits := range a.stages {
			for _, wait := range waits {
				stageCtx, cancel := context.WithTimeout(running, timeout)
				errs = append(errs, wait(stageCtx))
				cancel()
			}
		}
	case <-time.After(min(timeout, leaseWait)):
		errs = append(errs, errors.New("could not take the leader's lease: is another controller running?"))
	case <-running.Done():
		errs = append(errs, ctx.Err())
	}
	stop()
	return errors.Join(append(errs, <-stopped)...)
}
