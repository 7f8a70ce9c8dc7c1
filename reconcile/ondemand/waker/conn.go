package waker

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

const (
	firstRead = 512
	// maxEarlyBytes is how much is read beyond the header, only in order to notice a client that leaves.
	maxEarlyBytes = 4 << 10

	acknowledgeTimeout = 5 * time.Second
)

var acknowledgePoll = backoff.Exponential{First: time.Millisecond, Max: 50 * time.Millisecond}

var errFull = errors.New("no room for more of the connection's first bytes")

// bufferedConn is a client's connection, from which some bytes have been read ahead. Read gives those first.
type bufferedConn struct {
	net.Conn
	caller
	early []byte
	// reserved is its part of buffered, which counts the bytes that wait in all connections.
	reserved int
	buffered *atomic.Int64
}

// caller is who is at the other end of a connection.
type caller struct {
	route     route
	address   string
	connected time.Time
	// sleeper stays set, since an address leaves the config with its pod. A new pod may call before it is in there.
	sleeper atomic.Bool
}

func ipOf(address net.Addr) string { return address.(*net.TCPAddr).IP.String() }

func (c *bufferedConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	if len(c.early) == 0 {
		c.free()
	}
	return n, nil
}

// free drops what was read ahead.
func (c *bufferedConn) free() {
	c.buffered.Add(-int64(c.reserved))
	c.early, c.reserved = nil, 0
}

func (c *bufferedConn) tcp() *net.TCPConn { return c.Conn.(*net.TCPConn) }

// readAhead reads once, unless it has the most bytes already.
func (c *bufferedConn) readAhead(most int) error {
	if len(c.early) >= most {
		return errFull
	}
	if len(c.early) == cap(c.early) {
		c.early = slices.Grow(c.early, max(firstRead, len(c.early)/2))
		total := c.buffered.Add(int64(cap(c.early) - c.reserved))
		c.reserved = cap(c.early)
		if total > maxBuffered && c.reserved > maxEarlyBytes {
			return errFull
		}
	}
	n, err := c.Conn.Read(c.early[len(c.early):cap(c.early)])
	c.early = c.early[:len(c.early)+n]
	return err
}

// await reads ahead until it has the most bytes, or with os.ErrDeadlineExceeded until changed ends or the time has come.
// Waiting in a read notices a client that leaves, and costs no goroutine of its own.
func (c *bufferedConn) await(changed context.Context, until time.Time, most int) (err error) {
	_ = c.SetReadDeadline(until)
	interrupted := make(chan struct{})
	stop := context.AfterFunc(changed, func() {
		interrupt(c)
		close(interrupted)
	})
	for err == nil {
		err = c.readAhead(most)
	}
	if !stop() { // the deadline must not be set behind the back of the next read
		<-interrupted
	}
	_ = c.SetReadDeadline(time.Time{})
	return err
}

// interrupt ends a read that is under way.
func interrupt(conn net.Conn) { _ = conn.SetReadDeadline(time.Unix(1, 0)) }

// hangUp ends our side, and waits for the other to end. A close with unread bytes would reset the last answer away.
func hangUp(conn *net.TCPConn, patience time.Duration) {
	_ = conn.CloseWrite()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	var unwanted [firstRead]byte
	if _, err := conn.Read(unwanted[:]); err == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

// abort resets a connection whose sender has broken off, so that its peer does not take what it has got for all there was.
// A reset drops what is still on its way, so that gets a moment to arrive.
func abort(conn *net.TCPConn) {
	awaitAcknowledged(conn)
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

// awaitAcknowledged reports whether the peer's machine has taken all that was written.
func awaitAcknowledged(conn *net.TCPConn) bool {
	for polls, deadline := 1, time.Now().Add(acknowledgeTimeout); ; polls++ {
		time.Sleep(acknowledgePoll.After(polls))
		if now := socketOf(conn); now.dead || !now.unacknowledged || time.Now().After(deadline) {
			return !now.dead && !now.unacknowledged
		}
	}
}

// socket is what the kernel knows of a TCP connection, whatever has been read from it.
type socket struct {
	// ending says that the peer has ended its side, and dead that nothing more can pass either way.
	ending, dead bool
	// unacknowledged says that the peer has not confirmed all that was written.
	unacknowledged bool
	// quiet is how long ago the peer's last byte came.
	quiet time.Duration
}
