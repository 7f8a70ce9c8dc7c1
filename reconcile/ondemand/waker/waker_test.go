package waker

import (
	"net"
	"net/http"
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
		"a request":              {"", []string{"GET / HTTP/1.1\r\nHost: a\r\n\r\n"}, http1},
		"in pieces":              {"", []string{"G", "ET /a", " HTTP/1.0\r\n", "Host: a\r\n", "\r\n"}, http1},
		"cut short":              {"", []string{"GET / HTTP/1.1\r\nHo"}, nothing},
		"HTTP/2":                 {"", []string{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"}, http2},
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
		c := &bufferedConn{Conn: patient{ours}, waker: &Waker{}, route: route{port: wakerapi.Port{AppProtocol: test.appProtocol}}}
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
		stepAsked:      {serviceConfig: in(wakerapi.Asleep)},
		stepPreparing:  {serviceConfig: in(wakerapi.Preparing)},
		stepScheduling: {serviceConfig: in(wakerapi.Starting)},
		stepStarting:   {serviceConfig: in(wakerapi.Starting), starting: true},
		stepReady:      {serviceConfig: in(wakerapi.Starting), backends: []string{"a"}},
	} {
		if got := stepOf(now, true); got != want {
			t.Errorf("%+v is step %d, want %d", now, got, want)
		}
	}
}

func TestOnlyABrowserGetsThePage(t *testing.T) {
	const firefox = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	for name, test := range map[string]struct {
		accept, mode string
		want         bool
	}{
		"a browser":                {firefox, "navigate", true},
		"a browser without TLS":    {firefox, "", true},
		"a page's script":          {"text/html", "cors", false},
		"curl":                     {"*/*", "", false},
		"Java's HttpURLConnection": {"text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", "", false},
	} {
		if got := wantsPage(http.Header{"Accept": {test.accept}, "Sec-Fetch-Mode": {test.mode}}); got != test.want {
			t.Errorf("%s gets the page: %t", name, got)
		}
	}
}
