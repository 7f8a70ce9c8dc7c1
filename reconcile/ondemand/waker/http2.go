package waker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	maxStreams = 250
	// goodbyeTime is how long a peer has to close a connection that it was told to.
	goodbyeTime = time.Second
	// maxAnswerFields is the size of a pod's header.
	maxAnswerFields = 1 << 20
)

// http2Client is a client's connection. Each of its streams is a request of its own.
type http2Client struct {
	*session
	waker *Waker
	conn  *bufferedConn
	// connected ends with the connection.
	connected context.Context
	newest    uint32
	requests  sync.WaitGroup
	// idle ends the connection when it has had no stream for the time of patience, which the session's mu guards.
	idle     *time.Timer
	patience time.Duration
}

func (w *Waker) serveHTTP2(conn *bufferedConn) {
	connected, disconnect := context.WithCancel(w.ctx)
	defer disconnect()
	c := &http2Client{session: newSession(conn, conn.buffered, maxHeaderBytes), waker: w, conn: conn, connected: connected}
	c.patience, c.idle = idleTimeout, time.AfterFunc(idleTimeout, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(goodbyeTime))
		interrupt(conn)
	})
	defer c.idle.Stop()
	if _, err := io.ReadFull(conn, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	_ = c.write(func(f *http2.Framer) error {
		return f.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams})
	})
	code := http2.ErrCodeNo
	if broken, ok := errors.AsType[http2.ConnectionError](c.read(c.begin)); ok {
		code = http2.ErrCode(broken)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(goodbyeTime))
	c.goAway(c.newest, code)
	c.requests.Wait()
	hangUp(conn.tcp(), goodbyeTime)
}

func (c *http2Client) begin(frame *http2.MetaHeadersFrame) {
	if frame.StreamID <= c.newest { // the trailer of one that has been answered
		return
	}
	w, namespace := c.waker, c.conn.route.service.Namespace
	e := &http2Exchange{waker: w, client: c.open(frame.StreamID)}
	c.idle.Stop()
	if c.newest == 0 { // no sooner, or a client that is led here again would never get to ask
		go c.sendAwayOnceBack()
	}
	c.newest = frame.StreamID
	end := func() {
		e.client.close(http2.ErrCodeNo)
		c.update(c.restIfIdle)
	}
	for _, field := range frame.Fields {
		e.note(field.Name, field.Value)
	}
	noRoom := e.client.add(part{fields: frame.Fields, last: frame.StreamEnded()})
	if noRoom != nil || frame.Truncated || !w.open.take(namespace) {
		w.metrics.count(overLimit)
		e.reply(answer{status: http.StatusServiceUnavailable, header: notReady().header}) // a body could wait for a window
		end()
		return
	}
	c.requests.Go(func() {
		defer w.open.give(namespace)
		defer end()
		w.serveRequest(&c.conn.caller, &e.request, e)
	})
}

func (c *http2Client) restIfIdle() {
	if len(c.streams) == 0 {
		c.idle.Reset(c.patience)
	}
}

// sendAwayOnceBack asks the client for a new connection, since this one would keep the waker in the path for good. It refuses no stream.
func (c *http2Client) sendAwayOnceBack() {
	for {
		now := c.waker.routes.serviceState(c.conn.route)
		if now.back() || c.waker.stopping.Load() {
			break
		}
		if !whileWanted(c.connected)(now.changed, time.Now().Add(withdrawTime)) {
			return
		}
	}
	c.goAway(math.MaxInt32, http2.ErrCodeNo)
	c.update(func() {
		c.patience = goodbyeTime
		c.restIfIdle()
	})
}

// http2Exchange is one stream of a client. It gets a connection of its own to the pod.
type http2Exchange struct {
	request
	waker  *Waker
	client *stream
}

func (e *http2Exchange) pause(changed context.Context, until time.Time) bool {
	return whileWanted(e.client.ctx)(changed, until)
}

func (e *http2Exchange) startOfBody(length int) string {
	st, late := e.client, false
	defer time.AfterFunc(headerTimeout, func() { st.update(func() { late = true }) }).Stop()
	st.mu.Lock()
	defer st.mu.Unlock()
	for st.unread < length && !st.received && !late && st.ctx.Err() == nil {
		st.changed.Wait()
	}
	var body []byte
	for _, p := range st.parts {
		body = append(body, p.data...)
	}
	return string(body[:min(length, len(body))])
}

func (e *http2Exchange) reply(a answer) {
	if e.client.ctx.Err() != nil {
		return
	}
	// gRPC follows no redirect, but sends a refused call again, on the new connection that it has been asked for.
	if a.status == http.StatusTemporaryRedirect && strings.HasPrefix(e.contentType, "application/grpc") {
		e.client.close(http2.ErrCodeRefusedStream)
		return
	}
	header, body := a.headerFor(e.method)
	parts := []part{{fields: append([]hpack.HeaderField{{Name: ":status", Value: strconv.Itoa(a.status)}}, fieldsOf(header)...)}}
	if body != "" {
		// A client that opens no window must not keep the stream for good.
		defer time.AfterFunc(headerTimeout, func() { e.client.close(http2.ErrCodeCancel) }).Stop()
		parts = append(parts, part{data: []byte(body)})
	}
	if a.trailer != nil {
		parts = append(parts, part{fields: fieldsOf(a.trailer)})
	}
	parts[len(parts)-1].last = true
	for _, p := range parts {
		if err := e.client.send(p); err != nil {
			return
		}
	}
}

func fieldsOf(header http.Header) (fields []hpack.HeaderField) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		fields = append(fields, hpack.HeaderField{Name: strings.ToLower(name), Value: header.Get(name)})
	}
	return fields
}

func (e *http2Exchange) relay(conn *net.TCPConn, v visit) outcome {
	if e.client.ctx.Err() != nil {
		return abandoned
	}
	s := newSession(conn, e.client.buffered, maxAnswerFields)
	pod := s.open(1)
	// In one write, since a server waits only briefly for the settings. An error shows in the read.
	hello := bytes.NewBufferString(http2.ClientPreface)
	_ = http2.NewFramer(hello, nil).WriteSettings(http2.Setting{ID: http2.SettingEnablePush})
	_, _ = hello.WriteTo(conn)
	passage := e.waker.carry(v, func() bool { return true })
	defer passage.end()
	pass := func(to, from *stream) error {
		for {
			p, err := from.next()
			if err == nil {
				passage.touch()
				err = to.send(p)
			}
			if err != nil || p.last {
				return err
			}
		}
	}
	closePod := func() {
		_ = conn.SetDeadline(time.Now().Add(goodbyeTime))
		pod.close(codeOf(context.Cause(e.client.ctx), http2.ErrCodeCancel))
	}
	defer context.AfterFunc(e.client.ctx, closePod)()
	uploaded, disconnected := make(chan struct{}), make(chan struct{})
	go func() {
		_ = pass(pod, e.client) // either side's end shows in its context
		close(uploaded)
	}()
	go func() {
		_ = s.read(nil)
		close(disconnected)
	}()

	result := forwarded
	if err := pass(e.client, pod); err == nil {
		select { // an application may answer before it has read all
		case <-uploaded:
		case <-pod.ctx.Done():
		}
		e.client.close(http2.ErrCodeNo)
	} else if s.greeted.Load() || e.client.ctx.Err() != nil {
		e.client.close(codeOf(err, http2.ErrCodeInternal))
	} else {
		result = podReset
	}
	_ = conn.SetDeadline(time.Now().Add(goodbyeTime))
	pod.close(codeOf(context.Cause(e.client.ctx), http2.ErrCodeNo))
	s.goAway(0, http2.ErrCodeNo)
	_ = conn.CloseWrite()
	<-disconnected
	return result
}

// codeOf returns the code of a stream's reset, and otherwise the given one.
func codeOf(err error, otherwise http2.ErrCode) http2.ErrCode {
	if broken, ok := errors.AsType[http2.StreamError](err); ok {
		return broken.Code
	}
	return otherwise
}
