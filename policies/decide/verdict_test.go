package decide

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

// inputs is Inputs as YAML. Times below are on Monday, 4 January 2027, or the morning after.
type inputs struct {
	Schedules []*v1alpha1.TurndownSchedule
	Policies  []*v1alpha1.TurndownPolicy
	Overrides []*v1alpha1.TurndownOverride
}

func cfg(t *testing.T, text string) *Config {
	t.Helper()
	in := decode[inputs](t, text)
	w := NewConfig(Inputs{
		Schedules: in.Schedules, Policies: in.Policies, Overrides: in.Overrides, SystemNamespace: "turndown",
		Namespaces: []target.Namespace{{Name: "dev", Labels: labels.Set{"env": "dev"}}, {Name: "argocd"}, {Name: "marked", Excluded: true}},
	})
	if len(w.Invalid) > 0 {
		t.Fatal(w.Invalid)
	}
	return w
}

func deployment(namespace string) *target.Object {
	ref := target.Ref{Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: namespace, Name: "web"}
	return &target.Object{Ref: ref, Labels: labels.Set{"tier": "app"}}
}

func nights(name, more string) string {
	return fmt.Sprintf(`{metadata: {name: %s}, spec: {windows: [{sleep: "20:00", wake: "07:00"}], %s}}`, name, more)
}

func override(namespace, created, spec string) string {
	return fmt.Sprintf(`{metadata: {name: o, namespace: %s, creationTimestamp: "2027-01-04T%s:00Z"}, spec: {until: "2027-01-05T03:00:00Z", %s}}`, namespace, created, spec)
}

func TestSelectors(t *testing.T) {
	for _, c := range []struct {
		workloads, namespace string
		want                 Reason
	}{
		{`namespaces: [d*]`, "dev", ReasonWindow},
		{`namespaces: [qa]`, "dev", ReasonNotSelected},
		{`namespaceSelector: {matchLabels: {env: dev}}`, "dev", ReasonWindow},
		{`namespaces: [dev], namespaceSelector: {matchLabels: {env: qa}}`, "dev", ReasonNotSelected},
		{`namespaces: [dev], selector: {matchLabels: {tier: db}}`, "dev", ReasonNotSelected},
		{`namespaces: [dev], kinds: [deployment.APPS], names: [w*]`, "dev", ReasonWindow},
		{`namespaces: [dev], kinds: [Deployment.example.com]`, "dev", ReasonNotSelected},
		{`namespaces: [dev], names: [api]`, "dev", ReasonNotSelected},
		{`namespaces: [dev], exclude: [{kind: Deployment, name: w*}]`, "dev", ReasonNotSelected},
		{`namespaces: [dev], exclude: [{kind: StatefulSet, name: web}]`, "dev", ReasonWindow},
		{`namespaces: [dev], exclude: [{namespaceSelector: {matchLabels: {env: dev}}}]`, "dev", ReasonNotSelected},
		{`namespaces: ["*"]`, "argocd", ReasonProtected},
		{`namespaces: [argocd]`, "argocd", ReasonWindow},
		{`namespaces: [kube-system]`, "kube-system", ReasonProtected},
		{`namespaces: [turndown]`, "turndown", ReasonProtected},
		{`namespaces: [marked]`, "marked", ReasonProtected},
	} {
		w := cfg(t, "schedules: ["+nights("a", "workloads: {"+c.workloads+"}")+"]")
		if got := w.Workload(deployment(c.namespace), at(t, "2027-01-04T22:00:00Z")); got.Reason != c.want || got.Asleep != (c.want == ReasonWindow) {
			t.Errorf("{%s} in %s: got %s, want %s", c.workloads, c.namespace, got.Reason, c.want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	const dev = "workloads: {namespaces: [dev], replicas: 2}"
	a := "schedules: [" + nights("a", dev)
	keeper := `, {metadata: {name: k}, spec: {keepAwake: [{from: "21:00", until: "23:00"}], ` + dev + `}}]`
	for _, c := range []struct{ name, inputs, want string }{
		{"a window", a + "]", "asleep at 2 by Window until 07:00"},
		{"the smallest size, and the last wake", a + `, {metadata: {name: b}, spec: {windows: [{sleep: "21:00", wake: "09:00"}], workloads: {namespaces: [dev]}}}]`, "asleep at 0 by Window until 09:00"},
		{"wakeAhead", "schedules: [" + nights("a", dev+", wakeAhead: 10m") + "]", "asleep at 2 by Window until 06:50"},
		{"disabled", "schedules: [" + nights("a", dev+", disabled: true") + "]", "awake by NotSelected until 00:00"},
		{"a holiday", "schedules: [" + nights("a", dev+`, holidays: {dates: ["2027-01-04"]}`) + "]", "asleep at 2 by Holiday until 07:00"},
		{"keepAwake in another schedule", a + keeper, "awake by KeepAwake until 23:00"},
		{"a schedule's override over keepAwake", a + keeper + "\noverrides: [" + override("turndown", "21:00", "state: Asleep, schedule: a") + "]", "asleep at 2 by ScheduleOverride until 07:00"},
		{"a schedule's override from elsewhere counts for nothing", a + "]\noverrides: [" + override("dev", "21:00", "state: Awake, schedule: a") + "]", "asleep at 2 by Window until 07:00"},
		{"a namespace's override over a newer one of the schedule",
			a + "]\noverrides: [" + override("dev", "20:00", "state: Awake") + ", " + override("turndown", "21:00", "state: Asleep, schedule: a") + "]", "awake by NamespaceOverride until 03:00"},
		{"the newest override", a + "]\noverrides: [" + override("dev", "20:00", "state: Awake") + ", " + override("dev", "21:00", "state: Asleep") + "]", "asleep at 2 by NamespaceOverride until 07:00"},
		{"Awake, of two from one second", a + "]\noverrides: [" + override("dev", "21:00", "state: Asleep") + ", " + override("dev", "21:00", "state: Awake") + "]", "awake by NamespaceOverride until 03:00"},
		{"the strictest maxOverride", a + "]\noverrides: [" + override("dev", "21:00", "state: Awake") + "]\npolicies: [{spec: {maxOverride: 4h}}, {spec: {maxOverride: 90m}}]", "awake by NamespaceOverride until 22:30"},
		{"requireAwake over an override", a + "]\noverrides: [" + override("dev", "21:00", "state: Asleep") + "]\n" + `policies: [{spec: {requireAwake: [{timeZone: Asia/Tokyo, from: "06:00", until: "08:00"}]}}]`, "awake by RequireAwake until 23:00"},
		{"protect, even in an invalid policy", a + "]\npolicies: [{spec: {protect: {namespaces: [d*]}, maxOverride: soon}}]", "awake by ProtectedByPolicy until 00:00"},
	} {
		w, now := cfg(t, c.inputs), at(t, "2027-01-04T22:00:00Z")
		verdictAt := func(now time.Time) Verdict { return w.Workload(deployment("dev"), now) }
		v, state := verdictAt(now), "awake"
		if v.Asleep {
			state = fmt.Sprint("asleep at ", v.Size)
		}
		if got := fmt.Sprintf("%s by %s until %s", state, v.Reason, NextChange(verdictAt, now).Format("15:04")); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestTheScheduleThatEndedLastGivesTheOrder(t *testing.T) {
	const dev = "workloads: {namespaces: [dev]}"
	w := cfg(t, "schedules: ["+nights("a", dev)+`, {metadata: {name: b}, spec: {windows: [{sleep: "21:00", wake: "08:00"}], `+dev+"}}, "+nights("c", dev)+"]")
	if got := w.Workload(deployment("dev"), at(t, "2027-01-05T08:00:00Z")); got.Asleep || got.Schedule != "b" {
		t.Errorf("got %+v", got)
	}
}

func TestPools(t *testing.T) {
	w := cfg(t, "schedules: ["+nights("a", "nodePools: [{name: dev-*, size: 2}, {name: dev-gpu, provider: gke}]")+
		`, {metadata: {name: old}, spec: {start: "2027-01-04T10:00:00Z", end: "2027-01-04T12:00:00Z"}}]`+"\npolicies: [{spec: {protect: {nodePools: [dev-system]}}}]")
	for _, c := range []struct {
		provider   v1alpha1.Provider
		name, time string
		asleep     bool
		size       int32
	}{
		{"gke", "dev-web", "22:00", true, 2}, {"gke", "dev-gpu", "22:00", true, 0}, {"eks", "dev-gpu", "22:00", true, 2},
		{"gke", "dev-system", "22:00", false, 0}, {"gke", "other", "22:00", false, 0},
		{"gke", "other", "11:00", true, 0}, {"karpenter", "other", "11:00", false, 0},
	} {
		if got := w.Pool(c.provider, c.name, at(t, "2027-01-04T"+c.time+":00Z")); got.Asleep != c.asleep || got.Size != c.size {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
