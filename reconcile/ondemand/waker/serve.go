package waker

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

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
				turnAway(conn.(*net.TCPConn))
				_ = conn.Close()
			default:
				w.connections.take(to.service.String()) // it has room for all that is open
				go w.serve(conn, to)
			}
		}
	}()
	return listener, nil
}

// turnAway answers without waiting to see the protocol. To a client of another, it is as good as a bare close.
func turnAway(conn *net.TCPConn) {
	const answer = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: " + retryAfter + "\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
	_, _ = io.WriteString(conn, answer) // a new connection has room for it
	hangUp(conn, time.Millisecond)
}

func (w *Waker) serve(conn net.Conn, to route) {
	c := &bufferedConn{Conn: conn, buffered: &w.buffered, caller: caller{route: to, address: ipOf(conn.RemoteAddr()), connected: time.Now()}}
	defer func() {
		c.free()
		w.connections.give(to.service.String())
		w.open.give(to.service.Namespace)
		_ = c.Close()
	}()
	speaks := c.sniff()
	for speaks == silent && time.Since(c.connected) < w.patience(c) {
		speaks = c.sniff()
	}
	if speaks == silent {
		result := w.serveSilent(c)
		if result != abandoned || len(c.early) == 0 {
			w.metrics.count(result)
			return
		}
		speaks = c.sniff() // its first bytes have come after all
	}
	switch speaks {
	case speaksHTTP1:
		w.serveHTTP1(c)
	case speaksHTTP2:
		w.serveHTTP2(c)
	case opaque:
		w.metrics.count(w.serveOpaque(c))
	case probe:
		w.answerProbe(c)
	case oversized:
		w.metrics.count(overLimit)
		turnAway(c.tcp())
	case nothing, silent:
	}
}

// patience is how long a client may say nothing before it is taken to wait for the server.
func (w *Waker) patience(c *bufferedConn) time.Duration {
	switch {
	case w.routes.leavesOut(c.route, ipOf(c.LocalAddr())):
		return silenceOfProbes
	case !w.routes.serviceState(c.route).passable():
		return silenceToWake
	}
	return silence
}

func (w *Waker) answerProbe(c *bufferedConn) {
	slice, question := wakerapi.ReadProbe(string(c.early))
	if !w.routes.hasSlice(c.route, slice) || w.Ready(nil) != nil {
		return
	}
	answer := wakerapi.Listening
	switch now := w.routes.serviceState(c.route); {
	case question == wakerapi.AskBusy && w.connections.taken(c.route.service.String()) > 1: // one is the probe's
		answer = wakerapi.Carrying
	case question == wakerapi.AskReach && now.passable():
		if conn, err := dialAny(w.ctx, now.backends); err == nil {
			answer, _ = wakerapi.Reaching, conn.Close()
		}
	}
	_, _ = io.WriteString(c, answer)
}
