package harness

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/turndown-gitops/turndown/e2e/cluster"
)

// A Fault is what the proxy does with a request.
type Fault int

// The faults. Only with Pass and LoseReply does the request reach the server.
const (
	Pass      Fault = iota
	Throttle        // 429 with Retry-After: 1
	Fail            // 500
	Refuse          // 403
	LoseReply       // the server acts, and the client's stream breaks
)

// Proxy stands between the controller and the API server.
type Proxy struct {
	// Kubeconfig leads through the proxy, as the shipped ServiceAccount.
	Kubeconfig string

	server   *httptest.Server
	upstream *httputil.ReverseProxy
	mutex    sync.Mutex
	choose   func(cluster.Request) Fault
}

// StartProxy starts a proxy that passes everything until Inject is called. It needs Install.
func (e *Env) StartProxy(t T) *Proxy {
	t.Helper()
	target, err := url.Parse(e.Config.Host)
	Check(t, err)
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{upstream: httputil.NewSingleHostReverseProxy(target)}
	p.upstream.FlushInterval, p.upstream.ErrorLog = -1, quiet
	p.upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	p.upstream.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.Config))
	Check(t, err)

	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	t.Cleanup(func() {
		_ = p.server.Listener.Close() // or a client could open another watch, which Close waits for
		p.Disconnect()
		p.server.Close()
	})

	config := e.ControllerConfig(t)
	config.Host = p.server.URL
	config.CAData, err = cert.EncodeCertificates(p.server.Certificate())
	Check(t, err)
	p.Kubeconfig = e.KubeconfigFor(t, config)
	return p
}

// StartController is Env.StartController through the proxy.
func (p *Proxy) StartController(t T, flags ...string) *Controller {
	t.Helper()
	return Command{Kubeconfig: p.Kubeconfig}.StartController(t, flags...)
}

// Inject lets choose pick each request's fault from now on; nil passes all. Calls of choose never overlap.
func (p *Proxy) Inject(choose func(cluster.Request) Fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.choose = choose
}

// Disconnect breaks every open connection, and so every watch.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

func (p *Proxy) fault(r *http.Request) Fault {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.choose == nil {
		return Pass
	}
	return p.choose(describe(r))
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	injected := errors.New("injected by the test")
	switch p.fault(r) {
	case Pass:
		p.upstream.ServeHTTP(w, r)
	case Throttle:
		w.Header().Set("Retry-After", "1")
		reply(w, apierrors.NewTooManyRequests(injected.Error(), 1))
	case Fail:
		reply(w, apierrors.NewInternalError(injected))
	case Refuse:
		reply(w, apierrors.NewForbidden(schema.GroupResource{}, "", injected))
	case LoseReply:
		lossy := *p.upstream
		lossy.ModifyResponse = func(*http.Response) error { return injected }
		lossy.ServeHTTP(w, r)
	}
}

func reply(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the client may have gone
}

// describe reads /api/VERSION/... and /apis/GROUP/VERSION/..., where ... is [namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE]].
func describe(r *http.Request) cluster.Request {
	request := cluster.Request{User: ControllerUser, Received: time.Now(), DryRun: r.URL.Query().Has("dryRun")}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if prefix > 0 && len(parts) > prefix {
		parts = parts[prefix:]
		if parts[0] == "namespaces" && len(parts) > 2 {
			request.Namespace, parts = parts[1], parts[2:]
		}
		parts = append(parts, "", "")
		request.Resource, request.Name, request.Subresource = parts[0], parts[1], parts[2]
	}
	switch {
	case r.Method == http.MethodPost:
		request.Verb = "create"
	case r.Method == http.MethodPut:
		request.Verb = "update"
	case r.URL.Query().Get("watch") == "true":
		request.Verb = "watch"
	case r.Method == http.MethodGet && request.Resource != "" && request.Name == "":
		request.Verb = "list"
	default:
		request.Verb = strings.ToLower(r.Method)
	}
	return request
}
