// Package restore wakes everything from the saved records, without a controller.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/database"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/hook"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/ondemand"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/workload"
)

const accessTimeout = time.Minute

// Request says what to restore.
type Request struct {
	inspect.Cluster
	// Namespace is empty for all. With one, pools and databases are left alone.
	Namespace              string
	DryRun, StopController bool
	// Sources are the pools' providers. Cloud is the one of them that is a cloud, if any is.
	Sources   []nodepool.Source
	Cloud     *nodepool.Source
	Databases database.Clouds
	// ClusterName is for the hooks of a record that does not have it.
	ClusterName string
	// PoolSizes are those of the pools that Kubecost's controller left at zero.
	PoolSizes map[string]int32
	// Progress gets a line for each object, as soon as it is done.
	Progress io.Writer
}

// Run restores pools, and then workloads, each after its own databases. Wake hooks run beside the workloads.
// No failure keeps the rest asleep. The result is nil only if nothing was tried.
func (r Request) Run(ctx context.Context) (*Result, error) {
	var errs []error
	if r.Namespace == "" {
		errs = append(errs, adopt.UseKeyFile())
	}
	if err := r.ensureAlone(ctx); err != nil {
		return nil, errors.Join(append(errs, err)...)
	}
	result := &Result{DryRun: r.DryRun, Objects: []Restored{}, progress: r.Progress}
	// The records are enough to wake by. Schedules and policies only add to that, so they need not be readable, or even exist.
	in, _ := engine.ReadInputs(ctx, r.Config, r.SystemNamespace)
	cfg := decide.NewConfig(in)
	starts, awaitStarts := r.startDatabases(ctx, cfg, result)
	var hooks errgroup.Group
	if r.Namespace == "" {
		errs = append(errs, r.restorePools(ctx, result))
		hooks.Go(func() error { return r.callHooks(ctx, cfg, result) })
	}
	errs = append(errs, r.adoptWorkloads(ctx, result), r.restoreWorkloads(ctx, cfg, starts, result))
	errs = append(errs, ondemand.Restore(ctx, r.Client, r.Namespace, r.DryRun, result.add), hooks.Wait(), awaitStarts())
	if r.Namespace == "" && !r.DryRun {
		errs = append(errs, nodepool.Unpin(ctx, r.Client))
	}
	if result.failures > 0 {
		errs = append(errs, fmt.Errorf("%d could not be restored", result.failures))
	}
	return result, errors.Join(errs...)
}

func (r Request) ensureAlone(ctx context.Context) error {
	switch {
	case r.DryRun:
		return nil
	case r.StopController:
		if err := r.checkAccess(ctx); err != nil {
			return fmt.Errorf("nothing was changed, since the controller would be stopped with this still asleep: %w. "+
				"To wake the rest all the same, scale the controller to zero yourself and leave out --stop-controller", err)
		}
		return stopController(ctx, r.Client, r.SystemNamespace)
	}
	holder, err := LeaseHolder(ctx, r.Client, r.SystemNamespace)
	if holder != "" {
		return fmt.Errorf("the controller %s holds the lease, and would put things back to sleep: "+
			"use turndown wake, or add --stop-controller", holder)
	}
	return err
}

// checkAccess fails if a sleeping pool or database is beyond this command's reach, though the controller may reach it.
func (r Request) checkAccess(ctx context.Context) error {
	if r.Namespace != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, accessTimeout)
	defer cancel()
	if err := nodepool.CheckAccess(ctx, r.Client, r.SystemNamespace, r.Sources); err != nil {
		return err
	}
	return r.Databases.CheckAccess(ctx, r.Client, r.SystemNamespace)
}

// callHooks calls the Wake hooks that are owed, so that what the Sleep hooks did is undone too.
func (r Request) callHooks(ctx context.Context, cfg *decide.Config, result *Result) error {
	latest := state.New(state.Options{})
	latest.Publish(evaluate.Evaluate(evaluate.Inputs{Config: cfg}, time.Now()))
	hooks := &hook.Controller{
		Caches: cache.NewFactory(r.Config), Client: r.Client, Store: latest, SystemNamespace: r.SystemNamespace, ClusterName: r.ClusterName,
	}
	return hooks.Restore(log.IntoContext(ctx, logr.Discard()), r.DryRun, result.add)
}

// restorePools wakes every pool that has a record, or that Kubecost's controller left asleep.
func (r Request) restorePools(ctx context.Context, result *Result) error {
	if r.Cloud != nil {
		adoptions, err := nodepool.Adopt(ctx, r.Client, r.SystemNamespace, *r.Cloud, r.PoolSizes, r.DryRun)
		prefix := "NodePool/" + string(r.Cloud.Name)
		if err != nil && !errors.Is(err, nodepool.ErrRefused) {
			result.add(prefix, "", err)
		}
		for _, adoption := range adoptions {
			if r.DryRun || adoption.Err != nil { // the others have a record now
				result.add(prefix+"/"+adoption.Pool, fmt.Sprintf("would be restored to size %d", adoption.Size), adoption.Err)
			}
		}
	}
	return nodepool.Restore(ctx, r.Client, r.SystemNamespace, r.Sources, r.DryRun, result.add)
}

// adoptWorkloads gives the workloads that Kubecost's controller left asleep a saved record, from which the next step wakes them.
func (r Request) adoptWorkloads(ctx context.Context, result *Result) error {
	all, err := adopt.Marked(ctx, r.Client, r.Namespace)
	for _, marked := range all {
		switch adoption, err := adopt.Adopt(ctx, r.Client, marked, r.DryRun); {
		case err != nil:
			result.add(adopt.Describe(marked), "", err)
		case adoption.Woken, adoption.Saved != "" && r.DryRun: // the next step reports the others
			result.add(adopt.Describe(marked), "woken to "+adoption.Saved+", as before Kubecost's controller stopped it", nil)
		case adoption.Changed && adoption.Saved == "":
			result.add(adopt.Describe(marked), "cleared of the marks of Kubecost's controller", nil)
		}
	}
	return err
}

func (r Request) restoreWorkloads(ctx context.Context, cfg *decide.Config, starts *starts, result *Result) error {
	rules, rulesErr := engine.Rules(ctx, r.Client, r.SystemNamespace, cfg.Limits.Rules)
	restorer := &workload.Restorer{
		Config: r.Config, Rules: rules, Namespace: r.Namespace, DryRun: r.DryRun, Report: result.add, Awaited: starts.awaitedBy,
	}
	forbidden, err := restorer.Restore(ctx)
	for _, rule := range forbidden {
		result.Unlisted = append(result.Unlisted, rule.Kind.String())
		if target.DefaultKinds.Match(rule.Kind) {
			err = errors.Join(err, fmt.Errorf("you may not list %s", rule.Kind))
		}
	}
	slices.Sort(result.Unlisted)
	return errors.Join(rulesErr, err)
}
