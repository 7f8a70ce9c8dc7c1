package target

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// DefaultKinds never grows: an upgrade must not put more to sleep.
var DefaultKinds = Kinds{"Deployment.apps", "StatefulSet.apps", "Rollout.argoproj.io", "CronJob.batch"}

// Selector is a compiled spec.workloads.
type Selector struct {
	// Namespaces is empty where only a namespace selector is given.
	Namespaces Globs
	Kinds      Kinds

	names           Globs
	namespaceLabels labels.Selector
	labels          labels.Selector
	exclusions      []exclusion
}

type exclusion struct {
	kind, namespace, name   string
	labels, namespaceLabels labels.Selector
}

// Compile validates spec.
func Compile(spec *v1alpha1.Workloads, at *field.Path) (*Selector, field.ErrorList) {
	selector := &Selector{Namespaces: spec.Namespaces, Kinds: spec.Kinds, names: spec.Names}
	if len(spec.Kinds) == 0 {
		selector.Kinds = DefaultKinds
	}
	var namespaceErrs, labelErrs field.ErrorList
	selector.namespaceLabels, namespaceErrs = CompileLabels(spec.NamespaceSelector, at.Child("namespaceSelector"))
	selector.labels, labelErrs = CompileLabels(spec.Selector, at.Child("selector"))
	errs := slices.Concat(ValidateNamespaces(spec.Namespaces, at.Child("namespaces")), namespaceErrs, labelErrs,
		ValidateKinds(spec.Kinds, at.Child("kinds")))
	if len(spec.Namespaces) == 0 && selector.namespaceLabels.Empty() {
		errs = append(errs, field.Required(at.Child("namespaces"), `give namespaces or a non-empty namespaceSelector; ["*"] selects all`))
	}
	for i, name := range spec.Names {
		errs = append(errs, ValidateGlob(name, at.Child("names").Index(i))...)
	}
	for i, entry := range spec.Exclude {
		compiled, entryErrs := compileExclusion(entry, at.Child("exclude").Index(i))
		selector.exclusions = append(selector.exclusions, compiled)
		errs = append(errs, entryErrs...)
	}
	return selector, errs
}

func compileExclusion(spec v1alpha1.Exclusion, at *field.Path) (exclusion, field.ErrorList) {
	e := exclusion{kind: strings.ToLower(spec.Kind), namespace: spec.Namespace, name: spec.Name}
	var errs, namespaceErrs field.ErrorList
	e.labels, errs = CompileLabels(spec.Selector, at.Child("selector"))
	e.namespaceLabels, namespaceErrs = CompileLabels(spec.NamespaceSelector, at.Child("namespaceSelector"))
	errs = append(errs, namespaceErrs...)
	if spec.Kind != "" {
		errs = append(errs, ValidateGlob(spec.Kind, at.Child("kind"))...)
	}
	if spec.Namespace != "" {
		errs = append(errs, validateNamespace(spec.Namespace, at.Child("namespace"))...)
	}
	if spec.Name != "" {
		errs = append(errs, ValidateGlob(spec.Name, at.Child("name"))...)
	}
	if e.kind+e.namespace+e.name == "" && e.labels.Empty() && e.namespaceLabels.Empty() {
		errs = append(errs, field.Required(at,
			"an empty entry would exclude everything: give kind, namespace, name, selector or namespaceSelector"))
	}
	return e, errs
}

// InNamespace reports whether the selector reaches into namespace.
func (s *Selector) InNamespace(namespace Namespace) bool {
	return (len(s.Namespaces) == 0 || s.Namespaces.Match(namespace.Name)) && s.namespaceLabels.Matches(namespace.Labels)
}

// Spells reports whether the selector gives the namespace without a glob.
func (s *Selector) Spells(namespace string) bool { return slices.Contains(s.Namespaces, namespace) }

// Matches reports whether the selector takes an object of a namespace that it reaches into.
func (s *Selector) Matches(object *Object, namespace Namespace) bool {
	return s.Kinds.Select(object.Kind, object.FullNameOnly) && s.labels.Matches(object.Labels) &&
		(len(s.names) == 0 || s.names.Match(object.Name)) && !s.Excludes(object, namespace)
}

// ExcludesNamespace reports whether an entry of exclude leaves out a namespace as a whole.
func (s *Selector) ExcludesNamespace(namespace Namespace) bool {
	return slices.ContainsFunc(s.exclusions, func(e exclusion) bool {
		return e.name == "" && e.kind == "" && e.labels.Empty() &&
			(e.namespace == "" || matchGlob(e.namespace, namespace.Name)) && e.namespaceLabels.Matches(namespace.Labels)
	})
}

// Excludes reports whether an entry of exclude matches the object.
func (s *Selector) Excludes(object *Object, namespace Namespace) bool {
	return slices.ContainsFunc(s.exclusions, func(e exclusion) bool {
		return (e.name == "" || matchGlob(e.name, object.Name)) &&
			(e.namespace == "" || matchGlob(e.namespace, namespace.Name)) &&
			(e.kind == "" || matchGlob(e.kind, strings.ToLower(object.Kind.Kind)) || matchGlob(e.kind, strings.ToLower(object.Kind.String()))) &&
			e.labels.Matches(object.Labels) && e.namespaceLabels.Matches(namespace.Labels)
	})
}
