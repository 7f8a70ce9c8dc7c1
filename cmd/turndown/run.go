package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/leaderelection"
	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
)

// leaseWait is long enough for the lease of a killed controller to run out.
const leaseWait = 90 * time.Second

type runFlags struct {
	features       []feature
	clusterName    string
	metricsAddr    string
	healthAddr     string
	pprofAddr      string
	once           bool
	onceTimeout    time.Duration
	resyncInterval time.Duration
	log            logger.Options
	election       leaderelection.Options
}

func newRunCommand(cluster *kubeFlags) *cobra.Command {
	f := &runFlags{features: newFeatures()}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Long:  "Run the controller. Each flag is also a variable: --git-url is TURNDOWN_GIT_URL.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if cluster.namespace != "" {
				return usagef("run works on the whole cluster: name the controller's own namespace with --system-namespace")
			}
			if f.resyncInterval < time.Second {
				return usagef("--resync-interval must be at least 1s")
			}
			return f.run(cmd.Context(), cluster)
		},
	}
	f.bind(cmd.Flags())
	for _, feature := range f.features {
		feature.bind(cmd.Flags())
	}
	return cmd
}

func (f *runFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.clusterName, "cluster-name", "default", "name of this cluster in reports, and in the tag of its databases")
	flags.StringVar(&f.metricsAddr, "metrics-addr", ":8080", "address of the Prometheus metrics; 0 is off")
	flags.StringVar(&f.healthAddr, "health-addr", ":8081", "address of /healthz and /readyz; 0 is off")
	flags.StringVar(&f.pprofAddr, "pprof-addr", "0", "address of Go's profiler; 0 is off")
	flags.BoolVar(&f.once, "once", false, "converge, report and exit")
	flags.DurationVar(&f.onceTimeout, "once-timeout", 30*time.Minute, "time limit for each step of --once")
	flags.DurationVar(&f.resyncInterval, "resync-interval", engine.DefaultResyncInterval, "longest time between two evaluations")
	flags.BoolVar(&f.election.Enable, "leader-elect", true, "act only while holding the leader's lease")
	f.log.BindFlags(flags)

	// Flux's timings, without its own switch and with a quicker takeover.
	timings := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.election.BindFlags(timings)
	f.election.Enable, f.election.RetryPeriod = true, 2*time.Second
	timings.Lookup("leader-election-retry-period").DefValue = f.election.RetryPeriod.String()
	for _, name := range []string{"lease-duration", "renew-deadline", "retry-period"} {
		flags.AddFlag(timings.Lookup("leader-election-" + name))
	}
}

func (f *runFlags) setUpLogging() error {
	switch f.log.LogLevel = strings.ToLower(f.log.LogLevel); f.log.LogLevel {
	case "trace", "debug", "info", "error":
	case "warn": // Kubecost's controller had this level
		f.log.LogLevel = "error"
	default:
		return usagef("--log-level must be trace, debug, info or error")
	}
	if f.log.LogEncoding != "json" && f.log.LogEncoding != "console" {
		return usagef("--log-encoding must be json or console")
	}
	logger.SetLogger(logger.NewLogger(f.log))
	return nil
}

func (f *runFlags) run(ctx context.Context, cluster *kubeFlags) error {
	if err := f.setUpLogging(); err != nil {
		return err
	}
	app, err := f.newApp(cluster)
	if err != nil {
		return err
	}
	if err := setUpReconcilers(app); err != nil {
		return err
	}
	for _, feature := range f.features {
		if err := feature.setUp(ctx, app); err != nil {
			return err
		}
	}
	shrink(f.pprofAddr != "0")
	app.manager.GetLogger().Info("Starting", "version", buildVersion(), "systemNamespace", app.systemNamespace)
	if f.once {
		return app.runOnce(ctx, f.onceTimeout)
	}
	return app.manager.Start(ctx)
}

func (f *runFlags) newApp(cluster *kubeFlags) (*app, error) {
	config, err := cluster.config()
	if err != nil {
		return nil, err
	}
	if f.once {
		// Nobody probes or scrapes a single run, and the ports may be taken.
		f.metricsAddr, f.healthAddr = "0", "0"
	}
	options := manager.Options{
		Scheme:                 kube.Scheme,
		Metrics:                metricsserver.Options{BindAddress: f.metricsAddr},
		HealthProbeBindAddress: f.healthAddr,
		PprofBindAddress:       f.pprofAddr,
	}
	mgr, guard, err := leader.NewManager(config, options, f.election, cluster.systemNamespace)
	if err != nil {
		return nil, err
	}
	app := &app{
		manager: mgr, config: rest.CopyConfig(config), systemNamespace: cluster.systemNamespace, clusterName: f.clusterName,
		once: f.once, lease: guard,
	}
	app.config.Wrap(guard.Transport)
	app.caches = cache.NewFactory(app.config)
	clientOptions := client.Options{Scheme: kube.Scheme, Mapper: mgr.GetRESTMapper()}
	if app.client, err = client.New(app.config, clientOptions); err != nil {
		return nil, err
	}
	if app.standbyClient, err = client.New(config, clientOptions); err != nil {
		return nil, err
	}
	app.engine = engine.New(engine.Options{
		Caches: app.caches, Client: app.client, Lease: guard, ResyncInterval: f.resyncInterval,
		SystemNamespace: app.systemNamespace, PodNamespace: os.Getenv("POD_NAMESPACE"),
	})
	// A standby must be ready too, or a rolling update would never end.
	return app, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddHealthzCheck("engine", app.engine.Live),
		mgr.AddReadyzCheck("ping", healthz.Ping))
}
