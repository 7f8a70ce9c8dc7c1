package waker

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	grpcHealthCheck = "/grpc.health.v1.Health/Check"
	// azureProbes is the source of Azure's probes, each of which stays open until the next.
	azureProbes = "168.63.129.16"
)

var tlsProtocols = []string{"https", "tls", "wss", "kubernetes.io/wss"}

// builtin names each program, since many that call themselves bots deliver webhooks that someone waits for.
var builtin = v1alpha1.Ignore{
	UserAgents: []string{
		// Health checks and scrapes.
		"kube-probe/*", "ELB-HealthChecker/*", "GoogleHC/*", "Load Balancer Agent", "Envoy/HC", "Edge Health Probe", "Consul Health Check",
		"Amazon-Route53-Health-Check-Service*",
		"Prometheus/*", "Blackbox Exporter/*", "Blackbox-Exporter/*", "vm_promscrape", "Alloy/*", "GrafanaAgent/*", "Datadog Agent/*",
		// Uptime monitors.
		"*UptimeRobot*", "*Pingdom*", "*StatusCake*", "Uptime-Kuma/*", "*Better Uptime Bot*", "*Site24x7*", "Gatus/*", "Datadog/Synthetics",
		"GoogleStackdriverMonitoring-UptimeChecks*",
		// Crawlers, previews of links, and scanners.
		"*Googlebot*", "*bingbot*", "*DuckDuckBot*", "*YandexBot*", "*Baiduspider*", "*Applebot*", "*AhrefsBot*", "*SemrushBot*",
		"*MJ12bot*", "*PetalBot*", "*Bytespider*",
		"*GPTBot*", "*ClaudeBot*", "*CCBot*", "*Amazonbot*", "*PerplexityBot*",
		"Slackbot-LinkExpanding*", "*Twitterbot*", "*facebookexternalhit*", "*LinkedInBot*", "*Discordbot*", "*SkypeUriPreview*",
		"*CensysInspect*", "*zgrab*", "*masscan*", "*Nmap Scripting Engine*",
	},
	Paths: []string{"/healthz", "/livez", "/readyz", "/metrics", "/robots.txt", "/favicon.ico", grpcHealthCheck},
}

func isIgnored(r *request, own v1alpha1.Ignore) bool {
	agent := strings.ToLower(r.agent)
	hasAgent := func(pattern string) bool { return matches(strings.ToLower(pattern), agent) }
	path := r.path()
	hasPath := func(pattern string) bool { return matches(pattern, path) }
	return r.scrape ||
		slices.ContainsFunc(builtin.UserAgents, hasAgent) || slices.ContainsFunc(own.UserAgents, hasAgent) ||
		slices.ContainsFunc(builtin.Paths, hasPath) || slices.ContainsFunc(own.Paths, hasPath)
}

// ignoresSilence reports whether a connection that has sent nothing is a check, and no client that waits for the server to speak.
func (c *caller) ignoresSilence(own v1alpha1.Ignore) bool {
	return own.SilentConnections || c.address == azureProbes || slices.Contains(tlsProtocols, strings.ToLower(c.route.port.AppProtocol))
}

// isProxysOwn reports whether first bytes are a header of the PROXY protocol that names no client, as in a load balancer's check.
func isProxysOwn(first []byte) bool {
	const version1, version2 = "PROXY UNKNOWN", "\r\n\r\n\x00\r\nQUIT\n\x20"
	return bytes.HasPrefix(first, []byte(version1)) || bytes.HasPrefix(first, []byte(version2))
}

// matches lets * stand for any text. Unlike path.Match it crosses slashes, which agents' names are full of.
func matches(pattern, text string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, first)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		pattern = rest
	}
}

// answerCheck says that all is well, or a load balancer would stop sending the request that wakes. A wake that is late is an outage.
func answerCheck(r *request, late bool) answer {
	header := http.Header{"X-Robots-Tag": {"noindex"}}
	switch path := r.path(); {
	case r.method == http.MethodGet && path == "/robots.txt": // an empty one would allow what the site's own may forbid
		header.Set("Content-Type", "text/plain")
		return answer{status: http.StatusOK, header: header, body: "User-agent: *\nDisallow: /\n"}
	case late:
	case path == grpcHealthCheck:
		const serving = "\x00\x00\x00\x00\x02\x08\x01" // one message of two bytes
		header.Set("Content-Type", "application/grpc")
		return answer{status: http.StatusOK, header: header, body: serving, trailer: http.Header{"Grpc-Status": {"0"}}}
	case r.method == http.MethodGet || r.method == http.MethodHead || r.method == http.MethodOptions:
		header.Set("Content-Type", "text/plain; version=0.0.4") // to Prometheus, a page with no metrics
		return answer{status: http.StatusOK, header: header}
	}
	return notReady() // a 200 would say that a body had been delivered
}
