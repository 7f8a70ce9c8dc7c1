package hooks

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	maxBody     = 64 << 10
	maxCaptures = 10
)

var (
	events      = []v1alpha1.HookEvent{v1alpha1.HookAtSleep, v1alpha1.HookAtWake}
	methods     = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	captureName = regexp.MustCompile(`^\w+$`)
)

// Validate checks a schedule's hooks by rendering each with sample values.
// Whether a policy allows their hosts is not part of validity.
func Validate(hooks []v1alpha1.Hook, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	names, captures := sets.New[string](), sets.New[string]()
	for i, hook := range hooks {
		path := path.Index(i)
		if names.Has(hook.Name) {
			errs = append(errs, field.Duplicate(path.Child("name"), hook.Name))
		}
		names.Insert(hook.Name)
		errs = append(errs, validateNames(hook, path)...)
		errs = append(errs, validateTemplates(hook, sampleValues(hooks, i), path)...)
		errs = append(errs, validateCaptures(hook.Capture, captures, path.Child("capture"))...)
	}
	return errs
}

func validateNames(hook v1alpha1.Hook, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if len(validation.IsDNS1123Subdomain(hook.Name)) > 0 {
		errs = append(errs, field.Invalid(path.Child("name"), hook.Name, "must be lower-case letters, digits and dashes"))
	}
	if !slices.Contains(events, hook.At) {
		errs = append(errs, field.NotSupported(path.Child("at"), hook.At, events))
	}
	if !slices.Contains(methods, method(hook)) {
		errs = append(errs, field.NotSupported(path.Child("method"), hook.Method, methods))
	}
	if hook.AuthSecret != "" && len(validation.IsDNS1123Subdomain(hook.AuthSecret)) > 0 {
		errs = append(errs, field.Invalid(path.Child("authSecret"), hook.AuthSecret, "must be the name of a Secret in the controller's namespace"))
	}
	return errs
}

// sampleValues has a value for each placeholder that hooks[i] may use.
func sampleValues(hooks []v1alpha1.Hook, i int) map[string]string {
	sample := Values{
		Cluster: "cluster", Schedule: "schedule", Event: v1alpha1.HookAtSleep, Reason: "Window",
		Until: time.Unix(0, 0), Captured: map[string]string{},
	}
	for j, other := range hooks {
		if j < i || other.At != hooks[i].At {
			for name := range other.Capture {
				sample.Captured[name] = "1" // may stand for a string or a number
			}
		}
	}
	return sample.byPlaceholder()
}

func validateTemplates(hook v1alpha1.Hook, sample map[string]string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	// The value is left out of the message, as it may be long or hold a token.
	check := func(path *field.Path, template string, renderErr error) {
		if err := checkPlaceholders(template, sample); err != nil {
			renderErr = err
		}
		if renderErr != nil {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, renderErr.Error()))
		}
	}

	_, err := renderURL(hook.URL, sample)
	if strings.Contains(origin(hook.URL), "{{") {
		err = errors.New("placeholders may stand in the path and the query only")
	}
	check(path.Child("url"), hook.URL, err)

	seen := sets.New[string]()
	for _, name := range slices.Sorted(maps.Keys(hook.Headers)) {
		_, err := renderHeader(hook.Headers[name], sample)
		switch name := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			err = errors.New("is not a header's name")
		case name == "Host" || name == "Content-Length" || name == "Transfer-Encoding":
			err = errors.New("is set by turndown")
		case name == "Authorization" && hook.AuthSecret != "":
			err = errors.New("cannot be used with authSecret")
		case seen.Has(name):
			err = errors.New("is given twice")
		}
		seen.Insert(http.CanonicalHeaderKey(name))
		check(path.Child("headers").Key(name), hook.Headers[name], err)
	}

	if len(hook.Body) > maxBody {
		return append(errs, field.TooLong(path.Child("body"), "", maxBody))
	}
	_, err = renderBody(hook, sample)
	check(path.Child("body"), hook.Body, err)
	return errs
}

// validateCaptures also adds the names to taken, which spans the schedule.
func validateCaptures(capture map[string]string, taken sets.Set[string], path *field.Path) field.ErrorList {
	if len(capture) > maxCaptures {
		return field.ErrorList{field.TooMany(path, len(capture), maxCaptures)}
	}
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(capture)) {
		switch _, err := parsePath(capture[name]); {
		case !captureName.MatchString(name):
			errs = append(errs, field.Invalid(path.Key(name), name, "must be letters, digits and underscores"))
		case taken.Has(name):
			errs = append(errs, field.Invalid(path.Key(name), name, "another hook captures this name"))
		case err != nil:
			errs = append(errs, field.Invalid(path.Key(name), capture[name], err.Error()))
		}
		taken.Insert(name)
	}
	return errs
}
