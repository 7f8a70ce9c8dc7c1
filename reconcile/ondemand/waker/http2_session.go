package waker

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// These are the protocol's defaults. The waker asks for no more, and sends no larger frame.
	defaultWindow, frameSize, tableSize = 65535, 16 << 10, 4 << 10
	// partOverhead is about what a waiting part costs besides its bytes.
	partOverhead = 64
)

// session is one HTTP/2 connection, to a client or to a pod. It keeps the books of flow control and
// of header compression, which belong to the connection, so that the parts of a stream can pass unchanged.
type session struct {
	conn   net.Conn
	framer *http2.Framer
	// buffered counts the bytes that wait in all connections.
	buffered *atomic.Int64
	// greeted says that the peer has sent its settings.
	greeted atomic.Bool

	writing sync.Mutex
	encoded bytes.Buffer
	encoder *hpack.Encoder

	mu sync.Mutex
	// changed tells of a new part, a wider window or a stream's end.
	changed *sync.Cond
	streams map[uint32]*stream
	// window is how much may be sent on the connection, and streamWindow on a new stream.
	window, streamWindow int64
}

// part is a header or a trailer, or else a piece of a body.
type part struct {
	fields []hpack.HeaderField
	data   []byte
	last   bool
}

func (p part) size() (size int) {
	for _, field := range p.fields {
		size += int(field.Size())
	}
	return size + len(p.data) + partOverhead
}

// stream is one request and its answer.
type stream struct {
	*session
	id uint32
	// ctx ends with an http2.StreamError if the peer resets the stream, or with the connection's error.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// The session's mu guards the rest. parts have been received and not taken; unread is their data, and reserved their size.
	parts            []part
	unread, reserved int
	received         bool
	// sent is how much of streamWindow has been used and not given back.
	sent int64
}

func newSession(conn net.Conn, buffered *atomic.Int64, maxHeader uint32) *session {
	s := &session{
		conn: conn, framer: http2.NewFramer(conn, conn), buffered: buffered,
		streams: map[uint32]*stream{}, window: defaultWindow, streamWindow: defaultWindow,
	}
	s.changed, s.encoder = sync.NewCond(&s.mu), hpack.NewEncoder(&s.encoded)
	s.encoder.SetMaxDynamicTableSizeLimit(0) // which suits any peer
	s.framer.ReadMetaHeaders, s.framer.MaxHeaderListSize = hpack.NewDecoder(tableSize, nil), maxHeader
	s.framer.SetMaxReadFrameSize(frameSize)
	return s
}

// write keeps frames whole. Its error shows in read too.
func (s *session) write(frames func(*http2.Framer) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return frames(s.framer)
}

func (s *session) goAway(lastStream uint32, code http2.ErrCode) {
	_ = s.write(func(f *http2.Framer) error { return f.WriteGoAway(lastStream, code, nil) })
}

func (s *session) reset(id uint32, code http2.ErrCode) {
	_ = s.write(func(f *http2.Framer) error { return f.WriteRSTStream(id, code) })
}

func (s *session) widen(id uint32, by int) {
	if by > 0 {
		_ = s.write(func(f *http2.Framer) error { return f.WriteWindowUpdate(id, uint32(by)) })
	}
}

func (s *session) open(id uint32) *stream {
	st := &stream{session: s, id: id}
	st.ctx, st.cancel = context.WithCancelCause(context.Background())
	s.update(func() { s.streams[id] = st })
	return st
}

// update changes what mu guards, and tells those who wait.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *session) stream(id uint32) *stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id]
}

// cancelStreams ends those with an ID from first to last.
func (s *session) cancelStreams(first, last uint32, cause error) {
	s.update(func() {
		for id, st := range s.streams {
			if first <= id && id <= last {
				st.cancel(cause)
			}
		}
	})
}

// read takes frames until the connection ends, and then ends its streams. A client's session has begin, for a header that is no stream's.
func (s *session) read(begin func(*http2.MetaHeadersFrame)) (err error) {
	for err == nil {
		var frame http2.Frame
		frame, err = s.framer.ReadFrame()
		if err == nil {
			err = s.take(frame, begin)
		}
		if broken, ok := errors.AsType[http2.StreamError](err); ok {
			s.reset(broken.StreamID, broken.Code)
			s.cancelStreams(broken.StreamID, broken.StreamID, broken)
			err = nil
		}
	}
	s.cancelStreams(0, math.MaxUint32, err)
	return err
}

func (s *session) take(frame http2.Frame, begin func(*http2.MetaHeadersFrame)) error {
	id := frame.Header().StreamID
	st := s.stream(id)
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		switch {
		case st != nil && frame.Truncated:
			return http2.StreamError{StreamID: id, Code: http2.ErrCodeEnhanceYourCalm}
		case st != nil:
			return st.add(part{fields: frame.Fields, last: frame.StreamEnded()})
		case begin != nil:
			begin(frame)
		}
	case *http2.DataFrame:
		s.widen(0, int(frame.Length)) // so that a stream that waits keeps no other waiting
		if st != nil && (len(frame.Data()) > 0 || frame.StreamEnded()) {
			s.widen(id, int(frame.Length)-len(frame.Data())) // the padding
			return st.add(part{data: bytes.Clone(frame.Data()), last: frame.StreamEnded()})
		}
	case *http2.WindowUpdateFrame:
		s.update(func() {
			if id == 0 {
				s.window += int64(frame.Increment)
			} else if st != nil {
				st.sent -= int64(frame.Increment)
			}
		})
	case *http2.RSTStreamFrame:
		s.cancelStreams(id, id, http2.StreamError{StreamID: id, Code: frame.ErrCode})
	case *http2.GoAwayFrame:
		if begin == nil { // a pod says which requests it has not taken
			s.cancelStreams(frame.LastStreamID+1, math.MaxUint32, http2.StreamError{Code: http2.ErrCodeRefusedStream})
		}
	case *http2.SettingsFrame:
		s.greeted.Store(true)
		if size, ok := frame.Value(http2.SettingInitialWindowSize); ok {
			s.update(func() { s.streamWindow = int64(size) })
		}
		if !frame.IsAck() {
			_ = s.write((*http2.Framer).WriteSettingsAck)
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			_ = s.write(func(f *http2.Framer) error { return f.WritePing(true, frame.Data) })
		}
	}
	return nil
}

// add takes a part from the peer.
func (st *stream) add(p part) (err error) {
	st.update(func() {
		if st.received || st.ctx.Err() != nil {
			return
		}
		st.parts, st.received = append(st.parts, p), p.last
		st.unread, st.reserved = st.unread+len(p.data), st.reserved+p.size()
		if total := st.buffered.Add(int64(p.size())); st.unread > defaultWindow || total > maxBuffered && st.reserved > maxEarlyBytes {
			err = http2.StreamError{StreamID: st.id, Code: http2.ErrCodeEnhanceYourCalm}
		}
	})
	return err
}

// next waits for a part, and lets the peer send as much again. What came before the stream's end is given first.
func (st *stream) next() (part, error) {
	st.mu.Lock()
	for len(st.parts) == 0 && st.ctx.Err() == nil {
		st.changed.Wait()
	}
	if len(st.parts) == 0 {
		st.mu.Unlock()
		return part{}, context.Cause(st.ctx)
	}
	p, received := st.parts[0], st.received
	st.parts[0], st.parts = part{}, st.parts[1:]
	st.unread, st.reserved = st.unread-len(p.data), st.reserved-p.size()
	st.buffered.Add(-int64(p.size()))
	st.mu.Unlock()
	if !received {
		st.widen(st.id, len(p.data))
	}
	return p, nil
}

// send waits for the peer's windows.
func (st *stream) send(p part) error {
	if p.fields != nil {
		return st.write(func(f *http2.Framer) error { return st.writeFields(f, p) })
	}
	for {
		n, err := st.awaitWindow(len(p.data))
		if err == nil {
			err = st.write(func(f *http2.Framer) error { return f.WriteData(st.id, p.last && n == len(p.data), p.data[:n]) })
		}
		p.data = p.data[n:]
		if err != nil || len(p.data) == 0 {
			return err
		}
	}
}

func (st *stream) awaitWindow(wanted int) (int, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	for st.ctx.Err() == nil {
		if n := max(0, min(int64(wanted), frameSize, st.window, st.streamWindow-st.sent)); n > 0 || wanted == 0 {
			st.window, st.sent = st.window-n, st.sent+n
			return int(n), nil
		}
		st.changed.Wait()
	}
	return 0, context.Cause(st.ctx)
}

func (st *stream) writeFields(f *http2.Framer, p part) error {
	st.encoded.Reset()
	for _, field := range p.fields {
		_ = st.encoder.WriteField(field) // a Buffer takes all
	}
	first := st.encoded.Next(frameSize)
	err := f.WriteHeaders(http2.HeadersFrameParam{StreamID: st.id, BlockFragment: first, EndStream: p.last, EndHeaders: st.encoded.Len() == 0})
	for err == nil && st.encoded.Len() > 0 {
		more := st.encoded.Next(frameSize)
		err = f.WriteContinuation(st.id, st.encoded.Len() == 0, more)
	}
	return err
}

// close forgets the stream. If the peer has more to send, it is told not to.
func (st *stream) close(code http2.ErrCode) {
	var tell bool
	st.update(func() {
		tell = st.ctx.Err() == nil && (!st.received || code != http2.ErrCodeNo)
		st.cancel(nil)
		st.buffered.Add(-int64(st.reserved))
		st.parts, st.reserved = nil, 0
		delete(st.streams, st.id)
	})
	if tell {
		st.reset(st.id, code)
	}
}
