// Package proposal chooses the namespaces that may sleep, and makes a few schedules for them.
package proposal

import (
	"slices"
	"strings"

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
var ProductionNames = target.Globs{"prod", "prod-*", "production"}

var (
	productionWords    = []string{"prod", "production", "prd", "live"}
	nonProductionWords = []string{
		"dev", "devel", "develop", "development", "test", "tests", "testing", "tst", "qa", "uat", "sit", "stage", "staging", "stg", "preview",
		"previews", "review", "pr", "mr", "feature", "feat", "sandbox", "sbx", "playground", "demo", "e2e", "ephemeral", "nonprod",
	}
	monitoringWords = []string{"monitoring", "observability", "logging", "tracing", "metrics"}
	ingressWords    = []string{"ingress", "gateway", "traefik", "kong", "contour", "projectcontour", "istio", "linkerd", "envoy", "metallb"}
	systemNames     = target.Globs{
		"*-system", "*-operator", "*-operators", "openshift", "openshift-*", "turndown", "turndown-*", "cert-manager", "external-dns",
		"external-secrets", "velero", "keda", "argo-rollouts", "kyverno",
	}
	// environmentLabels count with any prefix.
	environmentLabels = []string{"env", "environment", "stage", "tier"}

	notProduction = strings.NewReplacer(
		"non-production", "nonprod", "nonproduction", "nonprod", "pre-production", "nonprod", "preproduction", "nonprod",
		"non-prod", "nonprod", "pre-prod", "nonprod", "preprod", "nonprod",
	)
)

// Classify takes any sign of production over all others.
func Classify(namespace target.Namespace) Class {
	name := words(namespace.Name)
	all := slices.Clone(name)
	for key, value := range namespace.Labels {
		if slices.Contains(environmentLabels, strings.ToLower(key[strings.LastIndex(key, "/")+1:])) {
			all = append(all, words(value)...)
		}
	}
	switch {
	case target.IsPlatform(namespace.Name):
		return System
	case hasAny(all, productionWords):
		return Production
	case hasAny(name, monitoringWords) || target.IsMonitoring(namespace.Name, nil):
		return Monitoring
	case hasAny(name, ingressWords):
		return Ingress
	case systemNames.Match(namespace.Name):
		return System
	case hasAny(all, nonProductionWords):
		return NonProduction
	}
	return Unclear
}

// words splits a name, and drops the numbers of dev2 and pr123.
func words(name string) []string {
	found := strings.FieldsFunc(notProduction.Replace(strings.ToLower(name)), func(r rune) bool { return r == '-' || r == '_' || r == '.' })
	for i, word := range found {
		found[i] = strings.TrimRight(word, "0123456789")
	}
	return found
}

func hasAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

var looks = map[Class]string{
	Production: "it looks like production", System: "it looks like a part of the system", Monitoring: "it looks like monitoring",
	Ingress: "it looks like the way into the cluster", Unclear: "neither its name nor its labels say that it is not production",
}

// WhyNot says why a namespace may not sleep, or nothing. With globs, those choose; but production and the system must be spelt out.
func WhyNot(namespace target.Namespace, globs target.Globs) string {
	switch class := Classify(namespace); {
	case len(globs) == 0:
		return looks[class]
	case !globs.Match(namespace.Name):
		return "--namespaces does not name it"
	case (class == Production || class == System) && !slices.Contains(globs, namespace.Name):
		return looks[class] + ", which no glob takes"
	}
	return ""
}
