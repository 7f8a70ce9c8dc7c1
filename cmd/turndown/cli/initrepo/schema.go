package initrepo

import (
	"encoding/json"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/manifests"
)

type jsonSchema = apiextensionsv1.JSONSchemaProps

// Schema returns a JSON Schema of turndown's kinds for editors, derived from the CRDs.
func Schema() ([]byte, error) {
	root := jsonSchema{Schema: "http://json-schema.org/draft-07/schema#", Title: "turndown's schedules, policies and overrides"}
	for _, kind := range []string{v1alpha1.ScheduleKind, v1alpha1.LocalScheduleKind, v1alpha1.PolicyKind, v1alpha1.OverrideKind} {
		schema, err := manifests.Schema(kind)
		if err != nil {
			return nil, err
		}
		schema.Title = kind
		schema.Required = append(schema.Required, "apiVersion", "kind", "metadata")
		schema.Properties["apiVersion"] = constant(v1alpha1.GroupVersion.String())
		schema.Properties["kind"] = constant(kind)
		schema.Properties["status"] = jsonSchema{Type: "object", Description: "Written by the controller."}
		closeFields(schema)
		root.OneOf = append(root.OneOf, *schema)
	}
	content, err := json.MarshalIndent(root, "", "  ")
	return append(content, '\n'), err
}

func constant(value string) jsonSchema {
	return jsonSchema{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(strconv.Quote(value))}}}
}

// closeFields refuses unknown fields, which a CRD does without saying so.
func closeFields(schema *jsonSchema) {
	if len(schema.Properties) > 0 {
		schema.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: false}
	}
	for name, property := range schema.Properties {
		closeFields(&property)
		schema.Properties[name] = property
	}
	if schema.Items != nil {
		closeFields(schema.Items.Schema)
	}
}
