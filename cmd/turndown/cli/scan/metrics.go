package scan

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/text"
)

// tellingPods is how many pods' names are enough to tell a cluster from others.
const tellingPods = 40

// readPrometheus takes the history and the prices from the first server that has this cluster's metrics. It says what it has got.
func (r *reader) readPrometheus(ctx context.Context, running *placement.Cluster) string {
	if r.NoHistory {
		return "none was asked for"
	}
	ctx, cancel := context.WithTimeout(ctx, r.PrometheusTimeout)
	defer cancel()
	found, err := servers(ctx, r.Config, r.Prometheus)
	if err != nil {
		return "none, as " + err.Error()
	}
	if len(found) == 0 {
		return "no Prometheus was found (--prometheus names one)"
	}
	history := historyReader{progress: r.Progress}
	for _, namespace := range r.cluster.Inputs.Namespaces {
		history.namespaces = append(history.namespaces, namespace.Name)
	}
	for i := 0; i < len(running.Pods); i += 1 + len(running.Pods)/tellingPods {
		history.pods = append(history.pods, regexp.QuoteMeta(running.Pods[i].Name))
	}
	local := r.Now.In(r.Zone)
	until := r.Now.Truncate(time.Minute).Add(-time.Duration(local.Minute()) * time.Minute)
	var failures []string
	for _, history.server = range found {
		r.Progress("Asking " + history.name)
		r.readQuotes(ctx, history.server)
		if r.cluster.History, err = history.read(ctx, until); r.cluster.History == nil {
			failures = append(failures, "no history came from "+history.name+", as "+err.Error())
			continue
		}
		if err != nil {
			r.unseen = append(r.unseen, fmt.Sprintf("the older part of the history was not read from %s, as %v", history.name, err))
		}
		if hours := r.cluster.History.Watched(); hours < 48 {
			return text.Count(hours, "hour") + " from " + history.name
		}
		return text.Count((r.cluster.History.Watched()+12)/24, "day") + " from " + history.name
	}
	r.unseen = append(r.unseen, failures...)
	return "none could be read"
}

// readQuotes lets the table in the binary stand in for a server that fails.
func (r *reader) readQuotes(ctx context.Context, s *server) {
	if r.cluster.Running == nil || len(r.cluster.Quotes) > 0 {
		return
	}
	ask := func(query string) (samples []prices.Sample) {
		answer, _ := s.over(ctx, query, r.Now, r.Now, time.Minute)
		for _, series := range answer {
			sample := prices.Sample{Labels: map[string]string{}}
			for name, value := range series.Metric {
				sample.Labels[string(name)] = string(value)
			}
			for _, point := range series.Values {
				sample.Value = float64(point.Value)
			}
			samples = append(samples, sample)
		}
		return samples
	}
	r.cluster.Quotes = prices.NewQuotes(r.cluster.Running.Nodes, ask(prices.OpenCostQuery), ask(prices.KarpenterQuery), r.Now)
}
