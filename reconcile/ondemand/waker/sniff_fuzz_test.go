package waker

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// dribble is a client that sends so many bytes at a time, and then closes.
type dribble struct {
	net.Conn
	rest []byte
	size int
}

func (d *dribble) Read(p []byte) (int, error) {
	if len(d.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, d.rest[:min(d.size, len(d.rest))])
	d.rest = d.rest[n:]
	return n, nil
}

func (*dribble) SetReadDeadline(time.Time) error { return nil }

// FuzzSniff holds any first bytes to this: none is lost, few are kept, and what they are taken for does not depend on how they arrive.
func FuzzSniff(f *testing.F) {
	for i, seed := range []string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "POST http://a/b HTTP/1.0\n\nbody",
		"OPTIONS * HTTP/1.1\r\n\r\n", "CONNECT a:443 HTTP/1.1\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x16\x03\x01\x02\x00", "GET key\r\n", "*1\r\n$4\r\nPING\r\n", "SSH-2.0-OpenSSH\r\n", "",
		wakerapi.ProbePrefix + "uid false\n", "GET / HTTP/1.1\r\nCookie: " + strings.Repeat("a", 3*firstRead) + "\r\n\r\n",
	} {
		f.Add([]byte(seed), uint8(0), uint8(i))
		f.Add([]byte(seed), uint8(i), uint8(0))
	}
	f.Fuzz(func(t *testing.T, sent []byte, piece, declared uint8) {
		port := wakerapi.Port{AppProtocol: []string{"", "http", "mysql"}[declared%3]}
		sniff := func(size int) protocol {
			c := &bufferedConn{Conn: &dribble{rest: sent, size: size}, buffered: new(atomic.Int64), caller: caller{route: route{port: port}}}
			found := c.sniff()
			if c.reserved > 2*maxHeaderBytes || int64(c.reserved) != c.buffered.Load() || cap(c.early) > c.reserved {
				t.Errorf("it holds %d bytes, has reserved %d and has counted %d", cap(c.early), c.reserved, c.buffered.Load())
			}
			if passed, _ := io.ReadAll(c); !bytes.Equal(passed, sent) {
				t.Errorf("it passes on %q", passed)
			}
			return found
		}
		whole, inPieces := sniff(len(sent)), sniff(int(piece)+1)
		if whole != inPieces && len(sent) < maxHeaderBytes {
			t.Errorf("%q is protocol %d, but %d in pieces of %d", sent, whole, inPieces, int(piece)+1)
		}
		// serveHTTP1 counts on this.
		if line, _ := bufio.NewReader(bytes.NewReader(sent)).ReadString('\n'); whole == speaksHTTP1 {
			fields := strings.Split(strings.TrimRight(line, "\r\n"), " ")
			if _, _, isHTTP := http.ParseHTTPVersion(fields[len(fields)-1]); len(fields) != 3 || !isHTTP {
				t.Errorf("%q is taken for a request", line)
			}
		}
	})
}
