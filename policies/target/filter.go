package target

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Filter is an override's workloads, compiled.
type Filter struct {
	kinds  Kinds
	names  Globs
	labels labels.Selector
}

// CompileFilter validates spec.
func CompileFilter(spec *v1alpha1.OverrideWorkloads, at *field.Path) (*Filter, field.ErrorList) {
	selector, errs := CompileLabels(spec.Selector, at.Child("selector"))
	errs = append(errs, ValidateKinds(spec.Kinds, at.Child("kinds"))...)
	for i, name := range spec.Names {
		errs = append(errs, ValidateGlob(name, at.Child("names").Index(i))...)
	}
	return &Filter{spec.Kinds, spec.Names, selector}, errs
}

// Matches reports whether every condition that is given holds for the object.
func (f *Filter) Matches(object *Object) bool {
	return (len(f.kinds) == 0 || f.kinds.Match(object.Kind)) && (len(f.names) == 0 || f.names.Match(object.Name)) &&
		f.labels.Matches(object.Labels)
}
