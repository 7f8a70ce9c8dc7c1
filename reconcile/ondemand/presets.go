package ondemand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// preset is how one proxy counts requests.
type preset struct {
	// counters select a namespace's requests. A scrape that sets a label itself renames the proxy's to exported_NAME.
	counters []string
	// alive has a series while the proxy is being scraped, whether or not anything has called the namespace.
	alive string
}

var presets = map[v1alpha1.Preset]preset{
	v1alpha1.PresetIngressNginx: {
		[]string{`nginx_ingress_controller_requests{exported_namespace="$namespace"}`, `nginx_ingress_controller_requests{namespace="$namespace",exported_namespace=""}`},
		"nginx_ingress_controller_build_info",
	},
	v1alpha1.PresetTraefik: {
		[]string{`traefik_service_requests_total{service=~"` + traefikService + `"}`, `traefik_service_requests_total{exported_service=~"` + traefikService + `"}`},
		"traefik_config_reloads_total",
	},
	v1alpha1.PresetIstio: {
		[]string{`istio_requests_total{destination_service_namespace="$namespace"}`, `istio_tcp_connections_opened_total{destination_service_namespace="$namespace"}`},
		// istiod has istio_build too, and it being scraped says nothing of the proxies.
		`istio_build{component!="pilot"}`,
	},
	v1alpha1.PresetEnvoyGateway: {
		[]string{`envoy_cluster_upstream_rq_total{envoy_cluster_name=~"(http|grpc)route/$namespace/.*"}`, `envoy_cluster_upstream_cx_total{envoy_cluster_name=~"(tcp|tls)route/$namespace/.*"}`},
		"envoy_server_live",
	},
	v1alpha1.PresetLinkerd: {
		[]string{`response_total{direction="inbound",namespace="$namespace",route_name!="probe",target_port!="4191"}`},
		// Its proxies are sidecars, so only the namespace's own show that it is in the mesh.
		`proxy_build_info{namespace="$namespace"}`,
	},
}

// traefikService has no label for the namespace. The Services' names keep dev-a's Ingresses from counting for dev.
const traefikService = `$namespace-($services)-[^@]*@kubernetes|(.*route-)?$namespace-.*@kubernetes(crd|gateway)`

// queryFor fills in all but $window. Names are DNS labels, so they need no quoting.
func queryFor(source *v1alpha1.Activity, namespace string, services []witness.Service) string {
	query := source.Query
	if p, ok := presets[source.Preset]; ok {
		query = p.query()
	}
	var names []string
	for _, s := range services {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return strings.NewReplacer("$namespace", namespace, "$services", strings.Join(names, "|")).Replace(query)
}

// query is above zero for a counter that has risen, or that is new, since increase misses a first request.
// Otherwise it is zero only while the proxy is being scraped: a broken scrape gives nothing, which is not silence.
func (p preset) query() string {
	var used, seen []string
	for _, counter := range p.counters {
		used = append(used, fmt.Sprintf("sum(increase(%[1]s[$window]) > 0) or sum((%[1]s unless %[1]s offset $window) > 0)", counter))
		seen = append(seen, fmt.Sprintf("0 * count(%s)", counter))
	}
	return strings.Join(slices.Concat(used, seen, []string{"0 * count(" + p.alive + ")"}), " or ")
}
