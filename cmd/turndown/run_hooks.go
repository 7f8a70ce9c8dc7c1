package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/turndown-gitops/turndown/reconcile/hook"
)

type hooksFeature struct{ pageURL string }

func (h *hooksFeature) bind(flags *pflag.FlagSet) {
	flags.StringVar(&h.pageURL, "ui-url", "", "public address of turndown ui, which warnings of a sleep then link to")
}

func (h *hooksFeature) setUp(_ context.Context, app *app) error {
	controller := &hook.Controller{
		Caches: app.caches, Client: app.client, Store: app.engine.Store,
		SystemNamespace: app.systemNamespace, ClusterName: app.clusterName,
	}
	if h.pageURL != "" {
		page, err := parsePageURL(h.pageURL)
		if err != nil {
			return usagef("--ui-url: %w", err)
		}
		controller.PageURL = page.String()
	}
	if app.once {
		app.await(stageHooks, controller.Once)
		return nil
	}
	return app.manager.Add(controller)
}
