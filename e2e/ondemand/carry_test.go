package ondemand

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// lab has a waker and no controller. The test writes the slices, so it can stop a Service at any point of a sleep or a wake.
type lab struct {
	env   *harness.Env
	waker *sites.Waker
	host  string
	// port is the last of the waker's that has been given out.
	port int32
}

// front is a Service of a lab, in a namespace of its own.
type front struct {
	*lab
	service *corev1.Service
	slice   *discoveryv1.EndpointSlice
	// address is the waker's.
	address string
}

// The scenes run in turn, since they read the waker's metrics.
func TestWhatTheWakerCarries(t *testing.T) {
	l := &lab{env: harness.Start(t, cluster.Options{}), host: harness.HostAddress(t)}
	l.env.Install(t, "on-demand")
	var ports wakerapi.PortRange
	flag := sites.Ports(t, l.host, 100)
	harness.Check(t, ports.Set(strings.TrimPrefix(flag, "--ports=")))
	l.waker, l.port = sites.StartWaker(t, l.env, l.host, flag), ports.First
	for name, play := range map[string]func(*testing.T, *lab){
		"odd requests of HTTP1 arrive unchanged":   func(t *testing.T, l *lab) { oddRequestsArriveUnchanged(t, l, oddHTTP1) },
		"odd requests of HTTP2 arrive unchanged":   func(t *testing.T, l *lab) { oddRequestsArriveUnchanged(t, l, oddHTTP2) },
		"large streams share a connection":         largeStreamsShareAConnection,
		"what was given up is not delivered":       whatWasGivenUpIsNotDelivered,
		"a client that has finished gets answered": aFinishedClientIsAnswered,
		"a second request is not passed on":        aSecondRequestIsNotPassedOn,
		"a pod's reset gives a 503":                aResetGivesA503,
		"what it carries is use":                   whatItCarriesIsUse,
		"guarded pods are never dialled":           guardedPodsAreNeverDialled,
		"pods out of reach lead to a redirect":     podsOutOfReachLeadToARedirect,
		"a pod that listens late is waited for":    aPodThatListensLateIsWaitedFor,
		"probes and silent checks are no use":      probesAreNoUse,
		"a late wake fails its checks":             aLateWakeFailsItsChecks,
	} {
		t.Run(name, func(t *testing.T) { play(t, l) })
	}
}

var (
	asleepConfig   = wakerapi.ServiceConfig{State: wakerapi.Asleep, IdleAfter: time.Hour}
	drainingConfig = wakerapi.ServiceConfig{State: wakerapi.Awake, IdleAfter: time.Hour, Draining: true}
)

// front returns once the waker listens. The Service has no pod yet.
func (l *lab) front(t *testing.T, pod net.Listener, config wakerapi.ServiceConfig) *front {
	l.port++
	namespace := "dev-" + strings.ToLower(rand.Text()[:8])
	f := &front{lab: l, service: sites.Service(namespace, "web", sites.Port("web", pod)), address: fmt.Sprint(l.host, ":", l.port)}
	f.slice = &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "web-turndown", Annotations: map[string]string{wakerapi.OrdersAnnotation: config.Encode()},
			Labels: map[string]string{discoveryv1.LabelServiceName: "web", discoveryv1.LabelManagedBy: wakerapi.ManagedBy},
		},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("web"), Port: new(l.port)}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{l.host}}},
	}
	l.env.Create(t, harness.Namespace(namespace), f.slice)
	harness.Eventually(t, func() error { return wakerapi.Probe(t.Context(), f.address, f.slice.UID, false) })
	return f
}

func (f *front) configure(t *testing.T, config wakerapi.ServiceConfig) {
	f.slice.Annotations[wakerapi.OrdersAnnotation] = config.Encode()
	harness.Check(t, f.env.Client.Update(t.Context(), f.slice))
}

func (f *front) startPod(t *testing.T) { sites.Publish(t, f.env, f.service, f.host) }

// lastUse is zero if there has been none.
func (f *front) lastUse(t *testing.T) time.Time {
	var lease coordinationv1.Lease
	key := client.ObjectKey{Namespace: v1alpha1.WakerNamespace, Name: f.service.Namespace}
	harness.Check(t, client.IgnoreNotFound(f.env.Client.Get(t.Context(), key, &lease)))
	if lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Time
}

func (f *front) request(t *testing.T, method, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+f.address+path, strings.NewReader(body))
	harness.Check(t, err)
	return request
}

func (f *front) awaitBusy(t *testing.T, want bool) {
	t.Helper()
	busy := func() (bool, error) { return wakerapi.Busy(t.Context(), f.address, f.slice.UID) }
	gomega.NewWithT(t).Eventually(busy, harness.Patience, 50*time.Millisecond).Should(gomega.Equal(want))
}

func (l *lab) awaitHeld(t *testing.T, want int) {
	t.Helper()
	held := func() float64 { return l.waker.Metric(t, "turndown_waker_held_requests") }
	gomega.NewWithT(t).Eventually(held, harness.Patience, 50*time.Millisecond).Should(gomega.BeEquivalentTo(want))
}

func tell(t *testing.T, address, bytes string) *net.TCPConn {
	conn := dial(t, address)
	_, err := io.WriteString(conn, bytes)
	harness.Check(t, err)
	return conn.(*net.TCPConn)
}

func post(size int) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: web\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size))
}

// counter is a pod that answers with the size of the body, and counts each request that has begun to arrive.
func (l *lab) counter(t *testing.T) (net.Listener, *atomic.Int32) {
	var served atomic.Int32
	return sites.Serve(t, l.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprintf(w, "got %d", size)
	})), &served
}

func largeStreamsShareAConnection(t *testing.T, l *lab) {
	echo := sites.Serve(t, l.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	f := l.front(t, echo, asleepConfig)
	transport, held := h2c(), map[string]<-chan answer{}
	transport.MaxConnsPerHost = 1
	for range 8 {
		body := strings.Repeat(rand.Text(), 40_000)
		request := f.request(t, http.MethodPost, "/", body)
		held[body] = meanwhile(func() answer { return send(transport, request) })
	}
	l.awaitHeld(t, len(held))
	f.startPod(t)
	for body, one := range held {
		if got := <-one; got.Body != body {
			t.Errorf("%d of %d bytes came back: %.100s", len(got.Body), len(body), got.Body)
		}
	}
	f.awaitBusy(t, true)
	f.configure(t, drainingConfig)
	f.awaitBusy(t, false) // the client has been asked to close its connection
}

func whatWasGivenUpIsNotDelivered(t *testing.T, l *lab) {
	pod, served := l.counter(t)
	g, f := gomega.NewWithT(t), l.front(t, pod, asleepConfig)
	patient := sendMeanwhile(f.request(t, http.MethodPost, "/", strings.Repeat("x", 8000)))
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var impatient []<-chan answer
	// The largest does not fit into the sockets, so the client's end never reaches the waker.
	for _, size := range []int{0, 8000, 100_000, 20 << 20} {
		for _, transport := range []http.RoundTripper{once, h2c()} {
			request := f.request(t, http.MethodPost, "/", strings.Repeat("x", size)).WithContext(ctx)
			impatient = append(impatient, meanwhile(func() answer { return send(transport, request) }))
		}
	}
	finished := tell(t, f.address, post(10))
	harness.Check(t, finished.CloseWrite())
	_, err := finished.Read(make([]byte, 1))
	harness.Check(t, err)
	l.awaitHeld(t, len(impatient)+2)
	harness.Check(t, finished.Close())
	giveUp()
	for _, one := range impatient {
		g.Expect(<-one).To(beAnswered(0, "canceled"))
	}
	l.awaitHeld(t, 5) // it has seen the end of the streams, and of the one request that it has read whole
	f.startPod(t)
	g.Expect(<-patient).To(beAnswered(http.StatusOK, "got 8000"))
	f.configure(t, drainingConfig)
	f.awaitBusy(t, false)
	g.Expect(served.Load()).To(gomega.BeEquivalentTo(1))
}

func aFinishedClientIsAnswered(t *testing.T, l *lab) {
	pod, served := l.counter(t)
	g, f := gomega.NewWithT(t), l.front(t, pod, asleepConfig)
	finish := func(size int) net.Conn {
		conn := tell(t, f.address, post(size))
		harness.Check(t, conn.CloseWrite())
		return conn
	}
	small, large := finish(10), finish(8000)
	l.awaitHeld(t, 2)
	f.startPod(t)
	g.Expect(io.ReadAll(small)).To(gomega.MatchRegexp(`(?s)^HTTP/1.1 200 OK.*got 10$`))
	g.Expect(io.ReadAll(large)).To(gomega.MatchRegexp(`(?s)^HTTP/1.1 200 OK.*got 8000$`))
	g.Expect(io.ReadAll(finish(20))).To(gomega.MatchRegexp(`(?s)^HTTP/1.1 200 OK.*got 20$`))
	g.Expect(served.Load()).To(gomega.BeEquivalentTo(3))
}

// Its client would take it for lost, and send it again.
func aSecondRequestIsNotPassedOn(t *testing.T, l *lab) {
	pod, served := l.counter(t)
	g, f := gomega.NewWithT(t), l.front(t, pod, asleepConfig)
	conn := tell(t, f.address, post(1)+post(2))
	f.startPod(t)
	g.Expect(io.ReadAll(conn)).To(gomega.HaveSuffix("Connection: close\r\n\r\ngot 1"))
	harness.Check(t, conn.Close())
	f.awaitBusy(t, false)
	g.Expect(served.Load()).To(gomega.BeEquivalentTo(1))
}

// A mesh's proxy does so to plain text, under strict mutual TLS.
func aResetGivesA503(t *testing.T, l *lab) {
	f := l.front(t, serveTCP(t, l.host, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.(*net.TCPConn).SetLinger(0)
	}), asleepConfig)
	f.startPod(t)
	for _, transport := range []http.RoundTripper{once, h2c()} {
		for _, size := range []int{0, 100_000} {
			gomega.NewWithT(t).Expect(send(transport, f.request(t, http.MethodPost, "/", strings.Repeat("x", size)))).To(beToldToRetry())
		}
	}
}

func whatItCarriesIsUse(t *testing.T, l *lab) {
	const idleAfter = time.Second
	slow := sites.Serve(t, l.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/download" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	ticker := serveTCP(t, l.host, func(conn net.Conn) {
		for err := error(nil); err == nil; time.Sleep(idleAfter / 10) {
			_, err = io.WriteString(conn, "tick\n")
		}
	})
	echo := serveTCP(t, l.host, func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	sink := serveTCP(t, l.host, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	open := func(pod net.Listener, bytes string, sleepers ...string) *front {
		f := l.front(t, pod, wakerapi.ServiceConfig{State: wakerapi.Starting, IdleAfter: idleAfter, Sleepers: sleepers})
		f.startPod(t)
		harness.Eventually(t, func() error { return wakerapi.Probe(t.Context(), f.address, f.slice.UID, true) })
		if bytes == "HTTP/2" {
			go send(h2c(), f.request(t, http.MethodGet, "/", ""))
		} else {
			tell(t, f.address, bytes)
		}
		return f
	}
	const slowRequest = "GET / HTTP/1.1\r\nHost: web\r\n\r\n"
	never := map[string]*front{
		"a monitor":                   open(slow, "GET /healthz HTTP/1.1\r\nHost: web\r\n\r\n"),
		"a pod that sleeps with it":   open(slow, "GET / HTTP/1.1\r\nHost: web\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n", l.host),
		"its session":                 open(ticker, "\x00", l.host),
		"a check that is greeted":     open(ticker, ""),
		"a check with a PROXY header": open(sink, "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"),
	}
	quiet := open(echo, "\x00")
	lasting := map[string]*front{
		"a slow request": open(slow, slowRequest), "one of HTTP/2": open(slow, "HTTP/2"),
		"a download": open(slow, strings.Replace(slowRequest, "/", "/download", 1)),
		"a session":  open(ticker, "\x00"), "a slow query": open(sink, "\x00"),
	}
	g, later := gomega.NewWithT(t), time.Now().Add(3*idleAfter)
	for name, f := range lasting {
		g.Eventually(f.lastUse, harness.Patience, 100*time.Millisecond).WithArguments(t).Should(gomega.BeTemporally(">", later), name)
	}
	for name, f := range never {
		g.Expect(f.lastUse(t)).To(gomega.BeZero(), name)
	}
	g.Expect(quiet.lastUse(t)).To(gomega.And(gomega.Not(gomega.BeZero()), gomega.BeTemporally("<", later)))
}

// The pod would take the waker's connection, as under a policy that admits the waker and not its caller.
func guardedPodsAreNeverDialled(t *testing.T, l *lab) {
	var dialled atomic.Int32
	guarded := func(config wakerapi.ServiceConfig) wakerapi.ServiceConfig {
		config.Redirect = []string{"web"}
		return config
	}
	g, f := gomega.NewWithT(t), l.front(t, serveTCP(t, l.host, func(net.Conn) { dialled.Add(1) }), guarded(asleepConfig))
	f.startPod(t)
	order := f.request(t, http.MethodPost, "/shop/orders?id=1", strings.Repeat("x", 100_000))
	held := []<-chan answer{sendMeanwhile(order), meanwhile(func() answer {
		return send(h2c(), f.request(t, http.MethodPost, "/shop/orders?id=1", "x"))
	})}
	session := tell(t, f.address, "\x00")

	// The first connection of the gRPC client leads to the waker, and any other to a pod, as a Service's would.
	pod, server := sites.Listen(t, l.host), grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(pod) }()
	defer server.Stop()
	var connections atomic.Int32
	viaService := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		if connections.Add(1) == 1 {
			return new(net.Dialer).DialContext(ctx, "tcp", f.address)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", pod.Addr().String())
	})
	conn, err := grpc.NewClient("passthrough:///web", grpc.WithTransportCredentials(insecure.NewCredentials()), viaService)
	harness.Check(t, err)
	defer func() { _ = conn.Close() }()
	call := meanwhile(func() error {
		_, err := healthpb.NewHealthClient(conn).List(t.Context(), &healthpb.HealthListRequest{})
		return err
	})

	l.awaitHeld(t, 4)
	g.Expect(send(once, f.request(t, http.MethodGet, "/healthz", "")).Status).To(gomega.Equal(http.StatusOK))
	g.Expect(wakerapi.Probe(t.Context(), f.address, f.slice.UID, true)).To(gomega.MatchError(wakerapi.ErrUnreached))
	f.configure(t, guarded(drainingConfig))
	for _, one := range held {
		got := <-one
		g.Expect(got.Status).To(gomega.Equal(http.StatusTemporaryRedirect), got.Body)
		g.Expect(got.Header.Get("Location")).To(gomega.Equal("./orders?id=1"))
	}
	g.Eventually(call, harness.Patience).Should(gomega.Receive(gomega.Succeed()))
	g.Expect(io.ReadAll(session)).To(gomega.BeEmpty())
	g.Expect(dialled.Load()).To(gomega.BeZero())
}

func podsOutOfReachLeadToARedirect(t *testing.T, l *lab) {
	harness.RequireOwnNetwork(t)
	const noRoute = "198.51.100.1"
	f := l.front(t, sites.Listen(t, l.host), drainingConfig)
	held := sendMeanwhile(f.request(t, http.MethodGet, "/", ""))
	l.awaitHeld(t, 1)
	sites.Publish(t, l.env, f.service, noRoute)
	gomega.NewWithT(t).Expect(<-held).To(beAnswered(http.StatusTemporaryRedirect, ""))
}

// A pod with no readiness probe is ready as soon as its container runs. A redirect would lead its client to the closed port.
func aPodThatListensLateIsWaitedFor(t *testing.T, l *lab) {
	g, closed := gomega.NewWithT(t), sites.Listen(t, l.host)
	f := l.front(t, closed, drainingConfig)
	harness.Check(t, closed.Close())
	held := sendMeanwhile(f.request(t, http.MethodPost, "/", "order"))
	l.awaitHeld(t, 1)
	f.startPod(t)
	g.Consistently(held, 7*time.Second).ShouldNot(gomega.Receive())

	pod, err := net.Listen("tcp4", closed.Addr().String())
	harness.Check(t, err)
	server := sites.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	go func() { _ = server.Serve(pod) }()
	defer func() { _ = server.Close() }()
	g.Expect(<-held).To(beAnswered(http.StatusOK, "order"))
}

func probesAreNoUse(t *testing.T, l *lab) {
	pod, _ := l.counter(t)
	g, f := gomega.NewWithT(t), l.front(t, pod, asleepConfig)
	// The controller probes a waker before it lists it.
	f.slice.Endpoints = nil
	f.configure(t, asleepConfig)
	config := asleepConfig
	config.Ignore.SilentConnections = true
	azure := l.front(t, pod, config) // whose slice the waker has seen after that change
	probe, check := dial(t, f.address), dial(t, azure.address)
	g.Expect(io.ReadAll(check)).To(gomega.BeEmpty())
	harness.Pause(t, 400*time.Millisecond)
	fmt.Fprintf(probe, "%s%s false\n", wakerapi.ProbePrefix, f.slice.UID)
	g.Expect(bufio.NewReader(probe).ReadString('\n')).To(gomega.Equal(wakerapi.Listening))
	balancer := azure.request(t, http.MethodGet, "/", "")
	balancer.Header.Set("User-Agent", "Load Balancer Agent")
	g.Expect(send(once, balancer).Status).To(gomega.Equal(http.StatusOK))

	mysql := l.front(t, pod, asleepConfig)
	dial(t, mysql.address)
	g.Eventually(mysql.lastUse, harness.Patience, 100*time.Millisecond).WithArguments(t).ShouldNot(gomega.BeZero())
	g.Expect([]time.Time{f.lastUse(t), azure.lastUse(t)}).To(gomega.HaveEach(gomega.BeZero()))
}

func aLateWakeFailsItsChecks(t *testing.T, l *lab) {
	pod, _ := l.counter(t)
	g, f := gomega.NewWithT(t), l.front(t, pod, wakerapi.ServiceConfig{State: wakerapi.Starting, IdleAfter: time.Hour, Late: true})
	monitor := f.request(t, http.MethodGet, "/", "")
	monitor.Header.Set("User-Agent", "Uptime-Kuma/1.23")
	g.Expect(send(once, monitor)).To(beToldToRetry())
	g.Expect(send(once, f.request(t, http.MethodGet, "/healthz", ""))).To(beToldToRetry())
	g.Expect(send(h2c(), f.request(t, http.MethodPost, "/grpc.health.v1.Health/Check", ""))).To(beToldToRetry())
	g.Expect(f.lastUse(t)).To(gomega.BeZero())
}
