package waker

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// releaseTime is how long a request that goes on after its hold keeps others waiting at most.
const releaseTime = 100 * time.Millisecond

func (w *Waker) listen(to route) (io.Closer, error) {
	if !w.options.Ports.Has(to.port.Number) {
		return nil, fmt.Errorf("port %d is outside %s", to.port.Number, w.options.Ports)
	}
	listener, err := new(net.ListenConfig).Listen(w.ctx, "tcp", net.JoinHostPort(w.options.Address, strconv.Itoa(int(to.port.Number))))
	if err != nil {
		log.FromContext(w.ctx).V(1).Info("Could not listen", "service", to.service, "error", err.Error())
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of file descriptors, for now
				time.Sleep(redial.Max)
			case !w.open.take(to.service.Namespace):
				w.metrics.count(overLimit)
				turnAway(conn)
			default:
				go w.serve(&bufferedConn{Conn: conn, waker: w, route: to, deadline: time.Now().Add(w.options.HoldTimeout)})
			}
		}
	}()
	return listener, nil
}

// turnAway answers without waiting to see the protocol. To a client of another, it is as good as a bare close.
func turnAway(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
	_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nRetry-After: "+retryAfter+"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	_, _ = io.CopyN(io.Discard, conn, maxHeaderBytes) // a close with unread bytes would reset the answer away
	_ = conn.Close()
}

func (w *Waker) serve(c *bufferedConn) {
	switch speaks := c.sniff(); speaks {
	case http1:
		w.holdRequest(c)
		w.handoff.give(c)
		return
	case http2:
		w.handoff.give(c)
		return
	case oversized:
		w.metrics.count(overLimit)
		turnAway(c)
		return
	case probe:
		w.answerProbe(c)
	case opaque, silent:
		err := w.splice(c, speaks)
		if speaks == silent && outcomeOf(err) == abandoned && len(c.early) > 0 {
			w.serve(c) // its first bytes have come after all, and may ask for the waiting page
			return
		}
		w.metrics.count(outcomeOf(err))
	case nothing:
	}
	_ = c.Close()
}

// holdRequest does the waiting for an HTTP/1 request before net/http sees it, at a third of the
// memory. It answers nothing: the handler comes to the same decisions, with no time left to wait.
func (w *Waker) holdRequest(c *bufferedConn) {
	now := w.routes.serviceState(c.route)
	if len(now.backends) > 0 {
		return
	}
	// Parsing takes a deep stack, which this goroutine would keep for all of its hold.
	parsed := make(chan *visit)
	go func() {
		r, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(c.early), firstRead))
		if err != nil || kindOf(r, now.serviceConfig) != ordinary {
			parsed <- nil
		} else {
			parsed <- new(c.visit(r, c.deadline))
		}
	}()
	v := <-parsed
	if v == nil {
		return
	}
	if _, err := w.hold(*v, c.pause(http1)); outcomeOf(err) == abandoned {
		w.metrics.count(abandoned)
		c.early = nil // so that net/http finds the connection closed, and nothing is delivered
		return
	}
	w.releases <- struct{}{}
	c.closed = sync.OnceFunc(func() { <-w.releases })
	time.AfterFunc(releaseTime, c.closed)
}

// splice holds a connection of any protocol, and then passes its bytes on both ways.
func (w *Waker) splice(c *bufferedConn, speaks protocol) error {
	v := visit{route: c.route, deadline: c.deadline, counts: !c.isOwnPod()}
	if _, err := w.hold(v, c.pause(speaks)); err != nil {
		return err
	}
	backend, err := w.dial(w.ctx, v)
	if err != nil {
		return err
	}
	defer func() { _ = backend.Close() }()
	if _, err := backend.Write(c.early); err != nil {
		return nil
	}
	c.early = nil
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil { // a reset ends both ways
			_, _ = to.Close(), from.Close()
		}
		_ = to.(*net.TCPConn).CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { pass(backend, c.Conn) })
	pass(c.Conn, backend)
	both.Wait()
	return nil
}

func (w *Waker) answerProbe(c *bufferedConn) {
	slice, question := wakerapi.ReadProbe(string(c.early))
	if !w.routes.hasSlice(c.route, slice) || w.Ready(nil) != nil {
		return
	}
	answer := wakerapi.Listening
	if backends := w.routes.serviceState(c.route).backends; question == wakerapi.AskReach && len(backends) > 0 {
		if conn, err := dialAny(w.ctx, backends); err == nil {
			answer, _ = wakerapi.Reaching, conn.Close()
		}
	}
	_, _ = io.WriteString(c, answer)
}
