//go:build node

package node_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
)

const (
	// idleAfter leaves the witnesses time to look, on a slow node. shortIdle is for a namespace that needs no witness.
	idleAfter, shortIdle = time.Minute, 20 * time.Second

	admitVisitors = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: visitors}, spec: {podSelector: {},
  ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: visitors}}}]}]}}`
	onlyToBackend = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: backend}, spec: {podSelector: {},
  policyTypes: [Egress], egress: [
    {to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: backend}}}]},
    {to: [{ipBlock: {cidr: ` + node.HostIP + `/32}}], ports: [{port: 53, protocol: UDP}]}]}}`
)

var timerOnly = &v1alpha1.Activity{Preset: "none"}

// onDemand builds a schedule for the namespace of its name.
func onDemand(namespace string, idle time.Duration, activity *v1alpha1.Activity) *v1alpha1.TurndownSchedule {
	schedule := harness.Schedule(namespace, harness.Open(), namespace)
	schedule.Spec.Windows = nil
	schedule.Spec.OnDemand = &v1alpha1.OnDemand{IdleAfter: idle.String(), Activity: activity}
	return schedule
}

// street is what the on-demand cases share. Each has a namespace and a schedule of its own.
type street struct {
	*admin
	// visitor is admitted by every policy, and prometheus by none.
	visitor, prometheus *caller
}

func testOnDemand(t *testing.T, a *admin) {
	s := street{a, a.newCaller(t, "visitors", "visitor"), a.newCaller(t, "monitoring", "prometheus")}
	tests := map[string]func(*testing.T){
		"an egress policy": s.egressPolicy,
		"SIGTERM":          s.nothingLostAtASleep,
		"no way round":     s.noWayRoundAPolicy,
		"idle":             s.idleAmongChecks,
	}
	for name, use := range map[string]func(*testing.T, string) *traffic{
		"new-connections": func(t *testing.T, namespace string) *traffic { return s.visitor.send(t, time.Second, visit(namespace)) },
		"kept-connection": func(t *testing.T, namespace string) *traffic {
			r := visit(namespace)
			r.client = s.visitor.oneConnection()
			return s.visitor.send(t, time.Second, r)
		},
		"stream": s.visitor.stream,
	} {
		tests[name] = func(t *testing.T) { s.inUse(t, name, "", use) }
		tests[name+"-policy"] = func(t *testing.T) { s.inUse(t, name+"-policy", admitVisitors, use) }
	}
	sideBySide(t, tests)
	a.clear(t, "visitors", "monitoring")
}

// open starts a site, and waits until a caller reaches it through its Service. A failed test shows what turndown says of it.
func (s street) open(t *testing.T, namespace, policy string, from *caller) *appsv1.Deployment {
	web := s.site(t, namespace)
	s.ApplyIn(t, namespace, policy)
	s.AwaitPods(t, namespace, 1)
	harness.Eventually(t, func() error { return from.try(t, visit(namespace)) })
	s.Get(t, web)
	return web
}

// try makes a request that a policy may drop.
func (c *caller) try(t *testing.T, r request) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := c.do(ctx, r)
	return err
}

// close deletes a case's namespace, or says what turndown thinks of it if the case has failed.
func (s street) close(t *testing.T, namespace string) {
	if t.Failed() {
		s.typeIn(t, "turndown explain deployment/web -n "+namespace)
		return
	}
	s.Delete(t, onDemand(namespace, 0, nil))
	s.clear(t, namespace)
}

// staysAsItIs fails if anything scales the Deployment in that time, however briefly.
func (s street) staysAsItIs(t *testing.T, web *appsv1.Deployment, during time.Duration) {
	t.Helper()
	before := web.Generation
	harness.Pause(t, during)
	s.Get(t, web)
	if web.Generation != before {
		t.Errorf("%s was scaled %d times within %s", web.Namespace, web.Generation-before, during)
	}
}

func (s street) inUse(t *testing.T, namespace, policy string, use func(*testing.T, string) *traffic) {
	defer s.close(t, namespace)
	web := s.open(t, namespace, policy, s.visitor)
	traffic := use(t, namespace)
	s.Create(t, onDemand(namespace, idleAfter, nil))
	s.staysAsItIs(t, web, idleAfter*3/2)
	traffic.wantNoneLost(t)
	// So it was the use that kept it awake, and no doubt or fault.
	s.AwaitReplicas(t, web, 0)
}

func (s street) egressPolicy(t *testing.T) {
	defer s.close(t, "backend")
	front := s.newCaller(t, "front", "front")
	s.ApplyIn(t, "front", onlyToBackend)
	s.open(t, "backend", "", front)
	harness.Eventually(t, func() error {
		if front.try(t, request{url: "http://" + s.visitor.ip + ":8080"}) == nil {
			return errors.New("the policy is not enforced")
		}
		return nil
	})

	traffic := front.send(t, time.Second, visit("backend"))
	s.Create(t, onDemand("backend", idleAfter, nil))
	harness.Pause(t, idleAfter*5/4)
	traffic.wantNoneLost(t)
	// It could not reach the waker, so it must find the pods after a silence too.
	harness.Pause(t, idleAfter*5/4)
	gomega.NewWithT(t).Expect(front.do(t.Context(), visit("backend"))).To(gomega.HavePrefix("hello"))
	s.clear(t, "front")
}

// With a timer for a witness, the namespace sleeps under its callers, and its server stops as soon as it is told to.
func (s street) nothingLostAtASleep(t *testing.T) {
	const namespace, every = "stopping", 250 * time.Millisecond
	defer s.close(t, namespace)
	web := s.open(t, namespace, "", s.visitor)
	// A check does not call a sleep off, as a visit may, so these span the whole handover.
	checks := s.visitor.send(t, every, request{url: urlOf(namespace, "/healthz")})
	s.Create(t, onDemand(namespace, shortIdle, timerOnly))
	s.AwaitReplicas(t, web, 0)
	visits := s.visitor.send(t, every, visit(namespace))
	s.AwaitReplicas(t, web, 1)
	checks.wantNoneLost(t)
	s.AwaitPods(t, namespace, 1)
	harness.Pause(t, 2*shortIdle)
	visits.wantNoneLost(t)
}

func (s street) noWayRoundAPolicy(t *testing.T) {
	const namespace = "guarded"
	defer s.close(t, namespace)
	g := gomega.NewWithT(t)
	s.open(t, namespace, admitVisitors, s.visitor)
	s.Create(t, onDemand(namespace, shortIdle, timerOnly))
	s.AwaitPods(t, namespace, 0)

	// The stranger reaches the waker, which has no policy, and must get no further than it would have got by day.
	stranger, answered := visit(namespace), make(chan error, 1)
	stranger.client = s.prometheus.newConnections()
	stranger.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	go func() {
		_, err := s.prometheus.do(t.Context(), stranger)
		answered <- err
	}()
	g.Expect(s.visitor.do(t.Context(), visit(namespace))).To(gomega.Equal("hello "+s.visitor.ip), "the pod sees the visitor itself")
	g.Expect(<-answered).To(gomega.MatchError(gomega.HavePrefix("307")))
	g.Expect(s.prometheus.try(t, visit(namespace))).NotTo(gomega.Succeed())
}

func (s street) idleAmongChecks(t *testing.T) {
	const namespace = "idle"
	defer s.close(t, namespace)
	web := s.open(t, namespace, "", s.visitor)
	pod := s.AwaitPods(t, namespace, 1)[0].Status.PodIP
	s.Create(t, app(namespace, "worker", "serve", "-call="+urlOf(namespace, "/jobs")))
	s.AwaitPods(t, namespace, 2)
	s.prometheus.send(t, 2*time.Second, request{
		url: fmt.Sprintf("http://%s:8080/metrics", pod), userAgent: "Prometheus/3.5.0", client: s.prometheus.oneConnection(),
	})
	monitor := s.visitor.send(t, 2*time.Second, request{
		url: urlOf(namespace, "/"), userAgent: "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
	})

	started := time.Now()
	s.Create(t, onDemand(namespace, idleAfter, nil))
	s.AwaitReplicas(t, web, 0)
	took := time.Since(started).Seconds() / idleAfter.Seconds()
	t.Logf("asleep after %.2f times idleAfter", took)
	if took > 1.2 && !*core {
		t.Errorf("want at most 1.2")
	}
	s.AwaitPods(t, namespace, 0)
	s.staysAsItIs(t, web, idleAfter/3)
	monitor.wantNoneLost(t)
}
