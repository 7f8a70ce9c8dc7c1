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
	events = []v1alpha1.HookEvent{
		v1alpha1.HookAtSleep, v1alpha1.HookAtWake, v1alpha1.HookAtBeforeSleep, v1alpha1.HookAtReady, v1alpha1.HookAtWakeLate,
	}
	formats     = []v1alpha1.HookFormat{v1alpha1.HookFormatSlack, v1alpha1.HookFormatTeams}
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
		errs = append(errs, validateChoices(hook, path)...)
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
		errs = append(errs,
			field.Invalid(path.Child("authSecret"), hook.AuthSecret, "must be the name of a Secret in the controller's namespace"))
	}
	if hook.URLSecret != "" && len(validation.IsDNS1123Subdomain(hook.URLSecret)) > 0 {
		// The value is left out of the message, as it may be the URL itself.
		errs = append(errs,
			field.Invalid(path.Child("urlSecret"), field.OmitValueType{}, "must be the name of a Secret in the controller's namespace"))
	}
	if hook.Format != "" && !slices.Contains(formats, hook.Format) {
		errs = append(errs, field.NotSupported(path.Child("format"), hook.Format, formats))
	}
	return errs
}

// validateChoices checks the fields that go only with some others.
func validateChoices(hook v1alpha1.Hook, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	forbid := func(name string, given bool, why string) {
		if given {
			errs = append(errs, field.Forbidden(path.Child(name), why))
		}
	}
	delay := func(name, value string, event v1alpha1.HookEvent) {
		forbid(name, value != "" && hook.At != event, "goes only with at: "+string(event))
		if d, err := time.ParseDuration(value); value != "" && (err != nil || d < time.Second || d > maxDelay) {
			errs = append(errs, field.Invalid(path.Child(name), value, "must be a duration from 1s to 24h, such as 15m"))
		}
	}
	delay("before", hook.Before, v1alpha1.HookAtBeforeSleep)
	delay("after", hook.After, v1alpha1.HookAtWakeLate)
	forbid("urlSecret", hook.URLSecret != "" && hook.URL != "", "cannot be used with url")
	forbid("format", hook.Format != "" && hook.Body != "", "cannot be used with body")
	forbid("method", hook.Format != "" && method(hook) != http.MethodPost, "a ready-made message is sent with POST")
	forbid("capture", len(hook.Capture) > 0 && IsMessage(hook), "goes only with at: Sleep or Wake")
	forbid("capture", len(hook.Capture) > 0 && hook.URLSecret != "", "cannot be used with urlSecret, since a reply may repeat the URL")
	return errs
}

// sampleValues has a value for each placeholder that hooks[i] may use.
func sampleValues(hooks []v1alpha1.Hook, i int) map[string]string {
	sample := Values{
		Cluster: "cluster", Schedule: "schedule", Event: v1alpha1.HookAtSleep, Reason: "Window",
		Until: time.Unix(0, 0), Captured: map[string]string{},
	}
	if IsMessage(hooks[i]) {
		sample.Namespace, sample.Team, sample.Until, sample.note.headline = "namespace", "team", time.Time{}, "message"
		return sample.byPlaceholder()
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
	if hook.URL == "" && hook.URLSecret == "" {
		errs = append(errs, field.Required(path.Child("url"), "give url or urlSecret"))
	} else if hook.URLSecret == "" {
		check(path.Child("url"), hook.URL, err)
	}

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
