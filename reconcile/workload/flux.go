package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// fluxFreshness is how long one read of a Kustomization or HelmRelease serves all of its objects.
const fluxFreshness = time.Second

var (
	kustomizations = schema.GroupVersionResource{Group: delivery.Kustomize.Group, Version: "v1", Resource: "kustomizations"}
	helmReleases   = schema.GroupVersionResource{Group: delivery.Helm.Group, Version: "v2", Resource: "helmreleases"}
)

// fluxReader reads what Flux would do to a sleeping object.
type fluxReader struct {
	client dynamic.Interface
	mu     sync.Mutex
	recent *cache.Expiring
}

func newFluxReader(config *rest.Config, c clock.Clock) (*fluxReader, error) {
	client, err := dynamic.NewForConfig(config)
	return &fluxReader{client: client, recent: cache.NewExpiringWithClock(c)}, err
}

// fluxManager is what we read of a Kustomization or a HelmRelease.
type fluxManager struct {
	Spec struct {
		Prune          bool         `json:"prune"`
		DeletionPolicy string       `json:"deletionPolicy"`
		Ignore         []ignoreRule `json:"ignore"`
		DriftDetection struct {
			Mode   string       `json:"mode"`
			Ignore []ignoreRule `json:"ignore"`
		} `json:"driftDetection"`
	} `json:"spec"`
	Status struct {
		Inventory *struct {
			Entries []inventoryEntry `json:"entries"`
		} `json:"inventory"`
	} `json:"status"`
}

type ignoreRule struct {
	Paths  []sleeprule.Pointer `json:"paths"`
	Target *jsondiff.Selector  `json:"target"`
}

// get returns nil for a manager that cannot be read.
func (f *fluxReader) get(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) *fluxManager {
	return recently(f, resource.Resource+"/"+name.String(), sync.OnceValue(func() *fluxManager {
		manager := &fluxManager{}
		live, err := f.client.Resource(resource).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, manager) != nil {
			return nil
		}
		return manager
	}))()
}

// recently returns the read that was last given for a key while that is fresh, and else this one.
func recently[Read any](f *fluxReader, key string, read Read) Read {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, ok := f.recent.Get(key); ok {
		return earlier.(Read)
	}
	f.recent.Set(key, read, fluxFreshness)
	return read
}

// wouldRevert reports whether a hold is needed. In doubt it is, since a needless one only delays a deploy.
func (f *fluxReader) wouldRevert(ctx context.Context, hold sleeprule.Hold, object *sleeprule.Object, version string) bool {
	resource := kustomizations
	if hold.Helm {
		resource = helmReleases
	}
	manager := f.get(ctx, resource, hold.Manager)
	if manager == nil {
		return true
	}
	subject := &unstructured.Unstructured{}
	subject.SetGroupVersionKind(object.Kind.WithVersion(version))
	subject.SetNamespace(object.Namespace)
	subject.SetName(object.Name)
	subject.SetLabels(object.Labels)
	rules := manager.Spec.DriftDetection.Ignore
	if !hold.Helm {
		// kustomize-controller matches the live object, which will have our record.
		subject.SetAnnotations(map[string]string{v1alpha1.SavedAnnotation: ""})
		rules = manager.Spec.Ignore
	} else if manager.Spec.DriftDetection.Mode != "enabled" {
		return false
	}
	return slices.ContainsFunc(hold.Paths, func(path sleeprule.Pointer) bool {
		return !slices.ContainsFunc(rules, func(rule ignoreRule) bool { return rule.covers(subject, path) })
	})
}

func (r ignoreRule) covers(subject *unstructured.Unstructured, path sleeprule.Pointer) bool {
	selector, err := jsondiff.NewSelectorRegex(r.Target)
	return err == nil && selector.MatchUnstructured(subject) &&
		slices.ContainsFunc(r.Paths, func(ignored sleeprule.Pointer) bool { return ignored.Covers(path) })
}
