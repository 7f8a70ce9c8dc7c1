package ondemand

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// maxPorts is one namespace's share of the waker's ports, resting ones included. It is also the most that a slice can hold.
	maxPorts = 100
	// portRest is how long a port stays with its last Service. A proxy that is slow to drop an
	// endpoint would otherwise deliver one Service's requests to another.
	portRest = 15 * time.Minute
)

// openShiftPorts are those of its machine config server, which it refuses in any slice.
var openShiftPorts = []int32{22623, 22624}

var (
	errNoPort    = errors.New("all of the waker's ports are taken: widen its --ports")
	errOverShare = fmt.Errorf("a namespace may have %d of the waker's ports, counting those that it had in the last %.0f minutes",
		maxPorts, portRest.Minutes())
)

// servicePort is one port of one Service.
type servicePort struct {
	service types.NamespacedName
	name    string
}

// allotter gives each port of a Service a port of the waker. The slices are its only
// record: after a restart it learns the ports in use from them.
type allotter struct {
	byNumber map[int32]*allotment
	// byOwner lacks the ports that were given up, and inNamespace counts those too.
	byOwner     map[servicePort]int32
	inNamespace map[string]int
	reserved    sets.Set[int32]
}

type allotment struct {
	owner servicePort
	seen  time.Time
}

// reserve keeps the covered Services' own target ports from being allotted. ingress-nginx may send to those on the waker's address.
func (a *allotter) reserve(namespaces []*namespace) {
	a.reserved = sets.New(openShiftPorts...)
	for _, n := range namespaces {
		for _, s := range n.services {
			for _, port := range s.Ports {
				if s.uncovered == "" {
					a.reserved.Insert(port.Target.First)
				}
			}
		}
	}
}

// hold notes that a port is in use now, unless it is another's.
func (a *allotter) hold(owner servicePort, number int32, now time.Time) {
	if a.byNumber == nil {
		a.byNumber, a.byOwner, a.inNamespace = map[int32]*allotment{}, map[servicePort]int32{}, map[string]int{}
	}
	switch held := a.byNumber[number]; {
	case held == nil:
		a.byNumber[number], a.byOwner[owner] = &allotment{owner, now}, number
		a.inNamespace[owner.service.Namespace]++
	case held.owner == owner:
		held.seen = now
	}
}

// giveUp takes a port from its owner and lets it rest, as when the waker cannot listen on it.
func (a *allotter) giveUp(owner servicePort) { delete(a.byOwner, owner) }

// expire frees the ports that have had their rest.
func (a *allotter) expire(now time.Time) {
	for number, held := range a.byNumber {
		if now.Sub(held.seen) <= portRest {
			continue
		}
		delete(a.byNumber, number)
		if a.byOwner[held.owner] == number {
			delete(a.byOwner, held.owner)
		}
		namespace := held.owner.service.Namespace
		a.inNamespace[namespace]--
		if a.inNamespace[namespace] == 0 {
			delete(a.inNamespace, namespace)
		}
	}
}

// allot starts its search at a place that depends on the name alone, so a new leader seldom picks a port that its predecessor just freed.
func (a *allotter) allot(owner servicePort, ports wakerapi.PortRange, now time.Time) (int32, error) {
	if number, ok := a.byOwner[owner]; ok && ports.Has(number) {
		a.hold(owner, number, now)
		return number, nil
	} else if !ok && a.inNamespace[owner.service.Namespace] >= maxPorts { // a change of --ports is not the namespace's doing
		return 0, errOverShare
	}
	size := uint32(ports.Last - ports.First + 1)
	start := crc32.ChecksumIEEE([]byte(owner.service.String()+":"+owner.name)) % size
	for i := range size {
		if number := ports.First + int32((start+i)%size); a.byNumber[number] == nil && !a.reserved.Has(number) {
			a.hold(owner, number, now)
			return number, nil
		}
	}
	return 0, errNoPort
}
