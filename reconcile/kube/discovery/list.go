package discovery

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// Trim returns what a cache keeps of the workloads under a rule. Without keepOwned, it drops those that no verdict depends on.
func Trim(rule *sleeprule.Rule, keepOwned bool) func(runtime.Object) (*sleeprule.Object, bool) {
	return func(obj runtime.Object) (*sleeprule.Object, bool) {
		if !rule.Covers(obj) || !keepOwned && !sleeprule.Matters(rule, obj) {
			return nil, false
		}
		object, err := sleeprule.Read(rule, obj)
		return object, err == nil
	}
}

// Listing is the workloads of a cluster at one time.
type Listing struct {
	Objects []*sleeprule.Object
	// Forbidden are the kinds that the caller may not list.
	Forbidden []*sleeprule.Rule

	served *Kinds
}

// Resource returns the resource of a kind that was listed.
func (l *Listing) Resource(kind schema.GroupKind) schema.GroupVersionResource {
	resource, _ := l.served.Resource(kind)
	return resource
}

// List reads every workload that has a rule, in one namespace or in all.
// If only some kinds cannot be read, it returns the others with the error.
func List(ctx context.Context, config *rest.Config, rules []*sleeprule.Rule, namespace string) (*Listing, error) {
	return Visit(ctx, config, rules, namespace, func(*sleeprule.Object, runtime.Object) {})
}

// Visit is List for a caller who wants to see each workload untrimmed. It calls visit for several kinds at once.
func Visit(
	ctx context.Context, config *rest.Config, rules []*sleeprule.Rule, namespace string, visit func(*sleeprule.Object, runtime.Object),
) (*Listing, error) {
	served, err := Discover(config)
	if err != nil {
		return nil, err
	}
	listing := &Listing{served: served}
	var mu sync.Mutex
	var loading sync.WaitGroup
	rules = sleeprule.WithCompanions(rules)
	errs := make([]error, len(rules))
	for i, rule := range rules {
		resource, err := served.Resource(rule.Kind)
		if err != nil {
			if !errors.Is(err, ErrNoSuchKind) {
				errs[i] = fmt.Errorf("listing %s: %w", rule.Kind, err)
			}
			continue
		}
		loading.Go(func() {
			m := cache.New(cache.NewFactory(config), cache.Options[*sleeprule.Object]{
				Resource: resource, Namespace: namespace,
				Trim: func(whole runtime.Object) (*sleeprule.Object, bool) {
					object, kept := Trim(rule, true)(whole)
					if kept {
						visit(object, whole)
					}
					return object, kept
				},
			})
			err := m.Load(ctx)
			mu.Lock()
			defer mu.Unlock()
			listing.Objects = append(listing.Objects, m.List()...)
			if apierrors.IsForbidden(err) {
				listing.Forbidden = append(listing.Forbidden, rule)
			} else if err != nil && !apierrors.IsNotFound(err) {
				errs[i] = fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
			}
		})
	}
	loading.Wait()
	return listing, errors.Join(errs...)
}
