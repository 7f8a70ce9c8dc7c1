package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// quiet is how long the API server must have seen no write before a measurement starts.
const quiet = 3 * time.Second

func (b *bench) requests(since time.Time, keep func(cluster.Request) bool) []cluster.Request {
	requests, err := b.env.Requests(since)
	harness.Check(b.t, err)
	return slices.DeleteFunc(requests, func(r cluster.Request) bool { return !keep(r) })
}

func (b *bench) settle() {
	harness.Eventually(b.t, func() error {
		if writes := b.requests(time.Now().Add(-quiet), cluster.Request.IsWrite); len(writes) > 0 {
			return fmt.Errorf("still writing: %s", writes[0])
		}
		return nil
	})
}

func (b *bench) measureRest(during time.Duration) []cluster.Request {
	b.settle()
	start := time.Now()
	harness.Pause(b.t, during)
	return b.requests(start, func(r cluster.Request) bool { return r.Resource != "leases" })
}

// memory is the waker's anonymous memory in MiB. The rest of its resident size is pages of the binary.
func (b *bench) memory() float64 {
	process, err := procfs.NewProc(b.waker.PID())
	harness.Check(b.t, err)
	status, err := process.NewStatus()
	harness.Check(b.t, err)
	return float64(status.RssAnon) / (1 << 20)
}

func (b *bench) nextSleeper() (service *corev1.Service, address string) {
	service, b.unused = b.unused[0], b.unused[1:]
	address = sites.AwaitWakerAddress(b.t, b.env, service, "http")
	b.settle()
	return service, address
}

func (b *bench) ask(address string) (conn net.Conn, firstByte time.Time) {
	conn, err := net.Dial("tcp", address)
	harness.Check(b.t, err)
	firstByte = time.Now()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n")
	harness.Check(b.t, err)
	return conn, firstByte
}

func (b *bench) awaitAnswer(conn net.Conn) {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Check(b.t, err)
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("a request got %s", response.Status)
	}
	harness.Check(b.t, conn.Close())
}

func (b *bench) roundTrip(address string) time.Duration {
	start := time.Now()
	conn, _ := b.ask(address)
	b.awaitAnswer(conn)
	return time.Since(start)
}

type wake struct{ toWrite, toRelease, through, direct time.Duration }

func (b *bench) measureWake() (w wake) {
	service, address := b.nextSleeper()
	conn, firstByte := b.ask(address)
	harness.Pause(b.t, time.Second) // reading the audit log would compete with what it measures
	harness.Eventually(b.t, func() error {
		writes := b.requests(firstByte, func(r cluster.Request) bool {
			return r.IsWrite() && r.Resource == "deployments" && r.Namespace == service.Namespace
		})
		if len(writes) == 0 {
			return fmt.Errorf("nothing in %s has been scaled up", service.Namespace)
		}
		w.toWrite = slices.MinFunc(writes, func(a, b cluster.Request) int { return a.Received.Compare(b.Received) }).Received.Sub(firstByte)
		return nil
	})
	b.settle()
	ready := time.Now()
	sites.Publish(b.t, b.env, service, b.host)
	b.awaitAnswer(conn)
	w.toRelease = b.arrived.Load().Sub(ready)
	b.settle() // the waker's port stays open for longer than this
	w.through, w.direct = b.roundTrip(address), b.roundTrip(b.direct)
	return w
}

type holding struct {
	writes        int
	holding, peak float64
	release       time.Duration
}

func (b *bench) measureCrowd(size int) (h holding) {
	service, address := b.nextSleeper()
	start, conns := time.Now(), make([]net.Conn, size)
	for i := range conns {
		conns[i], _ = b.ask(address)
	}
	harness.Eventually(b.t, func() error {
		if held := b.waker.Metric(b.t, "turndown_waker_held_requests"); int(held) != size {
			return fmt.Errorf("%v of %d are held", held, size)
		}
		return nil
	})
	b.settle()
	h.holding = b.memory()
	ready := time.Now()
	sites.Publish(b.t, b.env, service, b.host)
	for i, conn := range conns {
		if b.awaitAnswer(conn); i%100 == 0 {
			h.peak = max(h.peak, b.memory())
		}
	}
	h.release, h.peak = time.Since(ready), max(h.peak, b.memory())
	h.writes = len(b.requests(start, func(r cluster.Request) bool { return r.User == sites.WakerUser && r.IsWrite() }))
	return h
}
