package main

import (
	"context"
	"slices"

	"github.com/spf13/pflag"

	"github.com/turndown-gitops/turndown/reconcile/database"
)

// databases checks --cloud-endpoint, which is all that databases take from these flags.
func (c *cloudFlags) databases() (database.Clouds, error) {
	clouds, err := database.NewClouds(c.endpoint)
	if err != nil {
		return clouds, usageError{err}
	}
	return clouds, nil
}

type databasesFeature struct{ cloud *cloudFlags }

func (databasesFeature) bind(*pflag.FlagSet) {}

func (f databasesFeature) setUp(_ context.Context, app *app) error {
	clouds, err := f.cloud.databases()
	if err != nil {
		return err
	}
	controller := database.NewController(database.Options{
		Caches: app.caches, Client: app.client, Store: app.engine.Store, Namespace: app.systemNamespace,
		ClusterName: app.clusterName, Clouds: clouds,
	})
	// As with pools, the retries come before the wait for status, and the verdict after it.
	app.stages[stageConverge] = slices.Insert(app.stages[stageConverge], 0, controller.AwaitIdle)
	app.await(stageConverge, controller.Converge)
	return app.manager.Add(controller)
}
