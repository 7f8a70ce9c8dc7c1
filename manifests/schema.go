package manifests

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Schema returns the schema that the API server holds one of turndown's kinds to.
func Schema(kind string) (*apiextensionsv1.JSONSchemaProps, error) {
	resource, _ := meta.UnsafeGuessKindToResource(v1alpha1.GroupVersion.WithKind(kind))
	content, err := files.ReadFile("crds/" + resource.Group + "_" + resource.Resource + ".yaml")
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return nil, fmt.Errorf("reading the CRD of %s: %w", kind, err)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}
