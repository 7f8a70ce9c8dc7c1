package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/web"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/feed"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report"
)

type uiFlags struct {
	listen, healthAddr, clusterName        string
	reportURL, reportBranch, reportAuthDir string
	auth                                   authFlags
}

func newUICommand(kube *kubeFlags) *cobra.Command {
	f := &uiFlags{}
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Serve a web page that shows what sleeps, and wakes it",
		Long: `Serve a web page that shows what sleeps and why, and that wakes it with a click.

By default it serves only this machine, with the rights of your kubeconfig, and prints the link to open.
Each flag is also a variable: --public-url is TURNDOWN_PUBLIC_URL.`,
		Example: `  turndown ui
  turndown ui -n dev-payments
  turndown ui --auth oidc --listen :8787 --public-url https://turndown.example.com \
    --oidc-issuer https://id.example.com --oidc-client-id turndown --oidc-client-secret-file client-secret`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			return f.run(cmd, kube)
		},
	}
	f.bind(cmd.Flags())
	f.auth.bind(cmd.Flags())
	return cmd
}

func (f *uiFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8787", "address to serve the web UI at")
	flags.StringVar(&f.healthAddr, "health-addr", "0", "another address for /healthz and /readyz; 0 is off")
	flags.StringVar(&f.clusterName, "cluster-name", "default", "name of this cluster in reports, as the controller has it")
	flags.StringVar(&f.reportURL, "report-url", "",
		"URL or path of the repository that the controller reports to; without it, no savings are shown")
	flags.StringVar(&f.reportBranch, "report-branch", "turndown/status", "branch that the controller reports to")
	flags.StringVar(&f.reportAuthDir, "report-auth-dir", "", "directory of credentials to read it, with Flux's key names")
}

func (f *uiFlags) run(cmd *cobra.Command, kube *kubeFlags) error {
	reports, err := f.reports()
	if err != nil {
		return err
	}
	if err := f.auth.check(f.listen, kube); err != nil {
		return err
	}
	logger.SetLogger(logger.NewLogger(logger.Options{LogLevel: "info", LogEncoding: f.auth.logEncoding()}))
	cluster, err := kube.cluster()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer func() { _ = listener.Close() }()
	options := web.Options{Feed: feed.New(), Client: cluster.Client}
	if f.clusterName != "default" {
		options.ClusterName = f.clusterName
	}
	link, err := f.auth.setUp(cmd.Context(), cluster, listener.Addr(), &options)
	if err != nil {
		return err
	}
	follow, err := f.follower(cmd.Context(), kube, cluster, options.Feed)
	if err != nil {
		return err
	}
	if f.auth.method != authLocal {
		options.Bindings = access.NewBindings(cluster.Config)
	}
	handler, err := web.New(options)
	if err != nil {
		return err
	}

	running, ctx := errgroup.WithContext(cmd.Context())
	if options.Bindings != nil {
		running.Go(func() error { options.Bindings.Run(ctx); return nil })
	}
	running.Go(func() error { follow(ctx); return nil })
	if reports.Remote != nil {
		running.Go(func() error { options.Feed.Follow(ctx, reports); return nil })
	}
	running.Go(func() error { return serve(ctx, "page", "", listener, handler) })
	if f.healthAddr != "0" && f.healthAddr != "" {
		running.Go(func() error { return serve(ctx, "health", f.healthAddr, nil, web.Health(options.Feed)) })
	}
	fmt.Fprintln(cmd.OutOrStdout(), link)
	return running.Wait()
}

func (f *uiFlags) reports() (reports feed.Reports, err error) {
	reports = feed.Reports{Branch: f.reportBranch, Cluster: f.clusterName}
	if err := report.CheckClusterName(f.clusterName); err != nil {
		return reports, usagef("--cluster-name: %w", err)
	}
	if f.reportURL == "" {
		return reports, nil
	}
	if err := gitrepo.CheckBranch(f.reportBranch); err != nil {
		return reports, usagef("--report-branch: %w", err)
	}
	if reports.Remote, err = gitrepo.Open(f.reportURL, f.reportAuthDir); err != nil {
		return reports, usagef("--report-url: %w", err)
	}
	return reports, nil
}

// follower watches the whole cluster, unless the page runs on a kubeconfig that is for less.
func (f *uiFlags) follower(
	ctx context.Context, kube *kubeFlags, cluster inspect.Cluster, into *feed.Feed,
) (func(context.Context), error) {
	watch := func(ctx context.Context) { into.Watch(ctx, cluster) }
	if f.auth.method != authLocal {
		return watch, nil
	}
	namespace := kube.namespace
	if namespace == "" {
		if whole, err := feed.MayWatch(ctx, cluster); err != nil || whole {
			return watch, err
		}
		namespace, _, _ = kube.loader().Namespace()
		if namespace == "default" {
			return nil, errors.New("you may not read the whole cluster: name your namespace with -n")
		}
	}
	return func(ctx context.Context) { into.Poll(ctx, cluster, namespace) }, nil
}

// serve ends its requests with ctx, since an open page would otherwise hold up a shutdown.
func serve(ctx context.Context, name, address string, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Addr: address, Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return log.IntoContext(ctx, log.Log.WithName(name)) },
	}
	return (&manager.Server{Name: name, Server: server, Listener: listener, ShutdownTimeout: new(25 * time.Second)}).Start(ctx)
}
