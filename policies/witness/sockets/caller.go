package sockets

import (
	"net/netip"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
)

var (
	// meshInbound are where Istio's sidecar, its ztunnel and Linkerd's proxy take a pod's callers.
	meshInbound = []uint16{15006, 15008, 4143}
	// meshAdmin are where those serve their metrics and probes.
	meshAdmin = []uint16{15020, 15021, 15090, 4191}

	// scrapers are the names that the common charts and operators give the pods that collect metrics, or probe from inside the cluster.
	scrapers = []string{
		"prometheus", "prometheus-agent", "prometheus-blackbox-exporter", "blackbox-exporter", "vmagent", "victoria-metrics-agent",
		"grafana-agent", "alloy", "alloy-metrics", "opentelemetry-collector", "telegraf", "metricbeat", "datadog", "datadog-agent",
		"newrelic-prometheus-agent", "managed-prometheus-collector",
	}
)

// A class is what a connection means for the namespace that it leads to.
type class int

const (
	// use is a call from outside.
	use class = iota
	// noUse is a scrape, a call from a pod that sleeps with the namespace, or what the waker passes on and has judged itself.
	noUse
	// likeProbe comes from the pod's node and goes to a probe's port, as the callers of a NodePort may too.
	likeProbe
)

// classify takes a connection to one of the namespace's pods or, with no pod, to one of its Services.
func (s *traffic) classify(c connection, to *served) class {
	from, port := c.client.Addr(), c.server.Port()
	if to != nil {
		network := to.Network()
		// Linkerd's proxy takes probes on the port that it takes callers on.
		probed := network.ProbePorts.Has(port) || network.Probes > 0 && slices.Contains(meshInbound, port)
		// Istio's ambient mode gives the kubelet a link-local address.
		fromNode := slices.Contains(s.hostAddresses(to.Node), from) || from.IsLinkLocalUnicast()
		switch {
		case probed && fromNode:
			return likeProbe
		case network.MetricsPorts.Has(port), slices.Contains(meshAdmin, port):
			return noUse
		case !network.Host && slices.Contains(to.table.Addresses, from):
			return noUse
		}
	}
	switch pod := s.pods[from]; {
	case s.sleepers[from]:
		return noUse
	case pod == nil && s.Finished[from].Namespace == s.Namespace: // one of its Jobs, which ended before this look
		return noUse
	case pod != nil && (pod.Namespace == v1alpha1.WakerNamespace || isScraper(pod)):
		return noUse
	}
	return use
}

func (v *View) hostAddresses(node string) []netip.Addr {
	if host := v.hostTables[node]; host != nil {
		return host.Addresses
	}
	return nil
}

func isScraper(pod *placement.Pod) bool {
	return slices.Contains(scrapers, pod.Labels.Get("app.kubernetes.io/name")) || slices.Contains(scrapers, pod.Labels.Get("app")) ||
		pod.Labels.Get("app.kubernetes.io/component") == "opentelemetry-collector" ||
		pod.Labels.Get("linkerd.io/extension") == "viz" && pod.Labels.Get("component") == "prometheus"
}

// caller names a workload rather than its pod, so that the name lasts.
func (v *View) caller(address netip.Addr) string {
	workload, finished := v.Finished[address]
	switch pod := v.pods[address]; {
	case pod != nil:
		return pod.Workload().String()
	case finished:
		return workload.String()
	case v.hosts[address] != "":
		return "Node/" + v.hosts[address]
	}
	return address.String()
}

// needs reports whether a call from an address shows a need. An ingress controller only passes calls on,
// and a Job or a bare pod has a new name each time.
func (v *View) needs(address netip.Addr) bool {
	pod := v.pods[address]
	return pod != nil && pod.HasOwner() && !pod.Batch && !target.IsIngress(pod.Labels)
}
