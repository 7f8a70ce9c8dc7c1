package waker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// opening is how every answer starts.
	opening = "HTTP/1."
	// staleTime is the age at which a request that was never held has waited all the same, in the backlog of a waker that stood still.
	staleTime = time.Second
	// maxAnswerHead is how much of an answer is searched for the end of its header.
	maxAnswerHead = 64 << 10
)

// http1Exchange is the first request of a connection, and the last. One that stayed would keep the waker in the path for good.
type http1Exchange struct {
	request
	waker  *Waker
	client *bufferedConn
	// head is the length of the request's line and header, with which the client's early bytes start.
	head int
	body *framing
	// unsure says that no read can tell whether the client has left: it has ended its side, or its end would come behind unread bytes.
	unsure bool
	// said is how much of opening has been sent ahead of the answer.
	said int
}

func (w *Waker) serveHTTP1(c *bufferedConn) {
	e := &http1Exchange{waker: w, client: c, head: headLength(c.early)}
	line, _, _ := bytes.Cut(c.early, []byte("\n"))
	words := strings.Split(string(line), " ") // sniff has seen that there are three
	e.method, e.target = words[0], words[1]
	for name, value := range fields(c.early[:e.head]) {
		e.note(name, value)
	}
	e.body = framingOf(c.early[:e.head], whole)
	if e.upgrade || e.method == http.MethodConnect || strings.HasPrefix(words[2], "HTTP/1.0") && e.body.at == whole {
		e.body = &framing{}
	}
	w.serveRequest(&c.caller, &e.request, e)
}

func (e *http1Exchange) pause(changed context.Context, until time.Time) bool {
	if e.unsure {
		return whileWanted(e.waker.ctx)(changed, until)
	}
	err := e.client.await(changed, until, e.head+maxEarlyBytes)
	e.unsure = !isTimeout(err)
	return isTimeout(err) || errors.Is(err, errFull) || isEOF(err) && e.clientListens()
}

// clientListens sends one more byte of the answer, whatever that will be. Only so does a client that has given up
// differ from one that has just finished sending: the machine of the first resets the connection, and that of the second acknowledges.
func (e *http1Exchange) clientListens() bool {
	if _, err := io.WriteString(e.client.Conn, opening[e.said:e.said+1]); err != nil {
		return false
	}
	e.said++
	return awaitAcknowledged(e.client.tcp())
}

// write sends the first part of an answer.
func (e *http1Exchange) write(first []byte) error {
	_, err := e.client.Write(bytes.TrimPrefix(first, []byte(opening[:e.said])))
	e.said = 0
	return err
}

func (e *http1Exchange) startOfBody(length int) string {
	_ = e.client.await(context.Background(), time.Now().Add(headerTimeout), e.head+length)
	return string(e.client.early[e.head:min(e.head+length, len(e.client.early))])
}

func (e *http1Exchange) reply(a answer) {
	header, body := a.headerFor(e.method)
	header.Set("Connection", "close")
	var message bytes.Buffer
	fmt.Fprintf(&message, "HTTP/1.1 %d %s\r\n", a.status, http.StatusText(a.status))
	_ = header.Write(&message) // a Buffer takes all
	message.WriteString("\r\n" + body)
	_ = e.client.SetWriteDeadline(time.Now().Add(headerTimeout))
	if err := e.write(message.Bytes()); err == nil {
		hangUp(e.client.tcp(), headerTimeout)
	}
}

func (e *http1Exchange) relay(pod *net.TCPConn, v visit) outcome {
	client := e.client.tcp()
	now := socketOf(client)
	if doubtful := e.unsure || now.dead || now.ending && now.quiet > staleTime; doubtful && !e.clientListens() {
		return abandoned
	}
	early := e.client.early
	if _, err := pod.Write(early[:e.head+e.body.take(early[e.head:])]); err != nil {
		return podReset
	}
	e.client.free()
	passage := e.waker.carry(v, func() bool { return !socketOf(client).dead })
	sentWhole, uploaded := make(chan bool, 1), make(chan error, 1)
	go func() { uploaded <- e.upload(pod, passage, sentWhole) }()

	answered, err := e.download(pod, passage)
	passage.end()
	if !answered {
		interrupt(client)
		_ = pod.Close()
		// The kernel reports a reset once, to the reader or to the writer.
		switch unsent := <-uploaded; {
		case errors.Is(err, net.ErrClosed): // by upload, for a client that reset its own
		case !isEOF(err) || errors.Is(unsent, syscall.ECONNRESET):
			return podReset
		}
		hangUp(client, headerTimeout) // the application has chosen to say nothing
		return forwarded
	}
	passage.touch()
	if err != nil && !isEOF(err) {
		abort(client)
	}
	_ = client.CloseWrite()
	_ = client.SetReadDeadline(time.Now().Add(idleTimeout))
	_ = pod.SetWriteDeadline(time.Now().Add(idleTimeout))
	// An application may answer before it has read all. After that, a client that is slow to close costs no second connection.
	if <-sentWhole {
		_ = pod.Close()
	}
	<-uploaded
	return forwarded
}

// upload passes on the rest of the request, and then the end of the client's side. A further request is dropped, and the answer says so.
func (e *http1Exchange) upload(pod *net.TCPConn, passage *passage, sentWhole chan<- bool) error {
	sent := pump(pod, e.client.Conn, e.body, passage.touch)
	sentWhole <- sent == nil
	rest := sent
	if sent == nil || errors.Is(sent, errWrite) {
		rest = pump(io.Discard, e.client.Conn, &framing{}, func() {})
	}
	if isEOF(rest) {
		_ = pod.CloseWrite()
	} else if !isTimeout(rest) {
		abort(pod)
	}
	return cmp.Or(sent, rest)
}

// download passes on the pod's answer, with the interim ones before it.
func (e *http1Exchange) download(pod *net.TCPConn, passage *passage) (answered bool, err error) {
	from := &bufferedConn{Conn: pod, buffered: e.client.buffered}
	defer from.free()
	for ; ; answered = true {
		for err == nil && headLength(from.early) == 0 && strings.HasPrefix(opening, string(from.early[:min(len(from.early), len(opening))])) {
			err = from.readAhead(maxAnswerHead)
		}
		if len(from.early) == 0 {
			return answered, err
		}
		head, body, interim := from.early, &framing{}, false
		if length := headLength(head); length > 0 && bytes.HasPrefix(head, []byte(opening)) {
			head, body, interim = e.readAnswer(head[:length])
			from.early = from.early[length:]
		} else {
			from.early = nil
		}
		if err := e.write(head); err != nil {
			return true, errWrite
		}
		if !interim {
			return true, pump(e.client.Conn, from, body, passage.touch)
		}
	}
}

// readAnswer returns the head of an answer as the client gets it, which in a final one says that the connection ends.
func (e *http1Exchange) readAnswer(head []byte) (passed []byte, body *framing, interim bool) {
	_, rest, _ := bytes.Cut(head, []byte(" "))
	switch status := string(rest[:min(len(rest), 3)]); {
	case status == "101", e.method == http.MethodConnect && strings.HasPrefix(status, "2"):
		return head, &framing{}, false
	case strings.HasPrefix(status, "1"):
		return head, nil, true
	case e.method == http.MethodHead || status == "204" || status == "304":
		body = &framing{at: whole}
	default:
		body = framingOf(head, endless)
	}
	lines := slices.DeleteFunc(slices.Collect(bytes.Lines(head)), func(line []byte) bool {
		name, _, _ := bytes.Cut(line, []byte(":"))
		return bytes.EqualFold(name, []byte("Connection")) || bytes.EqualFold(name, []byte("Keep-Alive"))
	})
	return bytes.Join(slices.Insert(lines, len(lines)-1, []byte("Connection: close\r\n")), nil), body, false
}
