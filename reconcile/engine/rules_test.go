package engine

import (
	"os"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func TestVersion1RulesKeepRetiredFields(t *testing.T) {
	stored, err := os.ReadFile("../workload/testdata/v1/rules.json")
	if err != nil {
		t.Fatal(err)
	}
	l, err := parseRules(string(stored))
	if err != nil {
		t.Fatal(err)
	}
	current := &sleeprule.Rule{Kind: schema.GroupKind{Group: "example.com", Kind: "Queue"}, Fields: []sleeprule.Field{{Path: "/spec/paused", Value: "true"}}}
	rules := l.extend([]*sleeprule.Rule{current}, func(schema.GroupKind) bool { return true })
	if len(rules) != 1 || !reflect.DeepEqual(rules[0].Retired, []sleeprule.Pointer{"/spec/workers"}) || !reflect.DeepEqual(toSave(rules), l) {
		t.Errorf("the rules are %+v", rules[0])
	}
}

func TestUnusableRules(t *testing.T) {
	for _, stored := range []string{``, `{"version":2}`, `{"version":1,"kinds":[{"kind":"Secret","paths":["/data/key"]}]}`} {
		if l, err := parseRules(stored); err == nil {
			t.Errorf("%q was read as %+v", stored, l)
		}
	}
}
