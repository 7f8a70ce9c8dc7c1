package waker

import (
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const grpcHealthCheck = "/grpc.health.v1.Health/Check"

// builtin names each program, since many that call themselves bots deliver webhooks that someone waits for.
var builtin = v1alpha1.Ignore{
	UserAgents: []string{
		// Health checks and scrapes.
		"kube-probe/*", "ELB-HealthChecker/*", "GoogleHC/*", "Envoy/HC", "Edge Health Probe", "Consul Health Check", "Amazon-Route53-Health-Check-Service*",
		"Prometheus/*", "Blackbox Exporter/*", "Blackbox-Exporter/*", "vm_promscrape", "Alloy/*", "GrafanaAgent/*", "Datadog Agent/*",
		// Uptime monitors.
		"*UptimeRobot*", "*Pingdom*", "*StatusCake*", "Uptime-Kuma/*", "*Better Uptime Bot*", "*Site24x7*", "Gatus/*", "Datadog/Synthetics", "GoogleStackdriverMonitoring-UptimeChecks*",
		// Crawlers, previews of links, and scanners.
		"*Googlebot*", "*bingbot*", "*DuckDuckBot*", "*YandexBot*", "*Baiduspider*", "*Applebot*", "*AhrefsBot*", "*SemrushBot*", "*MJ12bot*", "*PetalBot*", "*Bytespider*",
		"*GPTBot*", "*ClaudeBot*", "*CCBot*", "*Amazonbot*", "*PerplexityBot*",
		"Slackbot-LinkExpanding*", "*Twitterbot*", "*facebookexternalhit*", "*LinkedInBot*", "*Discordbot*", "*SkypeUriPreview*",
		"*CensysInspect*", "*zgrab*", "*masscan*", "*Nmap Scripting Engine*",
	},
	Paths: []string{"/healthz", "/livez", "/readyz", "/metrics", "/robots.txt", "/favicon.ico", grpcHealthCheck},
}

func isIgnored(r *http.Request, own v1alpha1.Ignore) bool {
	agent := strings.ToLower(r.UserAgent())
	hasAgent := func(pattern string) bool { return matches(strings.ToLower(pattern), agent) }
	hasPath := func(pattern string) bool { return matches(pattern, r.URL.Path) }
	return r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds") != "" ||
		slices.ContainsFunc(builtin.UserAgents, hasAgent) || slices.ContainsFunc(own.UserAgents, hasAgent) ||
		slices.ContainsFunc(builtin.Paths, hasPath) || slices.ContainsFunc(own.Paths, hasPath)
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

// answerCheck says that all is well, or a load balancer would stop sending the request that wakes.
func answerCheck(rw http.ResponseWriter, r *http.Request) {
	header := rw.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Robots-Tag", "noindex")
	switch {
	case r.URL.Path == grpcHealthCheck:
		header.Set("Content-Type", "application/grpc")
		header.Set("Trailer", "Grpc-Status")
		_, _ = rw.Write([]byte{0, 0, 0, 0, 2, 0x08, 0x01}) // one message of two bytes: the status SERVING
		header.Set("Grpc-Status", "0")
	case r.Method == http.MethodGet && r.URL.Path == "/robots.txt": // an empty one would allow what the site's own may forbid
		header.Set("Content-Type", "text/plain")
		_, _ = io.WriteString(rw, "User-agent: *\nDisallow: /\n")
	case r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions:
		header.Set("Content-Type", "text/plain; version=0.0.4") // to Prometheus, a page with no metrics
	default: // a 200 would say that its body had been delivered
		header.Set("Retry-After", retryAfter)
		rw.WriteHeader(http.StatusServiceUnavailable)
	}
}
