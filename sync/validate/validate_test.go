package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/sync/render"
)

var now = time.Date(2027, time.January, 6, 12, 0, 0, 0, time.UTC)

// object's spec starts on line 5.
func object(kind, name string, spec ...string) string {
	return fmt.Sprintf("apiVersion: kubecost.com/v1alpha1\nkind: Turndown%s\nmetadata: {name: %s}\nspec:\n  %s\n---\n", kind, name, strings.Join(spec, "\n  "))
}

const (
	nights = "windows: [{sleep: '20:00', wake: '07:00'}]"
	dev    = "workloads: {namespaces: [dev]}"
)

func findings(t *testing.T, content string) (lines []string) {
	t.Helper()
	for _, finding := range Rendered(render.Text(t.Context(), "a.yaml", []byte(content)), now).Findings {
		lines = append(lines, finding.String())
	}
	return lines
}

// expect takes each finding as its line, then a part of its message.
func expect(t *testing.T, content string, want []string) {
	t.Helper()
	matchers := []any{}
	for _, finding := range want {
		line, part, _ := strings.Cut(finding, " ")
		matchers = append(matchers, And(HavePrefix("a.yaml:"+line+": "), ContainSubstring(part)))
	}
	NewWithT(t).Expect(findings(t, content)).To(HaveExactElements(matchers...))
}

func TestErrors(t *testing.T) {
	schedule := func(spec ...string) string { return object("Schedule", "a", spec...) }
	for name, test := range map[string]struct {
		content string
		want    []string
	}{
		"valid":          {schedule(nights, dev, "keepAwake:", "holidays: {regions: [NO], dates: [2027-12-24]}"), nil},
		"exported":       {strings.Replace(schedule(nights, dev), "{name: a}", "{name: a, uid: x, creationTimestamp: null}", 1) + "kind: List\nitems: []", nil},
		"zone":           {schedule(nights, dev, "timeZone: Europe/Berln"), []string{"7 did you mean Europe/Berlin?"}},
		"misspelt field": {schedule("windows: [{sleep: '20:00', wak: '07:00'}]", dev), []string{"5 spec.windows[0].wak: unknown field: did you mean wake?"}},
		"letter case":    {schedule(nights, "Workloads: {namespaces: [dev]}"), []string{"6 did you mean workloads?"}},
		"misplaced":      {schedule(nights, dev, "replicas: 1"), []string{"7 it belongs under spec.workloads"}},
		"all at once": {
			schedule("windows:", "- sleep: Mon-Fry 20:00", "  wake: 700", "- {sleep: 0 0 30 2 *}", "workloads: {namespaces: dev}", "disabled: yes"),
			[]string{"6 did you mean Fri?", "7 put it in quotes", "8 never happens", "8 wake: is required", "9 put it in [brackets]", "10 must be true or false"},
		},
		"never closes":  {schedule("windows: [{sleep: '2027-02-02 10:00', wake: '2027-02-01 10:00'}]", dev), []string{"5 never closes"}},
		"enum":          {schedule(nights, "workloads: {namespaces: [dev], missedJobs: skip}"), []string{"6 did you mean Skip?"}},
		"negative":      {schedule(nights, "workloads: {namespaces: [dev], replicas: -1}"), []string{"6 must be at least 0"}},
		"overflow":      {schedule(nights, "workloads: {namespaces: [dev], replicas: 4294967296}"), []string{"6 is too large"}},
		"too many":      {schedule("windows: ["+strings.Repeat("{},", 101)+"]", dev), []string{"5 has 101 entries, and the limit is 100"}},
		"empty entry":   {schedule(nights, "workloads: {namespaces: [dev, ~]}"), []string{"6 must be text, not empty"}},
		"not RFC 3339":  {schedule("start: 2027-01-01", "end: 2027-02-01T00:00:00Z"), []string{"5 is not an RFC 3339 time"}},
		"zoneless time": {schedule(nights, dev, "keepAwake:", "- {from: 2027-02-01 18:00:00, until: '2027-02-02 18:00:00'}"), []string{`8 write "2027-02-01 18:00"`}},
		"name":          {object("Schedule", "Dev_Nights", nights, dev), []string{"3 lowercase RFC 1123"}},
		"label":         {object("Schedule", "a, labels: {a.io/b: 1}", nights, dev), []string{"3 metadata.labels[a.io/b]: must be text"}},
		"duplicate":     {schedule(nights, dev) + object("Schedule", "a, namespace: x", nights, dev), []string{"10 TurndownSchedule/a is already defined at a.yaml:3"}},
		"wrong group":   {strings.Replace(schedule(nights, dev), "kubecost.com", "kubecost.k8s.io", 1), []string{"1 is of kubecost.com/v1alpha1"}},
		"wrong kind":    {object("Shedule", "a", nights, dev), []string{"2 did you mean TurndownSchedule?"}},
		"policy":        {object("Policy", "a", "maxOverride: 1d", "prices: {cpuHour: 0.03}"), []string{"5 not a duration", "6 put it in quotes"}},
		"policy's rule": {object("Policy", "a", "kinds: [{group: a.io, kind: Queue, set: {/spec/paused: true}}]"), nil},
		"override":      {object("Override", "a", "state: Awake", "until: 2027-01-07T00:00:00Z"), []string{"3 metadata.namespace: is required"}},
		"long reason":   {object("Override", "a, namespace: b", "state: Awake", "until: 2027-01-07T00:00:00Z", "reason: "+strings.Repeat("é", 1025)), []string{"7 longer than 1024"}},
		"removed":       {"\napiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}", []string{"2 removed in Kubernetes 1.25: use batch/v1"}},
		"removed apart": {"apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: a}", []string{"1 use networking.k8s.io/v1"}},
		"escape codes":  {schedule(nights, dev, `"\e[2J\n::error::": 1`), []string{"7 spec. [2J ::error::"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, test.content, test.want)
			err := Rendered(render.Text(t.Context(), "a.yaml", []byte(test.content)), now).Err()
			NewWithT(t).Expect(err == nil).To(Equal(test.want == nil))
		})
	}
}

func TestWarnings(t *testing.T) {
	pair := func(a, b string) string {
		return object("Schedule", "a", nights, a) + object("Schedule", "b", nights, b)
	}
	in := func(workloads string) string { return "workloads: {" + workloads + "}" }
	for name, test := range map[string]struct {
		content string
		want    []string
	}{
		"nothing":        {"# empty", nil},
		"protected":      {object("Schedule", "a", nights, dev) + object("Policy", "p", "protect: {namespaces: [d*]}"), []string{"6 policy p protects"}},
		"required awake": {object("Schedule", "a", nights, dev) + object("Policy", "p", "requireAwake: [{from: '06:00', until: '18:00'}]"), []string{"5 requireAwake in policy p"}},
		"over":           {object("Schedule", "a", "start: 2026-01-01T00:00:00Z", "end: 2026-01-02T00:00:00Z"), []string{"4 it is over"}},
		"repeating":      {object("Schedule", "a", "start: 2026-01-01T00:00:00Z", "end: 2026-01-01T08:00:00Z", "repeat: daily"), nil},
		"spent holidays": {
			object("Schedule", "a", nights, dev, "holidays: {dates: [2026-12-24..2027-01-01]}"), []string{"7 the last was 2027-01-01"},
		},
		"holidays ahead": {object("Schedule", "a", nights, dev, "holidays: {dates: [2026-12-24, 2027-12-24]}"), nil},
		"no hookHosts": {
			object("Schedule", "a", nights, dev, "hooks: [{name: h, at: Ready, urlSecret: s}]"), []string{"7 no policy has hookHosts"},
		},
		"spent entries": {
			object("Schedule", "a", dev, "windows:", "- {sleep: '20:00', wake: '07:00'}", "- {sleep: '2026-12-24 00:00', wake: 'Mon 07:00'}",
				"keepAwake:", "- {from: '2027-01-05 18:00', until: '2027-01-06 06:00'}", "- {from: '2027-01-06 11:00', until: '2027-01-06 13:00'}"),
			[]string{"8 one-off window is over", "10 one-off keepAwake is over"},
		},
		"kept awake for good": {object("Schedule", "a", nights, dev, "keepAwake: [{from: '19:00', until: '08:00'}]"), []string{"5 it never sleeps again"}},
		"override over":       {object("Override", "a, namespace: b", "state: Awake", "until: 2027-01-01T00:00:00Z"), []string{"6 it is over"}},
		"override capped":     {object("Override", "a, namespace: b", "state: Awake", "until: 2027-02-01T00:00:00Z") + object("Policy", "p", "maxOverride: 1h"), []string{"6 maxOverride ends it"}},
		"built-in kind":       {"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a}\nrule: []", []string{"4 rule: unknown field"}},

		"same namespace":  {pair(dev, dev), []string{"13 overlaps with a (a.yaml:1) in the namespaces dev"}},
		"under a glob":    {pair(dev, in("namespaces: [d*]")), []string{"6 overlaps with b"}},
		"whole cluster":   {object("Schedule", "a", nights, dev) + object("Schedule", "b", "start: 2027-02-01T00:00:00Z", "end: 2027-02-02T00:00:00Z"), []string{"6 overlaps with b"}},
		"same labels":     {pair(in("namespaceSelector: {matchLabels: {a: b}}"), in("namespaceSelector: {matchLabels: {a: b, c: d}}")), []string{"13 overlaps with a"}},
		"known namespace": {pair(in("namespaceSelector: {matchLabels: {a: b}}"), dev) + "{apiVersion: v1, kind: Namespace, metadata: {name: dev, labels: {a: b}}}", []string{"13 overlaps with a"}},
		"same pool":       {pair("nodePools: [{name: dev-*}]", "nodePools: [{name: dev-1}]"), []string{"13 in the node pools dev-1"}},
		"other namespace": {pair(dev, in("namespaces: [dev-*]")), nil},
		"other labels":    {pair(in("namespaceSelector: {matchLabels: {a: b}}"), in("namespaceSelector: {matchLabels: {a: c}}")), nil},
		"unknown labels":  {pair(in("namespaceSelector: {matchLabels: {a: b}}"), dev), nil},
		"other kind":      {pair(in("namespaces: [dev], kinds: [CronJob]"), in("namespaces: [dev], kinds: [Deployment]")), nil},
		"other selector":  {pair(in("namespaces: [dev], selector: {matchLabels: {a: b}}"), in("namespaces: [dev], selector: {matchLabels: {a: c}}")), nil},
		"excluded":        {pair(dev, in("namespaces: ['*'], exclude: [{namespace: dev}]")), nil},
		"keepAwake alone": {object("Schedule", "a", nights, dev) + object("Schedule", "b", dev, "keepAwake: [{from: Fri 20:00, until: Sat 06:00}]"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			revision := Rendered(render.Text(t.Context(), "a.yaml", []byte(test.content)), now)
			g.Expect(revision.Err()).To(Succeed())
			if len(revision.Objects) == 0 {
				g.Expect(revision.Findings).To(ConsistOf(HaveField("Message", HavePrefix("no manifests"))))
			} else {
				expect(t, test.content, test.want)
			}
		})
	}
}

func TestObjectsAreReadyToApply(t *testing.T) {
	g := NewWithT(t)
	revision := Rendered(render.Path(t.Context(), fstest.MapFS{
		"kustomization.yaml": {Data: []byte("namespace: team\nresources: [a.yaml]")},
		"a.yaml":             {Data: []byte(object("Schedule", "a", nights, dev, "keepAwake:"))},
	}, "."), now)
	g.Expect(revision.Findings).To(BeEmpty())
	g.Expect(revision.Objects[0].MarshalJSON()).To(MatchJSON(`{"apiVersion": "kubecost.com/v1alpha1", "kind": "TurndownSchedule", "metadata": {"name": "a"},
		"spec": {"windows": [{"sleep": "20:00", "wake": "07:00"}], "workloads": {"namespaces": ["dev"]}}}`))
}

// A marker that the conformer does not know would let check pass what the API server refuses.
func TestCRDsUseOnlyWhatIsEnforced(t *testing.T) {
	g := NewWithT(t)
	enforced := []string{"description", "type", "properties", "additionalProperties", "items", "required", "enum", "format", "minimum", "maxItems", "maxLength", "x-kubernetes-preserve-unknown-fields"}
	var visit func(at string, schema jsonSchema)
	visit = func(at string, schema jsonSchema) {
		encoded, err := json.Marshal(schema)
		g.Expect(err).NotTo(HaveOccurred())
		var keywords map[string]json.RawMessage
		g.Expect(json.Unmarshal(encoded, &keywords)).To(Succeed())
		delete(keywords, "x-kubernetes-list-type") // only atomic ones, below
		delete(keywords, "x-kubernetes-map-type")
		g.Expect(enforced).To(ContainElements(slices.Collect(maps.Keys(keywords))), at)
		g.Expect(schema.XListType).To(Or(BeNil(), HaveValue(Equal("atomic"))), at)
		g.Expect(schema.Format).To(BeElementOf("", "int32", "date-time"), at)
		for name, property := range schema.Properties {
			visit(at+"."+name, property)
		}
		if schema.Items != nil {
			visit(at+"[]", *schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil {
			visit(at+"[]", *schema.AdditionalProperties.Schema)
		}
	}
	for kind, load := range schemas {
		schema, err := load()
		g.Expect(err).NotTo(HaveOccurred())
		visit(kind, schema.Properties["spec"])
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(object("Schedule", "a", nights, dev, "holidays: {regions: [US], dates: [2027-01-01..2027-01-09]}", "nodePools: [{name: '[a-z]*'}]") +
		object("Schedule", "b", "start: 2026-01-01T00:00:00Z", "end: 2026-01-01T08:00:00Z", "repeat: weekly", "wakeAhead: 5m") +
		object("Policy", "p", "requireAwake: [{from: 0 9 * * *, until: '17:00'}]", "kinds: [{group: a.io, kind: Q, set: {/spec/a: 1}}]"))
	f.Fuzz(func(t *testing.T, content string) {
		revision := Rendered(render.Text(t.Context(), "a.yaml", []byte(content)), now)
		hasErrors := slices.ContainsFunc(revision.Findings, render.Finding.IsError)
		if len(revision.Config.Invalid) > 0 && !hasErrors || revision.Config.Blocked != "" {
			t.Errorf("the evaluator refuses what passed: %v %s", revision.Config.Invalid, revision.Config.Blocked)
		}
	})
}
