// Package web serves the page. Its handlers read a feed and ask what the reader may see.
// They write only overrides and sessions.
package web

import (
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/feed"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
)

const (
	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	largestForm = 32 << 10
	actionLocks = 256
	// zoneCookie is set by the page's script.
	zoneCookie = "turndown-zone"
)

// Options configure the page.
type Options struct {
	Feed   *feed.Feed
	SignIn signin.Method
	Review access.Reviewer
	// Bindings may be nil.
	Bindings *access.Bindings
	// Client writes the overrides.
	Client client.Client
	// PublicURL has no slash at its end. It may be empty.
	PublicURL url.URL
	// ClusterName is shown in the header. It may be empty.
	ClusterName string
	// UserRole is the ClusterRole that someone without rights is told to ask for.
	UserRole string
}

type server struct {
	Options
	rights   *access.Cache
	renderer *renderer
	events   events
	streams  atomic.Int32
	acting   keymutex.KeyMutex
}

// New returns the page's handler.
func New(options Options) (http.Handler, error) {
	s := &server{Options: options, rights: access.NewCache(options.Review, options.Bindings.Naming, clock.RealClock{})}
	s.acting = keymutex.NewHashed(actionLocks)
	var err error
	if s.renderer, err = newRenderer(options.PublicURL.Path); err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /static/{file}", serveStatic)
	// A cloud's load balancer checks the port that it serves, and cannot sign in.
	routes.Handle("GET /healthz", Health(options.Feed))
	routes.Handle("GET /readyz", Health(options.Feed))
	routes.Handle("GET /{$}", s.page(s.namespaces))
	routes.Handle("GET /namespaces/{name}", s.page(s.namespace))
	routes.Handle("POST /namespaces/{name}/{action}", s.admitted(s.act))
	routes.Handle("GET /schedules", s.page(s.schedules))
	routes.Handle("GET /schedules/{name...}", s.page(s.schedule))
	routes.Handle("GET /savings", s.page(s.savings))
	routes.Handle("GET /savings.csv", s.admitted(s.savingsCSV))
	routes.Handle("GET /access", s.page(s.access))
	// The sign-in's own paths end here too.
	routes.Handle("/", s.admitted(func(w http.ResponseWriter, v visit) { s.send(w, v, notFound) }))

	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.send(w, visit{Request: r}, message(http.StatusForbidden, "That request came from another site",
			"Nothing was changed. Open the page itself, and try there."))
	}))
	// A proxy may rewrite Host, which is all that an old browser's Origin could be compared with.
	if public := options.PublicURL; public.Host != "" {
		if err := protection.AddTrustedOrigin(public.Scheme + "://" + public.Host); err != nil {
			return nil, err
		}
	}
	return s.guarded(protection.Handler(routes)), nil
}

// Health answers probes. The page is ready once there is something to show.
func Health(latest *feed.Feed) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/readyz") && latest.Latest().Cluster == nil {
			http.Error(w, "the cluster has not been read yet", http.StatusServiceUnavailable)
		}
	})
}

// guarded sets the headers of every answer, and takes the public path off a request whose proxy has not.
func (s *server) guarded(next http.Handler) http.Handler {
	prefix := s.PublicURL.Path
	stripped := http.StripPrefix(prefix, next)
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case prefix != "" && r.URL.Path == prefix:
			http.Redirect(w, r, prefix+"/", http.StatusFound)
		case strings.HasPrefix(r.URL.Path, prefix+"/"):
			stripped.ServeHTTP(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	}), largestForm)
}

// A visit is a request from someone who is signed in, with what is known at one moment.
type visit struct {
	*http.Request
	who    *signin.Identity
	zone   *time.Location
	state  *feed.State
	rights *access.Rights
}

func (s *server) admitted(handle func(http.ResponseWriter, visit)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch who, refusal := s.SignIn.Admit(w, r); {
		case refusal != nil:
			s.send(w, visit{Request: r}, refused(*refusal))
		case who != nil:
			handle(w, s.renewed(visit{Request: r, who: who, zone: zoneOf(r)}))
		}
	})
}

func (s *server) renewed(v visit) visit {
	v.state, v.rights = s.Feed.Latest(), s.rights.For(*v.who)
	return v
}

// zoneOf is UTC for a browser that runs no scripts.
func zoneOf(r *http.Request) *time.Location {
	if cookie, err := r.Cookie(zoneCookie); err == nil && cookie.Value != "Local" {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}
