package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// ReadInputs lists the inputs once. Only the schedules must be readable: Unknown names another input that is not.
func ReadInputs(ctx context.Context, config *rest.Config, systemNamespace string) (decide.Inputs, error) {
	w := loadWatcher(ctx, config, systemNamespace)
	if _, err := w.Schedules.Status(); apierrors.IsNotFound(err) {
		return decide.Inputs{}, fmt.Errorf("turndown's CRDs are not installed in this cluster: %w", err)
	} else if err != nil {
		return decide.Inputs{}, fmt.Errorf("listing schedules: %w", err)
	}
	return w.loadedInputs(ctx), ctx.Err()
}

// Available is as much of the inputs as a user may read, in a cluster that need not have turndown.
type Available struct {
	// Inputs block no sleep for what is missing.
	decide.Inputs
	// Installed is true if the cluster serves turndown's API group.
	Installed bool
	// Unread has the error of each resource that exists and could not be listed.
	Unread map[schema.GroupResource]error
}

// ReadAvailable fails only if the cluster does not answer.
func ReadAvailable(ctx context.Context, config *rest.Config, systemNamespace string) (Available, error) {
	// Only discovery can tell: a list of a kind that does not exist is refused like any other.
	brief := rest.CopyConfig(config)
	brief.Timeout = reachTimeout
	client, err := discovery.NewDiscoveryClientForConfig(brief)
	if err != nil {
		return Available{}, err
	}
	err = client.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).MaxRetries(0).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return Available{}, fmt.Errorf("the cluster at %s cannot be read: %w", config.Host, err)
	}
	w := loadWatcher(ctx, config, systemNamespace)
	a := Available{Inputs: w.loadedInputs(ctx), Installed: err == nil, Unread: map[schema.GroupResource]error{}}
	a.Unknown, a.Blocked = "", ""
	for _, source := range w.sleepBlocker.sources {
		_, err := source.cache.Status()
		absent := apierrors.IsNotFound(err) || !a.Installed && source.resource.Group == v1alpha1.GroupVersion.Group
		if err != nil && !absent {
			a.Unread[source.resource.GroupResource()] = err
		}
	}
	return a, ctx.Err()
}

// reachTimeout is how long a command waits for a cluster's first answer.
const reachTimeout = 15 * time.Second

func loadWatcher(ctx context.Context, config *rest.Config, systemNamespace string) *Watcher {
	w := newWatcher(cache.NewFactory(config), clock.RealClock{}, systemNamespace, "")
	var loading sync.WaitGroup
	for _, source := range w.sleepBlocker.sources {
		loading.Go(func() { _ = source.cache.Load(ctx) }) // Status has the error
	}
	loading.Go(func() { _ = w.ingresses.Load(ctx) })
	loading.Wait()
	return w
}

func (w *Watcher) loadedInputs(ctx context.Context) decide.Inputs {
	unread := w.loadUse(ctx)
	in := w.inputs()
	in.Unknown = cmp.Or(in.Unknown, unread)
	return in
}
