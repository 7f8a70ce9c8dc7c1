package web

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	eventStream = "text/event-stream"
	maxStreams  = 5000
	// streamLife makes the browser come back, and so pass the sign-in or the proxy again.
	streamLife = 5 * time.Minute
	// heartbeat keeps proxies from closing a quiet stream. It also moves "in 5 min" along, and applies a change of rights.
	heartbeat    = 10 * time.Second
	writeTimeout = 30 * time.Second
	// eventPause bounds the work for one page while much is changing.
	eventPause = 250 * time.Millisecond
)

// stream sends a screen again whenever it differs. Each is made as for a visit, so it shows no more than a visit would.
func (s *server) stream(w http.ResponseWriter, v visit, build maker) {
	defer s.streams.Add(-1)
	if s.streams.Add(1) > maxStreams {
		http.Error(w, "Too many pages are open.", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithDeadline(v.Context(), window.Soonest(time.Now().Add(streamLife), v.who.Expires))
	defer cancel()
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // or NGINX holds events back
	out, beat := http.NewResponseController(w), time.NewTicker(heartbeat)
	defer beat.Stop()
	write := func(lines string) bool {
		_ = out.SetWriteDeadline(time.Now().Add(writeTimeout)) // the write fails if this did
		_, err := fmt.Fprint(w, lines, "\n\n")
		return err == nil && out.Flush() == nil
	}
	for sent := (screen{}); ; v = s.renewed(v) {
		if shown := v.screen(build); !reflect.DeepEqual(shown, sent) {
			if s.SignIn.Ended(v.Request) {
				return
			}
			event, err := s.events.of(shown, s.renderer)
			if err != nil {
				log.FromContext(ctx).Error(err, "Could not render a page", "template", shown.Template)
				return
			}
			sent = shown
			if !write(event) || !backoff.Sleep(ctx, clock.RealClock{}, eventPause) {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-v.state.Replaced():
		case <-beat.C:
			if !write(":") {
				return
			}
		}
	}
}
