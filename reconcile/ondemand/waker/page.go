package waker

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const (
	// progressHeader marks the page's own question, and carries the answer. The page asks at the URL
	// that it was shown for, since an Ingress may send no other path to this Service.
	progressHeader = "Turndown-Progress"
	clickBody      = "turndown-wake=1"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Parse(pageSource))

// step is how far a wake is. It is all that a stranger learns: no name and no count.
type step int

const (
	stepHeld step = iota - 2
	stepConfirm
	stepAsked
	stepPreparing
	stepScheduling
	stepStarting
	stepReady
)

func stepOf(now serviceState, waking bool) step {
	switch state := now.serviceConfig.State; {
	case len(now.backends) > 0:
		return stepReady
	case !waking && state == wakerapi.Asleep && now.serviceConfig.Confirm:
		return stepConfirm
	case !waking:
		return stepHeld
	case state == wakerapi.Asleep:
		return stepAsked
	case state == wakerapi.Preparing:
		return stepPreparing
	case !now.starting:
		return stepScheduling
	}
	return stepStarting
}

// pageData is what the template reads.
type pageData struct {
	Step          step
	Held, Confirm bool
	Nonce         string
	Labels        []string
}

// State is the class of one line of the progress.
func (d pageData) State(line int) string {
	switch {
	case line < int(d.Step):
		return "done"
	case line == int(d.Step):
		return "now"
	}
	return ""
}

var stepLabels = []string{"Asking it to wake", "Preparing what it needs", "Finding a place to run", "Starting the application"}

func answerProgress(rw http.ResponseWriter, at step) {
	rw.Header().Set(progressHeader, strconv.Itoa(int(at)))
	rw.Header().Set("Cache-Control", "no-store")
}

// showPage answers 503, so that no cache and no script takes the page for the application's own.
func showPage(rw http.ResponseWriter, at step) {
	data := pageData{Step: at, Held: at == stepHeld, Confirm: at == stepConfirm, Nonce: rand.Text(), Labels: stepLabels}
	answerProgress(rw, at)
	header := rw.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; img-src data:; connect-src 'self'; style-src 'nonce-"+data.Nonce+"'; script-src 'nonce-"+data.Nonce+"'")
	header.Set("X-Robots-Tag", "noindex")
	header.Set("Retry-After", retryAfter)
	rw.WriteHeader(http.StatusServiceUnavailable)
	_ = page.Execute(rw, data) // it fails only if the client has left
}

// readClick leaves the body of any other form as it was.
func readClick(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body) // its length is known to be small; an error shows when it is passed on
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body) == clickBody
}

// backToPage turns the button's POST into a GET of the same URL. The
// location is relative, since a proxy may have cut a prefix off the path.
func backToPage(rw http.ResponseWriter, r *http.Request) {
	path := r.URL.EscapedPath()
	location := "./" + path[strings.LastIndex(path, "/")+1:]
	if r.URL.RawQuery != "" {
		location = "?" + r.URL.RawQuery
	}
	rw.Header().Set("Location", location)
	rw.WriteHeader(http.StatusSeeOther)
}
