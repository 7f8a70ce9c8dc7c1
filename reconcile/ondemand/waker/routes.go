package waker

import (
	"context"
	"io"
	"net"
	"slices"
	"strconv"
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

// serviceState is a Service at one time, as seen from one of its ports.
type serviceState struct {
	// serviceConfig are the last that there were, if withdrawn says that our slice has gone.
	serviceConfig wakerapi.ServiceConfig
	withdrawn     bool
	// backends are the addresses of its own ready endpoints. starting is true if it has others that are not ready.
	backends []string
	starting bool
	// changed ends when any of this may have changed.
	changed context.Context
}

// service has every slice of one Service.
type service struct {
	slices        map[string]*wakerapi.Slice
	serviceConfig wakerapi.ServiceConfig
	changed       context.Context
	change        context.CancelFunc
	// wokenAt is when a request asked for a wake that has not ended yet.
	wokenAt time.Time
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
	closed    bool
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
	s.notify()
	switch {
	case slice.Ours != nil:
		if slice.ServiceConfig.State == wakerapi.Asleep && s.serviceConfig.State != wakerapi.Asleep {
			s.wokenAt = time.Time{}
		}
		s.serviceConfig = slice.ServiceConfig
		for _, port := range slice.Ports {
			r.claim(route{slice.Service, port})
		}
	case !s.wokenAt.IsZero() && len(slice.Ready()) > 0:
		r.metrics.wakes.Observe(time.Since(s.wokenAt).Seconds())
		s.wokenAt = time.Time{}
	}
}

func (s *service) notify() {
	if s.change != nil {
		s.change()
	}
	s.changed, s.change = context.WithCancel(context.Background())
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
	if delete(r.namespaces[name.Namespace], name.Name); len(r.namespaces[name.Namespace]) == 0 {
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
	if delete(r.listeners, l.route.port.Number); l.open != nil {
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

func (r *routes) serviceState(of route) serviceState {
	r.mu.RLock()
	defer r.mu.RUnlock()
	s := r.service(of.service)
	if s == nil { // it has been deleted, and nothing will bring it back
		return serviceState{serviceConfig: wakerapi.ServiceConfig{State: wakerapi.Held}, withdrawn: true, changed: context.Background()}
	}
	now := serviceState{serviceConfig: s.serviceConfig, withdrawn: true, changed: s.changed}
	for _, slice := range s.slices {
		index := slices.IndexFunc(slice.Ports, func(port wakerapi.Port) bool { return port.Name == of.port.Name })
		if slice.Ours != nil {
			now.withdrawn = false
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if !endpoint.Ready {
				now.starting = true
			} else if index >= 0 {
				now.backends = append(now.backends, net.JoinHostPort(endpoint.Address, strconv.Itoa(int(slice.Ports[index].Number))))
			}
		}
	}
	return now
}

// noteWake starts the clock on a wake, unless it runs already.
func (r *routes) noteWake(of route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.service(of.service); s != nil && s.wokenAt.IsZero() {
		s.wokenAt = time.Now()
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

// isPodIn reports whether an address is that of a pod behind one of a namespace's Services.
func (r *routes) isPodIn(namespace, address string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range r.namespaces[namespace] {
		for _, slice := range s.slices {
			if slice.Ours == nil && slices.ContainsFunc(slice.Endpoints, func(e wakerapi.Endpoint) bool { return e.Pod != "" && e.Address == address }) {
				return true
			}
		}
	}
	return false
}
