//go:build services

package ondemand

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// series is one metric over the last hour, named as its proxy's source names it. NS stands for the namespace.
type series struct {
	name string
	// value gets the minutes that have passed. Below zero there is no sample.
	value func(minute int) int
}

func rising(name string) series { return series{name, func(minute int) int { return minute }} }
func steady(name string) series { return series{name, func(int) int { return 1 }} }
func fresh(name string) series {
	return series{name, func(minute int) int { return map[bool]int{true: 1, false: -1}[minute > 57] }}
}

func TestServicesPresetsReadTheProxiesMetrics(t *testing.T) {
	const (
		used, silent, blind = "used", "silent", "blind"
		traefik             = `traefik_service_requests_total{service="`
		istio               = `{destination_service_namespace="NS",source_workload_namespace=`
		linkerd             = `{direction="inbound",namespace="NS",target_port="80",`
		client              = `tls="true",client_id="default.edge.serviceaccount.identity.linkerd.cluster.local"`
		dotted              = `_upstream_rq_total{envoy_cluster_name="httproute/NS/web"}`
	)
	cases := []struct {
		preset v1alpha1.Preset
		want   string
		series []series
	}{
		{"ingress-nginx", used, []series{rising(`nginx_ingress_controller_requests{namespace="edge",exported_namespace="NS"}`)}},
		{"ingress-nginx", used, []series{fresh(`nginx_ingress_controller_requests{namespace="NS"}`)}},
		{"ingress-nginx", silent, []series{steady(`nginx_ingress_controller_requests{namespace="NS"}`)}},
		{"ingress-nginx", blind, nil},
		{"traefik", used, []series{rising(traefik + `NS-my-web-80@kubernetes"}`)}},
		{"traefik", used, []series{rising(traefik + `NS-site-my-web-80@kubernetesingressnginx"}`)}},
		{"traefik", used, []series{rising(traefik + `httproute-edge-all-gw-edge-gw-ep-web-0-svc-NS-my-web-0@kubernetesgateway"}`)}},
		{"traefik", used, []series{
			steady(traefik + `NS-my-web-80@kubernetes"}`), steady(`traefik_service_open_connections{service="NS-my-web-80@kubernetes"}`),
		}},
		{"traefik", blind, []series{rising(traefik + `NS-a-my-web-80@kubernetes"}`), rising(traefik + `default-backend@kubernetes"}`)}},
		{"istio", used, []series{rising(`istio_requests_total` + istio + `"edge"}`)}},
		{"istio", used, []series{rising(`istio_requests_total` + istio + `"NS",source_workload="site-istio"}`)}},
		{"istio", used, []series{steady(`istio_tcp_connections_opened_total` + istio + `"shop"}`)}},
		{"istio", silent, []series{
			steady(`istio_tcp_connections_opened_total` + istio + `"shop"}`), steady(`istio_tcp_connections_closed_total` + istio + `"shop"}`),
			rising(`istio_requests_total` + istio + `"NS",source_workload="worker"}`),
		}},
		{"istio", blind, nil},
		{"envoy-gateway", used, []series{rising(`envoy_cluster_upstream_rq_total{envoy_cluster_name="httproute/NS/web/rule/0"}`)}},
		{"envoy-gateway", used, []series{fresh(`envoy_cluster_upstream_rq_total{envoy_cluster_name="service/NS/web/80"}`)}},
		{"envoy-gateway", used, []series{steady(`envoy_cluster_a_com_rule_0` + dotted), rising(`envoy_cluster_b_com_rule_0` + dotted)}},
		{"envoy-gateway", silent, []series{steady(`envoy_cluster_a_com_rule_0` + dotted), steady(`envoy_cluster_b_com_rule_0` + dotted)}},
		{"envoy-gateway", used, []series{
			steady(`envoy_cluster_upstream_rq_total{envoy_cluster_name="grpcroute/NS/api/rule/0"}`),
			steady(`envoy_cluster_upstream_rq_active{envoy_cluster_name="grpcroute/NS/api/rule/0"}`),
		}},
		{"envoy-gateway", blind, nil},
		{"linkerd", used, []series{rising(`response_total` + linkerd + `route_name="default",tls="no_identity"}`)}},
		{"linkerd", used, []series{rising(`response_total` + linkerd + `route_name="probe",` + client + `}`)}},
		{"linkerd", used, []series{rising(`tcp_read_bytes_total` + linkerd + `peer="src",` + client + `}`)}},
		{"linkerd", used, []series{steady(`tcp_open_connections` + linkerd + `peer="src",` + client + `}`)}},
		{"linkerd", silent, []series{
			steady(`response_total` + linkerd + `route_name="default",` + client + `}`),
			rising(`response_total` + linkerd + `route_name="probe",tls="no_identity"}`),
			rising(`tcp_read_bytes_total` + linkerd + `peer="src",tls="no_identity"}`),
			rising(`response_total` + linkerd + `route_name="default",` + strings.Replace(client, "edge", "NS", 1) + `}`),
		}},
	}
	all := []series{
		steady("nginx_ingress_controller_build_info"), steady("traefik_config_reloads_total"), steady(`istio_build{component="proxy"}`),
		steady("envoy_server_live"),
	}
	var questions []witness.Question
	for i, c := range cases {
		namespace := fmt.Sprintf("dev--%dx", i)
		inLabels := map[bool]string{false: namespace, true: strings.Replace(namespace, "--", "-", 1)}[c.preset == v1alpha1.PresetTraefik]
		for _, s := range append(c.series, steady(`proxy_build_info{namespace="NS"}`)) {
			all = append(all, series{strings.ReplaceAll(s.name, "NS", inLabels), s.value})
		}
		questions = append(questions, witness.Question{
			Namespace: namespace, Services: []witness.Service{{Name: "my--web"}}, Activities: []*v1alpha1.Activity{{Preset: c.preset}},
			Use: decide.Use{By: "a request to Service my--web"}, IdleAfter: 30 * time.Minute, IdleAt: time.Now(),
		})
	}
	// One that has had no request has no counter either.
	never := questions[3]
	never.Namespace, never.Use.By = "never", "a deploy of Deployment web"
	questions = append(questions, never)
	url := startPrometheus(t, all)
	for i := range questions {
		questions[i].PrometheusURL = url
	}

	var prometheus Prometheus
	var reports map[string]witness.Report
	harness.Eventually(t, func() error {
		reports = prometheus.Ask(t.Context(), time.Now(), questions, func() {})
		for namespace, report := range reports {
			if report.Through.IsZero() {
				return fmt.Errorf("no answer for %s", namespace)
			}
		}
		return nil
	})
	outcome := func(report witness.Report) string {
		switch {
		case report.Failed != "":
			return report.Failed
		case len(report.Seen) > 0:
			return used
		case report.Absent != "":
			return blind
		}
		return silent
	}
	for i, c := range cases {
		if got := outcome(reports[questions[i].Namespace]); got != c.want {
			t.Errorf("case %d, of %s: %s, want %s", i, c.preset, got, c.want)
		}
	}
	NewWithT(t).Expect(outcome(reports["never"])).To(Equal(silent))
}

// startPrometheus runs one that has scraped the series each minute for an hour.
func startPrometheus(t *testing.T, all []series) (url string) {
	var samples strings.Builder
	for _, s := range all {
		for minute, start := 0, time.Now().Add(-time.Hour); minute <= 60; minute++ {
			if value := s.value(minute); value >= 0 {
				fmt.Fprintln(&samples, s.name, value, start.Add(time.Duration(minute)*time.Minute).Unix())
			}
		}
	}
	dir, address := t.TempDir(), harness.FreeAddress(t)
	harness.WriteFiles(t, dir, harness.Files{"samples": samples.String() + "# EOF\n", "prometheus.yml": "{}"})
	data := filepath.Join(dir, "data")
	harness.Command{Path: harness.Tool(t, tools.Promtool), Dir: dir}.Run(t, "tsdb", "create-blocks-from", "openmetrics", "samples", data).Want(t, 0)
	server := harness.Command{Path: harness.Tool(t, tools.Prometheus), Dir: dir}.Start(t,
		"--config.file=prometheus.yml", "--storage.tsdb.path="+data, "--web.listen-address="+address)
	server.AwaitURL(t, "http://"+address+"/-/ready")
	return "http://" + address
}
