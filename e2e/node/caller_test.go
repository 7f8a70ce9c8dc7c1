//go:build node

package node_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// caller makes requests from a pod.
type caller struct{ ip string }

// newCaller starts a pod in a new namespace, labelled as the common charts label an application of that name.
func (a *admin) newCaller(t *testing.T, namespace, name string) *caller {
	deployment := app(namespace, name, "serve")
	deployment.Spec.Template.Labels["app.kubernetes.io/name"] = name
	a.Create(t, harness.Namespace(namespace), deployment)
	return &caller{ip: a.AwaitPods(t, namespace, 1)[0].Status.PodIP}
}

func (c *caller) dial(ctx context.Context, _, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.ip+":8080")
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	fmt.Fprintf(conn, "CONNECT %[1]s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err == nil && response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		err = errors.New(strings.TrimSpace(string(reason)))
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// request is a GET on a new connection, unless it says otherwise.
type request struct {
	url, method, userAgent string
	// want is how the answer must begin.
	want string
	// client makes it, in place of a new one.
	client *http.Client
}

// visit is a POST, since Go's client would hide a lost GET by sending it again.
func visit(namespace string) request {
	return request{url: urlOf(namespace, "/"), method: http.MethodPost, want: "hello"}
}

func (c *caller) newConnections() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true}}
}

// oneConnection returns a client whose requests fail once its connection has ended.
func (c *caller) oneConnection() *http.Client {
	var dialled atomic.Bool
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("the kept connection has ended")
		}
		return c.dial(ctx, network, address)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, MaxConnsPerHost: 1}}
}

func (c *caller) open(ctx context.Context, r request) (*http.Response, error) {
	var body io.Reader
	if r.method == http.MethodPost {
		body = strings.NewReader("item=7")
	}
	message, err := http.NewRequestWithContext(ctx, r.method, r.url, body)
	if err != nil {
		return nil, err
	}
	message.Header.Set("User-Agent", cmp.Or(r.userAgent, "shop-client/1"))
	return cmp.Or(r.client, c.newConnections()).Do(message)
}

// do returns the body of an answer that is as wanted.
func (c *caller) do(ctx context.Context, r request) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	response, err := c.open(ctx, r)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.HasPrefix(string(body), r.want)) {
		err = fmt.Errorf("%s: %.200q", response.Status, body)
	}
	return string(body), err
}

// traffic goes on in the background until it is stopped, or its test ends.
type traffic struct {
	stop    func()
	running sync.WaitGroup

	mu       sync.Mutex
	answered int
	lost     []string
}

func newTraffic(t *testing.T, run func(stopped context.Context, tr *traffic)) *traffic {
	stopped, cancel := context.WithCancel(t.Context())
	tr := &traffic{}
	tr.stop = func() { cancel(); tr.running.Wait() }
	tr.running.Go(func() { run(stopped, tr) })
	t.Cleanup(tr.stop)
	return tr
}

func (tr *traffic) note(sent time.Time, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err == nil {
		tr.answered++
	} else {
		tr.lost = append(tr.lost, fmt.Sprintf("sent at %s: %v", sent.Format("15:04:05.000"), err))
	}
}

// wantNoneLost stops the traffic, and waits for the requests that are under way.
func (tr *traffic) wantNoneLost(t *testing.T) {
	t.Helper()
	tr.stop()
	t.Logf("%d answered, %d lost", tr.answered, len(tr.lost))
	if len(tr.lost) > 0 || tr.answered == 0 {
		t.Errorf("%d were answered, and these were lost:\n%s", tr.answered, strings.Join(tr.lost[:min(len(tr.lost), 20)], "\n"))
	}
}

// send repeats a request by the clock, whether or not the earlier ones have been answered.
func (c *caller) send(t *testing.T, every time.Duration, r request) *traffic {
	return newTraffic(t, func(stopped context.Context, tr *traffic) {
		var requests sync.WaitGroup
		for ticks := time.Tick(every); stopped.Err() == nil; <-ticks {
			requests.Go(func() {
				sent := time.Now()
				_, err := c.do(t.Context(), r)
				tr.note(sent, err)
			})
		}
		requests.Wait()
		if r.client != nil {
			r.client.CloseIdleConnections()
		}
	})
}

// stream reads one answer that never ends, and counts its lines.
func (c *caller) stream(t *testing.T, namespace string) *traffic {
	return newTraffic(t, func(stopped context.Context, tr *traffic) {
		sent := time.Now()
		response, err := c.open(stopped, request{url: urlOf(namespace, "/stream")})
		if err == nil {
			defer func() { _ = response.Body.Close() }()
			lines := bufio.NewScanner(response.Body)
			for lines.Scan() {
				tr.note(sent, nil)
			}
			err = cmp.Or(lines.Err(), io.EOF)
		}
		if stopped.Err() == nil {
			tr.note(sent, fmt.Errorf("the stream ended after %s: %w", time.Since(sent), err))
		}
	})
}
