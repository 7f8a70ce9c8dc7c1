package main

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/sync/apply"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/poller"
	"github.com/turndown-gitops/turndown/sync/report"
	"github.com/turndown-gitops/turndown/sync/webhook"
)

// gitFeature applies a Git branch and reports to another.
type gitFeature struct {
	url, branch, path, authDir, verifyDir  string
	interval                               time.Duration
	reportURL, reportAuthDir, reportBranch string
	applyKinds                             []string
	allowEmpty                             bool
	webhookAddr                            string
}

func (g *gitFeature) bind(flags *pflag.FlagSet) {
	flags.StringVar(&g.url, "git-url", "", "URL or path of the repository to apply; without it, another tool delivers the schedules")
	flags.StringVar(&g.branch, "git-branch", "main", "branch to apply")
	flags.StringVar(&g.path, "git-path", ".", "folder to apply, from the repository's root")
	flags.DurationVar(&g.interval, "git-interval", 30*time.Second, "time between polls")
	flags.StringVar(&g.authDir, "git-auth-dir", "", "directory of credentials, with Flux's key names")
	flags.StringVar(&g.verifyDir, "git-verify-dir", "", "directory of PGP and SSH public keys, of which one must have signed the commit")
	flags.StringVar(&g.reportURL, "report-url", "", "URL or path of the repository to report to (default: --git-url)")
	flags.StringVar(&g.reportAuthDir, "report-auth-dir", "", "directory of credentials for reports (default: --git-auth-dir)")
	flags.StringVar(&g.reportBranch, "report-branch", "turndown/status", "branch to report to; empty for no reports")
	flags.StringSliceVar(&g.applyKinds, "apply-kinds", []string{apply.DefaultKinds},
		"kinds to apply: Kind, Kind.group, * for all, or default for turndown's kinds, CRDs, Namespaces, ServiceAccounts and RBAC")
	flags.BoolVar(&g.allowEmpty, "allow-empty", false,
		"let a --git-path with no manifests prune policies and all else, not only schedules and overrides")
	flags.StringVar(&g.webhookAddr, "webhook-addr", "0",
		"address for push webhooks, verified by the file webhookSecret in --git-auth-dir; 0 is off")
}

func (g *gitFeature) setUp(_ context.Context, app *app) error {
	follower, err := g.newPoller(app)
	if err != nil {
		return err
	}
	reporter, err := g.newReporter(app, follower)
	if err != nil {
		return err
	}
	if follower != nil {
		if err := startGitPart(app, "git", stageApply, follower.Sync, follower.Run); err != nil {
			return err
		}
		if app.once {
			// The revision about to be applied may call off a sleep that the last one asks for.
			app.engine.PauseSleeps("the revision in Git is yet to be applied")
			app.await(stageApply, app.engine.ResumeSleeps)
		}
	}
	if app.reports = reporter != nil; app.reports {
		if err := startGitPart(app, "report", stageReport, reporter.Flush, reporter.Run); err != nil {
			return err
		}
	}
	return g.serveWebhooks(app, follower)
}

// startGitPart calls once at its stage of --once, and otherwise runs loop on the leader.
func startGitPart(app *app, name string, at stage, once, loop manager.RunnableFunc) error {
	named := func(run manager.RunnableFunc) manager.RunnableFunc {
		return func(ctx context.Context) error { return run(log.IntoContext(ctx, log.Log.WithName(name))) }
	}
	if app.once {
		app.await(at, named(once))
		return nil
	}
	return app.manager.Add(named(loop))
}

// newPoller returns nil without --git-url.
func (g *gitFeature) newPoller(app *app) (*poller.Poller, error) {
	if g.url == "" {
		return nil, nil
	}
	var err error
	options := poller.Options{Branch: g.branch, Path: path.Clean(strings.TrimLeft(g.path, "/")), Interval: g.interval, VerifyDir: g.verifyDir}
	if options.Remote, err = gitrepo.Open(g.url, g.authDir); err != nil {
		return nil, usagef("--git-url: %w", err)
	}
	if err := gitrepo.CheckBranch(g.branch); err != nil {
		return nil, usagef("--git-branch: %w", err)
	}
	if strings.HasPrefix(options.Path+"/", "../") {
		return nil, usagef("--git-path: %q is outside the repository", g.path)
	}
	if g.interval <= 0 {
		return nil, usagef("--git-interval must be positive, such as 30s")
	}
	kinds, err := apply.ParseKinds(g.applyKinds)
	if err != nil {
		return nil, usagef("--apply-kinds: %w", err)
	}
	if options.Applier, err = apply.New(app.config, app.client, app.systemNamespace, kinds); err != nil {
		return nil, err
	}
	options.Applier.AllowEmpty = g.allowEmpty
	app.engine.Store.SetRefusal(state.Refusal{Unknown: true})
	options.Concluded = func(polled poller.State) { app.engine.Store.SetRefusal(refusalOf(polled)) }
	return poller.New(options), nil
}

func refusalOf(polled poller.State) state.Refusal {
	if polled.Refused == "" || len(polled.Failures) == 0 {
		return state.Refusal{}
	}
	return state.Refusal{Commit: polled.Refused, Why: polled.Failures[len(polled.Failures)-1].Error()} // a failed fetch comes first
}

// newReporter returns nil where there is nowhere to report to.
func (g *gitFeature) newReporter(app *app, follower *poller.Poller) (*report.Reporter, error) {
	url := cmp.Or(g.reportURL, g.url)
	if url == "" || g.reportBranch == "" {
		return nil, nil
	}
	remote, err := gitrepo.Open(url, cmp.Or(g.reportAuthDir, g.authDir))
	if err != nil {
		return nil, usagef("--report-url: %w", err)
	}
	if err := gitrepo.CheckBranch(g.reportBranch); err != nil {
		return nil, usagef("--report-branch: %w", err)
	}
	if follower != nil && g.reportBranch == g.branch && remote.SameAs(follower.Remote) {
		return nil, usagef("--report-branch must differ from --git-branch, or each report would be a new revision to report")
	}
	if err := report.CheckClusterName(app.clusterName); err != nil {
		return nil, usagef("--cluster-name: %w", err)
	}
	return report.New(report.Options{
		Remote: remote, Branch: g.reportBranch, Cluster: app.clusterName,
		Caches: app.caches, Client: app.client, SystemNamespace: app.systemNamespace, Store: app.engine.Store, Poller: follower,
	}), nil
}

func (g *gitFeature) serveWebhooks(app *app, follower *poller.Poller) error {
	if g.webhookAddr == "0" || g.webhookAddr == "" || app.once {
		return nil
	}
	if follower == nil || g.authDir == "" {
		return usagef("--webhook-addr needs --git-url, and --git-auth-dir with the file webhookSecret")
	}
	handler, err := webhook.NewHandler(g.authDir, func(ctx context.Context) error {
		select {
		case <-app.manager.Elected():
			follower.Cue()
			return nil
		default:
			return webhook.Relay(ctx, app.standbyClient, app.systemNamespace)
		}
	})
	if err != nil {
		return usagef("--webhook-addr: %w", err)
	}
	server := &http.Server{Addr: g.webhookAddr, Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second}
	if err := app.manager.Add(&manager.Server{Name: "push webhooks", Server: server}); err != nil {
		return err
	}
	return app.manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		webhook.Listen(ctx, app.config, app.systemNamespace, follower.Cue)
		return nil
	}))
}
