package workload

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
)

// throttleStep is the least time between two cuts, and the time that it takes to win one write back.
const throttleStep = time.Second

// throttle is how many writes may be under way, given the API server's answers of 429.
// It halves at a refusal and grows back slowly, which leaves seats for other clients.
type throttle struct {
	cutTo int
	cutAt time.Time
	// growsFrom is when it was last cut, or a refused write last came back.
	growsFrom time.Time
}

func (t *throttle) limit(now time.Time) int {
	if t.cutAt.IsZero() {
		return workers
	}
	return min(workers, t.cutTo+max(0, int(now.Sub(t.growsFrom)/throttleStep)))
}

// refused counts the refusals of writes that were under way together as one.
func (t *throttle) refused(now time.Time) {
	if now.Sub(t.cutAt) >= throttleStep {
		t.cutTo, t.cutAt, t.growsFrom = max(1, t.limit(now)/2), now, now
	}
}

// waitEnded takes back what grew while a refused write waited, since that time says nothing of the server.
func (t *throttle) waitEnded(now time.Time) { t.growsFrom = now }

// errThrottled is a 429 that has been waited out.
var errThrottled = errors.New("the API server has too many requests")

type backOffKey struct{}

// backOffFunc waits for as long as a 429 asks.
type backOffFunc func(retryAfter time.Duration)

// throttled returns a copy of config whose clients hand each 429 to the context's backOffFunc.
// client-go would wait and try again by itself, and the queue would see only a slow write.
func throttled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return throttledTransport{next} })
	return config
}

type throttledTransport struct{ next http.RoundTripper }

func (t throttledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	backOff, ok := request.Context().Value(backOffKey{}).(backOffFunc)
	if !ok || err != nil || response.StatusCode != http.StatusTooManyRequests {
		return response, err
	}
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	if err != nil { // then it is a refusal of this one object, as by a webhook
		return response, nil
	}
	_ = response.Body.Close()
	backOff(time.Duration(seconds) * time.Second)
	return nil, errThrottled
}

// WrappedRoundTripper lets client-go reach the transport below, to cancel a request.
func (t throttledTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
