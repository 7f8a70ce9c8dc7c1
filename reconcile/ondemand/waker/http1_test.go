package waker

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// connected returns both ends of a connection on loopback.
func connected(t *testing.T) (ours *net.TCPConn, theirs net.Conn) {
	g := NewWithT(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = listener.Close() }()
	theirs, err = net.Dial("tcp", listener.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	ours, err = listener.AcceptTCP()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	g.Expect(theirs.SetDeadline(time.Now().Add(idleTimeout / 2))).To(Succeed())
	return ours, theirs
}

// With two file descriptors for each, a crowd of such clients would leave none for those that still wait.
func TestAClientThatIsSlowToCloseKeepsNoConnectionToThePod(t *testing.T) {
	const asked, answered = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	g, r := NewWithT(t), newRig(t)
	r.cover("web", wakerapi.Awake, false)
	fromClient, client := connected(t)
	toPod, pod := connected(t)
	c := &bufferedConn{Conn: fromClient, early: []byte(asked), buffered: &r.buffered, caller: caller{route: web}}
	e := &http1Exchange{waker: r.Waker, client: c, head: len(asked), body: &framing{at: whole}}
	result := make(chan outcome, 1)
	go func() { result <- e.relay(toPod, visit{caller: &c.caller, arrived: time.Now(), ignored: true}) }()

	g.Expect(io.WriteString(pod, answered)).To(Equal(len(answered)))
	g.Expect(io.ReadAll(pod)).To(BeEquivalentTo(asked))
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	g.Expect(io.ReadAll(response.Body)).To(BeEquivalentTo("ok"))
	g.Expect(client.Close()).To(Succeed())
	g.Expect(<-result).To(Equal(forwarded))
}
