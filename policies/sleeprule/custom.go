package sleeprule

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

var (
	kindName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
	settable  = regexp.MustCompile(`^(/spec(/([^/~]|~[01])+)+|/metadata/(annotations|labels)/([^/~]|~[01])+)$`)
	listIndex = regexp.MustCompile(`/(\d+|-)(/|$)`)
)

// Settable reports whether a rule may set the field: one of the spec, or one annotation or label.
func (p Pointer) Settable() bool { return settable.MatchString(string(p)) }

// CompileRule validates a policy's rule.
func CompileRule(spec v1alpha1.KindRule, at *field.Path) (*Rule, field.ErrorList) {
	rule := &Rule{Kind: kind(spec.Group, spec.Kind), Pods: podTemplate, Operated: true}
	var errs field.ErrorList
	if spec.Group != "" && len(validation.IsDNS1123Subdomain(spec.Group)) > 0 {
		errs = append(errs, field.Invalid(at.Child("group"), spec.Group, "not an API group, such as example.com; leave out the version"))
	}
	switch {
	case !kindName.MatchString(spec.Kind):
		errs = append(errs, field.Invalid(at.Child("kind"), spec.Kind, "not the name of a kind"))
	case Find(builtin, rule.Kind) != nil:
		errs = append(errs, field.Invalid(at.Child("kind"), spec.Kind, "this kind has a built-in rule"))
	}
	if len(spec.Set) == 0 {
		errs = append(errs, field.Required(at.Child("set"), "give at least one JSON pointer and its value while asleep"))
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Set)) {
		f := Field{Path: Pointer(key)}
		_ = f.Value.UnmarshalJSON(spec.Set[key].Raw) // what does not parse stays absent, and is refused below
		if problem := checkCustomField(f); problem != "" {
			errs = append(errs, field.Invalid(at.Child("set").Key(key), key, problem))
		}
		rule.Fields = append(rule.Fields, f)
	}
	return rule, errs
}

func checkCustomField(f Field) string {
	switch {
	case !f.Path.Settable():
		return "not a JSON pointer below /spec, /metadata/annotations or /metadata/labels; write a / within a key as ~1"
	case listIndex.MatchString(string(f.Path)):
		return "a pointer cannot lead into a list: set the whole list"
	case strings.Contains(string(f.Path), "/turndown.kubecost.com~1") || slices.Contains(holdPaths, f.Path):
		return "turndown sets this key itself"
	case f.Value == Absent || f.Value[0] == '{':
		return "the value must be a string, number, boolean or list: point to each field of an object on its own"
	case strings.HasPrefix(string(f.Path), "/metadata/") && f.Value[0] != '"':
		return "the value of an annotation or label must be a string: put it in quotes"
	}
	return ""
}
