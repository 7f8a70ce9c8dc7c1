package waker

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// linger is how long a port stays open after its slice has gone, for proxies that learn of that late.
	linger = 30 * time.Second
	// relisten is how soon a port that could not be had is tried again.
	relisten = time.Second
)

// route is one port of one Service. A connection keeps its route for life, whatever becomes of the waker's port.
type route struct {
	service types.NamespacedName
	// port has the Service's name for it, and the waker's number.
	port wakerapi.Port
}

type listener struct {
	route route
	// open is nil while the port cannot be had, and closing is set while it lingers.
	open    io.Closer
	closing *time.Timer
}

// routes follows the slices, and keeps a listener on each port that ours name.
type routes struct {
	listen  func(route) (io.Closer, error)
	metrics *metrics

	mu         sync.RWMutex
	namespaces map[string]map[string]*service
	// serviceOf goes by the name of a slice, for when that is deleted.
	serviceOf map[types.NamespacedName]types.NamespacedName
	listeners map[int32]*listener
	// closed says that no port is open any more, and aborted that nothing may wait.
	closed, aborted bool
}

func newRoutes(listen func(route) (io.Closer, error), m *metrics) *routes {
	return &routes{
		listen: listen, metrics: m, namespaces: map[string]map[string]*service{},
		serviceOf: map[types.NamespacedName]types.NamespacedName{}, listeners: map[int32]*listener{},
	}
}

func (r *routes) service(name types.NamespacedName) *service {
	return r.namespaces[name.Namespace][name.Name]
}

// update takes a slice that has changed, or nil for one that has gone.
func (r *routes) update(name types.NamespacedName, slice *wakerapi.Slice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var before *wakerapi.Slice
	previous, known := r.serviceOf[name]
	if known {
		s := r.service(previous)
		before = s.slices[name.Name]
		delete(s.slices, name.Name)
		delete(r.serviceOf, name)
	}
	if slice != nil {
		r.add(name, slice)
	}
	if known {
		r.service(previous).notify()
		if before.Ours != nil {
			for _, port := range before.Ports {
				r.release(port.Number)
			}
		}
		r.forget(previous)
	}
}

func (r *routes) add(name types.NamespacedName, slice *wakerapi.Slice) {
	s := r.service(slice.Service)
	if s == nil {
		if r.namespaces[name.Namespace] == nil {
			r.namespaces[name.Namespace] = map[string]*service{}
		}
		s = &service{slices: map[string]*wakerapi.Slice{}}
		r.namespaces[name.Namespace][slice.Service.Name] = s
	}
	s.slices[name.Name], r.serviceOf[name] = slice, slice.Service
	switch {
	case slice.Ours != nil:
		s.configure(slice.ServiceConfig)
		for _, port := range slice.Ports {
			r.claim(route{slice.Service, port})
		}
	case !s.wokenAt.IsZero() && slices.ContainsFunc(slice.Ready(), s.isNew):
		r.metrics.wakes.Observe(time.Since(s.wokenAt).Seconds())
		s.wokenAt = time.Time{}
	}
	s.notify()
}

// forget drops a Service that has no slice and no port left.
func (r *routes) forget(name types.NamespacedName) {
	if s := r.service(name); s == nil || len(s.slices) > 0 {
		return
	}
	for _, l := range r.listeners {
		if l.route.service == name {
			return
		}
	}
	r.service(name).change()
	delete(r.namespaces[name.Namespace], name.Name)
	if len(r.namespaces[name.Namespace]) == 0 {
		delete(r.namespaces, name.Namespace)
	}
}

// wants reports whether one of our slices has the route.
func (r *routes) wants(to route) bool {
	if s := r.service(to.service); s != nil {
		for _, slice := range s.slices {
			if slice.Ours != nil && slices.Contains(slice.Ports, to.port) {
				return true
			}
		}
	}
	return false
}

// claim listens for a route. A port that is still another Service's stays so until it has lingered.
func (r *routes) claim(to route) {
	l := r.listeners[to.port.Number]
	if l != nil && l.route != to && l.route.service == to.service && l.route.port.Name == to.port.Name {
		r.drop(l) // its protocol has changed
		l = nil
	}
	if l != nil && l.route == to && l.closing != nil {
		l.closing.Stop()
		l.closing = nil
	}
	if r.closed || l != nil && l.route == to && l.open != nil {
		return
	}
	if l == nil {
		l = &listener{route: to}
		r.listeners[to.port.Number] = l
	}
	if l.route == to {
		if open, err := r.listen(to); err == nil {
			l.open = open
			r.metrics.ports.Inc()
			return
		}
	}
	time.AfterFunc(relisten, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.wants(to) {
			r.claim(to)
		}
	})
}

func (r *routes) release(number int32) {
	l := r.listeners[number]
	if l == nil || l.closing != nil || r.wants(l.route) {
		return
	}
	var closing *time.Timer
	closing = time.AfterFunc(linger, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.listeners[number] == l && l.closing == closing {
			r.drop(l)
			r.forget(l.route.service)
		}
	})
	l.closing = closing
}

func (r *routes) drop(l *listener) {
	delete(r.listeners, l.route.port.Number)
	if l.open != nil {
		_ = l.open.Close()
		r.metrics.ports.Dec()
	}
}

func (r *routes) inUse() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.listeners) > 0
}

// close ends every listener. The connections that are open go on.
func (r *routes) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, l := range r.listeners {
		r.drop(l)
	}
}

// abort refuses all that still waits, so that its clients are told before the process ends.
func (r *routes) abort() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.aborted = true
	for _, services := range r.namespaces {
		for _, s := range services {
			s.notify()
		}
	}
}

func (r *routes) serviceState(of route) serviceState {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s := r.service(of.service)
	if s == nil || r.aborted { // nothing will bring it back
		return serviceState{config: wakerapi.ServiceConfig{State: wakerapi.Held}, withdrawn: true, changed: context.Background()}
	}
	return s.stateAt(of.port.Name)
}

// noteWake starts the clock on a wake, unless it runs already.
func (r *routes) noteWake(of route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.service(of.service); s != nil && s.wokenAt.IsZero() {
		s.wokenAt = time.Now()
	}
}

func (r *routes) noteReached(of route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.service(of.service); s != nil && !slices.Contains(s.reached, of.port.Name) {
		s.reached = append(s.reached, of.port.Name)
	}
}

// hasSlice reports whether one of our slices for a route has this UID.
func (r *routes) hasSlice(of route, uid types.UID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s := r.service(of.service); s != nil {
		for _, slice := range s.slices {
			if slice.Ours != nil && slice.Ours.UID == uid {
				return slices.Contains(slice.Ports, of.port)
			}
		}
	}
	return false
}

// leavesOut reports whether a Service has our slice, and that does not name a waker's address.
func (r *routes) leavesOut(of route, address string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s := r.service(of.service)
	if s == nil || s.withdrawn() {
		return false
	}
	for _, slice := range s.slices {
		if slice.Ours != nil && slices.ContainsFunc(slice.Endpoints, func(e wakerapi.Endpoint) bool { return e.Address == address }) {
			return false
		}
	}
	return true
}
