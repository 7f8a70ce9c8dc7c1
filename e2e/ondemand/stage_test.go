// Package ondemand tests sleep when idle and the wake on a request. make test dials the
// waker directly. make test-services plays the same scenes through Traefik and kube-proxy.
package ondemand

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// network is the way from a client to a Service.
type network interface {
	// awaitWaker returns once a site's ports lead only to the waker.
	awaitWaker(*testing.T, *site)
	address(t *testing.T, s *site, port string) string
	// start returns once the pods of a site that has been scaled up are ready.
	start(*testing.T, *site)
}

type stage struct {
	env *harness.Env
	network
	// host is where the sites' servers listen.
	host  string
	cloud *fakecloud.Cloud
	// hasPods is true if the cluster starts pods and publishes their endpoints by itself.
	hasPods bool
}

// site is a Deployment with a Service. Its port http answers with its name, the request's line and its body.
type site struct {
	*stage
	deployment *appsv1.Deployment
	service    *corev1.Service
	// served counts the requests that have reached it.
	served atomic.Int32
}

func (s *stage) namespace(t *testing.T) string {
	name := "dev-" + strings.ToLower(rand.Text()[:8])
	s.env.Create(t, harness.Namespace(name))
	return name
}

func (s *stage) site(t *testing.T, namespace, name string, more ...corev1.ServicePort) *site {
	one := &site{stage: s, deployment: harness.Deployment(namespace, name, 2)}
	web := sites.Serve(t, s.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		one.served.Add(1)
		w.Header().Set("Seen-Protocol", r.Proto)
		w.Header().Set("Seen-Host", r.Host)
		fmt.Fprintf(w, "%s: %s %s%s", name, r.Method, r.RequestURI, body)
	}))
	one.service = sites.Service(namespace, name, append([]corev1.ServicePort{sites.Port("http", web)}, more...)...)
	s.env.Create(t, one.deployment, one.service)
	return one
}

// night gives a namespace an open window, in which it sleeps at once unless there is use.
func (s *stage) night(t *testing.T, namespace, onDemand string) *v1alpha1.TurndownSchedule {
	schedule := harness.Schedule(namespace, harness.Open(), namespace)
	harness.Check(t, yaml.UnmarshalStrict([]byte(onDemand), &schedule.Spec.OnDemand))
	// Where pods run, a witness would first have to watch them for twenty minutes.
	if own := schedule.Spec.OnDemand; s.hasPods && own.IdleAfter == "1h" && own.Activity == nil {
		own.Activity = &v1alpha1.Activity{Preset: v1alpha1.PresetNone}
	}
	s.env.Create(t, schedule)
	return schedule
}

// onlyOnDemand gives a namespace a schedule with no window, which itself counts as use.
func (s *stage) onlyOnDemand(t *testing.T, namespace, idleAfter string) {
	schedule := harness.Schedule(namespace, harness.Open(), namespace)
	schedule.Spec.Windows, schedule.Spec.OnDemand = nil, &v1alpha1.OnDemand{IdleAfter: idleAfter}
	s.env.Create(t, schedule)
}

// sleeper is a site in a namespace of its own that sleeps, and that a request wakes for longer than any test.
func (s *stage) sleeper(t *testing.T, more ...corev1.ServicePort) *site {
	one := s.site(t, s.namespace(t), "web", more...)
	s.night(t, one.name(), "{idleAfter: 1h}")
	one.awaitAsleep(t)
	return one
}

// name is that of its namespace, and of its schedule.
func (s *site) name() string { return s.service.Namespace }

func (s *site) awaitAsleep(t *testing.T) {
	t.Helper()
	s.env.AwaitReplicas(t, s.deployment, 0)
	s.awaitWaker(t, s)
}

// comeUp waits for the scale-up, and then lets the pods start.
func (s *site) comeUp(t *testing.T) {
	t.Helper()
	s.env.AwaitReplicas(t, s.deployment, 2)
	s.start(t, s)
}

func (s *site) stays(t *testing.T, replicas int32, during time.Duration) {
	t.Helper()
	s.env.Consistently(t, during, func() error { return s.env.HasReplicas(t, s.deployment, replicas) })
}

// wasNotWoken first lets the waker wake a neighbour, by when it would have recorded any earlier use of this site.
func (s *site) wasNotWoken(t *testing.T) {
	t.Helper()
	neighbour := s.sleeper(t)
	send(once, neighbour.request(t, http.MethodGet, "/", "", browser...))
	s.env.AwaitReplicas(t, neighbour.deployment, 2)
	harness.Check(t, s.env.HasReplicas(t, s.deployment, 0))
	gomega.NewWithT(t).Expect(s.leaseWrites(t)).To(gomega.BeEmpty())
}

func (s *site) awaitNoSlice(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func() error { return sites.NoSlices(t.Context(), s.env, s.name()) })
}

// awaitProblem waits for a line of the schedule's status, as "OBJECT REASON: MESSAGE", that has the text.
func (s *site) awaitProblem(t *testing.T, text string) {
	t.Helper()
	schedule := harness.Schedule(s.name(), harness.Open())
	s.env.Await(t, schedule, func() error {
		for _, problem := range schedule.Status.Problems {
			if strings.Contains(problem.Object+" "+problem.Reason+": "+problem.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("no %q among the problems %v", text, schedule.Status.Problems)
	})
}

// leaseWrites returns the wakers' writes of the site's Lease that went through.
func (s *site) leaseWrites(t *testing.T) []cluster.Request {
	requests, err := s.env.Requests(time.Time{})
	harness.Check(t, err)
	return slices.DeleteFunc(requests, func(r cluster.Request) bool {
		return r.User != sites.WakerUser || !r.IsWrite() || r.Name != s.name() || r.Code >= 300
	})
}

func (s *site) renewedTwice(t *testing.T) error {
	if writes := len(s.leaseWrites(t)); writes < 2 {
		return fmt.Errorf("the waker has renewed the Lease %d times", writes)
	}
	return nil
}

// request takes headers as pairs of a name and a value.
func (s *site) request(t *testing.T, method, path, body string, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.address(t, s, "http")+path, strings.NewReader(body))
	harness.Check(t, err)
	request.Host = s.hostname()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

func (s *site) hostname() string { return s.service.Name + "." + s.name() + ".test" }

// answer has the status 0, and the error as its body, if there was none.
type answer struct {
	Status int
	Body   string
	Header http.Header
}

// once is a client that opens a connection for each request.
var once = &http.Transport{DisableKeepAlives: true}

func send(transport http.RoundTripper, request *http.Request) answer {
	ctx, cancel := context.WithTimeout(request.Context(), harness.Patience)
	defer cancel()
	response, err := transport.RoundTrip(request.Clone(ctx))
	if err != nil {
		return answer{Body: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{Body: err.Error()}
	}
	return answer{response.StatusCode, string(body), response.Header}
}

// meanwhile runs something that will be held.
func meanwhile[T any](held func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- held() }()
	return result
}

func sendMeanwhile(request *http.Request) <-chan answer {
	return meanwhile(func() answer { return send(once, request) })
}

func beAnswered(status int, text string) gomega.OmegaMatcher {
	return gomega.And(gomega.HaveField("Status", status), gomega.HaveField("Body", gomega.ContainSubstring(text)))
}

func beToldToRetry() gomega.OmegaMatcher {
	return gomega.And(gomega.HaveField("Status", http.StatusServiceUnavailable), gomega.HaveField("Header", gomega.HaveKey("Retry-After")))
}

var browser = []string{
	"Accept", "text/html,*/*;q=0.8", "Sec-Fetch-Mode", "navigate", "User-Agent", "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0",
}

// scene runs beside the others of its group.
func (s *stage) scene(t *testing.T, name string, play func(*testing.T, *stage)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		play(t, s)
	})
}
