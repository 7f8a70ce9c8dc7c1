package waker

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// service has every slice of one Service.
type service struct {
	slices  map[string]*wakerapi.Slice
	config  wakerapi.ServiceConfig
	changed context.Context
	change  context.CancelFunc
	// wokenAt is when a request asked for a wake that has not ended yet.
	wokenAt   time.Time
	backSince time.Time
	// ending are the addresses that have been ready since before its sleep began. A Service lists a pod for a moment after it is told to end.
	ending []string
	// reached names the ports on which a pod has taken a connection since it last had none.
	reached []string
}

// serviceState is a Service at one time, as seen from one of its ports.
type serviceState struct {
	// config is the last that there was, if withdrawn says that our slice has gone.
	config    wakerapi.ServiceConfig
	withdrawn bool
	// backends are the addresses of its own ready endpoints. They are pods of the last wake only if there are no others, as mayBeEnding says.
	backends    []string
	mayBeEnding bool
	// starting is true if it has endpoints that are not ready.
	starting bool
	// guarded is true if the waker must keep away from its pods.
	guarded bool
	// reached is true if one of them has taken a connection of the waker.
	reached bool
	// wokenAt is when a request asked for the wake that is under way, or zero.
	wokenAt time.Time
	// backSince is since when its new connections go to its own pods alone. It is zero while they do not.
	backSince time.Time
	// changed ends when any of this may have changed.
	changed context.Context
}

func (s serviceState) passable() bool { return len(s.backends) > 0 && !s.guarded }

func (s serviceState) back() bool { return len(s.backends) > 0 && !s.backSince.IsZero() }

func (s *service) withdrawn() bool {
	for _, slice := range s.slices {
		if slice.Ours != nil {
			return false
		}
	}
	return true
}

// ready lists the addresses of its own ready endpoints.
func (s *service) ready() (addresses []string) {
	for _, slice := range s.slices {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Ready && slice.Ours == nil {
				addresses = append(addresses, endpoint.Address)
			}
		}
	}
	return addresses
}

func (s *service) isNew(endpoint wakerapi.Endpoint) bool {
	return !slices.Contains(s.ending, endpoint.Address)
}

func (s *service) configure(config wakerapi.ServiceConfig) {
	if config.State == wakerapi.Asleep && s.config.State != wakerapi.Asleep {
		s.wokenAt, s.ending = time.Time{}, s.ready()
	}
	s.config = config
}

// notify follows each change of its slices.
func (s *service) notify() {
	ready, leaving := s.ready(), s.config.Draining || s.withdrawn()
	s.ending = slices.DeleteFunc(s.ending, func(address string) bool {
		return leaving || s.config.State == wakerapi.Awake || !slices.Contains(ready, address)
	})
	if len(ready) == 0 {
		s.reached = nil
	} else if leaving { // a sleep that was called off has no wake to time
		s.wokenAt = time.Time{}
	}
	if !leaving || len(ready) == 0 {
		s.backSince = time.Time{}
	} else if s.backSince.IsZero() {
		s.backSince = time.Now()
	}
	if s.change != nil {
		s.change()
	}
	s.changed, s.change = context.WithCancel(context.Background())
}

func (s *service) stateAt(port string) serviceState {
	now := serviceState{config: s.config, withdrawn: s.withdrawn(), guarded: s.config.Redirects(port), backSince: s.backSince}
	now.reached, now.wokenAt, now.changed = slices.Contains(s.reached, port), s.wokenAt, s.changed
	var ending []string
	for _, slice := range s.slices {
		if slice.Ours != nil {
			continue
		}
		index := slices.IndexFunc(slice.Ports, func(p wakerapi.Port) bool { return p.Name == port })
		for _, endpoint := range slice.Endpoints {
			now.starting = now.starting || !endpoint.Ready
			if !endpoint.Ready || index < 0 {
				continue
			}
			backend := net.JoinHostPort(endpoint.Address, strconv.Itoa(int(slice.Ports[index].Number)))
			if s.isNew(endpoint) {
				now.backends = append(now.backends, backend)
			} else {
				ending = append(ending, backend)
			}
		}
	}
	if len(now.backends) == 0 {
		now.backends, now.mayBeEnding = ending, len(ending) > 0
	}
	return now
}
