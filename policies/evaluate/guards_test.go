package evaluate_test

import (
	"fmt"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const (
	poolsAlone     = `schedule pools {windows: [{sleep: "20:00", wake: "07:00"}], nodePools: [{name: dev}], databases: [{provider: rds, location: eu-west-1, name: db}]}`
	namesDatabase  = `schedule both {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-a]}, databases: [{provider: rds, location: eu-west-1, name: db}]}`
	ownedByWebHash = `labels: {pod-template-hash: 5f}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5f, uid: "", controller: true}]`
)

var db = v1alpha1.DatabaseRef{Name: "db", Provider: v1alpha1.ProviderRDS, Location: "eu-west-1"}

func podIn(t *testing.T, namespace, metadata, spec string) *placement.Pod {
	source := parse[corev1.Pod](t, fmt.Sprintf("{metadata: {namespace: %s, name: pod, %s}, spec: {nodeName: a, %s}}", namespace, metadata, spec))
	pod, _ := placement.NewPod(&source)
	return pod
}

func TestPoolsAndDatabasesHaveOneRuleForBeingWanted(t *testing.T) {
	for name, test := range map[string]struct {
		lines  []string
		wanted bool
	}{
		"all asleep":       {[]string{nights}, false},
		"a hold":           {[]string{nights, "override dev-a/o {state: Awake}"}, true},
		"local hours":      {[]string{nights, "local dev-a/h {" + lateHours + "}"}, true},
		"requireAwake":     {[]string{nights, `policy p {requireAwake: [{from: "21:00", until: "23:00", namespaces: [dev-a]}]}`}, true},
		"its own day":      {[]string{`schedule late {` + lateHours + `, workloads: {namespaces: [dev-a]}}`}, true},
		"no schedule":      {nil, false},
		"always protected": {[]string{nights, "policy p {protect: {namespaces: [dev-a]}}"}, false},
	} {
		s := new(company).add(t, poolsAlone, "down dev-a/web").add(t, test.lines...).at(wednesday(22))
		gomega.NewWithT(t).Expect([]bool{s.Pool("gke", "dev").Asleep, s.Database(db).Asleep}).To(gomega.HaveEach(!test.wanted), name)
	}
}

func TestWhatKeepsADatabaseUp(t *testing.T) {
	job := func(namespace string) placement.Objects {
		owner := `ownerReferences: [{apiVersion: batch/v1, kind: Job, name: export, uid: "", controller: true}]`
		return placement.Objects{Pods: []*placement.Pod{podIn(t, namespace, owner, "restartPolicy: Never")}}
	}
	for name, test := range map[string]struct {
		running  placement.Objects
		excluded bool
		want     decide.Reason
	}{
		"nothing":                   {want: decide.ReasonWindow},
		"a Job":                     {running: job("dev-a"), want: evaluate.ReasonRunningJob},
		"a Job of another schedule": {running: job("dev-b"), want: decide.ReasonWindow},
		"pods that cannot be seen":  {running: placement.Objects{Unknown: "forbidden"}, want: evaluate.ReasonPodsUnknown},
		"an excluded client":        {excluded: true, want: evaluate.ReasonWorkloadsAwake},
	} {
		c := new(company).add(t, nights, namesDatabase, "down dev-a/web", "down dev-b/web")
		c.running, c.objects[0].Excluded = placement.NewCluster(test.running), test.excluded
		verdict := c.at(wednesday(22)).Database(db)
		gomega.NewWithT(t).Expect([]any{verdict.Reason, verdict.Asleep}).To(gomega.Equal([]any{test.want, test.want == decide.ReasonWindow}), name)
	}
}

func TestWhatSchedulesSayOfAPod(t *testing.T) {
	const excluding = `schedule other {windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [qa], exclude: [{name: web}]}}`
	for name, test := range map[string]struct {
		namespace, state string
		lines            []string
		now, inDryRun    placement.Standing
	}{
		"asleep":          {"dev-a", "down", nil, placement.Standing{Sleeps: true}, placement.Standing{Sleeps: true}},
		"yet to sleep":    {"dev-a", "up", nil, placement.Standing{}, placement.Standing{Sleeps: true}},
		"not selected":    {namespace: "qa", state: "up"},
		"in kube-system":  {namespace: "kube-system", state: "up"},
		"under a policy":  {"qa", "up", []string{"policy p {protect: {namespaces: [qa]}}"}, protectedAs("a policy protects its namespace"), protectedAs("a policy protects its namespace")},
		"in an exclusion": {"qa", "up", []string{excluding}, protectedAs("schedule other excludes it"), protectedAs("schedule other excludes it")},
	} {
		g, pod := gomega.NewWithT(t), podIn(t, test.namespace, ownedByWebHash, "")
		s := new(company).add(t, nights, poolsAlone, test.state+" "+test.namespace+"/web").add(t, test.lines...).at(wednesday(22))
		running := placement.NewCluster(placement.Objects{Pods: []*placement.Pod{pod}})
		g.Expect(s.Guards(running, evaluate.Self{}, "gke", "dev").Standing(pod)).To(gomega.Equal(test.now), name)
		g.Expect(s.GuardsAt(running, evaluate.Self{}, "gke", "dev", s.Time).Standing(pod)).To(gomega.Equal(test.inDryRun), name)
	}
}

func protectedAs(why string) placement.Standing { return placement.Standing{Protected: why} }

func TestNoSleepStartsBeforeThePodsAreListed(t *testing.T) {
	g, c := gomega.NewWithT(t), new(company).add(t, nights, "up dev-a/web", "down dev-b/web", "override dev-b/o {state: Awake}")
	acts := func(plan evaluate.Plan) bool { return plan.Step.Action != sleeprule.None }
	c.objects[1].Name = "held"
	c.running = placement.NewCluster(placement.Objects{Unknown: "not yet", Listing: true})
	g.Expect(those(c.at(wednesday(22)), acts)).To(gomega.Equal("held"))
	c.running = placement.NewCluster(placement.Objects{Unknown: "forbidden"})
	g.Expect(those(c.at(wednesday(22)), acts)).To(gomega.Equal("held web"), "an older role must not stop workloads from sleeping")
}
