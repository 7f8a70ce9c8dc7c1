package scan

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/transport"
)

func ask(t *testing.T, handler http.HandlerFunc) error {
	listener := httptest.NewServer(handler)
	defer listener.Close()
	s, err := newServer("it", listener.URL, transport.NewBearerAuthRoundTripper("token", http.DefaultTransport))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	_, err = s.over(t.Context(), "up", time.Unix(0, 0), time.Unix(60, 0), time.Minute)
	return err
}

func TestCredentialsFollowNoRedirect(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	g := NewWithT(t)
	g.Expect(ask(t, http.RedirectHandler(other.URL, http.StatusFound).ServeHTTP)).To(MatchError(errRedirect.Error()))
	g.Expect(reached.Load()).To(BeFalse())
}

func TestARefusalIsPutInWords(t *testing.T) {
	for status, want := range map[int]string{401: "sign-in", 404: "may lack a path", 503: "not ready", 500: "500"} {
		err := ask(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestOnlyAWarningOfMissingDataSpoilsAnAnswer(t *testing.T) {
	for warning, want := range map[string]OmegaMatcher{
		"PromQL info: metric might not be a counter": Succeed(),
		"receive series from store: no such host":    MatchError(ContainSubstring("partial")),
	} {
		NewWithT(t).Expect(ask(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": []}, "warnings": [%q]}`, warning)
		})).To(want)
	}
}
