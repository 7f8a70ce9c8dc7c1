package network

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// foreignPolicy reads one of Cilium's, Calico's or the admin kinds, and evaluates no selector. It may guard any pod in its scope.
// If its egress rules mention a namespace and not the waker's, they are taken to keep one of that namespace's callers from the waker.
func foreignPolicy(o object) []Sign {
	signs := []Sign{o.sign("", "", Guarded, " may guard its pods")}
	confines, mentioned := false, sets.New[string]()
	for _, spec := range slices.Concat(o.each("spec"), o.each("specs")) {
		confines = confines || len(spec.each("egress"))+len(spec.each("egressDeny")) > 0
		for _, rule := range spec.each("egress") {
			if rule.text("action") != "Deny" {
				mentioned.Insert(namespaceWords(map[string]any(rule), false)...)
			}
		}
	}
	if confines && o.namespace != "" {
		signs = append(signs, Sign{Effect: NoRejoin, Why: "the egress rules of a " + o.kind + " may keep a caller from the waker"})
	}
	if mentioned.Has(v1alpha1.WakerNamespace) {
		return signs
	}
	why := "a " + o.kind + " lets a caller reach it and not the waker: add namespace " + v1alpha1.WakerNamespace + " to that policy's egress"
	for _, word := range sets.List(mentioned.Delete(o.namespace)) { // its own namespace's pods sleep together
		signs = append(signs, Sign{Mentions: word, Effect: NoWake, Why: why})
	}
	return signs
}

var labelValue = regexp.MustCompile(`[\w.-]+`)

// namespaceWords lists the names and label values in those parts of a rule that select namespaces. All the kinds
// have "namespace" in the name of such a field or label, or in the key of such an expression.
func namespaceWords(part any, inside bool) (words []string) {
	ofNamespaces := func(key string) bool { return strings.Contains(strings.ToLower(key), "namespace") }
	switch part := part.(type) {
	case string:
		if inside {
			return labelValue.FindAllString(part, -1)
		}
	case []any:
		for _, entry := range part {
			words = append(words, namespaceWords(entry, inside)...)
		}
	case map[string]any:
		inside = inside || ofNamespaces(fields(part).text("key"))
		for key, value := range part {
			words = append(words, namespaceWords(value, inside || ofNamespaces(key))...)
		}
	}
	return words
}
