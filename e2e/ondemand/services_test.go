//go:build services

package ondemand

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func TestServicesThroughProxies(t *testing.T) {
	sites.RouteCluster(t)
	env := harness.Start(t, cluster.Options{Nodes: 1, Audit: true})
	env.Install(t, "on-demand")
	ingress := startTraefik(t, env)
	byIP, byIngress := &stage{env: env, network: startKubeProxy(t, env), hasPods: true}, &stage{env: env, network: ingress, hasPods: true}
	replicas := &wakers{t: t, env: env, running: map[string]*sites.Waker{}}
	replicas.follow(t)
	controller := env.StartController(t)

	t.Run("scenes", func(t *testing.T) {
		byIngress.scene(t, "Prometheus tells of use", func(t *testing.T, s *stage) { prometheusTellsOfUse(t, s, ingress) })
		byIngress.scene(t, "steady use keeps it awake with no Prometheus", func(t *testing.T, s *stage) { steadyUseThroughTraefik(t, s, ingress) })
		for name, s := range map[string]*stage{"kube-proxy": byIP, "Traefik": byIngress} {
			s.scene(t, "a POST arrives once through "+name, postArrivesOnce)
			s.scene(t, "a browser gets the page through "+name, browserGetsThePage)
			s.scene(t, "no request fails across sleeps through "+name, noRequestFails)
		}
		byIP.scene(t, "ports never cross", portsNeverCross)
		byIP.scene(t, "an open connection outlives the wake", anOpenConnectionOutlivesTheWake)
		byIP.scene(t, "a crowd causes one write", aCrowdCausesOneWrite)
		byIP.scene(t, "uncovered Services are named", uncoveredServicesAreNamed)
		byIP.scene(t, "a deleted schedule leaves nothing", aDeletedScheduleLeavesNothing)
		byIngress.scene(t, "checks wake nothing", checksWakeNothing)
		byIngress.scene(t, "a request does not undo sleep", aRequestDoesNotUndoSleep)
		byIngress.scene(t, "the Ingress is left alone", theIngressIsLeftAlone)
		playProtocols(t, byIP)
	})

	t.Run("wakers at new addresses and a new controller take over", func(t *testing.T) {
		web := byIngress.sleeper(t)
		old := slices.Collect(maps.Keys(replicas.running))
		env.Patch(t, harness.Deployment(v1alpha1.WakerNamespace, "turndown-waker", 2), "spec: {template: {metadata: {annotations: {restarted: now}}}}")
		replicas.follow(t, old...)
		controller.Kill()
		controller.Start(t)
		web.awaitAsleep(t)
		held := sendMeanwhile(web.request(t, http.MethodGet, "/", ""))
		web.comeUp(t)
		gomega.NewWithT(t).Expect(<-held).To(beAnswered(http.StatusOK, "web: GET /"))
	})

	t.Run("a request outlasts the leader's death", func(t *testing.T) {
		controller.Kill()
		defer controller.Start(t)
		leader := env.StartController(t, "--leader-elect=true")
		web := byIngress.sleeper(t)
		standby := env.StartController(t, "--leader-elect=true")
		defer standby.Stop()
		leader.Kill()
		gomega.NewWithT(t).Expect(send(once, web.request(t, http.MethodGet, "/", ""))).To(beAnswered(http.StatusOK, "web: GET /"))
	})

	// ingress-nginx may send a request to its Service's targetPort on the waker's address.
	t.Run("with its default ports the waker answers on no common one", func(t *testing.T) {
		const address = "10.1.255.254"
		harness.Command{Kubeconfig: env.Kubeconfig}.Start(t, "waker", "--address="+address).AwaitURL(t, "http://"+address+":19781/readyz")
		for _, port := range []string{"80", "443", "3000", "8000", "8080", "8081", "8443", "9090", "9443"} {
			gomega.NewWithT(t).Expect(net.Dial("tcp", net.JoinHostPort(address, port))).Error().To(gomega.MatchError(syscall.ECONNREFUSED), port)
		}
	})

	t.Run("use buys no more than maxOverride", func(t *testing.T) {
		web := byIP.sleeper(t)
		policy := &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "short"}, Spec: v1alpha1.PolicySpec{MaxOverride: "10s"}}
		env.Create(t, policy)
		gomega.NewWithT(t).Expect(send(once, web.request(t, http.MethodGet, "/", ""))).To(beAnswered(http.StatusOK, "web: GET /"))
		web.awaitAsleep(t)
	})
	t.Run("restore leaves no slice", func(t *testing.T) { restoreLeavesNoSlice(t, byIP, controller) })
}

// The waker's share of a stream calls off a sleep that only a timer asks for. So the stream pauses, and goes on as the pods go.
func noRequestFails(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	s.night(t, web.name(), "{idleAfter: 6s, activity: {preset: none}}")
	web.awaitAsleep(t)
	request, kept := web.request(t, http.MethodGet, "/", ""), &http.Transport{}
	defer kept.CloseIdleConnections()
	streamUntil := func(done func() error) {
		harness.Eventually(t, func() error {
			for _, transport := range []http.RoundTripper{kept, once, once, once} {
				g.Expect(send(transport, request)).To(beAnswered(http.StatusOK, "web: GET /"))
			}
			return done()
		})
	}
	streamUntil(func() error { return web.renewedTwice(t) })
	s.env.AwaitReplicas(t, web.deployment, 0)
	streamUntil(func() error {
		return cmp.Or(s.env.HasReplicas(t, web.deployment, 2), sites.NoSlices(t.Context(), s.env, web.name()))
	})
}

// Twice the waker rejoins, sees a share of the requests and leaves again. Then the requests stop.
func steadyUseThroughTraefik(t *testing.T, s *stage, ingress traefik) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	ingress.expose(t, web)
	request := web.request(t, http.MethodGet, "/", "")
	harness.Eventually(t, func() error { return expectText(send(once, request), "web: GET /") })
	s.onlyOnDemand(t, web.name(), "15s")
	harness.Eventually(t, func() error {
		for range 6 { // the waker is two endpoints of four
			g.Expect(send(once, request)).To(beAnswered(http.StatusOK, "web: GET /"))
		}
		return web.renewedTwice(t)
	})
	s.env.Get(t, web.deployment)
	g.Expect(web.deployment.Generation).To(gomega.BeEquivalentTo(1), "it has never slept")
	s.env.AwaitReplicas(t, web.deployment, 0)
}

func theIngressIsLeftAlone(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	g.Expect(send(once, web.request(t, http.MethodGet, "/", ""))).To(beAnswered(http.StatusOK, "web: GET /"))
	web.awaitNoSlice(t)
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: web.name(), Name: "web"}}
	s.env.Get(t, ingress)
	g.Expect(ingress.ManagedFields).To(gomega.HaveEach(gomega.HaveField("Manager", harness.FieldManager)))
	g.Expect(s.env.ControllerWrites(t, time.Time{})).NotTo(gomega.ContainElement(gomega.HaveField("Resource", gomega.BeElementOf("services", "ingresses"))))
}

func startPrometheus(t *testing.T, env *harness.Env, target string) (server *harness.Server, url string) {
	dir, address := t.TempDir(), harness.FreeAddress(t)
	config := fmt.Sprintf("{global: {scrape_interval: 1s}, scrape_configs: [{job_name: traefik, static_configs: [{targets: [%q]}]}]}", target)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	server, url = harness.Command{Path: harness.Tool(t, tools.Prometheus), Dir: dir}.Start(t, "--web.listen-address="+address), "http://"+address
	server.AwaitURL(t, url+"/-/ready")
	env.Create(t, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "prometheus"}, Spec: v1alpha1.PolicySpec{PrometheusURL: url}})
	return server, url
}

func prometheusTellsOfUse(t *testing.T, s *stage, ingress traefik) {
	const onDemand = "{idleAfter: 12s, activity: {preset: %s}}"
	g := gomega.NewWithT(t)
	prometheus, url := startPrometheus(t, s.env, ingress.metrics)
	series := func(query string) {
		harness.Eventually(t, func() error {
			page, err := harness.Fetch(t.Context(), url+"/api/v1/query?query="+query)
			if err != nil {
				return err
			}
			return expectText(answer{Body: page}, "__name__")
		})
	}
	series("traefik_config_reloads_total")
	busy, visited, quiet := s.site(t, s.namespace(t), "busy"), s.site(t, s.namespace(t), "visited"), s.site(t, s.namespace(t), "quiet")
	for _, one := range []*site{busy, visited} {
		ingress.expose(t, one)
	}
	// Traefik counts no request for which it has no route yet, so each has had just one.
	for _, one := range []*site{busy, visited} {
		harness.Eventually(t, func() error { return expectText(send(once, one.request(t, http.MethodGet, "/", "")), "GET /") })
	}
	series(`traefik_service_requests_total{service=~"` + visited.name() + `.*"}`)
	for _, one := range []*site{busy, visited, quiet} {
		s.night(t, one.name(), fmt.Sprintf(onDemand, "traefik"))
	}
	lease := visited.lease()
	s.env.Await(t, lease, func() error {
		if lease.Spec.RenewTime == nil {
			return fmt.Errorf("a first request has not counted: %v", lease.Annotations)
		}
		return nil
	})

	// Prometheus takes the other presets' queries, and has nothing for them.
	var unwatched []*site
	for _, preset := range []string{"ingress-nginx", "istio", "envoy-gateway", "linkerd"} {
		one := s.site(t, s.namespace(t), "web")
		s.night(t, one.name(), fmt.Sprintf(onDemand, preset))
		unwatched = append(unwatched, one)
	}
	harness.Eventually(t, func() error {
		g.Expect(send(once, busy.request(t, http.MethodGet, "/", ""))).To(beAnswered(http.StatusOK, "busy"))
		harness.Check(t, s.env.HasReplicas(t, busy.deployment, 2))
		return s.env.HasReplicas(t, visited.deployment, 0)
	})
	s.env.AwaitReplicas(t, quiet.deployment, 0)

	for _, one := range unwatched {
		one.awaitProblem(t, "the answer from Prometheus is empty")
		harness.Check(t, s.env.HasReplicas(t, one.deployment, 2))
	}
	prometheus.Kill()
	busy.awaitProblem(t, "there is no answer from Prometheus")
	busy.awaitReason(t, "UseUnknown")
	harness.Check(t, s.env.HasReplicas(t, busy.deployment, 2))
	harness.Check(t, s.env.HasReplicas(t, quiet.deployment, 0))
	prometheus.Start(t)
	s.env.AwaitReplicas(t, busy.deployment, 0)
}
