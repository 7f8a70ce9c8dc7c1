package ondemand

import (
	"hash/crc32"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// portRest is how long a port stays with its last Service. A proxy that is slow to drop an
// endpoint would otherwise deliver one Service's requests to another.
const portRest = 15 * time.Minute

// servicePort is one port of one Service.
type servicePort struct {
	service types.NamespacedName
	name    string
}

// allotter gives each port of a Service a port of the waker. The slices are its only
// record: after a restart it learns the ports in use from them.
type allotter struct {
	byNumber map[int32]*allotment
	byOwner  map[servicePort]int32
}

type allotment struct {
	owner servicePort
	seen  time.Time
}

// hold notes that a port is in use now, unless it is another's.
func (a *allotter) hold(owner servicePort, number int32, now time.Time) {
	if a.byNumber == nil {
		a.byNumber, a.byOwner = map[int32]*allotment{}, map[servicePort]int32{}
	}
	switch held := a.byNumber[number]; {
	case held == nil:
		a.byNumber[number] = &allotment{owner, now}
		a.byOwner[owner] = number
	case held.owner == owner:
		held.seen = now
	}
}

// giveUp takes a port from its owner and lets it rest, as when the waker cannot listen on it.
func (a *allotter) giveUp(owner servicePort) {
	if number, ok := a.byOwner[owner]; ok {
		a.byNumber[number].owner = servicePort{}
		delete(a.byOwner, owner)
	}
}

// expire frees the ports that have had their rest.
func (a *allotter) expire(now time.Time) {
	maps.DeleteFunc(a.byNumber, func(number int32, held *allotment) bool {
		rested := now.Sub(held.seen) > portRest
		if rested && a.byOwner[held.owner] == number {
			delete(a.byOwner, held.owner)
		}
		return rested
	})
}

// allot returns false if no port is free. The search starts at a place that depends
// on the name alone, so a new leader seldom picks a port that its predecessor just freed.
func (a *allotter) allot(owner servicePort, ports wakerapi.PortRange, now time.Time) (int32, bool) {
	if number, ok := a.byOwner[owner]; ok && ports.Has(number) {
		a.hold(owner, number, now)
		return number, true
	}
	size := uint32(ports.Last - ports.First + 1)
	start := crc32.ChecksumIEEE([]byte(owner.service.String()+":"+owner.name)) % size
	for i := range size {
		if number := ports.First + int32((start+i)%size); a.byNumber[number] == nil {
			a.hold(owner, number, now)
			return number, true
		}
	}
	return 0, false
}
