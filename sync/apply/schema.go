package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// validateAgainst stands in for the dry run of a custom resource whose CRD the
// server does not have yet. It uses the server's own checks, less CEL rules,
// and it edits the object.
func validateAgainst(version *apiextensionsv1.CustomResourceDefinitionVersion, object *unstructured.Unstructured) error {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return errors.New("its CRD has no schema")
	}
	properties := &apiextensions.JSONSchemaProps{}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, properties, nil)
	if err != nil {
		return fmt.Errorf("its CRD's schema: %w", err)
	}
	schema, err := structural.NewStructural(properties)
	if err != nil {
		return fmt.Errorf("its CRD's schema: %w", err)
	}
	fillDefaults(object.Object, schema)
	var faults []string
	options := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	for _, path := range pruning.PruneWithOptions(object.Object, schema, true, options) {
		faults = append(faults, fmt.Sprintf("unknown field %q", path))
	}
	for _, fault := range validate.NewSchemaValidator(schema.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(object.Object).Errors {
		faults = append(faults, fault.Error())
	}
	if len(faults) == 0 {
		return nil
	}
	slices.Sort(faults)
	return fmt.Errorf("it does not fit its CRD: %s", strings.Join(faults, "; "))
}

// fillDefaults drops nulls and sets defaults, as the server does before it
// validates. Its own package for that would link in all of CEL.
func fillDefaults(value any, schema *structural.Structural) {
	if schema == nil {
		return
	}
	if items, ok := value.([]any); ok {
		for _, item := range items {
			fillDefaults(item, schema.Items)
		}
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return
	}
	for name, property := range schema.Properties {
		if fields[name] == nil && property.Default.Object != nil {
			fields[name] = runtime.DeepCopyJSONValue(property.Default.Object)
		}
	}
	for name, inner := range fields {
		property, named := schema.Properties[name]
		switch {
		case inner == nil && !property.Nullable:
			delete(fields, name)
		case named:
			fillDefaults(inner, &property)
		case schema.AdditionalProperties != nil:
			fillDefaults(inner, schema.AdditionalProperties.Structural)
		}
	}
}
