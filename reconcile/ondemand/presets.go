package ondemand

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/witness"
)

// preset is how one proxy counts a namespace's traffic.
type preset struct {
	// counters rise with use. A scrape that sets a label itself renames the proxy's to exported_NAME.
	counters []string
	// open are above zero while a request or a connection is, which a counter shows only at its start or its end.
	open []string
	// alive has a series while the proxy is being scraped, whether or not anything has called the namespace.
	alive string
	// gap is the likeliest reason why a namespace that has had a request has no counter.
	gap string
}

const (
	// Traefik has no label for the namespace. The Services' names keep dev-a's Ingresses from counting for dev.
	traefikService = `"$traefikNamespace-($traefikServices)-[^@]*@kubernetes` +
		`|(.*route-)?$traefikNamespace-.*@kubernetes(crd|gateway|ingressnginx)|.*-svc-$traefikNamespace-.*@kubernetesgateway"`

	// Two of a namespace's pods could keep each other awake for ever, but a gateway may run there too.
	istioOutside = `{destination_service_namespace="$namespace",source_workload_namespace!="$namespace"}`
	istioGateway = `{destination_service_namespace="$namespace",source_workload_namespace="$namespace",` +
		`source_workload=~".*(gateway|ingress).*|.*-istio"}`

	// With mergeBackends, Envoy Gateway names a cluster after its Service.
	envoyRequests    = `envoy_cluster_name=~"((http|grpc)route|service)/$namespace/.*"`
	envoyConnections = `envoy_cluster_name=~"(tcp|tls)route/$namespace/.*"`

	linkerdInbound = `direction="inbound",namespace="$namespace",target_port!="4191",client_id!~"[^.]*[.]$namespace[.].*"`
	// The kubelet is not in the mesh, so what comes over its TLS is no probe, whatever its path or its port.
	linkerdMeshed = linkerdInbound + `,tls="true"`
)

// envoy selects a metric under any name. A dot in a route's name cuts the label there, and the rest moves into the metric's name.
func envoy(metric, clusters string) string {
	return `{__name__=~"envoy_cluster_(.+_)?` + metric + `",` + clusters + `}`
}

var presets = map[v1alpha1.Preset]preset{
	v1alpha1.PresetIngressNginx: {
		counters: []string{
			`nginx_ingress_controller_requests{exported_namespace="$namespace"}`,
			`nginx_ingress_controller_requests{namespace="$namespace",exported_namespace=""}`,
		},
		alive: "nginx_ingress_controller_build_info",
		gap:   "ingress-nginx counts a wildcard host, or a rule with no host, only with --metrics-per-undefined-host or --metrics-per-host=false",
	},
	v1alpha1.PresetTraefik: {
		counters: []string{
			`traefik_service_requests_total{service=~` + traefikService + `}`,
			`traefik_service_requests_total{exported_service=~` + traefikService + `}`,
		},
		open: []string{ // Traefik 3 has it only for each entry point
			`traefik_service_open_connections{service=~` + traefikService + `}`,
			`traefik_service_open_connections{exported_service=~` + traefikService + `}`,
		},
		alive: "traefik_config_reloads_total",
		gap:   "Traefik has none for a TCP route, an Ingress's defaultBackend, or an IngressRoute in another namespace",
	},
	v1alpha1.PresetIstio: {
		counters: []string{
			"istio_requests_total" + istioOutside, "istio_tcp_connections_opened_total" + istioOutside,
			"istio_requests_total" + istioGateway, "istio_tcp_connections_opened_total" + istioGateway,
			"istio_request_messages_total" + istioOutside, "istio_response_messages_total" + istioOutside, // of gRPC streams
		},
		open: []string{ // a proxy has no count of closed connections until it closes one
			"sum(istio_tcp_connections_opened_total" + istioOutside + ") - " +
				"(sum(istio_tcp_connections_closed_total" + istioOutside + ") or vector(0))",
		},
		// istiod has istio_build too, and it being scraped says nothing of the proxies.
		alive: `istio_build{component!="pilot"}`,
		gap:   "Istio counts only what passes one of its proxies",
	},
	v1alpha1.PresetEnvoyGateway: {
		counters: []string{envoy("upstream_rq_total", envoyRequests), envoy("upstream_cx_total", envoyConnections)},
		// For HTTP, Envoy keeps idle connections open for an hour.
		open:  []string{envoy("upstream_rq_active", envoyRequests), envoy("upstream_cx_active", envoyConnections)},
		alive: "envoy_server_live",
		gap:   "Envoy Gateway counts for the route's namespace, and under another name if clusterStatName is set",
	},
	v1alpha1.PresetLinkerd: {
		counters: []string{
			`response_total{` + linkerdInbound + `,route_name!="probe"}`,
			`response_total{` + linkerdMeshed + `}`,
			`tcp_read_bytes_total{` + linkerdMeshed + `,peer="src"}`, // an opaque port has no responses
		},
		open: []string{`tcp_open_connections{` + linkerdMeshed + `,peer="src"}`},
		// Its proxies are sidecars, so only the namespace's own show that it is in the mesh.
		alive: `proxy_build_info{namespace="$namespace"}`,
		gap:   "Linkerd does not tell a caller outside the mesh from a probe, on an opaque port or on a probe's path",
	},
}

var dashes = regexp.MustCompile("-+")

// fillIn replaces all but $window. Names are DNS labels, so they need no quoting.
func fillIn(query string, q witness.Question) string {
	var names []string
	for _, s := range q.Services {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	services := strings.Join(names, "|")
	return strings.NewReplacer(
		"$namespace", q.Namespace, "$services", services,
		"$traefikNamespace", dashes.ReplaceAllString(q.Namespace, "-"), "$traefikServices", dashes.ReplaceAllString(services, "-"),
	).Replace(query)
}

// used is above zero for a counter that has risen, or that is new, since increase misses a first request, and for what is open.
// Otherwise it is zero only while the proxy is being scraped: a broken scrape gives nothing, which is not silence.
func (p preset) used() string {
	var used, seen []string
	for _, counter := range p.counters {
		used, seen = append(used, risen(counter)), append(seen, "0 * count("+counter+")")
	}
	for _, gauge := range p.open {
		used = append(used, "count(("+gauge+") > 0)")
	}
	return strings.Join(slices.Concat(used, seen, []string{"0 * count(" + p.alive + ")"}), " or ")
}

func risen(counter string) string {
	if !strings.HasPrefix(counter, "{") {
		return fmt.Sprintf("sum(increase(%[1]s[$window]) > 0) or sum((%[1]s unless %[1]s offset $window) > 0)", counter)
	}
	// increase drops the metric's name, and fails on series that differ in nothing else. So the name becomes a label.
	named := func(series string) string { return `label_replace(` + series + `, "metric", "$1", "__name__", "(.+)")` }
	return fmt.Sprintf("count(%[1]s > 0 unless %[1]s == %[2]s)",
		named("last_over_time("+counter+"[$window])"), named(counter+" offset $window"))
}

// counts is above zero if the namespace has had a counter at all, and zero otherwise.
func (p preset) counts() string {
	var found []string
	for _, counter := range p.counters {
		found = append(found, "count(last_over_time("+counter+"[$window]))")
	}
	return strings.Join(append(found, "vector(0)"), " or ")
}
