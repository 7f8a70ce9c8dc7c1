package scan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/turndown-gitops/turndown/policies/usage"
)

const (
	// A peak is the highest of an hour's six rates. Their windows overlap, or what happens between two would be lost.
	peakOf       = "max_over_time((%s)[59m:10m])"
	ratesInHour  = 6
	cpuSeries    = `container_cpu_usage_seconds_total{pod!=""$cluster}`
	fewestHours  = 6
	surveyStep   = 6 * time.Hour
	sampleBudget = 30e6 // of the 50 million that a query may hold by default
)

// clusterLabels tell apart the clusters of a shared Thanos or Mimir.
const clusterLabels = "cluster, cluster_name, cluster_id, k8s_cluster, k8s_cluster_name, kubernetes_cluster"

// signals has one query for all namespaces for each series of usage.Signals.
var signals = []struct {
	query string
	of    func(*usage.Signals) *usage.Series
}{
	{
		// No container label is asked for, as some runtimes give none. Of a pod's series, the largest is that of the whole pod.
		fmt.Sprintf(peakOf, `sum by (namespace) (max by (namespace, pod) (rate(`+cpuSeries+`[12m])))`),
		func(s *usage.Signals) *usage.Series { return &s.CPU },
	},
	{
		fmt.Sprintf(peakOf, `sum by (namespace) (max by (namespace, pod) (rate(container_network_transmit_bytes_total{pod!=""$cluster}[12m])))`),
		func(s *usage.Signals) *usage.Series { return &s.Network },
	},
	{
		fmt.Sprintf(peakOf, strings.Join([]string{
			requests("namespace", `nginx_ingress_controller_requests{namespace!=""$cluster}`, "exported_namespace", "(.+)"),
			requests("namespace", `istio_requests_total{source_workload=~".*(gateway|ingress).*|.*-istio"$cluster}`,
				"destination_service_namespace", "(.+)"),
			requests("namespace", `envoy_cluster_upstream_rq_total{envoy_cluster_name=~"(http|grpc)route/.*"$cluster}`,
				"envoy_cluster_name", "[^/]+/([^/]+)/.*"),
			requests("service", `traefik_service_requests_total{service!=""$cluster}`, "exported_service", "(.+)"),
		}, " or ")),
		func(s *usage.Signals) *usage.Series { return &s.Requests },
	},
	{
		`count by (namespace) (count by (namespace, workload) (label_replace(` + cpuSeries +
			`, "workload", "$1", "pod", "(.+?)(-[a-z0-9]{8,10})?-[a-z0-9]{1,5}")))`,
		func(s *usage.Signals) *usage.Series { return &s.Workloads },
	},
}

// requests adds up a proxy's counter by a label, which is taken from another where the pattern matches that.
func requests(by, counter, from, pattern string) string {
	return fmt.Sprintf(`sum by (%[1]s) (label_replace(rate(%[2]s[12m]), %[1]q, "$1", %[3]q, %[4]q))`, by, counter, from, pattern)
}

var errNoMetrics = errors.New("it has no container_cpu_usage_seconds_total, which the kubelet's cAdvisor exports")

// historyReader reads one cluster's history from one server.
type historyReader struct {
	*server
	// pods are some of the cluster's, by which its series are told from those of others.
	pods       []string
	namespaces []string
	progress   func(string)
}

// read starts with the newest hours. With an error, it returns those that it has got, or nil.
func (r historyReader) read(ctx context.Context, until time.Time) (*usage.History, error) {
	h := &usage.History{Hours: usage.Days * 24, Namespaces: map[string]*usage.Signals{}}
	h.Start = until.Add(-time.Duration(h.Hours) * time.Hour)
	matchers, series, err := r.survey(ctx, h.Start, until)
	if err != nil {
		return nil, err
	}
	atOnce := max(fewestHours, int(sampleBudget/(series*ratesInHour)))
	for last := h.Hours; last > 0; {
		first := max(0, last-atOnce)
		r.progress(fmt.Sprintf("Reading %d days of history from %s: %d%%", usage.Days, r.name, 100-100*last/h.Hours))
		switch err := r.readHours(ctx, h, matchers, first, last); {
		case err == nil:
			last = first
		case strings.Contains(err.Error(), "too many samples") && last-first > fewestHours:
			atOnce = (last - first) / 2
		case last == h.Hours:
			return nil, err
		default:
			return h, err
		}
	}
	return h, nil
}

// survey returns the matchers that select this cluster, and the most series of CPU that it has had.
func (r historyReader) survey(ctx context.Context, from, until time.Time) (matchers string, series float64, err error) {
	count := func(more string) (model.Matrix, error) {
		return r.over(ctx, "count by ("+clusterLabels+") ("+strings.ReplaceAll(cpuSeries, "$cluster", more)+")", from, until, surveyStep)
	}
	peak := func(s *model.SampleStream) (most float64) {
		for _, point := range s.Values {
			most = max(most, float64(point.Value))
		}
		return most
	}
	clusters, err := count("")
	if err != nil {
		return "", 0, err
	} else if len(clusters) == 0 {
		return "", 0, errNoMetrics
	} else if len(clusters) == 1 {
		return "", peak(clusters[0]), nil
	}
	ours, err := count(fmt.Sprintf(",pod=~%q", strings.Join(r.pods, "|")))
	if err != nil {
		return "", 0, err
	}
	slices.SortFunc(ours, func(a, b *model.SampleStream) int { return int(peak(b) - peak(a)) })
	if len(ours) == 0 || len(ours) > 1 && peak(ours[0]) == peak(ours[1]) {
		return "", 0, fmt.Errorf("it has %d clusters, and this one's pods do not tell which it is", len(clusters))
	}
	for label := range strings.SplitSeq(clusterLabels, ", ") {
		if slices.ContainsFunc(clusters, func(s *model.SampleStream) bool { return s.Metric[model.LabelName(label)] != "" }) {
			matchers += fmt.Sprintf(",%s=%q", label, ours[0].Metric[model.LabelName(label)])
		}
	}
	for _, cluster := range clusters {
		if maps.Equal(cluster.Metric, ours[0].Metric) {
			series = peak(cluster)
		}
	}
	return matchers, max(1, series), nil
}

// readHours adds all signals of some hours, or none: without one of them, use could pass for quiet.
func (r historyReader) readHours(ctx context.Context, h *usage.History, matchers string, first, last int) error {
	endOf := func(hour int) time.Time { return h.Start.Add(time.Duration(hour+1) * time.Hour) }
	answers := make([]model.Matrix, len(signals))
	for i, signal := range signals {
		var err error
		answers[i], err = r.over(ctx, strings.ReplaceAll(signal.query, "$cluster", matchers), endOf(first), endOf(last-1), time.Hour)
		if err != nil {
			return err
		}
	}
	for i, answer := range answers {
		for _, stream := range answer {
			namespace := r.namespaceOf(stream.Metric)
			if h.Namespaces[namespace] == nil {
				h.Namespaces[namespace] = &usage.Signals{}
			}
			series := signals[i].of(h.Namespaces[namespace])
			if *series == nil {
				*series = usage.NewSeries(h.Hours)
			}
			for _, point := range stream.Values {
				if hour := int(point.Timestamp.Time().Sub(h.Start)/time.Hour) - 1; first <= hour && hour < last {
					(*series)[hour] = add((*series)[hour], float32(point.Value))
				}
			}
		}
	}
	return nil
}

func add(sum, value float32) float32 {
	if math.IsNaN(float64(sum)) {
		return value
	}
	return sum + value
}

// namespaceOf knows that Traefik has no label for the namespace, and starts each service's name with it.
func (r historyReader) namespaceOf(metric model.Metric) (found string) {
	service := string(metric["service"])
	if service == "" {
		return string(metric["namespace"])
	}
	for _, namespace := range r.namespaces {
		if len(namespace) > len(found) && strings.HasPrefix(service, namespace+"-") {
			found = namespace
		}
	}
	return found
}
