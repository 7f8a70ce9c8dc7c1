package observer

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/witness/sockets"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// timeout bounds a query with its handshake, at both ends.
	timeout = 10 * time.Second
	// keysLife is how often a stranger's handshakes can make an observer ask the API server.
	keysLife = time.Second
	// maxQueryBytes holds the addresses of 150,000 pods in both families.
	maxQueryBytes = 16 << 20
)

// Server answers the controller's queries about the node that it runs on.
type Server struct {
	Config *rest.Config
	// Proc is the node's /proc.
	Proc string
	// PodName and PodUID are its own. Its Lease has that name, and goes with the pod.
	PodName string
	PodUID  types.UID

	client      client.Client
	certificate tls.Certificate

	mu sync.Mutex
	// verify checks for the controller's key, as it was at the time refreshed.
	verify    func(tls.ConnectionState) error
	refreshed time.Time
}

// Serve answers until ctx ends. It asks nothing of the API server but during a handshake.
func (s *Server) Serve(ctx context.Context, listener net.Listener) (err error) {
	mapper := meta.NewDefaultRESTMapper(nil) // discovery would take more memory than all the rest
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	if s.client, err = client.New(s.Config, client.Options{Scheme: kube.Scheme, Mapper: mapper}); err != nil {
		return err
	}
	if s.certificate, err = newCertificate(); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+Path, s.answer)
	server := &http.Server{
		Handler: routes, ReadTimeout: timeout, WriteTimeout: timeout, IdleTimeout: idleTimeout,
		ErrorLog: stdlog.New(io.Discard, "", 0), // each probe is a failed handshake
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err = server.Serve(tls.NewListener(listener, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.handshake(ctx) },
	}))
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// handshake brings both fingerprints up to date first, so a new leader and a deleted Lease need no watch.
func (s *Server) handshake(ctx context.Context) (*tls.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.refreshed) >= keysLife {
		var err error
		if s.verify, err = s.exchangeKeys(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot exchange keys with the controller")
		}
		s.refreshed = time.Now()
	}
	if s.verify == nil {
		return nil, errors.New("the controller's key is unknown")
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{s.certificate}, SessionTicketsDisabled: true,
		ClientAuth: tls.RequireAnyClientCert, VerifyConnection: s.verify,
	}, nil
}

func (s *Server) exchangeKeys(ctx context.Context) (verify func(tls.ConnectionState) error, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	own := observerKey(s.PodName)
	own.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: s.PodName, UID: s.PodUID}})
	if err := publish(ctx, s.client, own, s.certificate); err != nil {
		return nil, err
	}
	return published(ctx, s.client, controllerKey())
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	var query sockets.Query
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQueryBytes)).Decode(&query); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	tables, err := read(s.Proc, query)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(sockets.Node{Tables: tables}) // the controller refuses half an answer
}
