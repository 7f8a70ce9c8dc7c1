package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/sync/render"
)

// objectID names an object across API versions.
type objectID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func idOf(kind schema.GroupKind, namespace, name string) objectID {
	return objectID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

func (id objectID) kind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

func (id objectID) String() string {
	if id.Namespace == "" {
		return id.Kind + "/" + id.Name
	}
	return id.Kind + "/" + id.Namespace + "/" + id.Name
}

func (id objectID) compare(other objectID) int {
	return cmp.Or(strings.Compare(id.Group, other.Group), strings.Compare(id.Kind, other.Kind),
		strings.Compare(id.Namespace, other.Namespace), strings.Compare(id.Name, other.Name))
}

// target is an object as Git wants it.
type target struct {
	id       objectID
	resource schema.GroupVersionResource
	position render.Position
	manifest []byte // JSON, which takes a tenth of the memory of a decoded object
	revision string // the commit that last changed it

	seen    fingerprint // of the live object when it last matched
	skipped string      // why it is left alone
	failure error       // why its drift is not repaired

	repairs    int // in close succession
	repairedAt time.Time
}

func (t *target) decode() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(t.manifest)
}

// resolver finds the resource and scope of each object of one revision.
type resolver struct {
	mapper      meta.RESTMapper
	definitions map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition // those in the revision
	mappings    map[schema.GroupVersionKind]mapping                            // a miss costs the mapper a discovery
}

type mapping struct {
	resource   schema.GroupVersionResource
	namespaced bool
	err        error
}

func newResolver(mapper meta.RESTMapper, objects []*render.Object) *resolver {
	r := &resolver{mapper, map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition{}, map[schema.GroupVersionKind]mapping{}}
	for _, object := range objects {
		if object.GroupVersionKind().GroupKind() != crdKind {
			continue
		}
		// A malformed one is refused by its own dry run.
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd) == nil {
			r.definitions[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
		}
	}
	return r
}

func (r *resolver) lookUp(kind schema.GroupVersionKind) mapping {
	if crd := r.definitions[kind.GroupKind()]; crd != nil && servedVersion(crd, kind.Version) != nil {
		return mapping{
			resource: kind.GroupVersion().WithResource(crd.Spec.Names.Plural), namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		}
	}
	found, err := r.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) && slices.Contains(ownKinds, kind.GroupKind()) {
		err = fmt.Errorf("the cluster serves no %s: %s", kind.Kind, upgradeCure)
	} else if meta.IsNoMatchError(err) {
		err = fmt.Errorf("the cluster serves no %s in %s: check both, or add its CRD", kind.Kind, kind.GroupVersion())
	}
	if err != nil {
		return mapping{err: err}
	}
	return mapping{resource: found.Resource, namespaced: found.Scope.Name() == meta.RESTScopeNameNamespace}
}

func servedVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i, version := range crd.Spec.Versions {
		if version.Name == name && version.Served {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

// resolve returns a target even with an error, so that the error can name it.
func (r *resolver) resolve(object *render.Object, revision string) (*target, error) {
	kind := object.GroupVersionKind()
	found, known := r.mappings[kind]
	if !known {
		found = r.lookUp(kind)
		r.mappings[kind] = found
	}
	// Kustomize config keys its namespace on cluster-scoped custom resources too.
	namespace := ""
	if found.namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	t := &target{
		id: idOf(kind.GroupKind(), namespace, object.GetName()), resource: found.resource, position: object.Position, revision: revision,
	}
	desired := withoutServerFields(object.Unstructured)
	desired.SetNamespace(namespace)
	err := annotate(desired, v1alpha1.SourceAnnotation, object.File)
	if err == nil {
		t.manifest, err = desired.MarshalJSON()
	}
	return t, errors.Join(found.err, err)
}

// withoutServerFields drops what `kubectl get -o yaml` and generators leave in a manifest.
func withoutServerFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if annotations, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations"); annotations == nil {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
	}
	// An aggregated role's rules are the server's: applying `rules: []` would fight it.
	if object.GroupVersionKind().GroupKind() == clusterRoleKind && object.Object["aggregationRule"] != nil {
		delete(object.Object, "rules")
	}
	return object
}

// annotate leaves the other annotations as they are, so that the server refuses a malformed one.
func annotate(object *unstructured.Unstructured, key, value string) error {
	return unstructured.SetNestedField(object.Object, value, "metadata", "annotations", key)
}
