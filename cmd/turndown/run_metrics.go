package main

import (
	"context"

	"github.com/spf13/pflag"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/turndown-gitops/turndown/reconcile/metrics"
)

// metricsFeature adds the state of schedules, workloads and pools to --metrics-addr.
type metricsFeature struct{}

func (metricsFeature) bind(*pflag.FlagSet) {}

func (metricsFeature) setUp(_ context.Context, app *app) error {
	return runtimemetrics.Registry.Register(metrics.NewCollector(app.engine.Store, app.engine.Inputs.AllSchedules))
}
