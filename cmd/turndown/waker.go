package main

import (
	"errors"
	"net/netip"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
	"github.com/turndown-gitops/turndown/reconcile/ondemand/waker"
)

type wakerFlags struct {
	options waker.Options
	// run has the flags that the waker shares with the controller.
	run runFlags
}

func newWakerCommand(cluster *kubeFlags) *cobra.Command {
	f := &wakerFlags{options: waker.Options{Ports: wakerapi.DefaultPorts}}
	cmd := &cobra.Command{
		Use:   "waker",
		Short: "Answer for sleeping Services, and wake them on a request",
		Long: "Hold the connections to Services that sleep under onDemand, have the controller wake them, and pass the connections on. " +
			"The component on-demand runs it. Each flag is also a variable: --hold-timeout is TURNDOWN_HOLD_TIMEOUT.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.start(cmd, cluster) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Address, "address", "", "`IP` to listen on (default all)")
	flags.Var(&f.options.Ports, "ports", "ports to stand in for Services on")
	flags.DurationVar(&f.options.HoldTimeout, "hold-timeout", 2*time.Minute, "how long a request waits for its Service at most")
	// ingress-nginx may send a Service's requests to its targetPort on the waker's address, so no common port will do.
	flags.StringVar(&f.run.metricsAddr, "metrics-addr", ":19780", "address of the Prometheus metrics; 0 is off")
	flags.StringVar(&f.run.healthAddr, "health-addr", ":19781", "address of /healthz and /readyz; 0 is off")
	f.run.log.BindFlags(flags)
	return cmd
}

func (f *wakerFlags) start(cmd *cobra.Command, cluster *kubeFlags) (err error) {
	if err := setFromEnvironment(cmd.Flags()); err != nil {
		return err
	}
	if _, err := netip.ParseAddr(f.options.Address); f.options.Address != "" && err != nil {
		return usagef("--address must be an IP address, without a port")
	}
	if f.options.HoldTimeout <= 0 {
		return usagef("--hold-timeout must be longer than 0s")
	}
	if err := f.run.setUpLogging(); err != nil {
		return err
	}
	if f.options.Config, err = cluster.config(); err != nil {
		return err
	}
	mgr, err := manager.New(f.options.Config, manager.Options{
		Scheme: kube.Scheme, Metrics: metricsserver.Options{BindAddress: f.run.metricsAddr}, HealthProbeBindAddress: f.run.healthAddr,
	})
	if err != nil {
		return err
	}
	if f.options.Client, err = client.New(f.options.Config, client.Options{Scheme: kube.Scheme, Mapper: mgr.GetRESTMapper()}); err != nil {
		return err
	}
	f.options.Metrics = runtimemetrics.Registry
	w := waker.New(f.options)
	if err := errors.Join(mgr.Add(w), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("waker", w.Ready)); err != nil {
		return err
	}
	shrink(false)
	if os.Getenv("GOGC") == "" { // the stacks of held connections count as heap, which would otherwise grow by as much again
		debug.SetGCPercent(40)
	}
	mgr.GetLogger().Info("Starting", "version", buildVersion(), "ports", f.options.Ports.String())
	return mgr.Start(cmd.Context())
}
