package savings_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
)

// site is a pool of one node, with a namespace that sleeps and one that stays. All have its name.
type site struct {
	*harness.Env
	t                 *testing.T
	name, tools, node string
	pool              karpenter.NodePool
	schedule          *v1alpha1.TurndownSchedule
	// agent stays awake, and can move to a spare node unless the site is remote.
	agent  *appsv1.Deployment
	remote bool

	reason, object, cure string
	fix                  func()
}

func (s *site) want(reason, object, cure string, fix func()) {
	s.reason, s.object, s.cure, s.fix = reason, object, cure, fix
}

func (s *site) disruption(planted, reason, cure, mended string) {
	s.Patch(s.t, s.pool.Object(), "spec: {disruption: "+planted+"}")
	s.want(reason, "NodePool/"+s.name, cure, func() { s.Patch(s.t, s.pool.Object(), "spec: {disruption: "+mended+"}") })
}

const doNotDisrupt = "karpenter.sh/do-not-disrupt"

// blockers have what is done before the site's pods are made, and once they run.
var blockers = map[string]struct{ before, after func(*site) }{
	"none": {},
	"pod": {before: func(s *site) {
		s.agent.Spec.Template.Annotations = map[string]string{doNotDisrupt: "true"}
		s.want("DoNotDisrupt", "Deployment/"+s.tools+"/agent", "remove the annotation", func() {
			s.Patch(s.t, &s.AwaitPods(s.t, s.tools, 1)[0], "metadata: {annotations: {"+doNotDisrupt+": null}}")
		})
	}},
	"node": {after: func(s *site) {
		s.Patch(s.t, cluster.NewNode(s.node, nil), "metadata: {annotations: {"+doNotDisrupt+": 'true'}}")
		s.want("DoNotDisrupt", "Node/"+s.node, "remove the annotation", func() {
			s.Patch(s.t, cluster.NewNode(s.node, nil), "metadata: {annotations: {"+doNotDisrupt+": null}}")
		})
	}},
	"budget": {after: func(s *site) {
		budget := karpenter.StrictBudget(s.agent)
		s.Create(s.t, budget)
		s.want("DisruptionBudget", "PodDisruptionBudget/"+s.tools+"/agent", "let the budget allow an eviction", func() {
			s.Patch(s.t, budget, "spec: {maxUnavailable: 1}")
		})
	}},
	"never": {after: func(s *site) {
		s.disruption("{consolidateAfter: Never}", "ScaleDownOff", "set its consolidateAfter", "{consolidateAfter: 1s}")
	}},
	"empty": {after: func(s *site) {
		s.disruption("{consolidationPolicy: WhenEmpty}", "OnlyWhenEmpty", "to WhenEmptyOrUnderutilized", "{consolidationPolicy: WhenEmptyOrUnderutilized}")
	}},
	"frozen": {after: func(s *site) {
		s.disruption("{budgets: [{nodes: '0', schedule: '@hourly', duration: 2h}]}", "NodePoolBudget", "let its budgets allow", "{budgets: [{nodes: '1'}]}")
	}},
	"static": {before: func(s *site) {
		s.pool.Replicas = new(int32(1))
		s.want("PoolMinimum", "NodePool/"+s.name, "name the pool in a schedule's nodePools", func() {
			s.Patch(s.t, s.schedule, "spec: {nodePools: [{name: "+s.name+"}]}")
		})
	}},
	"remote": {before: func(s *site) {
		s.remote = true
		s.want("NoOtherPlace", "Deployment/"+s.tools+"/agent", "let it sleep", func() {
			s.Patch(s.t, s.schedule, "spec: {workloads: {namespaces: ["+s.name+", "+s.tools+"]}}")
		})
	}},
	"held": {after: func(s *site) {
		hold := harness.Override(s.name, "demo", v1alpha1.OverrideAwake, harness.In(time.Hour))
		s.Create(s.t, hold)
		s.want("Hold", "TurndownOverride/"+s.name+"/demo", "end the hold", func() { s.Delete(s.t, hold) })
	}},
	"stray": {after: func(s *site) {
		stray := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.tools, Name: "debug"}, Spec: harness.PodTemplate("debug").Spec}
		stray.Spec.NodeName, s.schedule.Spec.NodePools = s.node, []v1alpha1.NodePool{{Name: s.name}}
		s.Create(s.t, stray)
		s.want("NoOwner", "Pod/"+s.tools+"/debug", "delete the pod", func() { s.Delete(s.t, stray) })
	}},
}

func plant(t *testing.T, env *harness.Env) (sites []*site) {
	kinds := map[*site]string{}
	for kind, blocker := range blockers {
		for i := range *copies {
			name := fmt.Sprint(kind, i)
			home := map[string]string{"home": name}
			s := &site{
				Env: env, t: t, name: name, tools: name + "-tools", schedule: harness.Schedule(name, harness.Open(), name),
				pool:  karpenter.NodePool{Name: name, NodeLabels: home, InstanceType: karpenter.Types[1+i].Name, AtOnce: true},
				agent: harness.Deployment(name+"-tools", "agent", 1),
			}
			if s.agent.Spec.Template.Spec.NodeSelector = home; blocker.before != nil {
				blocker.before(s)
			}
			for _, namespace := range []*corev1.Namespace{harness.Namespace(s.name), harness.Namespace(s.tools)} {
				namespace.Labels = map[string]string{"team": kind}
				env.Create(t, namespace)
			}
			env.Create(t, s.pool.Object(), karpenter.Deployment(name, "web", name, 1, 3000))
			sites, kinds[s] = append(sites, s), kind
		}
	}
	karpenter.AwaitPlaced(t, env)
	for _, s := range sites {
		env.Create(t, s.agent)
	}
	for _, s := range sites {
		if s.node = env.AwaitPods(t, s.tools, 1)[0].Spec.NodeName; blockers[kinds[s]].after != nil {
			blockers[kinds[s]].after(s)
		}
		if !s.remote {
			harness.Check(t, env.AddNode(t.Context(), cluster.NewNode(s.name+"-spare", s.pool.NodeLabels)))
		}
	}
	return sites
}

// standing names the sites that still have their node.
func standing(t *testing.T, env *harness.Env, sites []*site) (names []string) {
	nodes := karpenter.Nodes(t, env)
	for _, s := range sites {
		if slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == s.node }) {
			names = append(names, s.name)
		}
	}
	return names
}

func TestEachBlockerIsNamedAndItsFixFreesTheNode(t *testing.T) {
	t.Parallel()
	g, env, repo := NewWithT(t), start(t), harness.NewRepo(t)
	sites := plant(t, env)
	env.StartController(t, "--report-url", repo.URL)
	repo.AwaitReport(t, "default/status.yaml", "measuredFrom:")
	for _, s := range sites {
		env.Create(t, s.schedule)
	}
	blocked := slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.fix == nil })
	await := func(want int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if up := standing(t, env, sites); len(up) > want {
				return fmt.Errorf("these have their nodes: %v", up)
			}
			return nil
		})
	}
	// That the sites with no blocker lose their nodes shows that Karpenter has had its look.
	await(len(blocked))
	for _, s := range blocked {
		var node struct {
			KeptBy []struct{ Reason, Object, Cure string }
		}
		harness.Check(t, json.Unmarshal([]byte(env.Turndown(t, "explain", "node/"+s.node, "-o", "json").Want(t, 0).Stdout), &node))
		g.Expect(node.KeptBy).NotTo(BeEmpty(), s.name)
		g.Expect(node.KeptBy[0]).To(And(HaveField("Reason", s.reason), HaveField("Object", s.object), HaveField("Cure", ContainSubstring(s.cure))), s.name)
	}
	env.Turndown(t, "explain", "node", blocked[0].node).Want(t, 0, "from the policy", blocked[0].cure)
	env.Turndown(t, "explain", "node/nowhere").Want(t, 1, "there is no node nowhere")
	g.Expect(standing(t, env, blocked)).To(HaveLen(10 * *copies))

	for _, s := range blocked {
		s.fix()
	}
	await(0)

	clone := morning(t, env, repo)
	causes := savings(t, clone, "--missed")
	for _, s := range blocked {
		g.Expect(causes.Rows).To(ContainElement(And(HaveField("Name", s.object), HaveField("Reason", s.reason),
			HaveField("Cure", ContainSubstring(s.cure)), HaveField("Missed", BeNumerically(">", 1)))), s.name)
	}
	teams := savings(t, clone, "--missed", "--by", "team")
	g.Expect(teams.Rows).To(ContainElements(HaveField("Name", "pod"), HaveField("Name", "held"), HaveField("Name", "stray")))
	for _, read := range []table{causes, teams} {
		cents := 0.0
		for _, row := range read.Rows {
			cents += math.Round(100 * row.Missed)
		}
		g.Expect(cents).To(Equal(math.Round(100 * read.Totals[0].Missed)))
	}
	harness.Turndown(t, "savings", clone, "--missed", "--by", "team").Want(t, 0, "MISSED", "stray", "Fix: delete the pod")
	harness.Turndown(t, "savings", clone, "--missed", "-o", "csv").Want(t, 0, "cause,nodeHours,missed,currency,reason,message,cure,cluster,team\n")
	harness.Turndown(t, "savings", clone, "--missed", "--by", "schedule").Want(t, 2, "cause, team")
	repo.AwaitReport(t, "default/README.md", "### What kept machines up", "(costs.svg)")
}
