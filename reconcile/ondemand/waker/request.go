package waker

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// retryAfter is in seconds.
const retryAfter = "5"

// request is what the waker decides by. It is never what is passed on.
type request struct {
	// target is as the client wrote it.
	method, target                    string
	agent, accept, fetchMode          string
	contentType, contentLength        string
	upgrade, scrape, sentByPageScript bool
}

// note takes a field of the header, whose name is in lower case.
func (r *request) note(name, value string) {
	switch name {
	case ":method":
		r.method = value
	case ":path":
		r.target = value
	case "user-agent":
		r.agent = value
	case "accept":
		r.accept = value
	case "sec-fetch-mode":
		r.fetchMode = value
	case "content-type":
		r.contentType = value
	case "content-length":
		r.contentLength = value
	case "upgrade":
		r.upgrade = true
	case "x-prometheus-scrape-timeout-seconds":
		r.scrape = true
	case "x-requested-with":
		r.sentByPageScript = strings.EqualFold(value, "XMLHttpRequest")
	}
}

// rawPath is the target without its query, and without the host that a request to a proxy has.
func (r *request) rawPath() string {
	path, _, _ := strings.Cut(r.target, "?")
	if _, rest, absolute := strings.Cut(path, "://"); absolute && path[0] != '/' {
		_, path, _ = strings.Cut(rest, "/")
		return "/" + path
	}
	return path
}

func (r *request) path() string {
	if path, err := url.PathUnescape(r.rawPath()); err == nil {
		return path
	}
	return r.rawPath()
}

// kind is how a request is treated while it cannot be passed on.
type kind int

const (
	// ordinary is held.
	ordinary kind = iota
	// check is a health check, a scrape or a bot.
	check
	// navigation is a person opening a page, and click may be the button of the waiting page.
	navigation
	click
)

func (r *request) kind(config wakerapi.ServiceConfig) kind {
	isForm := r.method == http.MethodPost && strings.HasPrefix(r.contentType, "application/x-www-form-urlencoded")
	switch {
	case isIgnored(r, config.Ignore):
		return check
	case isForm && config.Confirm && r.contentLength == strconv.Itoa(len(clickBody)):
		return click
	case r.method == http.MethodGet && !r.upgrade && r.wantsPage():
		return navigation
	}
	return ordinary
}

// wantsPage asks for much, since a browser that is held only waits, and a program that gets the page fails.
func (r *request) wantsPage() bool {
	if r.fetchMode != "" {
		return r.fetchMode == "navigate" && strings.Contains(r.accept, "text/html")
	}
	// A browser sends Sec-Fetch-Mode only to a secure origin.
	return strings.HasPrefix(r.agent, "Mozilla/") && strings.HasPrefix(r.accept, "text/html") && !r.sentByPageScript
}

// answer is one of the waker's own.
type answer struct {
	status          int
	header, trailer http.Header
	body            string
}

// headerFor returns the whole header, and the body that a request with that method gets.
func (a answer) headerFor(method string) (http.Header, string) {
	a.header.Set("Cache-Control", "no-store")
	a.header.Set("Content-Length", strconv.Itoa(len(a.body)))
	a.header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if method == http.MethodHead {
		return a.header, ""
	}
	return a.header, a.body
}

// notReady is UNAVAILABLE to a gRPC client.
func notReady() answer {
	return answer{
		status: http.StatusServiceUnavailable, body: "This service is not ready. Try again shortly.\n",
		header: http.Header{"Retry-After": {retryAfter}, "Content-Type": {"text/plain; charset=utf-8"}},
	}
}

// toItself redirects to the URL that was asked for. The location is relative, since a proxy may have cut a prefix off the path.
func (r *request) toItself(status int) answer {
	path := r.rawPath()
	if !strings.HasPrefix(path, "/") { // CONNECT, or OPTIONS *
		return notReady()
	}
	// Java drops the last segment for a location that is only a query.
	location := "./" + path[strings.LastIndex(path, "/")+1:]
	if _, query, ok := strings.Cut(r.target, "?"); ok && location == "./" {
		location = "?" + query
	} else if ok {
		location += "?" + query
	}
	return answer{status: status, header: http.Header{"Location": {location}}}
}

// exchange is one request and its answer, in either version of HTTP.
type exchange interface {
	pause(changed context.Context, until time.Time) bool
	// startOfBody returns the first bytes of the body, or fewer if they do not come. They are still passed on.
	startOfBody(length int) string
	// relay passes the request to a pod, and the answer back. Unless it returns forwarded, the client is still owed an answer.
	relay(pod *net.TCPConn, v visit) outcome
	reply(answer)
}

func (w *Waker) serveRequest(from *caller, r *request, e exchange) {
	now, v := w.routes.serviceState(from.route), visit{caller: from, arrived: time.Now()}
	k := r.kind(now.config)
	v.ignored, v.clicked = k == check, k == click && e.startOfBody(len(clickBody)) == clickBody
	switch {
	case v.ignored && (!now.passable() || now.mayBeEnding): // a check calls no sleep off, so such a pod could stop under it
		w.metrics.count(ignored)
		e.reply(answerCheck(r, now.config.Late))
	case v.clicked:
		w.admit(v, now)
		w.metrics.count(shownPage)
		e.reply(r.toItself(http.StatusSeeOther))
	case k == navigation && !now.passable() && !now.back():
		w.metrics.count(shownPage)
		e.reply(waitingPage(stepOf(now, w.admit(v, now))))
	default:
		result := w.forward(v, e.pause, func(pod *net.TCPConn) outcome { return e.relay(pod, v) })
		w.metrics.count(result)
		switch {
		case result == forwarded:
		case result == redirected:
			e.reply(r.toItself(http.StatusTemporaryRedirect))
		case result == refused && v.ignored: // the last pod went just then
			e.reply(answerCheck(r, now.config.Late))
		default:
			e.reply(notReady())
		}
	}
}
