// Package proposal chooses the namespaces that may sleep, and makes a few schedules for them.
package proposal

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Class is what a namespace looks like, by its name and labels.
type Class string

// The classes. They are public, in scan's JSON.
const (
	NonProduction Class = "NonProduction"
	Production    Class = "Production"
	System        Class = "System"
	Monitoring    Class = "Monitoring"
	Ingress       Class = "Ingress"
	Unclear       Class = "Unclear"
)

// ProductionNames are those that a first policy protects.
// Scan adds MoreProductionNames, as it can tell that they take nothing that should sleep.
var (
	ProductionNames     = target.Globs{"prod", "prod-*", "production"}
	MoreProductionNames = target.Globs{"*-prod", "*-prod-*", "production-*", "*-production", "prd-*", "*-prd"}
)

var (
	productionWords    = []string{"prod", "production", "prd", "live"}
	nonProductionWords = []string{
		"dev", "devel", "develop", "development", "test", "tests", "testing", "tst", "qa", "uat", "sit", "stage", "staging", "stg",
		"sandbox", "sbx", "playground", "demo", "e2e", "ephemeral", "nonprod",
	}
	// previewWords also name products, as in feature-flags and product-review.
	previewWords    = []string{"preview", "previews", "review", "pr", "mr", "feature", "feat"}
	monitoringWords = []string{"monitoring", "observability", "logging", "tracing", "metrics"}
	ingressWords    = []string{"ingress", "gateway", "traefik", "kong", "contour", "projectcontour", "istio", "linkerd", "envoy", "metallb"}
	systemNames     = target.Globs{
		"*-system", "*-operator", "*-operators", "openshift", "openshift-*", "turndown", "turndown-*", "cert-manager", "external-dns",
		"external-secrets", "velero", "keda", "argo-rollouts", "kyverno",
	}
	// environmentLabels count with any prefix. Only the first two are sure to be about an environment.
	environmentLabels = []string{"env", "environment", "stage", "tier"}

	notProduction = strings.NewReplacer(
		"non-production", "nonprod", "nonproduction", "nonprod", "pre-production", "nonprod", "preproduction", "nonprod",
		"non-prod", "nonprod", "pre-prod", "nonprod", "preprod", "nonprod",
	)
)

// Classify takes any sign of production over all others, also one in the labels of the namespace's workloads.
func Classify(namespace target.Namespace, workloads ...labels.Set) Class {
	name, labelled := words(namespace.Name), environment(namespace.Labels, environmentLabels)
	production := hasAny(name, productionWords) ||
		slices.ContainsFunc(workloads, func(set labels.Set) bool { return hasAny(environment(set, environmentLabels), productionWords) })
	for _, value := range namespace.Labels {
		production = production || hasAny(words(value), productionWords)
	}
	isPreview := hasAny(name, previewWords) && strings.ContainsAny(namespace.Name, digits) || strings.HasPrefix(namespace.Name, "preview")
	switch {
	case target.IsPlatform(namespace.Name):
		return System
	case production:
		return Production
	case hasAny(name, monitoringWords) || target.IsMonitoring(namespace.Name, nil):
		return Monitoring
	case hasAny(name, ingressWords):
		return Ingress
	case systemNames.Match(namespace.Name):
		return System
	case hasAny(labelled, nonProductionWords) || hasAny(labelled, previewWords):
		return NonProduction
	case len(environment(namespace.Labels, environmentLabels[:2])) > 0: // an environment with another name may be production
		return Unclear
	case hasAny(name, nonProductionWords) || isPreview:
		return NonProduction
	}
	return Unclear
}

// environment returns the words in some labels.
func environment(set labels.Set, keys []string) (found []string) {
	for key, value := range set {
		if slices.Contains(keys, strings.ToLower(key[strings.LastIndex(key, "/")+1:])) {
			found = append(found, words(value)...)
		}
	}
	return found
}

const digits = "0123456789"

// words splits a name, and drops the numbers of dev2 and pr123.
func words(name string) []string {
	found := strings.FieldsFunc(notProduction.Replace(strings.ToLower(name)), func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	for i, word := range found {
		found[i] = strings.TrimRight(word, digits)
	}
	return found
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

var looks = map[Class]string{
	Production: "it looks like production", System: "it looks like a part of the system", Monitoring: "it looks like monitoring",
	Ingress: "it looks like the way into the cluster", Unclear: "nothing says that it is not production",
}

// WhyNot says why a namespace may not sleep, or nothing. With globs, those choose; but production and the system must be spelt out.
func WhyNot(name string, class Class, globs target.Globs) string {
	switch {
	case len(globs) == 0:
		return looks[class]
	case !globs.Match(name):
		return "--namespaces does not name it"
	case (class == Production || class == System) && !slices.Contains(globs, name):
		return looks[class] + ", which no glob takes"
	}
	return ""
}

// Lasts reports whether a name or a glob can stand in a schedule as it is.
// A glob's own words must say that what it will match is not production.
func Lasts(glob string) bool {
	return !target.IsGlob(glob) || Classify(target.Namespace{Name: strings.NewReplacer("*", "0", "?", "0").Replace(glob)}) == NonProduction
}
