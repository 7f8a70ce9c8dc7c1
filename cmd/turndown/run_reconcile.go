package main

import (
	"errors"

	"github.com/turndown-gitops/turndown/reconcile/override"
	"github.com/turndown-gitops/turndown/reconcile/schedule"
	"github.com/turndown-gitops/turndown/reconcile/summary"
	"github.com/turndown-gitops/turndown/reconcile/workload"
)

// setUpReconcilers adds the part of the controller that is always on.
func setUpReconcilers(app *app) error {
	store := app.engine.Store
	workloads, err := workload.New(app.config, store)
	if err != nil {
		return err
	}
	schedules := schedule.New(app.client, store)
	app.await(stageConverge, schedules.AwaitConverged)
	summaries := summary.NewController(app.caches, app.client, app.manager.GetEventRecorder("turndown"), store)
	app.await(stageReport, summaries.AwaitWritten)
	return errors.Join(
		app.manager.Add(app.engine),
		workloads.Register(app.manager),
		schedules.Register(app.manager),
		app.manager.Add(&override.Janitor{Client: app.client, Store: store}),
		app.manager.Add(&override.Reporter{Client: app.client, Store: store}),
		app.manager.Add(summaries),
	)
}
