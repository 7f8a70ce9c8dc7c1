package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/turndown-gitops/turndown/reconcile/meter"
)

// meterFeature measures the savings. It is set up after Git, which says whether they are reported.
type meterFeature struct{}

func (meterFeature) bind(*pflag.FlagSet) {}

func (meterFeature) setUp(_ context.Context, app *app) error {
	m := meter.New(meter.Options{
		Store: app.engine.Store, Client: app.client, Namespace: app.systemNamespace, Lease: app.lease,
		Reports: app.reports, Cluster: app.clusterName,
	})
	if app.reports {
		app.await(stageMeter, m.AwaitRead)
	}
	return app.manager.Add(m)
}
