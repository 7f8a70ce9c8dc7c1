package sockets

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// traffic is one namespace's part of a View.
type traffic struct {
	*View
	witness.Question
	sleepers map[netip.Addr]bool

	served []*served
	// traces are the connections to its pods and Services, from whichever end they were seen.
	traces map[connection]trace
	calls  map[decide.Call]bool
}

// served is a pod behind a Service.
type served struct {
	*placement.Pod
	table *Table
	// services lead to it.
	services []witness.Service
}

type trace struct {
	class   class
	service string
	open    bool
}

// trafficOf fails unless every pod behind the namespace's Services has been found.
func (v *View) trafficOf(q witness.Question) (_ *traffic, failed string) {
	if v.Unknown != "" {
		return nil, "the observer has no pods to look for: " + v.Unknown
	}
	s := &traffic{View: v, Question: q, sleepers: map[netip.Addr]bool{}, traces: map[connection]trace{}, calls: map[decide.Call]bool{}}
	for _, pod := range q.Sleepers {
		for _, address := range addressesOf(pod) {
			s.sleepers[address] = true
		}
	}
	byName := map[string]*served{}
	for _, service := range q.Services {
		for _, pod := range service.Pods {
			if v.gone(pod) {
				continue
			}
			if byName[pod.Name] == nil {
				table, why := v.tableOf(pod)
				if why != "" {
					return nil, why
				}
				byName[pod.Name] = &served{Pod: pod, table: table}
				s.served = append(s.served, byName[pod.Name])
			}
			// Under gVisor or in a virtual machine, the table that has the pod's address is an empty shell.
			if len(service.Ports) > 0 && len(byName[pod.Name].table.Listening) == 0 {
				return nil, "the observer finds no port that Pod " + pod.Name + " listens on, though a Service leads to it" + hiddenCure
			}
			byName[pod.Name].services = append(byName[pod.Name].services, service)
		}
		for _, address := range v.clusterIPs[types.NamespacedName{Namespace: q.Namespace, Name: service.Name}] {
			for _, c := range v.dialed[address] {
				s.note(c, trace{class: s.classify(c, nil), service: service.Name})
			}
		}
	}
	for _, pod := range s.served {
		s.notePod(pod)
	}
	for _, pod := range q.Sleepers {
		s.noteCallsOf(pod)
	}
	return s, ""
}

// notePod takes only the pod's own word that a connection is open: a caller may not have noticed that it has ended.
func (s *traffic) notePod(pod *served) {
	for _, socket := range pod.table.Sockets {
		c := pod.table.connection(socket)
		if service, leads := s.serviceOf(c, pod); c.accepted && (leads || !pod.table.Host) {
			s.note(c, trace{s.classify(c, pod), service, socket.Open})
		}
	}
	if pod.table.Host {
		return
	}
	for _, address := range pod.table.Addresses {
		for _, c := range s.dialed[address] {
			service, _ := s.serviceOf(c, pod)
			s.note(c, trace{class: s.classify(c, pod), service: service})
		}
	}
}

// serviceOf names a Service that leads to a connection's port, or else the pod's first: a mesh has ports of its own.
// A socket does not show which of several its caller took. So one that the waker does not watch goes first, or nobody would count the call.
func (s *traffic) serviceOf(c connection, to *served) (name string, leads bool) {
	// Only pods call a headless Service, and a front end that does keeps the namespace awake by itself.
	from := s.pods[c.client.Addr()]
	byPod := from != nil && !target.IsIngress(from.Labels)
	name = to.services[0].Name
	for _, service := range to.services {
		switch {
		case !slices.Contains(service.Ports, int32(c.server.Port())):
		case service.Uncovered && byPod, !service.Uncovered && service.NoRejoin:
			return service.Name, true
		case !leads || !service.Uncovered:
			name, leads = service.Name, true
		}
	}
	return name, leads
}

func (s *traffic) note(c connection, t trace) {
	s.traces[c] = t
	if t.class == use && s.needs(c.client.Addr()) {
		s.noteCall(c.client.Addr(), types.NamespacedName{Namespace: s.Namespace, Name: t.service})
	}
}

// noteCallsOf finds the Services that one of the namespace's own pods calls.
func (s *traffic) noteCallsOf(pod *placement.Pod) {
	if !s.needs(pod.IPs[0]) {
		return
	}
	for _, table := range s.tables[place{pod.Node, pod.IPs[0]}] {
		for _, socket := range table.Sockets {
			if service, known := s.Look.Services[socket.Remote.Addr()]; known {
				s.noteCall(pod.IPs[0], service)
			}
		}
	}
}

func (s *traffic) noteCall(from netip.Addr, service types.NamespacedName) {
	if s.pods[from].Namespace != service.Namespace {
		s.calls[decide.Call{Caller: s.caller(from), Service: "Service/" + service.String()}] = true
	}
}

// counted reports whether the kernel's counts of accepted connections are those of the namespace's callers.
// A mesh's proxy also accepts what its pod sends, and a node accepts for all that runs on it.
func (s *traffic) counted() bool {
	return !slices.ContainsFunc(s.served, func(pod *served) bool {
		return pod.table.Host || slices.ContainsFunc(meshInbound, func(port uint16) bool { return slices.Contains(pod.table.Listening, port) })
	})
}
