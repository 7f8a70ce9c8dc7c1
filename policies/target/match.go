package target

import (
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Globs are names, or patterns with *, ? and [a-z].
type Globs []string

// Match reports whether any glob matches name.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool { return matchGlob(glob, name) })
}

func matchGlob(glob, name string) bool {
	if !IsGlob(glob) && !strings.Contains(glob, `\`) {
		return glob == name
	}
	matched, _ := path.Match(glob, name)
	return matched || glob == "*"
}

// IsGlob reports whether s is a pattern and not a plain name.
func IsGlob(s string) bool {
	return strings.IndexByte(s, '*') >= 0 || strings.IndexByte(s, '?') >= 0 || strings.IndexByte(s, '[') >= 0 // quicker than ContainsAny
}

// ValidateGlob refuses an empty or malformed glob.
func ValidateGlob(glob string, at *field.Path) field.ErrorList {
	if _, err := path.Match(glob, ""); err != nil || glob == "" {
		return field.ErrorList{field.Invalid(at, glob, "not a name or a glob, such as dev-*")}
	}
	return nil
}

var namespaceGlob = regexp.MustCompile(`^[a-z0-9*?\[\]^-]+$`)

// ValidateNamespaces refuses globs that no namespace could match.
func ValidateNamespaces(globs []string, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, glob := range globs {
		errs = append(errs, validateNamespace(glob, at.Index(i))...)
	}
	return errs
}

func validateNamespace(glob string, at *field.Path) field.ErrorList {
	if !namespaceGlob.MatchString(glob) {
		return field.ErrorList{
			field.Invalid(at, glob, "not a namespace or a glob: use lower-case letters, digits, - and *, and one list entry for each"),
		}
	}
	return ValidateGlob(glob, at)
}

// Kinds are entries of the form Kind or Kind.group, in any letter case.
type Kinds []string

// LoadBalancers is the one entry that selects Services of that type. It has the form of no kind, so nothing else can be meant by it.
const LoadBalancers = "Service/LoadBalancer"

// Service is the kind of those.
var Service = schema.GroupKind{Kind: "Service"}

// Select reports whether any entry asks for a kind to sleep. A plain name does not, if the kind takes its full name only.
func (k Kinds) Select(kind schema.GroupKind, fullNameOnly bool) bool {
	return slices.ContainsFunc(k, func(entry string) bool {
		if strings.EqualFold(entry, LoadBalancers) {
			return kind == Service && fullNameOnly // a policy's rule for Service is about all of them
		}
		return (!fullNameOnly || strings.Contains(entry, ".")) && Kinds{entry}.Match(kind)
	})
}

// Match reports whether any entry names kind.
func (k Kinds) Match(kind schema.GroupKind) bool {
	return slices.ContainsFunc(k, func(entry string) bool {
		name, group, qualified := strings.Cut(entry, ".")
		return strings.EqualFold(name, kind.Kind) && (!qualified || strings.EqualFold(group, kind.Group)) ||
			kind == Service && strings.EqualFold(entry, LoadBalancers)
	})
}

var kindPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(\.[A-Za-z0-9-]+)*$`)

// ValidateKinds refuses entries that are not Kind or Kind.group.
func ValidateKinds(kinds []string, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, kind := range kinds {
		if !kindPattern.MatchString(kind) && !strings.EqualFold(kind, LoadBalancers) {
			errs = append(errs, field.Invalid(at.Index(i), kind, "not Kind or Kind.group, such as Deployment or Cluster.postgresql.cnpg.io"))
		}
	}
	return errs
}

// CompileLabels validates a label selector. An absent one matches everything.
func CompileLabels(spec *metav1.LabelSelector, at *field.Path) (labels.Selector, field.ErrorList) {
	if spec == nil {
		return labels.Everything(), nil
	}
	if errs := metavalidation.ValidateLabelSelector(spec, metavalidation.LabelSelectorValidationOptions{}, at); len(errs) > 0 {
		return labels.Nothing(), errs
	}
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing(), field.ErrorList{field.Invalid(at, spec, err.Error())}
	}
	return selector, nil
}
