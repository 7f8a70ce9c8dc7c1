package waker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const idleAfter, holdTimeout = 30 * time.Minute, 2 * time.Minute

const ownPod = "192.0.2.9"

var web = route{types.NamespacedName{Namespace: "dev", Name: "web"}, wakerapi.Port{Name: "http", Number: 20000}}

// rig is a waker for a synctest bubble, with no socket. It plays the API server's Leases, and the machine's ports.
type rig struct {
	*Waker
	client.Client

	mu     sync.Mutex
	leases []coordinationv1.Lease // each write, of which the last is stored
	ports  map[int32]string       // the Service that each is open for
}

func newRig(t *testing.T) *rig {
	r := &rig{ports: map[int32]string{}}
	r.Waker = New(Options{Config: &rest.Config{Host: "http://api.test", Transport: r, QPS: -1}, Client: r, HoldTimeout: holdTimeout})
	r.ctx, r.use.ctx, r.routes = t.Context(), t.Context(), newRoutes(r.openPort, r.metrics)
	return r
}

func (r *rig) Create(ctx context.Context, lease client.Object, _ ...client.CreateOption) error {
	return r.Update(ctx, lease)
}

func (r *rig) Update(ctx context.Context, lease client.Object, _ ...client.UpdateOption) error {
	r.mu.Lock()
	r.leases = append(r.leases, *lease.(*coordinationv1.Lease).DeepCopy())
	r.mu.Unlock()
	return r.Waker.leases.Load(ctx)
}

func (r *rig) RoundTrip(*http.Request) (*http.Response, error) {
	all, response := r.written(), httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	err := json.NewEncoder(response).Encode(coordinationv1.LeaseList{
		TypeMeta: metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "LeaseList"}, Items: all[len(all)-1:],
	})
	return response.Result(), err
}

func (r *rig) written() []coordinationv1.Lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leases
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

func (r *rig) openPort(to route) (io.Closer, error) {
	if r.owner(to.port.Number) != "" {
		return nil, errors.New("address already in use")
	}
	r.setOwner(to.port.Number, to.service.Name)
	return closerFunc(func() { r.setOwner(to.port.Number, "") }), nil
}

func (r *rig) owner(port int32) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ports[port]
}

func (r *rig) setOwner(port int32, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports[port] = name
}

func ourSlice(service string) types.NamespacedName {
	return types.NamespacedName{Namespace: "dev", Name: service + "-turndown"}
}

// cover gives a Service our slice, always with the same port.
func (r *rig) cover(service string, state wakerapi.State, confirm bool) {
	r.configure(service, wakerapi.ServiceConfig{State: state, Confirm: confirm, Sleepers: []string{ownPod}})
}

func (r *rig) configure(service string, config wakerapi.ServiceConfig) {
	config.IdleAfter = idleAfter
	r.routes.update(ourSlice(service), &wakerapi.Slice{
		Service: types.NamespacedName{Namespace: "dev", Name: service}, Ports: []wakerapi.Port{web.port},
		ServiceConfig: config, Ours: &discoveryv1.EndpointSlice{},
	})
}

func (r *rig) startPod(ready bool) {
	r.routes.update(types.NamespacedName{Namespace: "dev", Name: "web-x7k2p"}, &wakerapi.Slice{
		Service: web.service, Ports: []wakerapi.Port{{Name: "admin", Number: 9090}, {Name: "http", Number: 8080}},
		Endpoints: []wakerapi.Endpoint{{Address: "192.0.2.1", Ready: ready}},
	})
}

func (r *rig) request(ctx context.Context) (outcome, []string) {
	result, now := r.hold(visit{caller: &caller{route: web, connected: time.Now()}, arrived: time.Now()}, whileWanted(ctx))
	return result, now.backends
}

func TestWhatWakesANamespace(t *testing.T) {
	person, inside := visit{caller: &caller{route: web}}, visit{caller: &caller{route: web, address: ownPod}}
	button := visit{caller: person.caller, clicked: true}
	for name, test := range map[string]struct {
		state          wakerapi.State
		confirm        bool
		visit          visit
		admitted, used bool
	}{
		"a request":                   {wakerapi.Asleep, false, person, true, true},
		"a call from its own pod":     {wakerapi.Asleep, false, inside, false, false},
		"its own pod, during a wake":  {wakerapi.Starting, false, inside, true, false},
		"a request, with confirm":     {wakerapi.Asleep, true, person, false, false},
		"a click, with confirm":       {wakerapi.Asleep, true, button, true, true},
		"a request after the click":   {wakerapi.Starting, true, person, true, true},
		"a click against an override": {wakerapi.Held, true, button, false, false},
		"a request as it falls idle":  {wakerapi.Awake, false, person, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r := NewWithT(t), newRig(t)
				r.cover("web", test.state, test.confirm)
				g.Expect(r.admit(test.visit, r.routes.serviceState(web))).To(Equal(test.admitted))
				synctest.Wait()
				g.Expect(len(r.written()) > 0).To(Equal(test.used))
				for _, lease := range r.written() {
					g.Expect(lease.Namespace + "/" + lease.Name).To(Equal("turndown-waker/dev"))
					g.Expect(*lease.Spec.HolderIdentity).To(Equal("a request to Service web"))
				}
			})
		})
	}
}

func TestWhereAJobMayCallUseWaitsForItsAddress(t *testing.T) {
	const event, address = 3 * time.Second, "192.0.2.7"
	for name, test := range map[string]struct {
		then  wakerapi.ServiceConfig
		after time.Duration
		used  bool
	}{
		"a visitor":           {wakerapi.ServiceConfig{State: wakerapi.Awake, Jobs: true}, namingTime, true},
		"as the sleep begins": {wakerapi.ServiceConfig{State: wakerapi.Asleep}, event, true},
		"its own Job":         {wakerapi.ServiceConfig{State: wakerapi.Awake, Jobs: true, Sleepers: []string{address}}, time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r := NewWithT(t), newRig(t)
				r.configure("web", wakerapi.ServiceConfig{State: wakerapi.Awake, Jobs: true})
				r.admit(visit{caller: &caller{route: web, address: address}}, r.routes.serviceState(web))
				time.Sleep(event)
				g.Expect(r.written()).To(BeEmpty())
				r.configure("web", test.then)
				time.Sleep(test.after - event)
				synctest.Wait()
				g.Expect(len(r.written()) > 0).To(Equal(test.used))
			})
		})
	}
}

func TestHowAHoldEnds(t *testing.T) {
	const event = 20 * time.Second
	for name, test := range map[string]struct {
		happen func(r *rig, leave func())
		want   outcome
		after  time.Duration
	}{
		"a pod is ready":      {func(r *rig, _ func()) { r.startPod(true) }, forwarded, event},
		"no pod gets ready":   {func(r *rig, _ func()) { r.startPod(false) }, timedOut, holdTimeout},
		"someone says sleep":  {func(r *rig, _ func()) { r.cover("web", wakerapi.Held, false) }, refused, event},
		"the client leaves":   {func(_ *rig, leave func()) { leave() }, abandoned, event},
		"the waker stops":     {func(r *rig, _ func()) { r.routes.abort() }, refused, event},
		"the Service is gone": {func(r *rig, _ func()) { r.routes.update(ourSlice("web"), nil) }, refused, event + 30*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r, began := NewWithT(t), newRig(t), time.Now()
				r.cover("web", wakerapi.Asleep, false)
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				time.AfterFunc(event, func() { test.happen(r, leave) })
				result, backends := r.request(ctx)
				g.Expect(result).To(Equal(test.want))
				g.Expect(time.Since(began)).To(Equal(test.after))
				g.Expect(r.held.empty()).To(BeTrue())
				if test.want == forwarded {
					g.Expect(backends).To(ConsistOf("192.0.2.1:8080"))
				}
			})
		})
	}
}

// The request comes between the slice and the pods' end, while the Service lists a pod that may have been told to stop.
func TestARequestAsASleepBegins(t *testing.T) {
	const event, start = 100 * time.Millisecond, time.Minute
	draining := wakerapi.ServiceConfig{State: wakerapi.Awake, Draining: true}
	for name, test := range map[string]struct {
		happen func(*rig)
		after  time.Duration
	}{
		"the sleep is called off": {func(r *rig) { r.configure("web", draining) }, event},
		"the controller is away":  {func(*rig) {}, endingTime},
		"the pod is ending": {func(r *rig) {
			r.cover("web", wakerapi.Starting, false)
			time.Sleep(5 * time.Second)
			r.startPod(false)
			time.Sleep(start)
			r.startPod(true)
		}, event + 5*time.Second + start},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r, began := NewWithT(t), newRig(t), time.Now()
				r.startPod(true)
				r.cover("web", wakerapi.Asleep, true)
				time.AfterFunc(event, func() { test.happen(r) })
				result, _ := r.request(t.Context())
				g.Expect(result).To(Equal(forwarded))
				g.Expect(time.Since(began)).To(Equal(test.after))
				g.Expect(r.written()).To(HaveLen(1))
				r.request(t.Context())
				g.Expect(time.Since(began)).To(Equal(test.after), "the next does not wait")
			})
		})
	}
}

// recorded is an exchange that only takes a reply of the waker's own.
type recorded struct {
	exchange
	status int
}

func (e *recorded) reply(a answer) { e.status = a.status }

func TestACheckDoesNotGoToAPodThatMayBeEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r, e := NewWithT(t), newRig(t), &recorded{}
		r.startPod(true)
		r.cover("web", wakerapi.Asleep, false)
		r.serveRequest(&caller{route: web}, &request{method: http.MethodGet, target: "/healthz"}, e)
		g.Expect(e.status).To(Equal(http.StatusOK))
		g.Expect(r.written()).To(BeEmpty())
	})
}

func TestAClientThatKeepsComingBackIsRedirectedFiveTimesAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r, began := NewWithT(t), newRig(t), time.Now()
		r.configure("web", wakerapi.ServiceConfig{State: wakerapi.Asleep, Redirect: []string{"http"}})
		time.AfterFunc(10*time.Second, func() { r.startPod(true) })
		time.AfterFunc(20*time.Second, func() {
			r.configure("web", wakerapi.ServiceConfig{State: wakerapi.Awake, Draining: true, Redirect: []string{"http"}})
		})
		var redirects []float64
		result, _ := r.request(t.Context())
		for ; result == redirected && len(redirects) < 10; result, _ = r.request(t.Context()) {
			redirects = append(redirects, time.Since(began).Seconds())
		}
		g.Expect(redirects).To(Equal([]float64{21, 24, 27, 30, 33}))
		g.Expect(result).To(Equal(refused))
	})
}

func TestAPodThatIsOnlyBusyIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), newRig(t)
		r.configure("web", wakerapi.ServiceConfig{State: wakerapi.Awake, Draining: true})
		r.startPod(true)
		v := visit{caller: &caller{route: web, connected: time.Now()}, arrived: time.Now(), unreachedSince: time.Now()}
		fate := func() outcome {
			result, _ := r.fate(v, r.routes.serviceState(web))
			return result
		}
		g.Expect(fate()).To(Equal(forwarded))
		time.Sleep(6 * time.Second)
		g.Expect(fate()).To(Equal(redirected))
		r.routes.noteReached(web)
		g.Expect(fate()).To(Equal(forwarded))
	})
}

func TestWhatIsCarriedIsUse(t *testing.T) {
	for name, test := range map[string]struct {
		address        string
		awaited, flows bool
		want           bool
	}{
		"an open request":        {"", true, false, true},
		"bytes that flow":        {"", false, true, true},
		"a quiet connection":     {"", false, false, false},
		"a pod that sleeps with": {ownPod, true, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r := NewWithT(t), newRig(t)
				r.startPod(true)
				r.cover("web", wakerapi.Awake, false)
				v := visit{caller: &caller{route: web, address: test.address}, arrived: time.Now()}
				r.admit(v, r.routes.serviceState(web))
				passage := r.carry(v, func() bool { return test.awaited })
				r.configure("web", wakerapi.ServiceConfig{State: wakerapi.Awake, Draining: true}) // which has forgotten the pod
				for minute := range 90 {
					time.Sleep(time.Minute)
					if test.flows {
						passage.touch()
					}
					if minute > 30 {
						g.Expect(r.use.recent("dev", idleAfter/2)).To(Equal(test.want))
					}
				}
				g.Expect(len(r.written())).To(BeNumerically("<=", 13))
				passage.end()
				time.Sleep(idleAfter + time.Minute)
				g.Expect(r.use.recent("dev", idleAfter)).To(BeFalse())
			})
		})
	}
}

func TestHeldRequestsAreBoundedAndKeepTheLeaseFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), newRig(t)
		r.held, r.options.HoldTimeout = newQuota(150, 100), 2*idleAfter
		r.cover("web", wakerapi.Asleep, false)
		outcomes := make(chan outcome, 101)
		for range cap(outcomes) {
			go func() {
				result, _ := r.request(t.Context())
				outcomes <- result
			}()
			time.Sleep(time.Second)
		}
		g.Expect(outcomes).To(Receive(Equal(overLimit)))
		time.Sleep(idleAfter - 102*time.Second)
		g.Expect(outcomes).To(BeEmpty())
		written := r.written()
		g.Expect(len(written)).To(BeNumerically("<=", 4), "writes in one idleAfter")
		g.Expect(time.Since(written[len(written)-1].Spec.RenewTime.Time)).To(BeNumerically("<", idleAfter/2))
		r.startPod(true)
		for range 100 {
			g.Expect(<-outcomes).To(Equal(forwarded))
		}
	})
}

func TestWhoHasAPort(t *testing.T) {
	remove := func(r *rig) { r.routes.update(ourSlice("web"), nil) }
	cover := func(service string) func(*rig) { return func(r *rig) { r.cover(service, wakerapi.Asleep, false) } }
	occupy := func(by string) func(*rig) { return func(r *rig) { r.setOwner(web.port.Number, by) } }
	// The steps are ten seconds apart. The port is looked at 29 and 32 seconds after the last.
	for name, test := range map[string]struct {
		steps []func(*rig)
		want  []string
	}{
		"it lingers after its slice":     {[]func(*rig){cover("web"), remove}, []string{"web", ""}},
		"it stays if the slice is back":  {[]func(*rig){cover("web"), remove, cover("web")}, []string{"web", "web"}},
		"it lingers anew each time":      {[]func(*rig){cover("web"), remove, cover("web"), remove}, []string{"web", ""}},
		"the next Service waits for it":  {[]func(*rig){cover("web"), cover("api"), remove}, []string{"web", "api"}},
		"it is taken once it comes free": {[]func(*rig){occupy("a stranger"), cover("web"), occupy("")}, []string{"web", "web"}},
		"but not if the slice has gone":  {[]func(*rig){occupy("a stranger"), cover("web"), remove, occupy("")}, []string{"", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				for _, step := range test.steps {
					time.Sleep(10 * time.Second)
					synctest.Wait()
					step(r)
				}
				time.Sleep(29 * time.Second)
				first := r.owner(web.port.Number)
				time.Sleep(3 * time.Second)
				NewWithT(t).Expect([]string{first, r.owner(web.port.Number)}).To(Equal(test.want))
			})
		})
	}
}
