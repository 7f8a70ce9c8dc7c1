package ondemand

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	framing "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

const oddCount = 150

// oddities makes up requests and answers from their seeds, so that a pod knows from a request's number how to answer it.
type oddities struct {
	// ask sends one, and returns all that came back. serve returns the number of the one that it got, and all that arrived.
	ask   func(conn net.Conn, number int) string
	serve func(conn net.Conn) (number int, arrived string)
}

// The same requests go straight to a pod, through the waker after a wait, and through it at once. Neither side uses an HTTP library.
func oddRequestsArriveUnchanged(t *testing.T, l *lab, odd oddities) {
	arrivals := make([]chan string, oddCount)
	for i := range arrivals {
		arrivals[i] = make(chan string, 1)
	}
	pod := serveTCP(t, l.host, func(conn net.Conn) {
		if number, arrived := odd.serve(conn); number >= 0 {
			arrivals[number] <- arrived
		}
	})
	round := func(address string, meanwhile func()) []string {
		var all sync.WaitGroup
		transcripts := make([]string, oddCount)
		for number := range transcripts {
			conn := dial(t, address)
			all.Go(func() {
				answer := odd.ask(conn, number)
				_ = conn.Close()
				select {
				case arrived := <-arrivals[number]:
					transcripts[number] = arrived + "\nwas answered with\n" + answer
				case <-time.After(harness.Patience):
					t.Errorf("request %d has not arrived at %s, and was answered with %.300q", number, address, answer)
				}
			})
		}
		meanwhile()
		all.Wait()
		return transcripts
	}
	f, straight := l.front(t, pod, asleepConfig), round(pod.Addr().String(), func() {})
	held := round(f.address, func() {
		l.awaitHeld(t, oddCount)
		f.startPod(t)
	})
	for i, got := range append(held, round(f.address, func() {})...) {
		if want := straight[i%oddCount]; got != want {
			same := 0
			for same < min(len(got), len(want)) && got[same] == want[same] {
				same++
			}
			same = max(0, same-40)
			t.Errorf("request %d differs from byte %d:\n%.200q through the waker\n%.200q straight", i%oddCount, same, got[same:], want[same:])
		}
	}
}

type dice struct{ *rand.Rand }

func diceFor(number int) dice { return dice{rand.New(rand.NewPCG(1, uint64(number)))} }

func (d dice) pick(among ...string) string { return among[d.IntN(len(among))] }

func (d dice) method() string {
	return d.pick("GET", "POST", "PUT", "DELETE", "OPTIONS", "PROPFIND", "M-SEARCH")
}

func (d dice) target() string {
	target := ""
	for range 1 + d.IntN(3) {
		target += "/" + d.pick("", "a^b%2Fc", "100%", "%zz", "..", ".", "%2e%2E", "a;b=c", "{x}|y", "é", `a\b`, "*", "a#b", "%00", "A+b%20")
	}
	return target + d.pick("", "", "?", "?a=1;b=2", "?%", "?a=%zz&&=", "??/../")
}

func (d dice) fields() (fields [][2]string) {
	for range d.IntN(8) {
		name := d.pick("x-Odd_NAME", "Cookie", "cookie", "TE", "Trailer", "Expect", "Pragma", "Proxy-Authorization", "X-Forwarded-For",
			"Forwarded", "Accept-Encoding", "User-Agent", "Content-Type", "Via", "Range")
		value := d.pick("", "trailers", "100-continue", "no-cache", "a=1", "b=2;c", "é\xff", "a,  b", strings.Repeat("long", 900))
		fields = append(fields, [2]string{name, value})
	}
	return fields
}

// pieces are a body of up to 60 kB, which fits into the first window of HTTP/2.
func (d dice) pieces() (pieces []string) {
	for range d.IntN(5) {
		piece := make([]byte, 1+d.IntN(1<<d.IntN(15))%15_000)
		for i := range piece {
			piece[i] = "\r\n0a\x00\xff"[d.IntN(6)]
		}
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// message is all of one in HTTP/1 but for its first lines.
func (d dice) message() string {
	var header, body strings.Builder
	for _, field := range d.fields() {
		header.WriteString(field[0] + d.pick(": ", ": ", ":", ":\t ") + field[1] + d.pick("\r\n", "\r\n", " \r\n", "\n"))
	}
	pieces := d.pieces()
	if d.IntN(2) == 0 {
		whole := strings.Join(pieces, "")
		return fmt.Sprintf("%scontent-LENGTH: %s%d\r\n\r\n%s", &header, d.pick("", "00"), len(whole), whole)
	}
	for _, piece := range pieces {
		fmt.Fprintf(&body, d.pick("%x", "%X", "%06x")+"%s\r\n%s\r\n", len(piece), d.pick("", ";a=b"), piece)
	}
	return fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%s0\r\n%s\r\n", &header, &body, d.pick("", "Unannounced: 1\r\n"))
}

func oddExchange(number int) (request, answer string) {
	d := diceFor(number)
	request = fmt.Sprintf("%s %s%s HTTP/1.%s\r\nNumber: %d\r\n", d.method(), d.pick("", "", "", "http://Other.test:80"), d.target(),
		d.pick("1", "1", "1", "0"), number)
	request += d.pick("Host: web\r\n", "host:WEB.:80\r\n", "", "Host: a\r\nHost: b\r\n")
	request += d.pick("", "", "Connection: keep-alive, Via\r\nKeep-Alive: 5\r\n", "Folded: a\r\n b\r\n", "No colon\r\n", "Upgrade: h2c\r\n")
	request += d.message()
	answer = d.pick("", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
	return request, answer + d.pick("HTTP/1.1 200 OK\r\n", "HTTP/1.0 404 \r\n", "HTTP/1.1 599 Odd one\r\n") + d.message()
}

var numberField = regexp.MustCompile(`Number: (\d+)\r`)

var oddHTTP1 = oddities{
	ask: func(conn net.Conn, number int) string {
		request, _ := oddExchange(number)
		_, _ = io.WriteString(conn, request) // a part will not match
		answer, _ := io.ReadAll(conn)
		return strings.Replace(string(answer), "Connection: close\r\n", "", 1) // the waker's one change
	},
	serve: func(conn net.Conn) (int, string) {
		var arrived bytes.Buffer
		for !numberField.Match(arrived.Bytes()) {
			if _, err := io.CopyN(&arrived, conn, 1); err != nil {
				return -1, ""
			}
		}
		number, _ := strconv.Atoi(numberField.FindStringSubmatch(arrived.String())[1])
		request, answer := oddExchange(number)
		_, _ = io.CopyN(&arrived, conn, int64(len(request)-arrived.Len()))
		_, _ = io.WriteString(conn, answer)
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(&arrived, conn)
		return number, arrived.String()
	},
}

// sendFrames writes one side of stream 1: a header that starts with the given fields, a body, and perhaps a trailer.
func (d dice) sendFrames(framer *framing.Framer, fields ...[2]string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	writeFields := func(fields [][2]string, last bool) {
		for _, field := range fields {
			_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(field[0]), Value: field[1], Sensitive: d.IntN(9) == 0})
		}
		_ = framer.WriteHeaders(framing.HeadersFrameParam{StreamID: 1, BlockFragment: block.Next(10), EndStream: last})
		for more := true; more; more = block.Len() > 0 {
			next := block.Next(9000)
			_ = framer.WriteContinuation(1, block.Len() == 0, next)
		}
	}
	pieces, trailer := d.pieces(), d.fields()
	writeFields(append(fields, d.fields()...), len(pieces) == 0)
	for i, piece := range pieces {
		_ = framer.WriteDataPadded(1, i == len(pieces)-1 && len(trailer) == 0, []byte(piece), make([]byte, d.IntN(9)))
	}
	if len(pieces) > 0 && len(trailer) > 0 {
		writeFields(trailer, true)
	}
}

// receiveFrames returns one side of a stream as text, and its first header.
func receiveFrames(framer *framing.Framer) (arrived string, header []hpack.HeaderField) {
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for last := false; !last; {
		switch frame, err := framer.ReadFrame(); frame := frame.(type) {
		case nil:
			return arrived + err.Error(), header
		case *framing.RSTStreamFrame:
			return arrived + frame.ErrCode.String(), header
		case *framing.DataFrame:
			arrived, last = arrived+string(frame.Data()), frame.StreamEnded()
		case *framing.MetaHeadersFrame:
			if header == nil {
				header = frame.Fields
			}
			arrived, last = arrived+fmt.Sprint(frame.Fields), frame.StreamEnded()
		}
	}
	return arrived, header
}

var oddHTTP2 = oddities{
	ask: func(conn net.Conn, number int) string {
		d, framer := diceFor(number), framing.NewFramer(conn, conn)
		_, _ = io.WriteString(conn, framing.ClientPreface)
		_ = framer.WriteSettings()
		first := [][2]string{{":method", d.method()}, {":path", d.target()}, {":scheme", d.pick("http", "https")}, {":authority", "WEB.:80"}}
		d.Shuffle(len(first), func(i, j int) { first[i], first[j] = first[j], first[i] })
		d.sendFrames(framer, append(first, [2]string{"number", strconv.Itoa(number)})...)
		answer, _ := receiveFrames(framer)
		return answer
	},
	serve: func(conn net.Conn) (int, string) {
		framer := framing.NewFramer(conn, conn)
		_, _ = io.CopyN(io.Discard, conn, int64(len(framing.ClientPreface)))
		_ = framer.WriteSettings()
		arrived, header := receiveFrames(framer)
		index := slices.IndexFunc(header, func(field hpack.HeaderField) bool { return field.Name == "number" })
		if index < 0 {
			return -1, ""
		}
		number, _ := strconv.Atoi(header[index].Value)
		d := diceFor(oddCount + number)
		d.sendFrames(framer, [2]string{":status", d.pick("200", "404", "599")})
		_, _ = io.Copy(io.Discard, conn)
		return number, arrived
	},
}
