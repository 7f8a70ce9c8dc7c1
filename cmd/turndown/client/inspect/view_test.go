package inspect_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/status"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

var monday = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// The namespaces' names appear nowhere else, so that a leak of one shows.
var namespaces = []string{"dev-berlin", "dev-bangalore", "dev-vault", "commons", "trial"}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	parsed := new(T)
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), parsed)).To(Succeed())
	return parsed
}

func deployments(t *testing.T, namespaces ...string) (objects []*sleeprule.Object) {
	for _, namespace := range namespaces {
		for _, name := range []string{"web", "db", "cache"} {
			object, err := sleeprule.Read(sleeprule.Builtin()[0], &appsv1.Deployment{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}},
				Spec:       appsv1.DeploymentSpec{Replicas: new(int32(1))}, Status: appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1},
			})
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			objects = append(objects, object)
		}
	}
	return objects
}

func company(t *testing.T) *decide.Config {
	in := decide.Inputs{SystemNamespace: "turndown"}
	for _, name := range namespaces {
		in.Namespaces = append(in.Namespaces, target.Namespace{Name: name, Labels: map[string]string{"frugal": map[bool]string{true: "yes"}[name != "dev-bangalore"]}})
	}
	for _, text := range []string{
		`{metadata: {name: nights}, spec: {windows: [{sleep: "Mon-Fri 20:00", wake: "Mon-Fri 07:00"}],
		  hooks: [{name: chat, at: Sleep, url: "https://hooks.example.com/secret"}], wakeOrder: [{namespaces: [commons]}],
		  workloads: {namespaces: [dev-*, commons], exclude: [{namespace: dev-berlin, name: cache}, {name: db, namespaceSelector: {matchLabels: {frugal: ""}}}]}}}`,
		`{metadata: {name: links}, spec: {workloads: {namespaces: [dev-berlin]}, needs: [{namespace: commons, selector: {matchLabels: {app: web}}}]}}`,
		`{metadata: {name: watching}, spec: {dryRun: true, windows: [{sleep: "18:00", wake: "09:00"}], workloads: {namespaces: [trial]}}}`,
	} {
		in.Schedules = append(in.Schedules, parse[v1alpha1.TurndownSchedule](t, text))
	}
	for _, text := range []string{
		`{metadata: {namespace: dev-bangalore, name: hours}, spec: {timeZone: Asia/Kolkata, windows: [{sleep: "21:00", wake: "08:00"}], needs: [{namespace: commons, selector: {matchLabels: {app: db}}}]}}`,
		`{metadata: {namespace: commons, name: chain}, spec: {workloads: {names: [db]}, needs: [{namespace: commons, selector: {matchLabels: {app: cache}}}]}}`,
	} {
		in.Schedules = append(in.Schedules, parse[v1alpha1.TurndownLocalSchedule](t, text).AsSchedule())
	}
	in.Policies = append(in.Policies, parse[v1alpha1.TurndownPolicy](t, `{metadata: {name: limits}, spec: {maxOverride: 200h, protect: {namespaces: [dev-vault]},
	  localSchedules: {namespaces: [dev-*, commons], mayNeed: [commons]}, requireAwake: [{from: "Tue 21:00", until: "Tue 23:00", namespaces: [dev-berlin, dev-vault]}]}}`))
	for _, text := range []string{
		`{metadata: {namespace: turndown, name: brake}, spec: {state: Awake, schedule: "*", until: "2027-01-04T02:00:00Z", by: on-call}}`,
		`{metadata: {namespace: turndown, name: early}, spec: {state: Asleep, schedule: nights, until: "2027-01-04T10:00:00Z"}}`,
		`{metadata: {namespace: dev-berlin, name: late}, spec: {state: Awake, until: "2027-01-04T23:00:00Z", workloads: {names: [web]}}}`,
		`{metadata: {namespace: commons, name: off}, spec: {state: Asleep, until: "2027-01-05T12:00:00Z"}}`,
	} {
		in.Overrides = append(in.Overrides, parse[v1alpha1.TurndownOverride](t, strings.Replace(text, "name: off", `name: "off"`, 1)))
	}
	cfg := decide.NewConfig(in)
	NewWithT(t).Expect(cfg.Invalid).To(BeEmpty())
	return cfg
}

func asJSON(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return encoded
}

func explain(t *testing.T, view inspect.View, namespace, name string) *inspect.Explanation {
	t.Helper()
	workload, err := view.Lookup(namespace, target.Kinds{"Deployment"}, name)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return view.Explain(workload)
}

func TestATeamGetsAnAdministratorsAnswersAndNothingOfOthers(t *testing.T) {
	g, cfg, objects := NewWithT(t), company(t), deployments(t, namespaces...)
	reasons := map[decide.Reason]bool{}
	for now := monday; now.Before(monday.AddDate(0, 0, 7)); now = now.Add(277 * time.Minute) {
		s := evaluate.EvaluateOnce(cfg, objects, now)
		for _, namespace := range namespaces {
			admin, team := inspect.Of(s), inspect.Confine(s, namespace)
			full, own := admin.Status(namespace), team.Status(namespace)
			reader := cause.Team(namespace)
			full.Namespace.Answer, own.Namespace.Answer = full.Namespace.Answer.For(reader), own.Namespace.Answer.For(reader)
			g.Expect(asJSON(t, own.Namespace)).To(MatchJSON(asJSON(t, full.Namespace)), "%s at %s", namespace, now)
			g.Expect(own.WouldSleep).To(Equal(full.WouldSleep), "%s at %s", namespace, now)
			for _, name := range []string{"web", "db", "cache"} {
				want, got := explain(t, admin, namespace, name), explain(t, team, namespace, name)
				// Only these may name another namespace.
				if want.Needs, want.NeededBy, got.Needs, got.NeededBy = nil, nil, nil, nil; want.Reason == decide.ReasonNeeded {
					want.Message, want.DecidedBy = got.Message, got.DecidedBy
				}
				if want.Cause != nil && got.Cause != nil {
					want.Cause, got.Cause = new(want.Cause.For(reader)), new(got.Cause.For(reader))
				}
				want.Notes, got.Notes, want.Until, got.Until = nil, nil, want.Until.UTC(), got.Until.UTC()
				g.Expect(got).To(Equal(want), "at %s", now)
				reasons[got.Reason] = true
			}
			summary, _ := s.Summarizer().Of(namespace)
			stored, err := json.Marshal(summary)
			g.Expect(string(stored), err).NotTo(ContainSubstring("hooks"))
			for _, other := range namespaces {
				g.Expect(strings.Contains(string(stored), other)).To(Equal(other == namespace), "%s in %s", other, stored)
			}
		}
	}
	g.Expect(reasons).To(HaveLen(9), "the week should pass through each level of precedence")
}

func TestASummaryStaysTheSameOverAnEdge(t *testing.T) {
	cfg, objects := company(t), deployments(t, namespaces...)
	day, _ := evaluate.EvaluateOnce(cfg, objects, monday.Add(60*time.Hour)).Summarizer().Of("dev-berlin")
	night, _ := evaluate.EvaluateOnce(cfg, objects, monday.Add(70*time.Hour)).Summarizer().Of("dev-berlin")
	NewWithT(t).Expect(night).To(Equal(day))
}

func TestExplainShowsTheChainAndTheDryRun(t *testing.T) {
	g, view := NewWithT(t), inspect.Of(evaluate.EvaluateOnce(company(t), deployments(t, namespaces...), monday.Add(52*time.Hour)))
	var page strings.Builder
	g.Expect(explain(t, view, "commons", "cache").NeededBy).To(HaveExactElements(
		"schedule commons/chain in namespace commons, which is needed in turn",
		"schedule dev-bangalore/hours in namespace dev-bangalore, which is awake: no window of schedule dev-bangalore/hours is open",
	))
	trial := explain(t, view, "trial", "web")
	g.Expect(trial.Wanted).To(Equal(v1alpha1.PhaseAwake))
	g.Expect(trial.DryRun.Wanted).To(Equal(v1alpha1.PhaseAsleep))
	g.Expect(trial.DryRun.Until).To(BeTemporally("==", monday.Add(57*time.Hour)))
	g.Expect(status.Write(&page, view.Status(""))).To(Succeed())
	g.Expect(page.String()).To(And(MatchRegexp(`dev-bangalore/hours +Awake`), MatchRegexp(`watching +Asleep \(dry run\) +3/3`), MatchRegexp(`Deployment/trial/web +watching`)))
}

func TestTheBrakeWakesAPoolAndTheWakeWaitsForIt(t *testing.T) {
	g := NewWithT(t)
	cfg := decide.NewConfig(decide.Inputs{
		SystemNamespace: "turndown",
		Schedules:       []*v1alpha1.TurndownSchedule{parse[v1alpha1.TurndownSchedule](t, `{metadata: {name: pools}, spec: {windows: [{sleep: "20:00", wake: "07:00"}], nodePools: [{name: gpu}]}}`)},
		Overrides:       []*v1alpha1.TurndownOverride{parse[v1alpha1.TurndownOverride](t, `{metadata: {namespace: turndown, name: brake}, spec: {state: Awake, schedule: "*", until: "2027-01-04T02:00:00Z"}}`)},
	})
	pool := evaluate.Pool{Status: v1alpha1.NodePoolStatus{Name: "gpu", Provider: v1alpha1.ProviderGKE, Phase: v1alpha1.PhaseWaking}}
	view := inspect.Of(evaluate.Evaluate(evaluate.Inputs{Config: cfg, Pools: &evaluate.Pools{Pools: []evaluate.Pool{pool}}}, monday))
	explained, err := view.ExplainPool("gpu")
	g.Expect(explained, err).To(And(HaveField("Reason", decide.ReasonBrake), HaveField("Wanted", v1alpha1.PhaseAwake), HaveField("Until", BeTemporally("==", monday.Add(2*time.Hour)))))
	progress, err := overrides.ProgressOf(view, view.Answers(nil), cfg.Overrides[0])
	g.Expect(progress.String(), err).To(Equal("0 of 1 ready; waiting for NodePool/gpu (it is Waking)"))
}

func TestASummaryOfVersionOneStillOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1/summary.yaml")
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	cfg := decide.NewConfig(decide.InputsOf(parse[v1alpha1.TurndownSummary](t, string(stored))))
	g.Expect(cfg.Limits.MaxOverride).To(Equal(12 * time.Hour))
	for hour, want := range map[int]decide.Reason{
		1: decide.ReasonBrake, 2: decide.ReasonWindow, 4: decide.ReasonNeeded, 12: decide.ReasonOutsideWindow, 22: decide.ReasonRequireAwake,
	} {
		view := inspect.Of(evaluate.EvaluateOnce(cfg, deployments(t, "commons"), monday.Add(time.Duration(hour)*time.Hour)))
		g.Expect(explain(t, view, "commons", "db").Reason).To(Equal(want))
		g.Expect(explain(t, view, "commons", "cache").Reason).To(Equal(decide.ReasonNotSelected))
	}
}

func TestASummaryWithCausesStillOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1/summary-causes.yaml")
	g, now := NewWithT(t), monday.Add(22*time.Hour)
	g.Expect(err).NotTo(HaveOccurred())
	summary := parse[v1alpha1.TurndownSummary](t, string(stored))
	evaluation := evaluate.EvaluateOnce(decide.NewConfig(decide.InputsOf(summary)), deployments(t, "commons")[:1], now)
	found := answer.New(evaluation, answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{"commons": summary}}, now, nil).Of("commons")
	g.Expect(found.NextSleep).To(Equal(now.Add(15 * time.Minute)))
	g.Expect(found.Causes).To(HaveExactElements(
		HaveField("Reason", cause.GracePeriod), HaveField("Object", "Commit/0123abc"), HaveField("Root", cause.NoNodeFits),
	))
	var page strings.Builder
	g.Expect(status.WriteAnswer(&page, found)).To(Succeed())
	g.Expect(page.String()).To(And(ContainSubstring("0/3 nodes are available"), MatchRegexp(`Left out: +3 problems`)))
}
