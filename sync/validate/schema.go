package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
)

type jsonSchema = apiextensionsv1.JSONSchemaProps

// conformer holds an object to its CRD's schema. Unlike the API server's
// validator it says how to fix each mistake, and takes the mistake out, so that
// the rest of the object can still be decoded and checked.
type conformer struct {
	object *render.Object
	root   *jsonSchema
	errs   field.ErrorList
	// settled holds the fields that already have their finding, misspelt ones included.
	settled map[string]bool
}

func (c *conformer) fail(at *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Forbidden(at, fmt.Sprintf(format, args...)))
	c.settled[at.String()] = true
}

// conform reports whether value may stay.
func (c *conformer) conform(value any, schema *jsonSchema, at *field.Path) bool {
	if found := typeOf(value); schema.Type != "" && found != schema.Type && (found != "integer" || schema.Type != "number") {
		c.fail(at, "must be %s, not %s%s", typeNames[schema.Type], typeNames[found], typeHint(value, schema))
		return false
	}
	switch value := value.(type) {
	case map[string]any:
		c.conformFields(value, schema, at)
	case []any:
		if schema.MaxItems != nil && int64(len(value)) > *schema.MaxItems {
			c.fail(at, "has %d entries, and the limit is %d", len(value), *schema.MaxItems)
			return false
		}
		for i, item := range value {
			if schema.Items != nil && !c.conform(item, schema.Items.Schema, at.Index(i)) {
				value[i] = nil
			}
		}
	case string:
		return c.conformText(value, schema, at)
	case int64:
		if schema.Minimum != nil && float64(value) < *schema.Minimum {
			c.fail(at, "must be at least %v", *schema.Minimum)
			return false
		}
		if schema.Format == "int32" && value != int64(int32(value)) {
			c.fail(at, "%d is too large", value)
			return false
		}
	}
	return true
}

func (c *conformer) conformFields(fields map[string]any, schema *jsonSchema, at *field.Path) {
	if schema.Properties == nil && schema.AdditionalProperties == nil {
		return // free-form
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property, known := schema.Properties[name]
		path := at.Child(name)
		if schema.AdditionalProperties != nil {
			property, known, path = *schema.AdditionalProperties.Schema, true, at.Key(name)
		}
		switch {
		case !known:
			c.fail(path, "unknown field%s", c.fieldHint(name, schema, at))
			delete(fields, name)
		case fields[name] == nil && schema.AdditionalProperties == nil:
			delete(fields, name) // a key with nothing after it is absent
		case !c.conform(fields[name], &property, path):
			delete(fields, name)
		}
	}
	for _, name := range schema.Required {
		if _, given := fields[name]; !given && !c.settled[at.Child(name).String()] {
			c.fail(at.Child(name), "is required")
		}
	}
}

var zonelessTime = regexp.MustCompile(`^\d{4}-\d\d?-\d\d? +[\d:.]+$`)

func (c *conformer) conformText(value string, schema *jsonSchema, at *field.Path) bool {
	var allowed []string
	for _, entry := range schema.Enum {
		var option string
		if json.Unmarshal(entry.Raw, &option) == nil && (option != "" || value == "") {
			allowed = append(allowed, option)
		}
	}
	switch {
	case len(schema.Enum) > 0 && !slices.Contains(allowed, value):
		c.fail(at, "%q is not one of %s%s", text.Cut(value, maxValue), strings.Join(allowed, ", "), text.Suggest(value, allowed))
	case schema.MaxLength != nil && int64(utf8.RuneCountInString(value)) > *schema.MaxLength:
		c.fail(at, "is longer than %d characters, the limit", *schema.MaxLength)
	case schema.Format == "date-time" && !strfmt.IsDateTime(value):
		c.fail(at, "%q is not an RFC 3339 time, which has a T, seconds and a zone: 2027-01-15T18:00:00Z or 2027-01-15T19:00:00+01:00",
			text.Cut(value, maxValue))
	case strings.Count(value, ":") == 2 && zonelessTime.MatchString(c.object.UnquotedTime(at.String())):
		written := c.object.UnquotedTime(at.String())
		c.fail(at, "YAML reads the unquoted %s as a time in UTC, whatever the time zone: write %q", written, strings.TrimSuffix(written, ":00"))
	default:
		return true
	}
	return false
}

// isSettled reports whether a field, or one that holds it, already has its finding.
func (c *conformer) isSettled(path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if c.settled[path[:end]] {
			return true
		}
	}
	return false
}

// fieldHint suggests a field of a similar name, or says where one of this name belongs.
func (c *conformer) fieldHint(name string, parent *jsonSchema, at *field.Path) string {
	known := slices.Sorted(maps.Keys(parent.Properties))
	if hint := text.Suggest(name, known); hint != "" {
		meant := slices.IndexFunc(known, func(candidate string) bool { return text.Suggest(name, []string{candidate}) == hint })
		c.settled[at.Child(known[meant]).String()] = true
		return hint
	}
	spec := c.root.Properties["spec"]
	if homes := homesOf(name, &spec, "spec"); len(homes) > 0 {
		return ": it belongs under " + strings.Join(homes, " or ")
	}
	return ": expected one of " + strings.Join(known, ", ")
}

func homesOf(name string, schema *jsonSchema, at string) []string {
	if schema.Items != nil {
		return homesOf(name, schema.Items.Schema, at+"[]")
	}
	if _, ok := schema.Properties[name]; ok {
		return []string{at}
	}
	var homes []string
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		property := schema.Properties[key]
		homes = append(homes, homesOf(name, &property, at+"."+key)...)
	}
	return homes
}

var typeNames = map[string]string{
	"object": "a mapping", "array": "a list", "string": "text", "integer": "a whole number",
	"number": "a number", "boolean": "true or false", "null": "empty",
}

func typeOf(value any) string {
	switch value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case int64:
		return "integer"
	case float64:
		return "number"
	case bool:
		return "boolean"
	}
	return "null"
}

func typeHint(value any, schema *jsonSchema) string {
	switch found := typeOf(value); {
	case found == "null":
		return ""
	case schema.Type == "array" && found == "object":
		return `: start each entry with "- "`
	case schema.Type == "array":
		return ": put it in [brackets]"
	case schema.Type == "string" && found != "object" && found != "array":
		return ": put it in quotes"
	case schema.Type == "boolean" && found == "string":
		return ": write it without quotes, and not as yes or no"
	case schema.Type == "integer" && found == "string":
		return ": write digits, without quotes"
	}
	return ""
}
