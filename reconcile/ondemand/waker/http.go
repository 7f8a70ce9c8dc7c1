package waker

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// retryAfter is in seconds.
const retryAfter = "5"

// kind is how a request is treated while its Service has no ready endpoint.
type kind int

const (
	// ordinary is held.
	ordinary kind = iota
	// check is a health check, a scrape or a bot.
	check
	// navigation is a person opening a page, progress is that page asking how far the wake is, and click may be its button.
	navigation
	progress
	click
)

func kindOf(r *http.Request, serviceConfig wakerapi.ServiceConfig) kind {
	switch {
	case r.Method == http.MethodHead && r.Header.Get(progressHeader) != "":
		return progress
	case isIgnored(r, serviceConfig.Ignore):
		return check
	case r.Method == http.MethodPost && serviceConfig.Confirm && r.ContentLength == int64(len(clickBody)) && strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded"):
		return click
	case r.Method == http.MethodGet && r.Header.Get("Upgrade") == "" && wantsPage(r.Header):
		return navigation
	}
	return ordinary
}

// wantsPage goes by Accept where it must, since a browser sends Sec-Fetch-Mode only to a secure origin.
func wantsPage(header http.Header) bool {
	const javasDefault = "text/html, image/gif, image/jpeg"
	mode, accept := header.Get("Sec-Fetch-Mode"), header.Get("Accept")
	return (mode == "" || mode == "navigate") && strings.Contains(accept, "text/html") && !strings.HasPrefix(accept, javasDefault)
}

func (c *bufferedConn) visit(r *http.Request, deadline time.Time) visit {
	// A proxy in the namespace speaks for someone outside it.
	proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
	return visit{route: c.route, deadline: deadline, counts: proxied || !c.isOwnPod()}
}

type visitKey struct{}

func (w *Waker) serveHTTP(rw http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(callerKey{}).(*bufferedConn)
	now, v := w.routes.serviceState(c.route), c.visit(r, c.deadline)
	if r.ProtoMajor == 2 {
		v.deadline = time.Now().Add(w.options.HoldTimeout)
	}
	// A connection that stayed would keep the waker in the path for good. To HTTP/2 this is a graceful GOAWAY.
	if r.ProtoMajor == 1 || now.withdrawn {
		rw.Header().Set("Connection", "close")
	}
	awaitBodyBriefly(rw)
	k, ready := kindOf(r, now.serviceConfig), len(now.backends) > 0
	if k == click {
		if v.clicked = readClick(r); !v.clicked {
			k = ordinary
		}
	}
	v.counts = v.counts && k != check
	switch {
	case k == check && !ready:
		w.metrics.count(ignored)
		answerCheck(rw, r)
	case k == click:
		w.admit(v, now)
		w.metrics.count(shownPage)
		backToPage(rw, r)
	case k == progress:
		answerProgress(rw, stepOf(now, w.admit(v, now)))
	case k == navigation && !ready:
		w.metrics.count(shownPage)
		showPage(rw, stepOf(now, w.admit(v, now)))
	default:
		w.forward(rw, r, v)
	}
}

// awaitBodyBriefly is for a request that the waker answers itself. net/http reads
// the body even then, so one that never came would keep its connection open for good.
func awaitBodyBriefly(rw http.ResponseWriter) {
	_ = http.NewResponseController(rw).SetReadDeadline(time.Now().Add(headerTimeout))
}

func (w *Waker) forward(rw http.ResponseWriter, r *http.Request, v visit) {
	_ = http.NewResponseController(rw).SetReadDeadline(time.Time{}) // how long a body may take is the application's business
	_, err := w.hold(v, whileWanted(r.Context()))
	if err != nil {
		w.fail(rw, r, err)
		return
	}
	if r.Header.Get("Upgrade") != "" {
		rw.Header().Del("Connection") // ModifyResponse puts it back if the upgrade is refused
	}
	rw.Header()["Content-Type"] = nil // or net/http would guess one where the application gave none
	_ = http.NewResponseController(rw).EnableFullDuplex()
	w.proxy.ServeHTTP(rw, r.WithContext(context.WithValue(r.Context(), visitKey{}, passage{v, r.Context()})))
}

// passage is what the transport's dial needs of a request. The context that it gets does not end when the client leaves.
type passage struct {
	visit
	wanted context.Context
}

func (w *Waker) fail(rw http.ResponseWriter, r *http.Request, err error) {
	status, result := http.StatusServiceUnavailable, outcomeOf(err)
	if r.Context().Err() != nil {
		result = abandoned
	} else if !errors.As(err, new(holdError)) { // the application took the request, and broke off
		status = http.StatusBadGateway
	}
	w.metrics.count(result)
	awaitBodyBriefly(rw)
	rw.Header().Set("Retry-After", retryAfter)
	rw.Header().Set("Cache-Control", "no-store")
	if r.ProtoMajor == 1 {
		rw.Header().Set("Connection", "close")
	}
	http.Error(rw, "This service is not ready. Try again shortly.", status) // gRPC clients read both as UNAVAILABLE
}

// newProxy passes a request on as it came, in the protocol that it came in.
func (w *Waker) newProxy() http.Handler {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		p := ctx.Value(visitKey{}).(passage)
		return w.dial(p.wanted, p.visit)
	}
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	transports := byProtocol{
		1: &http.Transport{DialContext: dial, DisableCompression: true, DisableKeepAlives: true},
		2: &http.Transport{DialContext: dial, DisableCompression: true, Protocols: &h2c, IdleConnTimeout: 5 * time.Second},
	}
	return &httputil.ReverseProxy{
		Transport: transports, FlushInterval: -1, ErrorHandler: w.fail, ErrorLog: stdlog.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			// The host is never resolved. It only keeps the pooled connections of two routes apart.
			to := r.In.Context().Value(visitKey{}).(passage).route
			r.Out.URL.Scheme, r.Out.URL.RawQuery = "http", r.In.URL.RawQuery
			r.Out.URL.Host = to.service.Name + "." + to.service.Namespace + ":" + strconv.Itoa(int(to.port.Number))
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, ok := r.In.Header[name]; ok {
					r.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(response *http.Response) error {
			w.metrics.count(forwarded)
			if response.Request.Header.Get("Upgrade") != "" && response.StatusCode != http.StatusSwitchingProtocols {
				response.Header.Set("Connection", "close")
			}
			return nil
		},
	}
}

// byProtocol has a transport for each major version of HTTP.
type byProtocol map[int]http.RoundTripper

func (t byProtocol) RoundTrip(r *http.Request) (*http.Response, error) {
	return t[r.ProtoMajor].RoundTrip(r)
}
