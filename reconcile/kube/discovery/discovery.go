// Package discovery finds which kinds a cluster serves, and lists the workloads of those kinds.
package discovery

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// ErrNoSuchKind says that a kind is absent, and not merely unknown.
var ErrNoSuchKind = errors.New("the cluster has no such namespaced kind")

// Kinds is what the API server said of its kinds at one time.
type Kinds struct {
	mapper meta.RESTMapper
	// failed has the groups that exist and did not answer. Their kinds are unknown, not absent.
	failed map[string]error
}

// failureRecorder keeps the failed groups, which restmapper drops.
type failureRecorder struct {
	discovery.DiscoveryInterface
	failed map[string]error
}

func (r failureRecorder) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	groups, resources, err := r.DiscoveryInterface.ServerGroupsAndResources()
	failed, _ := discovery.GroupDiscoveryFailedErrorGroups(err)
	for version, cause := range failed {
		r.failed[version.Group] = cause
	}
	return groups, resources, err
}

// Discover asks the API server for its kinds.
func Discover(config *rest.Config) (*Kinds, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	recorder := failureRecorder{client, map[string]error{}}
	groups, err := restmapper.GetAPIGroupResources(recorder)
	if err != nil {
		return nil, fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	return &Kinds{restmapper.NewDiscoveryRESTMapper(groups), recorder.failed}, nil
}

// Resource returns the resource of a namespaced kind.
func (k *Kinds) Resource(kind schema.GroupKind) (schema.GroupVersionResource, error) {
	mapping, err := k.mapper.RESTMapping(kind)
	switch {
	case err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace:
		return mapping.Resource, nil
	case err != nil && k.failed[kind.Group] != nil:
		// The cause is not wrapped: it may be a NotFound, which callers would take for an absent kind.
		return schema.GroupVersionResource{}, errors.New("its API group does not answer: " + k.failed[kind.Group].Error())
	}
	return schema.GroupVersionResource{}, ErrNoSuchKind
}
