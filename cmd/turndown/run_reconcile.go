package main

import (
	"errors"
	"os"

	"github.com/turndown-gitops/turndown/reconcile/inputs"
	"github.com/turndown-gitops/turndown/reconcile/override"
	"github.com/turndown-gitops/turndown/reconcile/schedule"
	"github.com/turndown-gitops/turndown/reconcile/workload"
)

// setUpReconcilers adds the part of the controller that is always on.
func setUpReconcilers(app *app) error {
	watcher := inputs.New(app.config, app.systemNamespace, os.Getenv("POD_NAMESPACE"))
	app.inputs = watcher
	workloads, err := workload.NewController(app.config, app.client, watcher, app.board, app.systemNamespace)
	if err != nil {
		return err
	}
	schedules := schedule.NewController(app.client, watcher, app.board)
	app.await(stageConverge, schedules.AwaitConverged)
	return errors.Join(
		app.manager.Add(watcher),
		workloads.Register(app.manager),
		schedules.Register(app.manager),
		app.manager.Add(&override.Janitor{Client: app.client, Board: app.board}),
	)
}
