package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// sleepBlocker is the one place that says whether any sleep may start. It is closed while
// something that could forbid a sleep is unknown. It never holds up a wake.
type sleepBlocker struct {
	// sources are the caches of all inputs.
	sources []source
	crds    *cache.Cache[crd]
	// paused is the reason of a pause that was asked for.
	paused atomic.Pointer[string]
}

// source is a cache of any type.
type source struct {
	resource schema.GroupVersionResource
	cache    interface {
		Run(context.Context)
		Load(context.Context) error
		Refresh(context.Context) error
		Status() (bool, error)
	}
}

// protective are those of our resources whose objects can forbid a sleep. When one is not
// served, its objects are unknown. Any other resource that a cluster lacks has no objects.
var protective = []schema.GroupVersionResource{kube.Policies, kube.Overrides, kube.LocalSchedules}

// closedBy says why no sleep may start, or nothing.
func (g *sleepBlocker) closedBy() string { return cmp.Or(g.unread(), g.outdated()) }

// unread says which input is unknown, or nothing.
func (g *sleepBlocker) unread() string {
	if why := g.paused.Load(); why != nil {
		return *why
	}
	for _, source := range g.sources {
		if why := g.unknown(source); why != "" {
			return why
		}
	}
	return ""
}

func (g *sleepBlocker) unknown(s source) string {
	switch listed, err := s.cache.Status(); {
	case s.resource == admissionPolicies: // those only decide on dry runs
	case slices.Contains(protective, s.resource) && (apierrors.IsNotFound(err) || g.deleted(s.resource)):
		return fmt.Sprintf("the CRD %s is missing or not served: run `%s`", s.resource.GroupResource(), manifests.ApplyCRDs)
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Sprintf("%s cannot be listed: %v", s.resource.Resource, err)
	case !listed:
		return s.resource.Resource + " have not been listed yet"
	}
	return ""
}

// outdated names a CRD that is older than this version, or nothing. The API server drops the
// fields that it lacks, and one of those may have forbidden a sleep.
func (g *sleepBlocker) outdated() string {
	if listed, _ := g.crds.Status(); !listed {
		return ""
	}
	for _, name := range manifests.CRDNames() {
		switch definition, exists := g.crds.Get(types.NamespacedName{Name: name}); {
		case !exists:
			return fmt.Sprintf("the CRD %s is missing: run `%s`", name, manifests.ApplyCRDs)
		case definition.lacks != "":
			return fmt.Sprintf("the CRD %s is older than the controller, and lacks %s: run `%s`", name, definition.lacks, manifests.ApplyCRDs)
		}
	}
	return ""
}

// definedBy returns the UID of a source's CRD, or nothing while its objects are unknown.
func (g *sleepBlocker) definedBy(s source) types.UID {
	definition, _ := g.crds.Get(types.NamespacedName{Name: s.resource.GroupResource().String()})
	if g.unknown(s) != "" {
		return ""
	}
	return definition.uid
}

// deleted reports whether a resource's CRD is going or gone. While it goes, the API server deletes its objects and still serves it.
func (g *sleepBlocker) deleted(resource schema.GroupVersionResource) bool {
	listed, _ := g.crds.Status()
	definition, exists := g.crds.Get(types.NamespacedName{Name: resource.GroupResource().String()})
	return listed && (!exists || definition.deleting)
}
