package waker

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

func TestSniff(t *testing.T) {
	for name, test := range map[string]struct {
		appProtocol string
		// parts arrive one by one, and then the client closes.
		parts []string
		want  protocol
	}{
		"a request":              {"", []string{"GET / HTTP/1.1\r\nHost: a\r\n\r\n"}, speaksHTTP1},
		"in pieces":              {"", []string{"G", "ET /a", " HTTP/1.0\r\n", "Host: a\r\n", "\r\n"}, speaksHTTP1},
		"cut short":              {"", []string{"GET / HTTP/1.1\r\nHo"}, nothing},
		"HTTP/2":                 {"", []string{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}, speaksHTTP2},
		"TLS":                    {"", []string{"\x16\x03\x01"}, opaque},
		"Redis":                  {"", []string{"GET key\r\n"}, opaque},
		"a bare check":           {"", nil, nothing},
		"declared to be other":   {"mysql", []string{"GET / HTTP/1.1\r\n\r\n"}, opaque},
		"the controller's probe": {"mysql", []string{wakerapi.ProbePrefix + "uid false\n"}, probe},
	} {
		ours, theirs := net.Pipe()
		go func() {
			for _, part := range test.parts {
				_, _ = theirs.Write([]byte(part))
			}
			_ = theirs.Close()
		}()
		c := &bufferedConn{Conn: patient{ours}, buffered: new(atomic.Int64)}
		c.route.port.AppProtocol = test.appProtocol
		if got := c.sniff(); got != test.want {
			t.Errorf("%s is taken for protocol %d, want %d", name, got, test.want)
		}
	}
}

// patient has no deadlines, so a slow machine is not taken for a silent client.
type patient struct{ net.Conn }

func (patient) SetReadDeadline(time.Time) error { return nil }

func TestMatches(t *testing.T) {
	for _, test := range []struct {
		pattern, text string
		want          bool
	}{
		{"/healthz", "/healthz", true}, {"/healthz", "/healthz/db", false},
		{"/ping/*", "/ping/a/b", true}, {"*bot*", "a/bot/1", true}, {"*bot", "bots", false},
		{"a*a", "a", false}, {"a*b*b", "ab", false}, {"a*b*b", "abb", true},
	} {
		if got := matches(test.pattern, test.text); got != test.want {
			t.Errorf("%q on %q gives %t", test.pattern, test.text, got)
		}
	}
}

func TestThePageShowsHowFarAWakeIs(t *testing.T) {
	in := func(state wakerapi.State) wakerapi.ServiceConfig { return wakerapi.ServiceConfig{State: state} }
	for want, now := range map[step]serviceState{
		stepAsked:      {config: in(wakerapi.Asleep)},
		stepPreparing:  {config: in(wakerapi.Preparing)},
		stepScheduling: {config: in(wakerapi.Starting)},
		stepStarting:   {config: in(wakerapi.Starting), starting: true},
	} {
		if got := stepOf(now, true); got != want {
			t.Errorf("%+v is step %d, want %d", now, got, want)
		}
	}
}

func TestOnlyABrowserGetsThePage(t *testing.T) {
	const firefox, pages = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	for name, test := range map[string]struct {
		request
		want bool
	}{
		"a browser":                   {request{agent: firefox, accept: pages, fetchMode: "navigate"}, true},
		"a browser without TLS":       {request{agent: firefox, accept: pages}, true},
		"a page's script":             {request{agent: firefox, accept: "text/html", fetchMode: "cors"}, false},
		"a page's script without TLS": {request{agent: firefox, accept: "text/html, */*; q=0.01", sentByPageScript: true}, false},
		"curl":                        {request{agent: "curl/8.5.0", accept: "*/*"}, false},
		"Java's HttpURLConnection":    {request{agent: "Java/17", accept: "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"}, false},
		"pip":                         {request{agent: "pip/24.0", accept: "application/vnd.pypi.simple.v1+json, text/html; q=0.01"}, false},
		"an older pip":                {request{agent: "pip/20.3", accept: "text/html"}, false},
		"a program in disguise":       {request{agent: firefox, accept: "application/json, text/html;q=0.1"}, false},
	} {
		if got := test.wantsPage(); got != test.want {
			t.Errorf("%s gets the page: %t", name, got)
		}
	}
}

func TestARedirectLeadsToTheURLThatWasAskedFor(t *testing.T) {
	for _, target := range strings.Fields("/ /?a=1 /a/b /a/b/ /a/b?c=/d?e /a? /a:b /a%2Fb //other.test /go/http://other.test") {
		location, err := url.Parse((&request{target: target}).toItself(307).header.Get("Location"))
		public, _ := url.Parse("https://shop.test/prefix" + target) // a proxy has cut the prefix off
		if err != nil || public.ResolveReference(location).String() != public.String() {
			t.Errorf("%s is sent to %s: %v", target, location, err)
		}
	}
}

func TestWhereABodyEnds(t *testing.T) {
	const chunked, next = "Transfer-Encoding: Chunked\r\n", "GET /next"
	for name, test := range map[string]struct {
		header, body string
		// endless says that what follows is passed on too.
		endless bool
	}{
		"no body":             {"Host: a\r\n", "", false},
		"no header":           {"", "", false},
		"a length":            {"content-length:3\r\n", "a\r\n", false},
		"chunks":              {chunked, "2\r\n\r\n\r\n00A;x=" + strings.Repeat("y", 99) + "\r\n0123456789\r\n0\r\n\r\n", false},
		"a trailer":           {chunked, "1\na\n0\nSum: 1\r\nMore: 2\r\n\r\n", false},
		"a bad chunk":         {chunked, "1\r\nab\r\n0\r\n\r\n", true},
		"a huge chunk":        {chunked, "ffffffffffffffffff\r\n", true},
		"two framings":        {chunked + "Content-Length: 1\r\n", "0\r\n\r\n", true},
		"a negative length":   {"Content-Length: -1\r\n", "", true},
		"a space in the name": {"Content-Length : 1\r\n", "a", true},
	} {
		for _, size := range []int{1, 3, 1000} {
			f, taken := framingOf([]byte("POST / HTTP/1.1\r\n"+test.header+"\r\n"), whole), ""
			for piece := range slices.Chunk([]byte(test.body+next), size) {
				taken += string(piece[:f.take(piece)])
			}
			if rest := strings.TrimPrefix(taken, test.body); f.ended() == test.endless || rest != map[bool]string{true: next}[test.endless] {
				t.Errorf("%s, in pieces of %d: took %q, and has ended: %t", name, size, taken, f.ended())
			}
		}
	}
}
