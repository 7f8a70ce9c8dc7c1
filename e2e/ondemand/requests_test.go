package ondemand

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

func postArrivesOnce(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	body := strings.Repeat(rand.Text(), 40_000) // far more than the waker reads ahead
	held := sendMeanwhile(web.request(t, http.MethodPost, "/orders?id=a%20b", body))
	web.comeUp(t)
	got := <-held
	g.Expect(got.Status).To(gomega.Equal(http.StatusOK), "%.200s", got.Body)
	g.Expect(got.Body == "web: POST /orders?id=a%20b"+body).To(gomega.BeTrue(), "%d bytes came back: %.200s", len(got.Body), got.Body)
	g.Expect(got.Header.Get("Seen-Host")).To(gomega.Equal(web.hostname()))
	g.Expect(web.served.Load()).To(gomega.BeEquivalentTo(1))

	web.awaitNoSlice(t)
	before := web.service.ResourceVersion
	s.env.Get(t, web.service)
	g.Expect(web.service.ResourceVersion).To(gomega.Equal(before))
	s.env.Turndown(t, "explain", "deploy/web", "-n", web.name()).Want(t, 0, "by a request to Service web", "Idle from")
}

func browserGetsThePage(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	open := web.request(t, http.MethodGet, "/basket?item=7", "", browser...)
	page := send(once, open)
	g.Expect(page).To(gomega.And(beToldToRetry(), beAnswered(http.StatusServiceUnavailable, "Waking up")))
	g.Expect(page.Body).NotTo(gomega.Or(gomega.ContainSubstring(web.name()), gomega.ContainSubstring("basket")))
	web.comeUp(t)
	g.Eventually(func() answer { return send(once, open) }, harness.Patience, 50*time.Millisecond).Should(beAnswered(http.StatusOK, "web: GET /basket?item=7"))
}

// A browser opens connections before it has a request for them.
func aLateRequestGetsThePage(t *testing.T, s *stage) {
	web := s.sleeper(t)
	conn, err := net.Dial("tcp", s.address(t, web, "http"))
	harness.Check(t, err)
	defer func() { _ = conn.Close() }()
	s.env.AwaitReplicas(t, web.deployment, 2) // so its silence has been taken for a client that waits
	harness.Check(t, web.request(t, http.MethodGet, "/", "", browser...).Write(conn))
	harness.Check(t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	page, err := io.ReadAll(conn)
	harness.Check(t, err)
	gomega.NewWithT(t).Expect(string(page)).To(gomega.ContainSubstring("Waking up"))
}

func onlyAClickWakes(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	s.night(t, web.name(), "{idleAfter: 1h, confirm: true}")
	web.awaitAsleep(t)
	g.Expect(send(once, web.request(t, http.MethodGet, "/", "", browser...))).To(beAnswered(http.StatusServiceUnavailable, "Wake it up"))
	g.Expect(send(once, web.request(t, http.MethodGet, "/api", ""))).To(beToldToRetry())
	web.wasNotWoken(t)

	click := send(once, web.request(t, http.MethodPost, "/shop/basket", "turndown-wake=1", "Content-Type", "application/x-www-form-urlencoded"))
	g.Expect(click.Status).To(gomega.Equal(http.StatusSeeOther))
	g.Expect(click.Header.Get("Location")).To(gomega.Equal("./basket"))
	web.comeUp(t)
	g.Expect(web.served.Load()).To(gomega.BeZero())
}

func checksWakeNothing(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	s.night(t, web.name(), `{idleAfter: 1h, ignore: {userAgents: [MyMonitor/*], paths: ["/ping/*"]}}`)
	web.awaitAsleep(t)
	for _, check := range [][]string{
		{"/", "User-Agent", "ELB-HealthChecker/2.0"},
		{"/", "User-Agent", "GoogleHC/1.0"},
		{"/", "User-Agent", "Mozilla/5.0 (compatible; Googlebot/2.1)", "Accept", "text/html"},
		{"/stats", "X-Prometheus-Scrape-Timeout-Seconds", "10"},
		{"/healthz?full=1"},
		{"/", "User-Agent", "mymonitor/3"},
		{"/ping/a/b"},
	} {
		g.Expect(send(once, web.request(t, http.MethodGet, check[0], "", check[1:]...)).Status).To(gomega.Equal(http.StatusOK), "%v", check)
	}
	g.Expect(send(once, web.request(t, http.MethodGet, "/robots.txt", ""))).To(beAnswered(http.StatusOK, "Disallow: /"))
	g.Expect(send(once, web.request(t, http.MethodPost, "/ping/a", "data"))).To(beToldToRetry())
	harness.Check(t, dial(t, s.address(t, web, "http")).Close()) // a load balancer's TCP check
	web.wasNotWoken(t)
}

func aCrowdCausesOneWrite(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	const crowd = 1000
	request, held := web.request(t, http.MethodGet, "/", ""), make([]<-chan answer, crowd)
	for i := range held {
		held[i] = sendMeanwhile(request)
	}
	web.comeUp(t)
	for _, one := range held {
		g.Expect(<-one).To(beAnswered(http.StatusOK, "web: GET /"))
	}
	g.Expect(web.served.Load()).To(gomega.BeEquivalentTo(crowd))
	g.Expect(web.leaseWrites(t)).To(gomega.HaveLen(1))
}

func aRequestDoesNotUndoSleep(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	s.env.Turndown(t, "sleep", "-n", web.name(), "--for", "1h").Want(t, 0)

	web.awaitState(t, "Held")
	harness.Eventually(t, func() error {
		return expectText(send(once, web.request(t, http.MethodGet, "/", "", browser...)), "a visit does not wake it")
	})
	g.Expect(send(once, web.request(t, http.MethodGet, "/api", ""))).To(beToldToRetry())
	web.wasNotWoken(t)

	s.env.Turndown(t, "wake", "--cancel", "-n", web.name()).Want(t, 0)
	open := web.request(t, http.MethodGet, "/", "", browser...)
	harness.Eventually(t, func() error {
		send(once, open)
		return s.env.HasReplicas(t, web.deployment, 2)
	})
}

func uncoveredServicesAreNamed(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	headless := sites.Service(web.name(), "headless", corev1.ServicePort{TargetPort: intstr.FromInt(80)})
	udp := sites.Service(web.name(), "dns", corev1.ServicePort{Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt(53)})
	headless.Spec.ClusterIP, headless.Spec.Selector, udp.Spec.Selector = corev1.ClusterIPNone, web.service.Spec.Selector, web.service.Spec.Selector
	s.env.Create(t, headless, udp)
	s.night(t, web.name(), "{idleAfter: 1h}")
	web.awaitAsleep(t)
	web.awaitProblem(t, "/headless NotCovered: a request to it wakes nothing: it is headless")
	web.awaitProblem(t, "/dns NotCovered: a request to it wakes nothing: its UDP ports")
	g.Expect(web.slices(t)).To(gomega.ConsistOf(gomega.HaveField("Name", "web-turndown")))

	// With the one Service that it covers goes the way back.
	s.env.Delete(t, web.service)
	web.awaitNoSlice(t)
	s.env.AwaitReplicas(t, web.deployment, 2)
	web.awaitProblem(t, "no Service that the waker can stand in for")
}

func aDeletedScheduleLeavesNothing(t *testing.T, s *stage) {
	web := s.sleeper(t)
	s.env.Delete(t, harness.Schedule(web.name(), harness.Open()))
	web.comeUp(t)
	web.awaitNoSlice(t)
	s.env.AwaitGone(t, web.lease())
}
