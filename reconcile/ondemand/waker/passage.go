package waker

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// Bytes that flow are noted once in touchTime at most, and an open request once in maxTick at least.
	touchTime = 100 * time.Millisecond
	maxTick   = 5 * time.Second

	// A buffer grows only while it is filled, so that an idle connection costs little.
	minBuffer, maxBuffer = 1 << 10, 32 << 10
)

// passage is a visit that has reached a pod. It is use for as long as its bytes flow, or its client waits for an answer.
type passage struct {
	waker *Waker
	visit visit
	// touched is how long after the visit's arrival it was last noted.
	touched atomic.Int64
	ended   atomic.Bool
}

// carry notes a visit as use whenever awaited says so, until end is called.
func (w *Waker) carry(v visit, awaited func() bool) *passage {
	p := &passage{waker: w, visit: v}
	p.touched.Store(-int64(touchTime))
	p.watch(awaited)
	return p
}

func (p *passage) watch(awaited func() bool) {
	idleAfter := max(p.waker.routes.serviceState(p.visit.route).config.IdleAfter, time.Second)
	time.AfterFunc(min(idleAfter/slackParts, maxTick), func() {
		if p.ended.Load() {
			return
		}
		if awaited() {
			p.touch()
		}
		p.watch(awaited)
	})
}

// end says that no answer is awaited any more.
func (p *passage) end() { p.ended.Store(true) }

func (p *passage) touch() {
	age := time.Since(p.visit.arrived)
	if age-time.Duration(p.touched.Load()) < touchTime {
		return
	}
	p.touched.Store(int64(age))
	w, service := p.waker, p.visit.route.service
	now := w.routes.serviceState(p.visit.route)
	// A namespace with no Lease is no longer on demand, and the controller would only delete a new one.
	onDemand := !now.withdrawn || w.use.stored(service.Namespace) != nil
	if onDemand && now.config.State != wakerapi.Held && p.visit.counts(now) {
		w.noteUse(p.visit.caller, now)
	}
}

// errWrite marks an error of the side that pump writes to.
var errWrite = errors.New("the receiver has gone")

// pump passes bytes on until their message has ended, or with io.EOF until their sender has. It calls moved before each write.
func pump(to io.Writer, from io.Reader, message *framing, moved func()) error {
	buffer := make([]byte, minBuffer)
	for !message.ended() {
		n, err := from.Read(buffer)
		if n > 0 {
			moved()
			if _, err := to.Write(buffer[:message.take(buffer[:n])]); err != nil {
				return errors.Join(errWrite, err)
			}
		}
		if err != nil {
			return err
		}
		if n == len(buffer) && n < maxBuffer {
			buffer = make([]byte, 2*n)
		}
	}
	return nil
}
