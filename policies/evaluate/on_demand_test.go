package evaluate_test

import (
	"testing"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	whenIdle   = `schedule s {onDemand: {}, workloads: {namespaces: [dev-a]}}`
	idleNights = `schedule s {onDemand: {}, windows: [{sleep: "20:00", wake: "07:00"}], workloads: {namespaces: [dev-a]}}`
)

func TestUseAsAReasonToBeAwake(t *testing.T) {
	type list = []string
	ago := func(d time.Duration) decide.Use { return decide.Use{Last: wednesday(22).Add(-d)} }
	for name, test := range map[string]struct {
		objects []string
		use     decide.Use
		hour    int
		want    decide.Reason
		asleep  bool
	}{
		"never used":                       {list{whenIdle, "up dev-a/web"}, decide.Use{}, 12, decide.ReasonIdle, true},
		"used within idleAfter":            {list{whenIdle, "down dev-a/web"}, ago(29 * time.Minute), 22, decide.ReasonInUse, false},
		"and not since":                    {list{whenIdle, "up dev-a/web"}, ago(30 * time.Minute), 22, decide.ReasonIdle, true},
		"idleness counts only in a window": {list{idleNights, "up dev-a/web"}, decide.Use{}, 12, decide.ReasonOutsideWindow, false},
		"use outranks the window":          {list{idleNights, "down dev-a/web"}, ago(time.Minute), 22, decide.ReasonInUse, false},
		"and another schedule's":           {list{whenIdle, nights, "down dev-a/web"}, ago(time.Minute), 22, decide.ReasonInUse, false},
		"but not without onDemand":         {list{nights, "up dev-a/web"}, ago(time.Minute), 22, decide.ReasonWindow, true},
		"nor turndown sleep":               {list{whenIdle, "override dev-a/o {state: Asleep}", "up dev-a/web"}, ago(time.Minute), 22, decide.ReasonNamespaceOverride, true},
		"nor for longer than maxOverride":  {list{whenIdle, "policy p {maxOverride: 5m}", "up dev-a/web"}, ago(6 * time.Minute), 22, decide.ReasonIdle, true},
		"local hours stand in for it":      {list{whenIdle, "local dev-a/h {" + lateHours + "}", "up dev-a/web"}, ago(0), 2, decide.ReasonWindow, true},
		"and it for the cluster's hours":   {list{nights, "local dev-a/h {onDemand: {}}", "up dev-a/web"}, decide.Use{}, 12, decide.ReasonIdle, true},
		"unknown use keeps it awake":       {list{whenIdle, "up dev-a/web"}, decide.Use{Unknown: "?"}, 12, decide.ReasonUseUnknown, false},
		"but does not wake it":             {list{whenIdle, "down dev-a/web"}, decide.Use{Unknown: "?"}, 12, decide.ReasonIdle, true},
		"having no waker does":             {list{whenIdle, "down dev-a/web"}, decide.Use{CannotWake: "?"}, 12, decide.ReasonNoWaker, false},
		"unless only a deploy wakes it": {
			list{`schedule s {onDemand: {wakeOn: [Deploy]}, workloads: {namespaces: [dev-a]}}`, "down dev-a/web"}, decide.Use{CannotWake: "?"}, 12, decide.ReasonIdle, true,
		},
	} {
		c := new(company).add(t, test.objects...)
		c.inputs.Use = map[string]decide.Use{"dev-a": test.use}
		s := c.at(wednesday(test.hour))
		if got := s.Verdict(s.Workloads[0].Object, s.Time); got.Reason != test.want || got.Asleep != test.asleep {
			t.Errorf("%s: asleep is %t by %s (%s), want %t by %s", name, got.Asleep, got.Reason, got.Message, test.asleep, test.want)
		}
	}
}

func TestUseWakesNeedsAndPoolsUntilItRunsOut(t *testing.T) {
	g := gomega.NewWithT(t)
	c := new(company).add(t, nights, `schedule pools {windows: [{sleep: "20:00", wake: "07:00"}], nodePools: [{name: dev}]}`,
		"local dev-a/h {onDemand: {idleAfter: 1h}, "+needsDB+"}", "down dev-a/web", "down shared/db", "down shared/cache")
	c.inputs.Use = map[string]decide.Use{"dev-a": {Last: wednesday(21)}}
	pool := evaluate.Pool{Status: v1alpha1.NodePoolStatus{Name: "dev", Provider: v1alpha1.ProviderGKE, Phase: v1alpha1.PhaseAwake}}
	used, idle := c.at(wednesday(21).Add(59*time.Minute), pool), c.at(wednesday(22), pool)
	g.Expect(those(used, isAwake)).To(gomega.Equal("db web"))
	g.Expect(used.Pool(v1alpha1.ProviderGKE, "dev").Asleep).To(gomega.BeFalse())
	g.Expect(used.Next).To(gomega.Equal(wednesday(22)))
	g.Expect(those(idle, isAwake)).To(gomega.BeEmpty())
	g.Expect(idle.Pool(v1alpha1.ProviderGKE, "dev").Asleep).To(gomega.BeTrue())
}

func TestNothingFallsIdleBeforeItsServicesLeadToAWaker(t *testing.T) {
	first := new(company).add(t, whenIdle, "up dev-a/web", "up dev-a/api", "down dev-a/worker").at(wednesday(12))
	wakers := &evaluate.Wakers{Cleared: sets.New(first.Workloads[0].Ref)}
	s := evaluate.Evaluate(evaluate.Inputs{Config: first.Config, Workloads: first.Workloads, Wakers: wakers}, first.Time)
	gomega.NewWithT(t).Expect(those(s, isAwake)).To(gomega.Equal("api"))
}

func TestALoadBalancerStaysWhileARequestWakes(t *testing.T) {
	for wakeOn, wantAsleep := range map[string]bool{"Request": false, "Deploy": true} {
		s := new(company).add(t, "schedule s {onDemand: {wakeOn: ["+wakeOn+"]}, workloads: {namespaces: [dev-a], kinds: [Service/LoadBalancer]}}", "up dev-a/web").at(wednesday(12))
		got := s.Config.Workload(&target.Object{FullNameOnly: true, Ref: target.Ref{Kind: target.Service, Namespace: "dev-a", Name: "web"}}, s.Time)
		if got.Asleep != wantAsleep || (got.Reason == decide.ReasonNoWayBack) == wantAsleep {
			t.Errorf("with wakeOn %s the verdict is %s: %s", wakeOn, got.Reason, got.Message)
		}
	}
}

func TestAnOverrideWithNoEndLastsAsLongAsAUse(t *testing.T) {
	s := new(company).add(t, whenIdle, "up dev-a/web").at(wednesday(12))
	gomega.NewWithT(t).Expect(s.Config.NextScheduledChange(decide.Scope{Namespace: "dev-a"}, s.Time)).To(gomega.Equal(s.Time.Add(30 * time.Minute)))
}
