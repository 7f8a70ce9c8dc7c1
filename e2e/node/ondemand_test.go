//go:build node

package node_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
)

const (
	// idleAfter leaves the witnesses time to look, on a slow node. shortIdle is for a namespace that needs no witness.
	idleAfter, shortIdle = time.Minute, 20 * time.Second
	// fullHandover is the least idleAfter at which kube-proxy gets as long to learn of the waker as it does by default.
	fullHandover = 100 * time.Second
	// lingering is for a server that gets requests while it ends. Kubernetes sends it some until kube-proxy has caught up.
	lingering = "-linger=10s"
	// often is more often than kube-proxy syncs.
	often = 333 * time.Millisecond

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
	// begin waits until the pods of all cases have started, which leaves the node no time for requests.
	begin func()
}

func testOnDemand(t *testing.T, a *admin) {
	cases := map[string]func(street, *testing.T){
		"new connections":               inUse("new-connections", "", street.newConnections),
		"a kept connection, and policy": inUse("kept-policy", admitVisitors, street.keptConnection),
		"a stream":                      inUse("stream", "", street.stream),
		"an egress policy":              street.egressPolicy,
		"a sleep under visits":          street.sleepUnderVisits,
		"no way round a policy":         street.noWayRoundAPolicy,
		"idle among checks":             street.idleAmongChecks,
	}
	if !*core {
		cases["new connections, and policy"] = inUse("new-policy", admitVisitors, street.newConnections)
		cases["a kept connection"] = inUse("kept", "", street.keptConnection)
		cases["a stream, and policy"] = inUse("stream-policy", admitVisitors, street.stream)
		cases["a sleep under checks"] = street.sleepUnderChecks
	}
	visitor, prometheus := a.newCaller(t, "visitors", "visitor"), a.newCaller(t, "monitoring", "prometheus")
	var starting sync.WaitGroup
	tests := map[string]func(*testing.T){}
	for name, test := range cases {
		starting.Add(1)
		started := sync.OnceFunc(starting.Done)
		tests[name] = func(t *testing.T) {
			defer started()
			test(street{a, visitor, prometheus, func() { started(); starting.Wait() }}, t)
		}
	}
	sideBySide(t, tests)
	a.clear(t, "visitors", "monitoring")
}

// open starts a site, and waits until all cases have, and a caller reaches it through its Service.
func (s street) open(t *testing.T, namespace, policy string, from *caller, flags ...string) *appsv1.Deployment {
	web := s.site(t, namespace, flags...)
	s.ApplyIn(t, namespace, policy)
	s.Await(t, web, func() error {
		if web.Status.ReadyReplicas == 0 {
			return errors.New("it has no ready pod")
		}
		return nil
	})
	s.begin()
	harness.Eventually(t, func() error { return from.try(t, visit(namespace)) })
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

func inUse(namespace, policy string, use func(street, *testing.T, string) *traffic) func(street, *testing.T) {
	return func(s street, t *testing.T) {
		defer s.close(t, namespace)
		web := s.open(t, namespace, policy, s.visitor)
		traffic := use(s, t, namespace)
		s.Create(t, onDemand(namespace, idleAfter, nil))
		s.staysAsItIs(t, web, idleAfter*3/2)
		traffic.wantNoneLost(t)
		// So it was the use that kept it awake, and no doubt or fault.
		s.AwaitReplicas(t, web, 0)
	}
}

func (s street) newConnections(t *testing.T, namespace string) *traffic {
	return s.visitor.send(t, time.Second, visit(namespace))
}

func (s street) keptConnection(t *testing.T, namespace string) *traffic {
	r := visit(namespace)
	r.client = s.visitor.oneConnection()
	return s.visitor.send(t, time.Second, r)
}

func (s street) stream(t *testing.T, namespace string) *traffic {
	return s.visitor.stream(t, namespace)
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

// A check does not call a sleep off, so these span the whole handover. The first visit comes while the pod is ending.
func (s street) sleepUnderChecks(t *testing.T) {
	const namespace = "checked"
	defer s.close(t, namespace)
	web := s.open(t, namespace, "", s.visitor, lingering)
	s.awaitHandover(t, namespace)
	checks := s.visitor.send(t, often, request{url: urlOf(namespace, "/healthz")})
	s.AwaitReplicas(t, web, 0)
	visits := s.visitor.send(t, often, visit(namespace))
	s.AwaitReplicas(t, web, 1)
	s.AwaitGone(t, wakerSlice(namespace))
	checks.wantNoneLost(t)
	visits.wantNoneLost(t)
}

// A timer starts a sleep under visitors, of a server that would stop as soon as it is told to. None of them may notice.
func (s street) sleepUnderVisits(t *testing.T) {
	const namespace = "visited"
	defer s.close(t, namespace)
	s.open(t, namespace, "", s.visitor)
	s.awaitHandover(t, namespace)
	visits := s.visitor.send(t, often, visit(namespace))
	s.AwaitGone(t, wakerSlice(namespace))
	visits.wantNoneLost(t)
}

func wakerSlice(namespace string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web-turndown"}}
}

// awaitHandover has a timer start a sleep, and returns as the waker joins the Service.
func (s street) awaitHandover(t *testing.T, namespace string) {
	s.Create(t, onDemand(namespace, fullHandover, timerOnly))
	harness.Pause(t, fullHandover/2) // a new schedule may have a slice for a moment
	s.Await(t, wakerSlice(namespace), func() error { return nil })
}

func (s street) noWayRoundAPolicy(t *testing.T) {
	const namespace = "guarded"
	defer s.close(t, namespace)
	g := gomega.NewWithT(t)
	s.open(t, namespace, admitVisitors, s.visitor)
	s.Create(t, onDemand(namespace, shortIdle, timerOnly))
	s.AwaitPods(t, namespace, 0)
	// So short an idleAfter can let the pod go before kube-proxy has the waker.
	harness.Eventually(t, func() error { return s.visitor.try(t, request{url: urlOf(namespace, "/healthz")}) })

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
	s.Create(t, harness.Namespace(namespace), app(namespace, "worker", "serve", "-call="+urlOf(namespace, "/jobs")))
	web := s.open(t, namespace, "", s.visitor, lingering)
	pod := s.AwaitPods(t, namespace, 2)[0].Status.PodIP // web's, by its name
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
