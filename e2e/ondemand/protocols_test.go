package ondemand

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// A protocol starts a server, and returns a client that talks to it at an address and says what it heard, or its error.
type protocol func(t *testing.T, host string) (server net.Listener, call func(address string) string)

var protocols = map[string]struct {
	protocol
	want string
}{
	"HTTP/2":                   {http2, "HTTP/2.0 ping, and a trailer"},
	"gRPC":                     {grpcStream, "NOT_SERVING SERVING"},
	"WebSocket":                {webSocket, "one two"},
	"TLS":                      {passthrough, "secret"},
	"TCP, server speaks first": {serverFirst, "welcome\nPING"},
	"TCP, client closes first": {clientFirst, "\x00\x01 counted 2"},
}

func playProtocols(t *testing.T, s *stage) {
	for name, test := range protocols {
		s.scene(t, strings.ReplaceAll(name, "/", "")+" is held and passed on", func(t *testing.T, s *stage) {
			server, call := test.protocol(t, s.host)
			web := s.sleeper(t, sites.Port("other", server))
			address := s.address(t, web, "other")
			held := meanwhile(func() string { return call(address) })
			web.comeUp(t)
			gomega.NewWithT(t).Eventually(held, harness.Patience).Should(gomega.Receive(gomega.Equal(test.want)))
		})
	}
}

func get(t *testing.T, transport http.RoundTripper, method, url, body string) (string, http.Header) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return err.Error(), nil
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error(), nil
	}
	defer func() { _ = response.Body.Close() }()
	heard, _ := io.ReadAll(response.Body) // a part will not match
	return string(heard), response.Trailer
}

func h2c() *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

func http2(t *testing.T, host string) (net.Listener, func(string) string) {
	server := sites.Serve(t, host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Trailer", "Last")
		fmt.Fprintf(w, "%s %s", r.Proto, body)
		w.Header().Set("Last", ", and a trailer")
	}))
	return server, func(address string) string {
		heard, trailer := get(t, h2c(), http.MethodPost, "http://"+address, "ping")
		return heard + trailer.Get("Last")
	}
}

// grpcStream watches a status, so its second message comes only if the first was not buffered.
func grpcStream(t *testing.T, host string) (net.Listener, func(string) string) {
	listener, server, status := sites.Listen(t, host), grpc.NewServer(), health.NewServer()
	status.SetServingStatus("shop", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(server, status)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener, func(address string) string {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			return err.Error()
		}
		defer func() { _ = conn.Close() }()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stream, err := healthpb.NewHealthClient(conn).Watch(ctx, &healthpb.HealthCheckRequest{Service: "shop"})
		var heard []string
		for err == nil && len(heard) < 2 {
			var message *healthpb.HealthCheckResponse
			message, err = stream.Recv()
			heard = append(heard, message.GetStatus().String())
			status.SetServingStatus("shop", healthpb.HealthCheckResponse_SERVING)
		}
		if err != nil {
			return err.Error()
		}
		return strings.Join(heard, " ")
	}
}

func webSocket(t *testing.T, host string) (net.Listener, func(string) string) {
	server := sites.Serve(t, host, websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	return server, func(address string) string {
		conn, err := websocket.Dial("ws://"+address+"/chat", "", "http://"+address)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = conn.Close() }()
		heard := []string{"one", "two"}
		for i, message := range heard {
			if heard[i] = "nothing"; websocket.Message.Send(conn, message) == nil {
				_ = websocket.Message.Receive(conn, &heard[i])
			}
		}
		return strings.Join(heard, " ")
	}
}

func passthrough(t *testing.T, host string) (net.Listener, func(string) string) {
	server := &httptest.Server{
		Listener: sites.Listen(t, host),
		Config:   &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "secret") })},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	transport := server.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "example.com" // a name in httptest's certificate
	return server.Listener, func(address string) string {
		heard, _ := get(t, transport, http.MethodGet, "https://"+address, "")
		return heard
	}
}

func serveTCP(t *testing.T, host string, serve func(net.Conn)) net.Listener {
	listener := sites.Listen(t, host)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener
}

func talk(address string, say func(*net.TCPConn) string) string {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = conn.Close() }()
	first := say(conn.(*net.TCPConn))
	rest, _ := io.ReadAll(conn) // a part will not match
	return first + string(rest)
}

func serverFirst(t *testing.T, host string) (net.Listener, func(string) string) {
	server := serveTCP(t, host, func(conn net.Conn) {
		fmt.Fprintln(conn, "welcome")
		_, _ = io.CopyN(conn, conn, 4)
	})
	return server, func(address string) string {
		return talk(address, func(conn *net.TCPConn) string {
			greeting, _ := bufio.NewReader(conn).ReadString('\n')
			fmt.Fprint(conn, "PING")
			return greeting
		})
	}
}

func clientFirst(t *testing.T, host string) (net.Listener, func(string) string) {
	server := serveTCP(t, host, func(conn net.Conn) {
		all, _ := io.ReadAll(conn)
		fmt.Fprintf(conn, "%s counted %d", all, len(all))
	})
	return server, func(address string) string {
		return talk(address, func(conn *net.TCPConn) string {
			fmt.Fprint(conn, "\x00\x01")
			_ = conn.CloseWrite()
			return ""
		})
	}
}

func portsNeverCross(t *testing.T, s *stage) {
	admin := func(name string) corev1.ServicePort {
		return sites.Port("admin", sites.Serve(t, s.host, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name+"'s admin") })))
	}
	namespace := s.namespace(t)
	web, api := s.site(t, namespace, "web", admin("web")), s.site(t, namespace, "api", admin("api"))
	s.night(t, namespace, "{idleAfter: 1h}")
	web.awaitAsleep(t)
	api.awaitAsleep(t)
	addresses := map[string]string{
		"web: GET /": s.address(t, web, "http"), "web's admin": s.address(t, web, "admin"),
		"api: GET /": s.address(t, api, "http"), "api's admin": s.address(t, api, "admin"),
	}
	held := map[string]<-chan string{}
	for want, address := range addresses {
		held[want] = meanwhile(func() string {
			heard, _ := get(t, once, http.MethodGet, "http://"+address, "")
			return heard
		})
	}
	web.comeUp(t)
	api.comeUp(t)
	for want, heard := range held {
		gomega.NewWithT(t).Eventually(heard, harness.Patience).Should(gomega.Receive(gomega.Equal(want)))
	}
}

// The connection was opened in the sleep, so it stays on the waker after the wake.
func anOpenConnectionOutlivesTheWake(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.sleeper(t)
	transport, request := h2c(), web.request(t, http.MethodGet, "/", "")
	held := meanwhile(func() answer { return send(transport, request) })
	web.comeUp(t)
	g.Expect(<-held).To(beAnswered(http.StatusOK, "web: GET /"))
	web.awaitDraining(t)
	for range 3 {
		g.Expect(send(transport, request)).To(beAnswered(http.StatusOK, "web: GET /"))
	}
	web.awaitNoSlice(t)
}
