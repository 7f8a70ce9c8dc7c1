package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/sync/render"
)

var schemas = map[string]func() (*jsonSchema, error){
	v1alpha1.ScheduleKind:      loadSchema(v1alpha1.ScheduleKind),
	v1alpha1.LocalScheduleKind: loadSchema(v1alpha1.LocalScheduleKind),
	v1alpha1.PolicyKind:        loadSchema(v1alpha1.PolicyKind),
	v1alpha1.OverrideKind:      loadSchema(v1alpha1.OverrideKind),
}

func loadSchema(kind string) func() (*jsonSchema, error) {
	return sync.OnceValues(func() (*jsonSchema, error) {
		schema, err := manifests.Schema(kind)
		if err == nil {
			schema.Properties["metadata"] = metadataSchema()
		}
		return schema, err
	})
}

// metadataSchema is the part that a CRD leaves to the API server.
func metadataSchema() jsonSchema {
	word := jsonSchema{Type: "string"}
	words := jsonSchema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: &word}}
	fields := map[string]jsonSchema{
		"name": word, "namespace": word, "labels": words, "annotations": words,
		"finalizers": {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &word}},
	}
	for name := range (metav1.ObjectMeta{}).SwaggerDoc() {
		if _, described := fields[name]; !described && name != "" {
			fields[name] = jsonSchema{}
		}
	}
	return jsonSchema{Type: "object", Properties: fields}
}

// validateOwn returns one of turndown's kinds, typed, or nil if it is invalid and stops the revision.
func (r *Revision) validateOwn(object *render.Object) runtime.Object {
	schema, err := schemas[object.GetKind()]()
	if err != nil {
		r.report(render.Error, object.Position, "%v", err)
		return nil
	}
	delete(object.Object, "status") // it comes with what kubectl exports, and is not Git's to set
	c := &conformer{object: object, root: schema, settled: map[string]bool{}}
	if object.GroupVersionKind().GroupVersion() != v1alpha1.GroupVersion {
		c.fail(field.NewPath("apiVersion"), "a %s is of %s, not %s", object.GetKind(), v1alpha1.GroupVersion, object.GetAPIVersion())
	}
	// Findings are located in the object as it was written, so mistakes are taken out of a copy.
	cleaned := object.DeepCopy().Object
	c.conform(cleaned, schema, nil)
	typed, err := kube.Scheme.New(v1alpha1.GroupVersion.WithKind(object.GetKind()))
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(cleaned, typed)
	}
	if err != nil {
		r.report(render.Error, object.Position, "%s: %v", object, err)
		return nil
	}
	errs := append(c.errs, slices.DeleteFunc(compile(typed), func(err *field.Error) bool { return c.isSettled(err.Field) })...)
	first := len(r.Findings)
	for _, err := range errs {
		r.report(render.Error, object.Locate(err.Field), "%s: %s", object, describe(err))
	}
	if local, isLocal := typed.(*v1alpha1.TurndownLocalSchedule); isLocal && len(errs) > 0 {
		return r.contain(object, local, r.Findings[first:])
	} else if len(errs) > 0 {
		return nil
	}
	object.Object = cleaned
	return typed
}

func compile(object runtime.Object) (errs field.ErrorList) {
	var meta *metav1.ObjectMeta
	namespaced := false
	switch object := object.(type) {
	case *v1alpha1.TurndownSchedule:
		_, errs = decide.CompileSchedule(object)
		meta = &object.ObjectMeta
	case *v1alpha1.TurndownLocalSchedule:
		_, errs = decide.CompileSchedule(object.AsSchedule())
		meta, namespaced = &object.ObjectMeta, true
	case *v1alpha1.TurndownPolicy:
		_, errs = decide.CompilePolicy(object)
		meta = &object.ObjectMeta
	case *v1alpha1.TurndownOverride:
		_, errs = decide.CompileOverride(object)
		meta, namespaced = &object.ObjectMeta, true
	}
	return append(errs, validation.ValidateObjectMeta(meta, namespaced, validation.NameIsDNSSubdomain, field.NewPath("metadata"))...)
}

func (r *Revision) addInput(object runtime.Object) {
	switch object := object.(type) {
	case *v1alpha1.TurndownSchedule:
		r.inputs.Schedules = append(r.inputs.Schedules, object)
	case *v1alpha1.TurndownLocalSchedule:
		r.inputs.Schedules = append(r.inputs.Schedules, object.AsSchedule())
	case *v1alpha1.TurndownPolicy:
		r.inputs.Policies = append(r.inputs.Policies, object)
	case *v1alpha1.TurndownOverride:
		r.inputs.Overrides = append(r.inputs.Overrides, object)
	}
}

// describe leaves out the API server's preambles, such as "Invalid value".
func describe(err *field.Error) string {
	value, isText := err.BadValue.(string)
	switch {
	case err.Type == field.ErrorTypeForbidden:
		return err.Field + ": " + err.Detail
	case err.Type == field.ErrorTypeRequired:
		return strings.TrimSuffix(err.Field+": is required: "+err.Detail, ": ")
	case err.Type == field.ErrorTypeInvalid && isText:
		return fmt.Sprintf("%s: %q: %s", err.Field, text.Cut(value, maxValue), err.Detail)
	}
	return err.Error()
}

// validateOther does what can be done for other kinds without a cluster.
func (r *Revision) validateOther(object *render.Object) {
	kind := object.GroupVersionKind()
	if message := removed(kind); message != "" {
		r.report(render.Error, object.Locate("apiVersion"), "%s: %s", object, message)
		return
	}
	if kind.Group == v1alpha1.GroupVersion.Group {
		// Kubecost has further kinds in this group, so only a near miss is an error.
		if hint := text.Suggest(kind.Kind, slices.Sorted(maps.Keys(schemas))); hint != "" || strings.HasPrefix(kind.Kind, "Turndown") {
			r.report(render.Error, object.Locate("kind"), "unknown kind %s%s", kind.Kind, hint)
		}
		return
	}
	typed, err := kube.Scheme.New(kind)
	if err != nil {
		return // a custom resource
	}
	// These are warnings, since the cluster may be newer than this program.
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, unknown := range strict.Errors() {
			_, path, _ := strings.Cut(strings.TrimSuffix(unknown.Error(), `"`), `"`)
			r.report(render.Warning, object.Locate(path), "%s: %s: unknown field, which the cluster will most likely refuse", object, path)
		}
	} else if err != nil {
		r.report(render.Warning, object.Position, "%s: a field has the wrong type, which the cluster will most likely refuse: %v", object, err)
	}
}
