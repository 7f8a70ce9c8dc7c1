package waker

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// outcome is what became of a request or a connection.
type outcome string

const (
	forwarded outcome = "forwarded"
	// redirected was sent back to its Service, whose pods the waker may not reach.
	redirected outcome = "redirected"
	shownPage  outcome = "page"
	ignored    outcome = "ignored"
	// refused is for a Service that this request may not wake.
	refused   outcome = "refused"
	timedOut  outcome = "timeout"
	overLimit outcome = "overload"
	abandoned outcome = "abandoned"
	// podReset went to a pod that reset the connection before any answer.
	podReset outcome = "reset"
)

type metrics struct {
	requests    *prometheus.CounterVec
	held, ports prometheus.Gauge
	wakes       prometheus.Histogram
	writeErrors prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	m := &metrics{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "turndown_waker_requests_total", Help: "HTTP requests and other connections, by what became of them.",
		}, []string{"outcome"}),
		held: factory.NewGauge(prometheus.GaugeOpts{
			Name: "turndown_waker_held_requests", Help: "Requests and connections that wait for their Service.",
		}),
		ports: factory.NewGauge(prometheus.GaugeOpts{Name: "turndown_waker_ports", Help: "Ports of Services that the waker listens for."}),
		wakes: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "turndown_waker_wake_duration_seconds", Help: "Time from the request that woke a Service to its first ready endpoint.",
			Buckets: []float64{1, 2.5, 5, 10, 15, 30, 60, 120, 300, 600},
		}),
		writeErrors: factory.NewCounter(prometheus.CounterOpts{
			Name: "turndown_waker_lease_errors_total", Help: "Writes of a Lease that failed.",
		}),
	}
	for _, o := range []outcome{forwarded, redirected, shownPage, ignored, refused, timedOut, overLimit, abandoned, podReset} {
		m.requests.WithLabelValues(string(o))
	}
	return m
}

func (m *metrics) count(o outcome) { m.requests.WithLabelValues(string(o)).Inc() }
