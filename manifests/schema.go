package manifests

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// ApplyCRDs is the command that brings a cluster's CRDs up to this version.
const ApplyCRDs = "turndown manifests --crds | kubectl apply --server-side --force-conflicts -f -"

// Schema returns the schema that the API server holds one of turndown's kinds to.
func Schema(kind string) (*apiextensionsv1.JSONSchemaProps, error) {
	resource, _ := meta.UnsafeGuessKindToResource(v1alpha1.GroupVersion.WithKind(kind))
	crd, err := readCRD(resource.Group + "_" + resource.Resource + ".yaml")
	if err != nil {
		return nil, err
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}

func readCRD(file string) (*apiextensionsv1.CustomResourceDefinition, error) {
	content, err := files.ReadFile("crds/" + file)
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return nil, fmt.Errorf("reading the CRD in %s: %w", file, err)
	}
	return &crd, nil
}

// shipped has the fields of this version's CRDs, by name.
var shipped = sync.OnceValue(func() map[string]fields {
	entries, err := files.ReadDir("crds")
	utilruntime.Must(err) // they are embedded
	byName := map[string]fields{}
	for _, entry := range entries {
		if entry.Name() != "kustomization.yaml" {
			crd, err := readCRD(entry.Name())
			utilruntime.Must(err)
			byName[crd.Name] = fieldsOfCRD(crd)
		}
	}
	return byName
})

// CRDNames lists this version's CRDs, sorted.
func CRDNames() []string { return slices.Sorted(maps.Keys(shipped())) }

// Skew is how an installed CRD differs from this version's.
type Skew struct {
	// Missing has the paths of the fields that the API server would drop, and Unknown those that this version lacks.
	Missing, Unknown []string
	// Kubecost marks the CRD of Kubecost's controller. Its schedules have only fields that every version knows.
	Kubecost bool
}

// Older reports whether the CRD is that of an earlier turndown, under which no sleep starts.
func (s Skew) Older() bool { return len(s.Missing) > 0 && !s.Kubecost }

// CompareCRD returns the zero Skew for a CRD that is this version's, or is none of turndown's.
func CompareCRD(installed *apiextensionsv1.CustomResourceDefinition) Skew {
	if installed.Spec.Group != v1alpha1.GroupVersion.Group || shipped()[installed.Name] == nil {
		return Skew{}
	}
	have, want := fieldsOfCRD(installed), shipped()[installed.Name]
	return Skew{
		Missing: have.lacks(want, ""), Unknown: want.lacks(have, ""),
		Kubecost: have["spec"]["start"] != nil && have["spec"]["windows"] == nil,
	}
}

// fields is a schema's tree of names. The elements of a list or a map are under the name [].
type fields map[string]fields

const element = "[]"

func fieldsOfCRD(crd *apiextensionsv1.CustomResourceDefinition) fields {
	validation, err := apihelpers.GetSchemaForVersion(crd, v1alpha1.GroupVersion.Version)
	if err != nil || validation == nil || validation.OpenAPIV3Schema == nil {
		return nil
	}
	return fieldsOf(validation.OpenAPIV3Schema)
}

func fieldsOf(schema *apiextensionsv1.JSONSchemaProps) fields {
	tree := fields{}
	for name, property := range schema.Properties {
		tree[name] = fieldsOf(&property)
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		tree[element] = fieldsOf(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		tree[element] = fieldsOf(schema.AdditionalProperties.Schema)
	}
	return tree
}

// lacks lists the paths that want has and f does not.
func (f fields) lacks(want fields, parent string) (missing []string) {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		path := parent + "." + name
		if name == element {
			path = parent + element
		}
		if f[name] == nil {
			missing = append(missing, path)
		} else {
			missing = append(missing, f[name].lacks(want[name], path)...)
		}
	}
	return missing
}
