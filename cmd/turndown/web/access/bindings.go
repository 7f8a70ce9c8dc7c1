package access

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// A Hint returns the namespaces to ask about first. It grants nothing: only a review does.
type Hint func(signin.Identity) map[string]bool

// Bindings follows whom the cluster's RoleBindings name.
type Bindings struct{ cache *cache.Cache[binding] }

type binding struct {
	namespace string
	subjects  []rbacv1.Subject
}

// NewBindings returns ones that name nobody until they run.
func NewBindings(config *rest.Config) *Bindings {
	return &Bindings{cache.New(cache.NewFactory(config), cache.Options[binding]{
		Resource: rbacv1.SchemeGroupVersion.WithResource("rolebindings"),
		Trim: func(obj runtime.Object) (binding, bool) {
			whole := obj.(*rbacv1.RoleBinding)
			people := slices.DeleteFunc(slices.Clone(whole.Subjects), func(s rbacv1.Subject) bool { return s.Kind == rbacv1.ServiceAccountKind })
			return binding{whole.Namespace, people}, len(people) > 0
		},
	})}
}

// Run keeps them current until ctx ends.
func (b *Bindings) Run(ctx context.Context) { b.cache.Run(ctx) }

// Naming is a Hint. It gives none while the bindings are not known.
func (b *Bindings) Naming(who signin.Identity) map[string]bool {
	if b == nil {
		return nil
	}
	if listed, err := b.cache.Status(); !listed || err != nil {
		return nil
	}
	names := map[[2]string]bool{{rbacv1.UserKind, who.Name}: true}
	for _, group := range who.Groups {
		names[[2]string{rbacv1.GroupKind, group}] = true
	}
	namespaces := map[string]bool{}
	for _, found := range b.cache.List() {
		if slices.ContainsFunc(found.subjects, func(s rbacv1.Subject) bool { return names[[2]string{s.Kind, s.Name}] }) {
			namespaces[found.namespace] = true
		}
	}
	return namespaces
}
