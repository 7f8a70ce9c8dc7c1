package waker

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	firstRead = 512
	// maxEarlyBytes is how much is read beyond the header, only in order to notice a client that leaves.
	maxEarlyBytes = 4 << 10
)

var errFull = errors.New("no room for more of the connection's first bytes")

// bufferedConn is a connection from which some bytes have been read ahead. Read gives those first.
type bufferedConn struct {
	net.Conn
	waker *Waker
	route route
	// deadline ends the hold of its first request.
	deadline time.Time
	early    []byte
	// reserved is its part of the waker's buffered bytes.
	reserved int
	closing  sync.Once
	// closed is called when the connection is, if it is set.
	closed func()
}

type callerKey struct{}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	if c.early = c.early[n:]; len(c.early) == 0 {
		c.early = nil
	}
	return n, nil
}

// CloseWrite lets net/http end an answer without a reset, and an upgraded connection close one way.
func (c *bufferedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *bufferedConn) Close() error {
	c.closing.Do(func() {
		c.waker.buffered.Add(-int64(c.reserved))
		c.waker.open.give(c.route.service.Namespace)
		if c.closed != nil {
			c.closed()
		}
	})
	return c.Conn.Close()
}

// readAhead reads once, unless it has the most bytes already.
func (c *bufferedConn) readAhead(most int) error {
	if len(c.early) >= most {
		return errFull
	}
	if len(c.early) == cap(c.early) {
		c.early = slices.Grow(c.early, max(firstRead, len(c.early)/2))
		grown := cap(c.early) - c.reserved
		if c.reserved += grown; c.waker.buffered.Add(int64(grown)) > maxBuffered && c.reserved > maxEarlyBytes {
			return errFull
		}
	}
	n, err := c.Conn.Read(c.early[len(c.early):cap(c.early)])
	c.early = c.early[:len(c.early)+n]
	return err
}

// pause returns hold's pause. It waits in a read, so a held connection costs one goroutine and no buffer
// of net/http. An opaque client that has finished sending still waits for its answer, and a silent one's hold ends when it speaks.
func (c *bufferedConn) pause(speaks protocol) func(context.Context, time.Time) bool {
	most := len(c.early) + maxEarlyBytes
	return func(changed context.Context, until time.Time) bool {
		_ = c.SetReadDeadline(until)
		interrupted := make(chan struct{})
		stop := context.AfterFunc(changed, func() {
			_ = c.SetReadDeadline(time.Unix(1, 0))
			close(interrupted)
		})
		var err error
		for err == nil && (speaks != silent || len(c.early) == 0) {
			err = c.readAhead(most)
		}
		if !stop() { // the deadline must not be set behind the back of the next read
			<-interrupted
		}
		_ = c.SetReadDeadline(time.Time{})
		if errors.Is(err, errFull) || speaks == opaque && len(c.early) > 0 && isEOF(err) {
			return whileWanted(c.waker.ctx)(changed, until)
		}
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
}

// isOwnPod reports whether the connection comes from the Service's own namespace.
func (c *bufferedConn) isOwnPod() bool {
	from, to := c.RemoteAddr().(*net.TCPAddr).IP, c.LocalAddr().(*net.TCPAddr).IP
	// An address that is also the waker's is a node's, and could be anyone's.
	return !from.Equal(to) && c.waker.routes.isPodIn(c.route.service.Namespace, from.String())
}

// handoff is the listener from which the HTTP server takes the connections that turn out to be its own.
type handoff struct {
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func newHandoff() *handoff {
	h := &handoff{conns: make(chan net.Conn)}
	h.open, h.close = context.WithCancel(context.Background())
	return h
}

func (h *handoff) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.open.Done():
		_ = conn.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.open.Done():
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.close()
	return nil
}

func (h *handoff) Addr() net.Addr { return &net.TCPAddr{} }
