package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// filter is the controller's limits on what it looks at. No annotation can widen them.
type filter struct {
	kinds                             []schema.GroupKind
	namespaces                        target.Globs
	excludedNamespaces, excludedNames exclusion
	labels                            patterns
	// selector takes nothing that labels do not. It is nil if they cannot be written as one.
	selector *metav1.LabelSelector
}

// An exclusion is names as the controller matches them, and globs that match at least those.
type exclusion struct {
	patterns patterns
	globs    target.Globs
}

var (
	labelLike = regexp.MustCompile(`^\^?(\w[\w./-]*)=(\w|\w[\w.-]*\w)\$?$`)
	// pythonResources are those that py-kube-downscaler accepts.
	pythonResources = []string{
		"deployments", "statefulsets", "stacks", "cronjobs", "horizontalpodautoscalers", "rollouts", "scaledobjects",
		"jobs", "daemonsets", "poddisruptionbudgets", "autoscalingrunnersets", "kafkaconnects",
	}
)

func (d *downscaler) readFilter() (f filter, err error) {
	f.kinds = d.readKinds()
	f.namespaces = target.Globs{"*"}
	if d.isConstrained() {
		f.namespaces = d.plainNames(keyNamespaces, "", validation.IsDNS1123Label)
	}
	if only := d.options.Namespace; only != "" {
		if !f.namespaces.Match(only) {
			return f, fmt.Errorf("%s does not watch the namespace %s", d.options.Tool, only)
		}
		f.namespaces = target.Globs{only}
	}

	if d.python {
		f.excludedNames.globs = d.plainNames(keyExcludeNames, "py-kube-downscaler,kube-downscaler,downscaler", validation.IsDNS1123Subdomain)
		for _, name := range f.excludedNames.globs {
			f.excludedNames.patterns = append(f.excludedNames.patterns, regexp.MustCompile("^"+regexp.QuoteMeta(name)+"$"))
		}
	} else if f.excludedNames, err = d.readExclusion(keyExcludeNames, "", "-."); err != nil {
		return f, err
	}
	switch {
	case !d.python:
		f.excludedNamespaces, err = d.readExclusion(keyExcludeNamespaces, "kube-system,kube-downscaler", "-")
	case !d.isConstrained(): // in Python a list of namespaces takes the place of the excluded ones
		f.excludedNamespaces, err = d.readExclusion(keyExcludeNamespaces, "kube-system", "-")
	}
	if err != nil {
		return f, err
	}

	entries := d.entries(keyLabels, "")
	for _, entry := range entries {
		pattern, err := d.compile(keyLabels, entry)
		if err != nil {
			return f, err
		}
		f.labels = append(f.labels, pattern)
	}
	f.selector = asSelector(entries)
	return f, nil
}

// isConstrained reports whether the controller was given a list of namespaces.
func (d *downscaler) isConstrained() bool { return d.global(keyNamespaces, "") != "" }

// entries splits a list as the controller does. Python keeps the spaces around
// an entry, and Go keeps an empty entry, which as a pattern matches everything.
func (d *downscaler) entries(key, fallback string) []string {
	if fallback == "" && !(scopes{d.flags, d.variables}).first(key).has(key) {
		return nil
	}
	entries := strings.Split(d.global(key, fallback), ",")
	if d.python {
		return slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })
	}
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	return entries
}

// plainNames reads a list that the controller compares letter by letter.
func (d *downscaler) plainNames(key, fallback string, faults func(string) []string) []string {
	names := slices.DeleteFunc(d.entries(key, fallback), func(name string) bool {
		if len(faults(name)) == 0 {
			return false
		}
		d.result.warn(d.flags.origin, "%s: %q is left out: %s takes it as a plain name, which nothing can have", key, name, d.options.Tool)
		return true
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *downscaler) readKinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, resource := range d.entries(keyResources, "deployments") {
		if !d.python {
			resource = strings.ToLower(resource)
		}
		i := slices.IndexFunc(sleeprule.Builtin(), func(rule *sleeprule.Rule) bool { return resourceOf(rule.Kind) == resource })
		switch {
		case d.python && !slices.Contains(pythonResources, resource):
			d.result.warn(d.flags.origin, "%s: %q is left out: %s does not accept it", keyResources, resource, d.options.Tool)
		case i < 0 && slices.ContainsFunc(sleeprule.Optional(), func(rule *sleeprule.Rule) bool { return resourceOf(rule.Kind) == resource }):
			d.result.warn(d.flags.origin, "%s: %s are not carried over; to have them sleep, name their kind in a schedule's workloads.kinds",
				keyResources, resource)
		case i < 0:
			d.result.warn(d.flags.origin, "%s: %s are not carried over, as turndown has no rule for them; a policy's kinds can add one",
				keyResources, resource)
		case sleeprule.Builtin()[i].IdleAtZero:
			d.result.warn(d.flags.origin, "%s: %s are not carried over: %s", keyResources, resource, onlyMinReplicas)
		case d.python && resource == "jobs" && d.global(keyAdmission, "") != "" && !d.isConstrained():
			d.result.warn(d.flags.origin,
				"%s: jobs stay awake: with %s the downscaler refuses new Jobs and suspends none, and turndown refuses none", keyResources, keyAdmission)
		default:
			kinds = append(kinds, sleeprule.Builtin()[i].Kind)
		}
	}
	return kinds
}

func resourceOf(kind schema.GroupKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return plural.Resource
}

// includes reports whether the controller acts on a kind, even if that is not carried over.
func (d *downscaler) includes(kind schema.GroupKind) bool {
	return slices.ContainsFunc(d.entries(keyResources, "deployments"), func(resource string) bool {
		return strings.EqualFold(resource, resourceOf(kind))
	})
}

// onlyMinReplicas is why a HorizontalPodAutoscaler is not selected for itself.
const onlyMinReplicas = "the downscaler lowers only minReplicas, so pods stay for as long as there is load, " +
	"and turndown would lower maxReplicas too; " +
	"an autoscaler stays awake unless a schedule selects the workload that it scales"

// compile reads a pattern, which must match a whole name in Python and any part of one in Go.
func (d *downscaler) compile(key, entry string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(entry)
	if err == nil && d.python {
		pattern, err = regexp.Compile("^(?:" + entry + ")$")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", d.flags.origin, key, err)
	}
	return pattern, nil
}

func (d *downscaler) readExclusion(key, fallback, punctuation string) (e exclusion, err error) {
	for _, entry := range d.entries(key, fallback) {
		pattern, err := d.compile(key, entry)
		if err != nil {
			return e, err
		}
		converter := globber{punctuation: punctuation}
		globs := converter.globs(pattern)
		switch {
		case entry == "":
			d.result.warn(d.flags.origin, "%s has an empty entry, which in %s excludes everything", key, d.options.Tool)
		case len(globs) == 0:
			d.result.warn(d.flags.origin, "%s: %q is left out: it matches no name in %s", key, entry, d.options.Tool)
		case converter.widened:
			d.result.warn(d.flags.origin, "%s: no glob says %q, so %s stands in: what it matches today is excluded as before, "+
				"and a new name that only the glob matches stays awake",
				key, entry, strings.Join(globs, ", "))
		}
		e.patterns, e.globs = append(e.patterns, pattern), append(e.globs, globs...)
	}
	slices.Sort(e.globs)
	e.globs = slices.Compact(e.globs)
	return e, nil
}

// asSelector converts patterns of which any one must match, if they are plain values of one label.
func asSelector(entries []string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Operator: metav1.LabelSelectorOpIn}
	for i, entry := range entries {
		match := labelLike.FindStringSubmatch(entry)
		if match == nil || i > 0 && match[1] != requirement.Key {
			return nil
		}
		requirement.Key, requirement.Values = match[1], append(requirement.Values, match[2])
	}
	if len(entries) == 0 {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
}

// byNameOnly reports whether no selector can stand for the filter, so that each workload must be named.
func (f filter) byNameOnly() bool { return len(f.labels) > 0 && f.selector == nil }

// mustName reports whether the selector and the globs miss a workload that the controller takes.
func (f filter) mustName(obj *unstructured.Unstructured) bool {
	selector, _ := target.CompileLabels(f.selector, nil)
	return f.byNameOnly() || !selector.Matches(labels.Set(obj.GetLabels())) || f.excludedNames.globs.Match(obj.GetName())
}

func (f filter) watches(namespace string) bool {
	return f.namespaces.Match(namespace) && !f.excludedNamespaces.patterns.match(namespace)
}

// skips names the setting by which the controller passes over a workload, if one does.
func (f filter) skips(obj *unstructured.Unstructured) string {
	switch {
	case !f.watches(obj.GetNamespace()):
		return keyNamespaces + " or " + keyExcludeNamespaces
	case f.excludedNames.patterns.match(obj.GetName()):
		return keyExcludeNames
	case len(f.labels) == 0:
		return ""
	}
	for key, value := range obj.GetLabels() {
		if f.labels.match(key + "=" + value) {
			return ""
		}
	}
	return keyLabels
}
