package workload

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/engine"
)

// Listing is the workloads of a cluster at one time.
type Listing engine.Listing

// List reads every workload that has a rule, in one namespace or in all.
// If only some kinds cannot be read, it returns the others with the error.
func List(ctx context.Context, config *rest.Config, rules []*sleeprule.Rule, namespace string) (*Listing, error) {
	listing, err := engine.List(ctx, config, rules, namespace)
	return (*Listing)(listing), err
}

// Rules returns the given rules, and those of deleted policies that sleeping
// objects may still need. With an error, it returns the given ones.
func Rules(ctx context.Context, c client.Client, systemNamespace string, rules []*sleeprule.Rule) ([]*sleeprule.Rule, error) {
	return engine.Rules(ctx, c, systemNamespace, rules)
}
