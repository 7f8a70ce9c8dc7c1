package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

type step struct {
	name   string
	weight int
	// play returns what it did.
	play func(*story) string
}

var steps = []step{
	{"push", 8, (*story).flip},
	{"edit a schedule", 4, (*story).editSchedule},
	{"force-push", 3, (*story).forcePush},
	{"bad push", 3, (*story).badPush},
	{"override", 7, (*story).override},
	{"local hours", 5, (*story).flipLocal},
	{"edit a local schedule", 5, (*story).editLocal},
	{"hold", 8, (*story).hold},
	{"dusk or dawn", 4, (*story).turnAll},
	{"deploy", 10, (*story).deploy},
	{"new image", 3, (*story).release},
	{"deploy from Git", 4, (*story).deployFromGit},
	{"scale by hand", 8, (*story).scale},
	{"request", 4, (*story).visit},
	{"a resident arrives", 6, (*story).arrive},
	{"a resident leaves", 8, (*story).leave},

	{"kill", 8, (*story).kill},
	{"kill at a write", 22, (*story).ambush},
	{"freeze at a write", 8, (*story).freeze},
	{"kill the waker", 5, (*story).killWaker},
	{"leader change", 3, (*story).changeLeader},
	{"API server restart", 1, (*story).restartAPIServer},
	{"API faults", 7, (*story).disturbAPI},
	{"Git outage", 3, (*story).disturbGit},
	{"cloud fault", 6, (*story).disturbCloud},
	{"database fault", 4, (*story).disturbDatabase},
}

func pickStep(random *rand.Rand) step {
	var urn []step
	for _, s := range steps {
		weight := s.weight
		if strings.HasPrefix(s.name, "kill") || strings.HasPrefix(s.name, "freeze") {
			weight *= *killFactor
		}
		urn = append(urn, slices.Repeat([]step{s}, weight)...)
	}
	return pick(random, urn...)
}

// network is what stands between the controllers and both the API server and the cloud.
type network struct {
	proxy *harness.Proxy

	mutex  sync.Mutex
	random *rand.Rand
	// faults hit a share of the requests, until a time.
	faults []harness.Fault
	share  float64
	until  time.Time
	// trap springs when writesLeft more writes have been made.
	trap       func()
	writesLeft int
}

func newNetwork(proxy *harness.Proxy, cloud *fakecloud.Cloud) *network {
	n := &network{proxy: proxy}
	proxy.Inject(n.choose)
	cloud.OnWrite(func() { n.locked(n.wrote) })
	return n
}

func (n *network) locked(f func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	f()
}

func (n *network) calm() { n.locked(func() { n.until = time.Time{} }) }

func (n *network) wrote() {
	if n.writesLeft--; n.trap != nil && n.writesLeft == 0 {
		n.trap()
	}
}

func (n *network) choose(request cluster.Request) (fault harness.Fault) {
	n.locked(func() {
		if request.IsWrite() && request.Resource != "leases" && request.Resource != "events" {
			n.wrote()
		}
		if time.Now().Before(n.until) && n.random.Float64() < n.share {
			fault = pick(n.random, n.faults...)
		}
	})
	return fault
}

func (s *story) kill() string {
	harness.Pause(s.t, s.upTo(500*time.Millisecond))
	s.controllers.kill()
	return "done"
}

// pickWork picks a step that gives the controller writes to make.
func (s *story) pickWork() func(*story) string {
	return pick(s.random, (*story).flip, (*story).flip, (*story).turnAll, (*story).turnAll, (*story).override, (*story).flipLocal, (*story).hold)
}

// ambush gives the controller work and kills it as one of the writes is under way,
// then does the same to the successors that take the work up.
func (s *story) ambush() string {
	var work string
	giveWork := s.pickWork()
	hits, rounds := 0, 1+s.random.IntN(5)
	for ; hits < rounds; hits++ {
		sprung := s.setTrap()
		if hits == 0 {
			work = giveWork(s)
		}
		if !sprung() {
			break
		}
	}
	return fmt.Sprintf("%d times, after %s", hits, work)
}

// setTrap arranges the leader's death at a write. The result waits for that, and restarts it.
func (s *story) setTrap() (sprung func() bool) {
	dead := make(chan struct{})
	victim, nth, delay := s.controllers.leader.Process, 1+s.random.IntN(5), s.upTo(20*time.Millisecond)
	s.network.locked(func() {
		s.network.writesLeft = nth
		s.network.trap = func() { time.AfterFunc(delay, func() { victim.Kill(); close(dead) }) }
	})
	return func() (hit bool) {
		select {
		case <-dead:
			hit = true
			s.controllers.killsAtWrites++
			s.controllers.kills++
		case <-time.After(2500 * time.Millisecond):
		}
		s.network.locked(func() { s.network.trap = nil })
		s.controllers.kill()
		return hit
	}
}

// freeze stops the leader in the middle of its work, and changes what is wanted before the thaw.
// Half the time it has kept its lease, and otherwise a successor has taken over.
func (s *story) freeze() string {
	s.controllers.revive()
	s.controllers.awaitLeader()
	stopped, victim := make(chan struct{}), s.controllers.leader.Process
	s.network.locked(func() {
		s.network.writesLeft = 1 + s.random.IntN(5)
		s.network.trap = func() { victim.Signal(syscall.SIGSTOP); close(stopped) }
	})
	giveWork := s.pickWork()
	work := giveWork(s)
	select {
	case <-stopped:
		s.controllers.freezesAtWrites++
	case <-time.After(2500 * time.Millisecond):
	}
	s.network.locked(func() { s.network.trap = nil })
	meanwhile := func() { giveWork(s); harness.Pause(s.t, s.upTo(2*time.Second)) }
	if s.random.IntN(2) == 0 {
		s.controllers.handOver(frozen, meanwhile)
		return "with a successor, after " + work
	}
	victim.Signal(syscall.SIGSTOP)
	s.controllers.freezes++
	meanwhile()
	victim.Signal(syscall.SIGCONT)
	return "alone, after " + work
}

func (s *story) changeLeader() string {
	how := pick(s.random, stopped, killed, frozen)
	s.controllers.handOver(how, func() { s.flip(); harness.Pause(s.t, s.upTo(3*time.Second)) })
	return "the old one was " + string(how)
}

func (s *story) restartAPIServer() string {
	work := s.flip()
	harness.Pause(s.t, s.upTo(1500*time.Millisecond))
	harness.Check(s.t, s.env.RestartAPIServer(s.t.Context()))
	return "after " + work
}

func (s *story) disturbAPI() string {
	kinds := map[string][]harness.Fault{
		"429s": {harness.Throttle}, "500s": {harness.Fail}, "lost replies": {harness.LoseReply},
		"all sorts": {harness.Throttle, harness.Fail, harness.LoseReply},
	}
	kind := pick(s.random, "429s", "500s", "lost replies", "all sorts")
	share, during := pick(s.random, 0.1, 0.3, 0.7), time.Second+s.upTo(5*time.Second)
	s.network.locked(func() {
		n := s.network
		n.random, n.faults, n.share, n.until = rand.New(rand.NewPCG(s.random.Uint64(), 0)), kinds[kind], share, time.Now().Add(during)
	})
	disconnect := s.random.IntN(3) == 0
	if disconnect {
		s.network.proxy.Disconnect()
	}
	return fmt.Sprintf("%s on %.0f%% of requests for %s; watches cut: %t", kind, 100*share, during.Round(time.Second), disconnect)
}

func (s *story) disturbGit() string {
	s.repo.SetDown(true)
	during := time.Second + s.upTo(5*time.Second)
	time.AfterFunc(during, func() { s.repo.SetDown(false) })
	return "for " + during.Round(time.Second).String()
}

func (s *story) disturbCloud() string {
	on := s.random.IntN(2) == 0
	switch s.random.IntN(3) {
	case 0:
		s.cloud.StockOut(sleepingPool, on)
		return fmt.Sprint("stock-out: ", on)
	case 1:
		s.cloud.Occupy(sleepingPool, on)
		return fmt.Sprint("another's operation: ", on)
	}
	s.cloud.Throttle(1 + s.random.IntN(4))
	return "throttling"
}
