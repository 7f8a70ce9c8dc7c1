package waker

import (
	"crypto/rand"
	_ "embed"
	"html/template"
	"net/http"
	"strings"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

const clickBody = "turndown-wake=1"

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
)

func stepOf(now serviceState, waking bool) step {
	switch state := now.config.State; {
	case !waking && state == wakerapi.Asleep && now.config.Confirm:
		return stepConfirm
	case !waking:
		return stepHeld
	case state == wakerapi.Asleep:
		return stepAsked
	case state == wakerapi.Preparing:
		return stepPreparing
	case !now.starting && len(now.backends) == 0:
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

// waitingPage has the status 503, so that no cache and no script takes it for the application's own.
func waitingPage(at step) answer {
	data := pageData{Step: at, Held: at == stepHeld, Confirm: at == stepConfirm, Nonce: rand.Text(), Labels: stepLabels}
	var body strings.Builder
	_ = page.Execute(&body, data) // the template is ours, and a Builder takes all
	own := "'nonce-" + data.Nonce + "'"
	return answer{status: http.StatusServiceUnavailable, body: body.String(), header: http.Header{
		"Content-Type":            {"text/html; charset=utf-8"},
		"Content-Security-Policy": {"default-src 'none'; img-src data:; style-src " + own + "; script-src " + own},
		"X-Robots-Tag":            {"noindex"},
		"Retry-After":             {retryAfter},
	}}
}
