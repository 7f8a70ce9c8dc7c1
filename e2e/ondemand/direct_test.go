package ondemand

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// direct dials the waker at the address in the slice, as a proxy would.
type direct struct {
	// known has the last address of each port, which a proxy keeps for a moment after the slice has gone.
	known sync.Map
}

func (d *direct) awaitWaker(t *testing.T, s *site) {
	for _, port := range s.service.Spec.Ports {
		d.known.Store(s.hostname()+port.Name, sites.AwaitWakerAddress(t, s.env, s.service, port.Name))
	}
}

func (d *direct) address(_ *testing.T, s *site, port string) string {
	address, _ := d.known.Load(s.hostname() + port)
	return address.(string)
}

func (*direct) start(t *testing.T, s *site) { sites.Publish(t, s.env, s.service, s.host) }

func TestWaker(t *testing.T) {
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t)
	s := &stage{env: env, network: &direct{}, host: harness.HostAddress(t)}
	controller, ports := env.StartController(t, s.startCloud(t)...), sites.Ports(t, s.host, 100)

	first := s.site(t, s.namespace(t), "web")
	s.night(t, first.name(), "{idleAfter: 1h}")
	first.awaitProblem(t, "the component on-demand is not installed")
	env.Turndown(t, "doctor").Want(t, 1, "add the component on-demand")
	env.Install(t, "on-demand")
	first.awaitProblem(t, "no waker is ready")
	harness.Check(t, env.HasReplicas(t, first.deployment, 2))
	waker := sites.StartWaker(t, env, s.host, ports)
	waker.Publish(t)
	first.awaitAsleep(t)

	t.Run("scenes", func(t *testing.T) {
		s.scene(t, "steady use keeps it awake", steadyUseKeepsItAwake)
		s.scene(t, "a body that never comes is not waited for", aMissingBodyIsNotWaitedFor)
		s.scene(t, "a POST arrives once", postArrivesOnce)
		s.scene(t, "a browser gets the page", browserGetsThePage)
		s.scene(t, "under confirm only a click wakes", onlyAClickWakes)
		s.scene(t, "checks wake nothing", checksWakeNothing)
		s.scene(t, "a crowd causes one write", aCrowdCausesOneWrite)
		s.scene(t, "a request does not undo sleep", aRequestDoesNotUndoSleep)
		s.scene(t, "uncovered Services are named", uncoveredServicesAreNamed)
		s.scene(t, "a deleted schedule leaves nothing", aDeletedScheduleLeavesNothing)
		s.scene(t, "ports never cross", portsNeverCross)
		s.scene(t, "an open connection outlives the wake", anOpenConnectionOutlivesTheWake)
		s.scene(t, "a deploy wakes", aDeployWakes)
		s.scene(t, "a request wakes what is needed", aRequestWakesWhatIsNeeded)
		s.scene(t, "a request wakes the database first", aRequestWakesTheDatabaseFirst)
		s.scene(t, "no answer from Prometheus is no idleness", unknownUseKeepsItAwake)
		playProtocols(t, s)
	})
	t.Run("metrics have the wakes", func(t *testing.T) {
		gomega.NewWithT(t).Expect(waker.Metric(t, "turndown_waker_wake_duration_seconds_count")).To(gomega.BeNumerically(">=", len(protocols)))
	})
	t.Run("a connection that speaks late gets the page", func(t *testing.T) { aLateRequestGetsThePage(t, s) })
	t.Run("past a limit comes a 503", func(t *testing.T) { pastALimit(t, s, waker) })

	t.Run("restarts wake nothing, and forget no use", func(t *testing.T) {
		used := s.sleeper(t)
		held := sendMeanwhile(used.request(t, http.MethodGet, "/", ""))
		used.comeUp(t)
		<-held
		controller.Restart(t)
		waker.Kill()
		waker.Start(t)
		waker.AwaitReady(t)
		s.sleeper(t) // the controller is at work again
		harness.Check(t, env.HasReplicas(t, used.deployment, 2))
		harness.Check(t, env.HasReplicas(t, first.deployment, 0))
	})

	waker.Kill()
	waker.Withdraw(t)
	env.AwaitReplicas(t, first.deployment, 2)
	first.awaitProblem(t, "NoWaker: does not sleep for being idle")
	harness.Eventually(t, func() error { return sites.NoSlices(t.Context(), env, "") })
	sites.StartWaker(t, env, s.host, ports, "--hold-timeout=1s").Publish(t)
	first.awaitAsleep(t)
	t.Run("a wake that never ends gives a 503", func(t *testing.T) { aHoldRunsOut(t, s) })
	t.Run("restore leaves no slice", func(t *testing.T) { restoreLeavesNoSlice(t, s, controller) })

	t.Run("deleting the waker's namespace leaves no slice", func(t *testing.T) {
		controller.Start(t)
		web := s.sleeper(t)
		env.Delete(t, harness.Namespace(v1alpha1.WakerNamespace))
		env.AwaitReplicas(t, web.deployment, 2)
		web.awaitNoSlice(t)
	})
}

func aMissingBodyIsNotWaitedFor(t *testing.T, s *stage) {
	conn := dial(t, s.address(t, s.sleeper(t), "http"))
	_, err := io.WriteString(conn, "POST /healthz HTTP/1.1\r\nHost: web\r\nContent-Length: 10\r\n\r\n")
	harness.Check(t, err)
	gomega.NewWithT(t).Expect(io.ReadAll(conn)).To(gomega.HavePrefix("HTTP/1.1 503"))
}

func aHoldRunsOut(t *testing.T, s *stage) {
	web := s.sleeper(t)
	gomega.NewWithT(t).Expect(send(once, web.request(t, http.MethodGet, "/", ""))).To(beToldToRetry())
	s.env.AwaitReplicas(t, web.deployment, 2) // the wake goes on
}

// The chart's uninstall runs this command, with the controller's rights.
func restoreLeavesNoSlice(t *testing.T, s *stage, controller *harness.Controller) {
	web := s.sleeper(t)
	controller.Kill()
	restore := harness.Command{Kubeconfig: s.env.KubeconfigFor(t, s.env.ControllerConfig(t))}
	restore.Run(t, "restore", "--dry-run").Want(t, 0, "EndpointSlice/"+web.name()+"/web-turndown")
	gomega.NewWithT(t).Expect(web.slices(t)).To(gomega.HaveLen(1))
	restore.Run(t, "restore").Want(t, 0)
	harness.Check(t, sites.NoSlices(t.Context(), s.env, ""))
	harness.Check(t, s.env.HasReplicas(t, web.deployment, 2))
}

func pastALimit(t *testing.T, s *stage, waker *sites.Waker) {
	g, web, neighbour := gomega.NewWithT(t), s.sleeper(t), s.sleeper(t)
	g.Expect(send(once, web.request(t, http.MethodGet, "/", "", "Cookie", strings.Repeat("x", 40<<10)))).To(beToldToRetry())

	const mostHeld = 10_000
	held := func() float64 { return waker.Metric(t, "turndown_waker_held_requests") }
	conns := make([]net.Conn, mostHeld)
	for i := range conns {
		conns[i] = dial(t, s.address(t, web, "http"))
		_, err := io.WriteString(conns[i], "GET / HTTP/1.1\r\nHost: web\r\n\r\n")
		harness.Check(t, err)
	}
	g.Eventually(held, harness.Patience, 100*time.Millisecond).Should(gomega.BeEquivalentTo(mostHeld))
	g.Expect(send(once, web.request(t, http.MethodGet, "/", ""))).To(beToldToRetry())
	g.Expect(waker.Metric(t, `turndown_waker_requests_total{outcome="overload"}`)).To(gomega.BeEquivalentTo(2))

	other := sendMeanwhile(neighbour.request(t, http.MethodGet, "/", ""))
	neighbour.comeUp(t)
	g.Expect(<-other).To(beAnswered(http.StatusOK, "web: GET /"))

	// What its client has given up on is never delivered.
	for _, conn := range conns {
		harness.Check(t, conn.Close())
	}
	g.Eventually(held, harness.Patience, 100*time.Millisecond).Should(gomega.BeZero())
	web.comeUp(t)
	web.awaitNoSlice(t)
	g.Expect(web.served.Load()).To(gomega.BeZero())
}

// The client calls the waker whenever the slice has it, as some of a proxy's requests would.
func steadyUseKeepsItAwake(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.site(t, s.namespace(t), "web")
	s.start(t, web)
	s.networkPolicy(t, web.name(), "podSelector: {}, ingress: [{}]") // it shuts nobody out
	s.onlyOnDemand(t, web.name(), "12s")
	harness.Eventually(t, func() error {
		if address, err := sites.WakerAddress(t.Context(), s.env, web.service, "http"); err == nil {
			heard, _ := get(t, once, http.MethodGet, "http://"+address, "")
			g.Expect(heard).To(gomega.Equal("web: GET /"))
		}
		harness.Check(t, s.env.HasReplicas(t, web.deployment, 2))
		return web.renewedTwice(t)
	})
	s.env.AwaitReplicas(t, web.deployment, 0)
}

func aDeployWakes(t *testing.T, s *stage) {
	web := s.sleeper(t)
	s.env.Patch(t, web.deployment, "metadata: {labels: {team: shop}}")
	web.stays(t, 0, 0)
	s.env.Patch(t, web.deployment, "spec: {template: {spec: {containers: [{name: app, image: 'app:2'}]}}}")
	web.comeUp(t)
	s.env.Turndown(t, "status", "-n", web.name()).Want(t, 0, "by a deploy of Deployment web")
}

func aRequestWakesWhatIsNeeded(t *testing.T, s *stage) {
	web, db := s.site(t, s.namespace(t), "web"), harness.Deployment(s.namespace(t), "db", 1)
	s.env.Create(t, db, harness.Schedule(db.Namespace, harness.Open(), db.Namespace), harness.Schedule(web.name(), harness.Closed(), web.name()))
	s.env.Apply(t, fmt.Sprintf(`
apiVersion: kubecost.com/v1alpha1
kind: TurndownLocalSchedule
metadata: {name: hours, namespace: %s}
spec: {windows: [{sleep: %q, wake: %q}], onDemand: {}, needs: [{namespace: %s, timeout: 1s}]}`, web.name(), harness.Open().Sleep, harness.Open().Wake, db.Namespace))
	web.awaitAsleep(t)
	s.env.AwaitReplicas(t, db, 0)
	held := sendMeanwhile(web.request(t, http.MethodGet, "/", ""))
	s.env.AwaitReplicas(t, db, 1)
	web.comeUp(t)
	gomega.NewWithT(t).Expect(<-held).To(beAnswered(http.StatusOK, "web: GET /"))
}

func unknownUseKeepsItAwake(t *testing.T, s *stage) {
	web := s.site(t, s.namespace(t), "web")
	s.night(t, web.name(), "{idleAfter: 1h, activity: {preset: traefik}}")
	web.awaitProblem(t, "needs a policy with prometheusURL")
	policy := &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{PrometheusURL: "http://" + harness.FreeAddress(t)}}
	policy.Name = "prometheus"
	s.env.Create(t, policy)
	web.awaitProblem(t, "UseUnknown: does not fall asleep for being idle, since its use is unknown: there is no answer from Prometheus")
	web.awaitReason(t, "UseUnknown")
	harness.Check(t, s.env.HasReplicas(t, web.deployment, 2))
}
