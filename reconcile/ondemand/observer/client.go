package observer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/witness/sockets"
)

const (
	// idleTimeout keeps a connection from one look to the next, so that only a start of either end asks anything of the API server.
	idleTimeout = 2 * time.Minute
	// maxAnswerBytes is about 400,000 sockets.
	maxAnswerBytes = 32 << 20
	// maxQueries are under way at once.
	maxQueries = 128
)

var noAnswer = fmt.Sprintf("does not answer: see that it runs, and that the controller may reach its TCP port %d", Port)

// querier asks the observers. One goroutine uses it at a time.
type querier struct {
	client      client.Client
	certificate tls.Certificate
	// transports go by pod, as each trusts one key. An observer that did not answer has none.
	transports map[string]*http.Transport
}

// queryAll returns the answers by node.
func (q *querier) queryAll(ctx context.Context, observers []*placement.Pod, query sockets.Query) map[string]sockets.Node {
	body, err := json.Marshal(query)
	if err == nil {
		err = q.introduce(ctx, observers)
	}
	if err != nil { // observers that have the key already still answer
		log.FromContext(ctx).Error(err, "Cannot give the observers the controller's key")
	}
	nodes, before := map[string]sockets.Node{}, q.transports
	q.transports = map[string]*http.Transport{}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxQueries)
	for _, pod := range observers {
		transport := before[pod.Name]
		delete(before, pod.Name)
		if transport == nil {
			transport = q.newTransport(ctx, pod.Name)
		}
		group.Go(func() error {
			node, err := post(ctx, transport, netip.AddrPortFrom(pod.IPs[0], Port), body)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				log.FromContext(ctx).Error(err, "An observer did not answer", "node", pod.Node)
				transport.CloseIdleConnections()
				node = sockets.Node{Failed: noAnswer}
			} else {
				q.transports[pod.Name] = transport
			}
			nodes[pod.Node] = node
			return nil
		})
	}
	_ = group.Wait() // the failures are among the answers
	for _, gone := range before {
		gone.CloseIdleConnections()
	}
	return nodes
}

// introduce publishes the controller's key, unless every observer has shown that it knows it.
func (q *querier) introduce(ctx context.Context, observers []*placement.Pod) (err error) {
	if q.certificate.PrivateKey == nil {
		if q.certificate, err = newCertificate(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, pod := range observers {
		if q.transports[pod.Name] == nil {
			return publish(ctx, q.client, controllerKey(), q.certificate)
		}
	}
	return nil
}

func (q *querier) newTransport(ctx context.Context, pod string) *http.Transport {
	ctx = context.WithoutCancel(ctx)
	return &http.Transport{IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: timeout, TLSClientConfig: &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{q.certificate},
		// No authority signs an observer's certificate. VerifyConnection compares it with the one that its pod has published.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			verify, err := published(ctx, q.client, observerKey(pod))
			if err != nil {
				return err
			}
			return verify(state)
		},
	}}
}

func post(ctx context.Context, transport *http.Transport, to netip.AddrPort, query []byte) (node sockets.Node, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+to.String()+Path, bytes.NewReader(query))
	if err != nil {
		return node, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return node, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return node, err
	}
	if response.StatusCode != http.StatusOK {
		return node, fmt.Errorf("%s: %.200s", response.Status, answer)
	}
	err = json.Unmarshal(answer, &node)
	return node, err
}
