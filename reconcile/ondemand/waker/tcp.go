package waker

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// serveOpaque holds a connection of any protocol, and then passes its bytes on. A client that has finished sending still gets its answer.
func (w *Waker) serveOpaque(c *bufferedConn) outcome {
	v, most := visit{caller: &c.caller, arrived: time.Now(), ignored: isProxysOwn(c.early)}, len(c.early)+maxEarlyBytes
	wait := func(changed context.Context, until time.Time) bool {
		err := c.await(changed, until, most)
		if errors.Is(err, errFull) || isEOF(err) {
			return whileWanted(w.ctx)(changed, until)
		}
		return isTimeout(err)
	}
	return w.forward(v, wait, func(pod *net.TCPConn) outcome {
		w.splice(v, c, &bufferedConn{Conn: pod})
		return forwarded
	})
}

// serveSilent holds a connection that has sent nothing, and passes it on if a pod speaks first.
// If the client does, it returns abandoned with those bytes unread: they may be a probe, or ask for the waiting page.
func (w *Waker) serveSilent(c *bufferedConn) outcome {
	ignored := c.ignoresSilence(w.routes.serviceState(c.route).config.Ignore)
	v := visit{caller: &c.caller, arrived: time.Now(), silent: true, ignored: ignored}
	wait := func(changed context.Context, until time.Time) bool { return isTimeout(c.await(changed, until, 1)) }
	return w.forward(v, wait, func(conn *net.TCPConn) outcome {
		pod := &bufferedConn{Conn: conn, buffered: c.buffered}
		defer pod.free()
		greeted, greet := context.WithCancel(context.Background())
		go func() {
			_ = pod.readAhead(1) // an end or a reset shows again in the next read
			greet()
		}()
		if !wait(greeted, time.Time{}) {
			interrupt(pod)
			<-greeted.Done()
			_ = pod.SetReadDeadline(time.Time{})
			if len(pod.early) == 0 {
				return abandoned
			}
		}
		w.splice(visit{caller: v.caller, arrived: v.arrived}, c, pod)
		return forwarded
	})
}

// splice passes bytes both ways until both have ended. They are use from the client's first on,
// since a server also greets a check. The client is taken to wait for an answer while its bytes were the last.
func (w *Waker) splice(v visit, client, pod *bufferedConn) {
	var spoke, asked atomic.Bool
	passage := w.carry(v, func() bool { return asked.Load() && !socketOf(client.tcp()).dead })
	defer passage.end()
	pass := func(to, from *bufferedConn) {
		err := pump(to, from, &framing{}, func() {
			asked.Store(from == client)
			if from == client {
				spoke.Store(true)
			}
			if spoke.Load() {
				passage.touch()
			}
		})
		switch {
		case isEOF(err):
			_ = to.tcp().CloseWrite()
		case errors.Is(err, errWrite): // the other way passes on what the receiver said before it went
			_ = from.SetWriteDeadline(time.Now().Add(idleTimeout))
		default:
			abort(to.tcp())
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(pod, client) })
	pass(client, pod)
	both.Wait()
}
