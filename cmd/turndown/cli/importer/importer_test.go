package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// monday starts the week of the tables. Berlin is an hour ahead of UTC then, and New York five behind.
var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func tryImport(t testing.TB, tool string, documents ...string) (*importer.Result, error) {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, document := range documents {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), obj); err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		objects = append(objects, obj)
	}
	source, err := importer.Files(objects, "")
	if err != nil {
		return nil, err
	}
	return importer.Import(t.Context(), source, importer.Options{Tool: tool, Now: monday})
}

// imported is a result under the controller's own evaluator.
type imported struct {
	*importer.Result
	cfg *decide.Config
}

func mustImport(t testing.TB, tool string, documents ...string) imported {
	t.Helper()
	result, err := tryImport(t, tool, documents...)
	if err != nil {
		t.Fatal(err)
	}
	inputs := decide.Inputs{SystemNamespace: "turndown"}
	for _, name := range []string{"dev", "qa", "prod", "prod-eu", "team-1", "later"} {
		inputs.Namespaces = append(inputs.Namespaces, target.Namespace{Name: name})
	}
	for i := range result.Schedules {
		inputs.Schedules = append(inputs.Schedules, &result.Schedules[i])
	}
	for i := range result.Policies {
		inputs.Policies = append(inputs.Policies, &result.Policies[i])
	}
	cfg := decide.NewConfig(inputs)
	if len(cfg.Invalid) > 0 || cfg.Blocked != "" {
		t.Fatalf("invalid result: %v %s", cfg.Invalid, cfg.Blocked)
	}
	return imported{result, cfg}
}

// verdict takes a workload as "Kind/namespace/name", and then perhaps a space and its labels.
func (i imported) verdict(workload string, at time.Time) decide.Verdict {
	ref, labelText, _ := strings.Cut(workload, " ")
	parts := strings.Split(ref, "/")
	rules := i.cfg.Limits.Rules
	kind := rules[slices.IndexFunc(rules, func(r *sleeprule.Rule) bool { return r.Kind.Kind == parts[0] })].Kind
	set, _ := labels.ConvertSelectorToLabelsMap(labelText)
	return i.cfg.Workload(&target.Object{Ref: target.Ref{Kind: kind, Namespace: parts[1], Name: parts[2]}, Labels: set}, at)
}

// week lists a workload's sleep from Monday to Monday in UTC, to the quarter of an hour.
func (i imported) week(workload string) string {
	var spans []string
	var since time.Time
	end := monday.AddDate(0, 0, 7)
	for at := monday; !at.After(end); at = at.Add(15 * time.Minute) {
		switch asleep := at.Before(end) && i.verdict(workload, at).Asleep; {
		case asleep && since.IsZero():
			since = at
		case !asleep && !since.IsZero():
			spans = append(spans, since.Format("Mon 15:04")+"-"+at.Format("Mon 15:04"))
			since = time.Time{}
		}
	}
	return strings.Join(spans, ", ")
}

const allWeek = "Mon 00:00-Mon 00:00"

// expectWarning requires a warning with the text, or none at all for "".
func (i imported) expectWarning(t *testing.T, text string) {
	t.Helper()
	if text == "" {
		gomega.NewWithT(t).Expect(i.Warnings).To(gomega.BeEmpty())
		return
	}
	gomega.NewWithT(t).Expect(fmt.Sprint(i.Warnings)).To(gomega.ContainSubstring(text))
}

// expectSizes checks which workloads are asleep on Saturday night, and at what size.
func (i imported) expectSizes(t *testing.T, want map[string]int32) {
	t.Helper()
	got := map[string]int32{}
	for workload := range want {
		got[workload] = up
		if verdict := i.verdict(workload, monday.Add(5*24*time.Hour+23*time.Hour)); verdict.Asleep {
			got[workload] = verdict.Size
		}
	}
	gomega.NewWithT(t).Expect(got).To(gomega.Equal(want))
}

// up is the size of a workload that stays awake.
const up = -1
