package stream

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	podPort = 8080
	// proxySync is how often the proxy takes over the slices, and listingLag how long a Service lists a pod that was told to end, at most.
	proxySync, listingLag = 300 * time.Millisecond, 500 * time.Millisecond
	// Each site gets a request of a monitor, and while they are there one of its visitors, this often.
	monitorGap, visitorGap = 500 * time.Millisecond, 100 * time.Millisecond
	gracePeriod            = 30 * time.Second
	look                   = 20 * time.Millisecond
)

// site is a namespace with one Service, its pod, its proxy and its clients.
type site struct {
	*run
	service *corev1.Service
	// abrupt is true for an application that stops on SIGTERM, with its requests unanswered. Another serves for its gracePeriod.
	abrupt bool
	// pod is the address of the one that has not been told to end, or empty.
	pod   atomic.Value
	table atomic.Pointer[table]
}

// table is what the proxy knows.
type table struct {
	endpoints []string
	// ours is the state in the slice that leads to the wakers, if one does.
	ours wakerapi.State
}

func (r *run) startSite(t harness.T, world, traffic context.Context, namespace string, abrupt bool) {
	port := corev1.ServicePort{Name: "http", TargetPort: intstr.FromInt(podPort)}
	s := &site{run: r, service: sites.Service(namespace, "web", port), abrupt: abrupt}
	s.pod.Store("")
	s.table.Store(&table{})
	r.env.Create(t, harness.Namespace(namespace), harness.Deployment(namespace, "web", 1), s.service)
	go s.runPods(world)
	go wait.UntilWithContext(world, s.syncProxy, proxySync)
	harness.Eventually(t, func() error {
		if len(s.table.Load().endpoints) == 0 {
			return fmt.Errorf("%s has no pod", namespace)
		}
		return nil
	})
	// With no witness, it starts to sleep whatever goes straight to its pod.
	schedule := harness.Schedule(namespace, harness.Open(), namespace)
	schedule.Spec.OnDemand = &v1alpha1.OnDemand{IdleAfter: "10s", Activity: &v1alpha1.Activity{Preset: "none"}}
	r.env.Create(t, schedule)
	r.running.Go(func() {
		wait.UntilWithContext(traffic, func(context.Context) { r.running.Go(func() { s.send(world, false) }) }, monitorGap)
	})
	r.running.Go(func() { s.visit(world, traffic) })
}

// until reports whether a condition has come true before ctx has ended.
func until(ctx context.Context, every time.Duration, condition func() bool) bool {
	return wait.PollUntilContextCancel(ctx, every, true, func(context.Context) (bool, error) { return condition(), nil }) == nil
}

// runPods plays the kubelet and the EndpointSlice controller. A pod that fails to start shows in the requests that are lost.
func (s *site) runPods(ctx context.Context) {
	wants := func(pod bool) func() bool {
		return func() bool {
			var deployment appsv1.Deployment
			says := func(source client.Reader) bool {
				return source.Get(ctx, client.ObjectKeyFromObject(s.service), &deployment) == nil && *deployment.Spec.Replicas > 0 == pod
			}
			return says(s.cache) && says(s.env.Client) // on a busy machine the cache can be seconds behind
		}
	}
	for until(ctx, look, wants(true)) {
		time.Sleep(between(200*time.Millisecond, time.Second))
		n := s.addresses.Add(1)
		address := fmt.Sprintf("10.1.%d.%d", n/250%250, 1+n%250)
		listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(podPort)))
		if err != nil {
			continue
		}
		server, slice := sites.NewServer(http.HandlerFunc(s.serve)), sites.OwnSlice(s.service, address)
		go func() { _ = server.Serve(listener) }()
		s.pod.Store(address)
		until(ctx, look, func() bool { return client.IgnoreAlreadyExists(s.env.Client.Create(ctx, slice)) == nil })
		if until(ctx, look, wants(false)) {
			s.update(func() { s.Sleeps++ })
		}
		s.pod.Store("")
		if s.abrupt {
			_ = server.Close()
		}
		time.Sleep(rand.N(listingLag))
		until(ctx, look, func() bool { return client.IgnoreNotFound(s.env.Client.Delete(ctx, slice)) == nil })
		time.AfterFunc(gracePeriod, func() { _ = server.Close() })
	}
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	number, err := io.ReadAll(r.Body)
	if err == nil && r.Method == http.MethodPost {
		s.update(func() { s.arrivals[string(number)]++ })
	}
	time.Sleep(look)
	_, _ = w.Write(number)
}

// syncProxy does as kube-proxy: it takes the ready endpoints, or if there are none those that are terminating.
func (s *site) syncProxy(ctx context.Context) {
	var list discoveryv1.EndpointSliceList
	if err := s.cache.List(ctx, &list, client.InNamespace(s.service.Namespace)); err != nil {
		return
	}
	var next table
	var terminating []string
	for _, whole := range list.Items {
		slice, _ := wakerapi.TrimSlice(&whole)
		for _, endpoint := range slice.Endpoints {
			address := net.JoinHostPort(endpoint.Address, strconv.Itoa(int(slice.Ports[0].Number)))
			if !endpoint.Ready {
				terminating = append(terminating, address)
				continue
			}
			next.endpoints = append(next.endpoints, address)
			if slice.Ours != nil {
				next.ours = slice.ServiceConfig.State
			}
		}
	}
	if len(next.endpoints) == 0 {
		next.endpoints = terminating
	}
	s.table.Store(&next)
}

// visit stays away only until a sleep is under way, since use would call each off. It comes back at the worst
// moments: about when the pod is scaled down, or while the Service still lists it. Then it goes on until the wakers have left.
func (s *site) visit(world, traffic context.Context) {
	for until(traffic, look, func() bool { return s.table.Load().ours == wakerapi.Asleep }) {
		if rand.IntN(3) == 0 {
			time.Sleep(between(1500*time.Millisecond, 2200*time.Millisecond))
		} else if until(traffic, look, func() bool { return s.pod.Load() == "" || s.table.Load().ours != wakerapi.Asleep }) {
			time.Sleep(rand.N(listingLag))
		}
		straight := 0
		until(traffic, visitorGap, func() bool {
			s.running.Go(func() { s.send(world, true) })
			if s.table.Load().ours == "" {
				straight++
			}
			return straight == 5
		})
	}
}

// send makes one request on a new connection, and never tries again.
func (s *site) send(ctx context.Context, visitor bool) {
	var number string
	s.update(func() {
		s.Requests++
		number = strconv.Itoa(s.Requests)
	})
	lose := func(why string) {
		at := time.Now().Format("15:04:05.000")
		s.Lost = append(s.Lost, fmt.Sprintf("%s %s, request %s (a visitor's: %t): %s", at, s.service.Namespace, number, visitor, why))
	}
	endpoints := s.table.Load().endpoints
	if len(endpoints) == 0 {
		s.update(func() { lose("the Service has no endpoint") })
		return
	}
	endpoint := endpoints[rand.IntN(len(endpoints))]
	host, _, _ := net.SplitHostPort(endpoint)
	outages, toWaker := s.outages[host]
	if !toWaker {
		outages = new(atomic.Int32)
	}
	before := outages.Load()
	err := call(ctx, endpoint, number, visitor)
	s.update(func() {
		switch {
		case err == nil && visitor && toWaker:
			s.ThroughWaker++
		case err == nil:
		case before%2 == 1 || outages.Load() != before:
			s.AtKilledWaker++
		case !toWaker && s.abrupt && s.pod.Load() != host:
			s.AtStoppedPod++
		default:
			lose(endpoint + ": " + err.Error())
		}
	})
}

// call uses HTTP/2 for one request in four.
func call(ctx context.Context, endpoint, number string, visitor bool) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	method, path, body := http.MethodGet, "/healthz", ""
	if visitor {
		method, path, body = http.MethodPost, "/orders", number
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+endpoint+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(rand.IntN(4) == 0)
	transport.Protocols.SetHTTP1(!transport.Protocols.UnencryptedHTTP2())
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || string(answer) != body) {
		return fmt.Errorf("%s %q", response.Status, answer)
	}
	return err
}
