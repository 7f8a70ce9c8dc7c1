package waker

import (
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// silence is how long a client may say nothing before it is taken to wait for the server, as MySQL's does.
	// A load balancer's check has closed by then.
	silence = 250 * time.Millisecond
	// silenceToWake is for one that would wake something, since a check or a probe can be slow.
	silenceToWake = time.Second
	// silenceOfProbes is for a waker that is not in the slice yet. Only the controller knows of its port, and gives up sooner.
	silenceOfProbes = 20 * time.Second
	// lineTimeout is how long what starts like HTTP has to finish its first line.
	lineTimeout = time.Second
	// lastLook is for one more read, when one of those times has passed.
	lastLook = 10 * time.Millisecond
)

// protocol is what a connection's first bytes show it to be.
type protocol int

const (
	// nothing is a client that left, or never spoke where it must.
	nothing protocol = iota
	// silent is a client that has not spoken yet: it waits for the server, or has connected ahead of its request, as browsers do.
	silent
	opaque
	speaksHTTP1
	speaksHTTP2
	probe
	// oversized is HTTP whose header has no room.
	oversized
)

var (
	// requestStart matches each beginning of a requestLine, so that it does not matter how the bytes arrive.
	requestStart = regexp.MustCompile(`^[A-Z-]{1,20}($| )`)
	requestLine  = regexp.MustCompile(`^[A-Z-]{1,20} \S+ HTTP/1\.[01]\r?$`)

	httpProtocols = []string{"http", "http2", "h2c", "grpc", "grpc-web", "ws", "kubernetes.io/h2c", "kubernetes.io/ws"}
)

func isEOF(err error) bool { return errors.Is(err, io.EOF) }

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// sniff reads until it knows the protocol, and for HTTP/1 until it has the whole header.
func (c *bufferedConn) sniff() protocol {
	declared := strings.ToLower(c.route.port.AppProtocol)
	isHTTP := slices.Contains(httpProtocols, declared)
	started, lookedAgain := time.Now(), false
	defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	for patience, found, unread := silence, opaque, len(c.early) > 0; ; unread = false {
		if isHTTP {
			patience = headerTimeout
		}
		_ = c.SetReadDeadline(started.Add(patience))
		var err error
		if !unread {
			err = c.readAhead(maxHeaderBytes)
		}
		if isTimeout(err) && !lookedAgain { // if it was this process that stood still, the bytes are there
			lookedAgain = true
			_ = c.SetReadDeadline(time.Now().Add(lastLook))
			err = c.readAhead(maxHeaderBytes)
		}
		line, _, whole := bytes.Cut(c.early, []byte("\n"))
		switch {
		case len(c.early) == 0:
			if isTimeout(err) && !isHTTP {
				return silent
			}
			return nothing
		case bytes.HasPrefix(c.early, []byte(wakerapi.ProbePrefix)):
			if whole || err != nil {
				return probe
			}
			patience = lineTimeout
		case err == nil && strings.HasPrefix(wakerapi.ProbePrefix, string(c.early)):
			patience = lineTimeout
		case declared != "" && !isHTTP:
			return opaque
		case whole && string(line) == "PRI * HTTP/2.0\r":
			return speaksHTTP2
		case whole && (found == speaksHTTP1 || requestLine.Match(line)):
			if headLength(c.early) > 0 {
				return speaksHTTP1
			}
			patience, found = headerTimeout, speaksHTTP1
		case !whole && requestStart.Match(line[:min(len(line), 32)]):
			patience = lineTimeout
		default:
			return opaque
		}
		switch {
		case errors.Is(err, errFull):
			return oversized
		case err != nil && (found == speaksHTTP1 || isHTTP):
			return nothing
		case err != nil:
			return opaque
		}
	}
}
