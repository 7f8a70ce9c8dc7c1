package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/httpapi"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/rightsize"
)

// kubecostFeature stands in for Kubecost's cluster controller.
type kubecostFeature struct {
	httpAddr, httpAuth string
	costModelURL       string
	resizeAll          bool
}

func (f *kubecostFeature) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.httpAddr, "http-addr", "0", "address for the routes of Kubecost's cluster controller; 0 is off")
	flags.StringVar(&f.httpAuth, "http-auth", "token", "what those routes require: token (a bearer token that RBAC allows) or none")
	flags.StringVar(&f.costModelURL, "cost-model-url", "", "URL of Kubecost's cost model; turns on continuous request sizing")
	flags.BoolVar(&f.resizeAll, "resize-all", false, "size the requests of workloads that have no annotation to say otherwise")
}

func (f *kubecostFeature) setUp(ctx context.Context, app *app) error {
	if f.httpAuth != "token" && f.httpAuth != "none" {
		return usagef("--http-auth must be token or none, not %q", f.httpAuth)
	}
	if err := adopt.UseKeyFile(); err != nil {
		// Workloads must wake all the same.
		log.FromContext(ctx).Error(err, "The key file cannot be used")
	}
	sizer := func(c client.Client) *rightsize.Sizer {
		return &rightsize.Sizer{Client: c, SystemNamespace: app.systemNamespace, Cluster: app.clusterName}
	}
	return errors.Join(f.setUpAdoption(app), f.setUpSizing(app, sizer(app.client)), f.setUpRoutes(app, sizer(app.standbyClient)))
}

func (f *kubecostFeature) servesRoutes() bool { return f.httpAddr != "0" && f.httpAddr != "" }

func (f *kubecostFeature) setUpAdoption(app *app) error {
	adopter := &adopt.Adopter{Client: app.client, Store: app.engine.Store, Eager: f.servesRoutes()}
	if app.once {
		app.await(stageApply, adopter.Sweep)
		return nil
	}
	return app.manager.Add(adopter)
}

func (f *kubecostFeature) setUpSizing(app *app, sizer *rightsize.Sizer) error {
	if f.costModelURL == "" {
		if f.resizeAll {
			return usagef("--resize-all needs --cost-model-url")
		}
		return nil
	}
	costModel, err := url.Parse(f.costModelURL)
	if err != nil || costModel.Scheme != "http" && costModel.Scheme != "https" || costModel.Host == "" {
		return usagef("--cost-model-url must be a URL such as http://kubecost-cost-analyzer.kubecost:9090/model")
	}
	controller := &rightsize.Controller{
		Sizer: sizer, Caches: app.caches, CostModel: costModel, ResizeAll: f.resizeAll, Clock: app.engine.Store.Clock(),
	}
	if app.once {
		app.await(stageHooks, controller.Once)
		return nil
	}
	return app.manager.Add(controller)
}

func (f *kubecostFeature) setUpRoutes(app *app, sizer *rightsize.Sizer) error {
	if !f.servesRoutes() || app.once {
		return nil
	}
	listener, err := net.Listen("tcp", f.httpAddr)
	if err != nil {
		return fmt.Errorf("--http-addr: %w", err)
	}
	api := &httpapi.API{Client: app.standbyClient, Sizer: sizer, SystemNamespace: app.systemNamespace, Open: f.httpAuth == "none"}
	return app.manager.Add(&manager.Server{
		Name: "kubecost", Listener: listener, ShutdownTimeout: new(5 * time.Second),
		Server: &http.Server{Handler: api.Handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, MaxHeaderBytes: 64 << 10},
	})
}
