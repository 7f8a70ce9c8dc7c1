package evaluate_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const (
	noNode  = `{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: 0/3 nodes are available}]}`
	noImage = `{containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull, message: vault/db is unknown}}}]}`
	needsAt = `schedule links {workloads: {namespaces: [dev-a]}, ` + needsDB + `}`
)

func (c *company) object(name string) *sleeprule.Object {
	return c.objects[slices.IndexFunc(c.objects, func(o *sleeprule.Object) bool { return o.Name == name })]
}

// failing leaves a workload with one pod, which has this status.
func (c *company) failing(t *testing.T, name, status string) *company {
	o := c.object(name)
	o.Ready, o.Pods.Ready = false, 0
	source := parse[corev1.Pod](t, fmt.Sprintf(`{metadata: {namespace: %s, name: pod, labels: {pod-template-hash: 5f},
	  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %s-5f, uid: "", controller: true}]},
	  status: %s}`, o.Namespace, name, status))
	pod, _ := placement.NewPod(&source)
	c.running = placement.NewCluster(placement.Objects{Pods: []*placement.Pod{pod}})
	return c
}

// answers returns what an administrator and a team are told, from what the controller's evaluation has written.
func (c *company) answers(controller *evaluate.Evaluation, namespace string) (admin, team *answer.Answer) {
	all, now := answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{}}, controller.Time
	for _, known := range c.inputs.Namespaces {
		all.Summaries[known.Name], _ = controller.Summarizer().Of(known.Name)
	}
	admin = answer.New(evaluate.EvaluateOnce(controller.Config, c.objects, now), all, now, nil).Of(namespace)

	own := answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{namespace: all.Summaries[namespace]}}
	in := decide.InputsOf(all.Summaries[namespace])
	for _, schedule := range c.inputs.Schedules {
		if schedule.Namespace == namespace {
			in.Schedules = append(in.Schedules, schedule)
		}
	}
	objects := slices.DeleteFunc(slices.Clone(c.objects), func(o *sleeprule.Object) bool { return o.Namespace != namespace })
	return admin, answer.New(evaluate.EvaluateOnce(decide.NewConfig(in), objects, now), own, now, nil).Of(namespace)
}

func TestATeamAndAnAdministratorGetOneAnswer(t *testing.T) {
	morning, night := wednesday(7).Add(time.Minute), wednesday(22)
	withPools := `schedule both {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-a]}, nodePools: [{name: dev}]}`
	starting := evaluate.Pool{Status: v1alpha1.NodePoolStatus{Name: "dev", Provider: v1alpha1.ProviderGKE, Phase: v1alpha1.PhaseWaking}}
	stockOut := starting
	stockOut.Problem = &v1alpha1.Problem{Object: "NodePool/gke/dev", Reason: "PoolWakeFailed", Message: "stock-out"}
	of := func(lines ...string) *company { return new(company).add(t, lines...) }
	change := func(c *company, edit func(*sleeprule.Object)) *company {
		edit(c.object("web"))
		return c
	}
	unready := func(trouble string) *company {
		return change(of(nights, "up dev-a/web"), func(o *sleeprule.Object) { o.Ready, o.Pods.Ready, o.Pods.Trouble = false, 0, trouble })
	}
	for name, test := range map[string]struct {
		company *company
		at      time.Time
		pools   []evaluate.Pool
		// headline, and the first cause's reason and root.
		headline, reason, root string
		// team is in what the team is told, and admin only in what an administrator is.
		team, admin string
	}{
		"awake":    {company: of(nights, "up dev-a/web"), at: morning, headline: "Awake"},
		"asleep":   {company: of(nights, "down dev-a/web"), at: night, headline: "Asleep"},
		"starting": {company: unready(""), at: morning, headline: "Waking, 0 of 1 workload ready", reason: cause.NotReady},
		"broken since noon, for no known cause": {
			company: unready(""), at: wednesday(15), headline: "Not ready, 0 of 1 workload ready", reason: cause.NotReady,
		},
		"no node": {
			company: of(nights, "up dev-a/web").failing(t, "web", noNode), at: morning,
			headline: "Not ready, 0 of 1 workload ready", reason: cause.NoNodeFits, team: "0/3 nodes are available",
		},
		"a quota": {
			company: unready(`pods "web-1" is forbidden: exceeded quota: small`), at: morning,
			headline: "Not ready, 0 of 1 workload ready", reason: cause.QuotaExceeded, team: "exceeded quota: small",
		},
		"a need without its image": {
			company: of(nights, needsAt, "down dev-a/web", "up shared/db").failing(t, "db", noImage), at: morning,
			headline: "Not ready, 0 of 1 workload ready", reason: cause.NeedNotReady, root: cause.ImageNotPulled, admin: "vault/db",
		},
		"a need without a node": {
			company: of(nights, needsAt, "down dev-a/web", "up shared/db").failing(t, "db", noNode), at: morning,
			headline: "Not ready, 0 of 1 workload ready", reason: cause.NeedNotReady, root: cause.NoNodeFits, team: "0/3 nodes", admin: "shared",
		},
		"a need that is starting": {
			company: of(nights, needsAt, "down dev-a/web", "up shared/db").failing(t, "db", "{}"), at: morning,
			headline: "Waking, 0 of 1 workload ready", reason: cause.NeedNotReady, admin: "shared",
		},
		"a pool that is starting": {
			company: of(withPools, "down dev-a/web"), at: morning, pools: []evaluate.Pool{starting},
			headline: "Waking, 0 of 1 workload ready", reason: cause.PoolStarting,
		},
		"a pool that fails": {
			company: of(withPools, "up dev-a/web").failing(t, "web", noNode), at: morning, pools: []evaluate.Pool{stockOut},
			headline: "Not ready, 0 of 1 workload ready", reason: "PoolWakeFailed", team: "stock-out",
		},
		"a wake that has just become due": {
			company: of(nights, "down dev-a/web"), at: wednesday(7).Add(5 * time.Second), headline: "Waking, 0 of 1 workload ready",
		},
		"a wake that nobody makes": {
			company: of(nights, "down dev-a/web"), at: morning, headline: "Not ready, 0 of 1 workload ready", reason: cause.ControllerSilent,
		},
		"a sleep that nobody makes": {company: of(nights, "up dev-a/web"), at: night, headline: "Awake", reason: cause.ControllerSilent},
		"one that is excluded": {
			company: change(of(nights, "down dev-a/api", "up dev-a/web"), func(o *sleeprule.Object) { o.Excluded = true }), at: night,
			headline: "Asleep, 1 of 2 workloads asleep, 1 left running", team: "turndown.kubecost.com/exclude",
		},
		"local hours": {company: of(nights, "local dev-a/h {"+lateHours+"}", "up dev-a/web"), at: night, headline: "Awake"},
		"requireAwake": {
			company: of(nights, `policy p {requireAwake: [{from: "21:00", until: "23:00"}]}`, "up dev-a/web"), at: night, headline: "Awake",
		},
		"a dry run": {
			company: of(`schedule try {dryRun: true, windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-a]}}`, "up dev-a/web"),
			at:      night, headline: "Awake", team: `"wouldSleep":1`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			admin, team := test.company.answers(test.company.at(test.at, test.pools...), "dev-a")
			for _, a := range []*answer.Answer{admin, admin.For(cause.Team("dev-a")), team} {
				var first cause.Cause
				if len(a.Causes) > 0 {
					first = a.Causes[0]
				}
				g.Expect([]string{a.Headline(), first.Reason, first.Root}).To(gomega.Equal([]string{test.headline, test.reason, test.root}))
				g.Expect(a.Advice == "").To(gomega.Equal(a.State == answer.Awake && !a.Troubled()))
				encoded, err := json.Marshal(a)
				g.Expect(string(encoded), err).To(gomega.ContainSubstring(test.team))
				if test.admin != "" {
					g.Expect(gomega.ContainSubstring(test.admin).Match(string(encoded))).To(gomega.Equal(a == admin), "%s", encoded)
				}
			}
		})
	}
}

func TestWhatOnlyTheControllerKeepsAwakeIsNotFallingAsleep(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, nights, "up dev-a/web")
	summary := &v1alpha1.TurndownSummary{
		Problems: []v1alpha1.Problem{{Object: "Deployment/dev-a/web", Reason: "DeletesVolumes", Warning: true}},
	}
	facts := answer.Facts{Summaries: map[string]*v1alpha1.TurndownSummary{"dev-a": summary}}
	stays := func(reason string) gomega.OmegaMatcher {
		return gomega.And(gomega.HaveField("State", answer.Awake), gomega.HaveField("NextWake", time.Time{}),
			gomega.HaveField("Causes", gomega.HaveExactElements(gomega.HaveField("Reason", reason))))
	}
	g.Expect(answer.New(c.at(wednesday(22)), facts, wednesday(22), nil).Of("dev-a")).To(stays("DeletesVolumes"))
	c.inputs.Blocked = "a CRD is old"
	admin, team := c.answers(c.at(wednesday(22)), "dev-a")
	g.Expect([]*answer.Answer{admin, team}).To(gomega.HaveEach(stays(cause.SleepBlocked)))
}

func TestADeployAtNightSleepsWhenItsGracePeriodEnds(t *testing.T) {
	c := new(company).add(t, `schedule s {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-a], gracePeriod: 15m}}`,
		"up dev-a/web")
	c.object("web").Created = wednesday(22)
	admin, team := c.answers(c.at(wednesday(22).Add(time.Minute)), "dev-a")
	gomega.NewWithT(t).Expect([]*answer.Answer{admin, team}).To(gomega.HaveEach(gomega.And(
		gomega.HaveField("State", answer.Awake), gomega.HaveField("NextWake", wednesday(31)),
		gomega.HaveField("NextSleep", wednesday(22).Add(15*time.Minute)),
	)))
}

func TestALoopOfFailuresChangesNoSummaryAndNoReport(t *testing.T) {
	container := func(state string, code int) string {
		return fmt.Sprintf(`{containerStatuses: [{name: app, restartCount: 2, state: %s,
		  lastState: {terminated: {exitCode: %d, startedAt: "2027-01-06T11:59:50Z", finishedAt: "2027-01-06T11:59:51Z"}}}]}`, state, code)
	}
	const runs = `{running: {startedAt: "2027-01-06T12:00:00Z"}}`
	for name, statuses := range map[string][]string{
		"crashes": {
			container(`{waiting: {reason: CrashLoopBackOff, message: back-off 10s}}`, 1), container(runs, 1),
			container(`{terminated: {exitCode: 2}}`, 1), container(`{waiting: {reason: CrashLoopBackOff, message: back-off 20s}}`, 2),
		},
		"pulls": {noImage, container(`{waiting: {reason: ImagePullBackOff, message: Back-off pulling image}}`, 0), noImage},
	} {
		g, c := gomega.NewWithT(t), new(company).add(t, nights, needsAt, "up dev-a/web", "up shared/db")
		var last *evaluate.Evaluation
		var told []any
		step := func(status string, now time.Time) []any {
			c.failing(t, "db", status)
			o := *c.object("db")
			if status == container(runs, 1) { // it has no probe
				o.Ready, o.Pods.Ready = true, 1
			}
			workloads := []evaluate.Workload{{Object: c.object("web")}, {Object: &o}}
			last = evaluate.Evaluate(evaluate.Inputs{Config: c.at(now).Config, Workloads: workloads, Cluster: c.running, Previous: last}, now)
			own, _ := last.Summarizer().Of("shared")
			needy, _ := last.Summarizer().Of("dev-a")
			return []any{own.Causes, needy.Causes, last.Down()}
		}
		for i, status := range statuses {
			if now := step(status, wednesday(12).Add(time.Duration(i)*time.Second)); i == 0 {
				told = now
			} else {
				g.Expect(now).To(gomega.Equal(told), "%s, step %d", name, i)
			}
		}
		g.Expect(told).To(gomega.HaveEach(gomega.HaveLen(1)), name)
		g.Expect(step(container(runs, 1), wednesday(12).Add(time.Minute))).To(gomega.HaveEach(gomega.BeEmpty()), "it has recovered")
	}
}

func TestAFollowerBlamesTheControllerOnlyOnceNothingHasMovedForAWhile(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, nights, "down dev-a/web", "down dev-b/api")
	noon := wednesday(12)
	answers := answer.New(c.at(noon), answer.Facts{}, noon, &answer.Answers{})
	g.Expect(answers.Notices()).To(gomega.BeEmpty())
	g.Expect(answers.Next).To(gomega.Equal(noon.Add(answer.ControllerTimeout)))

	c.objects = c.objects[:1]
	answers = answer.New(c.at(answers.Next), answer.Facts{}, answers.Next, answers)
	g.Expect(answers.Notices()).To(gomega.BeEmpty(), "one wake fewer is due")
	answers = answer.New(c.at(answers.Next), answer.Facts{}, answers.Next, answers)
	g.Expect(answers.Notices()).To(gomega.HaveExactElements(gomega.HaveField("Reason", cause.ControllerSilent)))
	g.Expect(answers.Notices()[0].Detail.For(cause.Team("dev-b"))).NotTo(gomega.ContainSubstring("dev-a"))
}
