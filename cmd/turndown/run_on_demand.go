package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/turndown-gitops/turndown/reconcile/ondemand"
	"github.com/turndown-gitops/turndown/reconcile/ondemand/observer"
)

type onDemandFeature struct{ namePods bool }

func (f *onDemandFeature) bind(flags *pflag.FlagSet) {
	flags.BoolVar(&f.namePods, "waker-target-ref", false, "name the waker's Pod in each endpoint, for cloud load balancers that send to pods")
}

func (f *onDemandFeature) setUp(_ context.Context, app *app) error {
	if app.once { // nothing would be there to wake what it let sleep
		return nil
	}
	return app.manager.Add(&ondemand.Controller{
		Caches: app.caches, Client: app.client, Store: app.engine.Store, NamePods: f.namePods,
		Prometheus: &ondemand.Prometheus{},
		Observer:   observer.NewWitness(app.caches, app.client, app.engine.Store),
	})
}
