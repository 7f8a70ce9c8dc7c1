package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// mostServers is how many of a cluster's Services are tried.
const mostServers = 4

// server is a Prometheus, or something that answers like one.
type server struct {
	// name is fit to show: it has no password.
	name string
	api  prometheus.API
}

func newServer(name, address string, transport http.RoundTripper) (*server, error) {
	// The transport gives the user's credentials to whatever it is asked for, so no redirect is followed.
	stay := func(*http.Request, []*http.Request) error { return errRedirect }
	client, err := api.NewClient(api.Config{Address: address, Client: &http.Client{Transport: getOnly{transport}, CheckRedirect: stay}})
	return &server{name, prometheus.NewAPI(client)}, err
}

var errRedirect = errors.New("it redirects, as to a sign-in: use kubectl port-forward and --prometheus URL")

// refusals say what an HTTP status commonly means here.
var refusals = map[string]string{
	"401": "it asks for a sign-in (401)",
	"403": "it refuses you (403)",
	"404": "it has no /api/v1/query_range (404): the URL may lack a path, such as /prometheus",
	"503": "it is not ready, or has no pod that is (503)",
}

// getOnly makes the client fall back on GET. To the API server's proxy, its POST would be a write.
type getOnly struct{ http.RoundTripper }

func (t getOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return &http.Response{StatusCode: http.StatusMethodNotAllowed, Body: http.NoBody, Request: request}, nil
	}
	return t.RoundTripper.RoundTrip(request)
}

// over runs a query at each step of a range.
func (s *server) over(ctx context.Context, query string, from, until time.Time, step time.Duration) (model.Matrix, error) {
	result, warnings, err := s.api.QueryRange(ctx, query, prometheus.Range{Start: from, End: until, Step: step})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // its text has the whole query
	}
	// Some releases put their remarks on a query among the warnings.
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, "PromQL ") })
	matrix, isMatrix := result.(model.Matrix)
	switch refusal, refused := errors.AsType[*prometheus.Error](err); {
	case err != nil && ctx.Err() != nil:
		return nil, errors.New("it was too slow for --prometheus-timeout")
	case refused && strings.Contains(refusal.Detail, "services/proxy"):
		return nil, errors.New("you may not get services/proxy: use kubectl port-forward and --prometheus URL")
	case refused && meaningOf(refusal) != "":
		return nil, errors.New(meaningOf(refusal))
	case refused && refusal.Type == prometheus.ErrBadResponse, err == nil && !isMatrix:
		return nil, errors.New("its answer is not that of a Prometheus")
	case err != nil:
		return nil, errors.New(text.Cut(text.Plain(err.Error()), 200))
	case len(warnings) > 0: // Thanos and Mimir warn of a result that lacks a store's part
		return nil, errors.New("its answer is partial: " + text.Cut(text.Plain(warnings[0]), 200))
	}
	return matrix, nil
}

func meaningOf(refusal *prometheus.Error) string {
	_, status, _ := strings.Cut(refusal.Msg, " error: ")
	return refusals[status]
}

// serverNames are those in the labels that the common charts and operators give to a Service that answers queries, the likeliest first.
var serverNames = []string{
	"thanos-query", "kube-prometheus-stack-prometheus", "prometheus", "prometheus-server", "rancher-monitoring-prometheus", "vmsingle",
}

type candidate struct {
	rank            int
	namespace, name string
	port            int32
}

func candidateOf(obj runtime.Object) (candidate, bool) {
	service := obj.(*corev1.Service)
	labels := service.Labels
	rank := max(slices.Index(serverNames, labels["app.kubernetes.io/name"]), slices.Index(serverNames, labels["app"]))
	if rank < 0 && (labels["operated-prometheus"] == "true" || slices.Contains(serverNames, service.Name)) {
		rank = len(serverNames)
	}
	// One chart gives its name to its exporters too.
	part := cmp.Or(labels["app.kubernetes.io/component"], labels["component"], "server")
	if rank < 0 || len(service.Spec.Ports) == 0 || !slices.Contains([]string{"server", "prometheus", "query", "monitoring"}, part) {
		return candidate{}, false
	}
	port := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Port == 9090 || p.Name == "web" || p.Name == "http" || p.Name == "http-web"
	})
	return candidate{rank, service.Namespace, service.Name, service.Spec.Ports[max(0, port)].Port}, true
}

// servers returns the one that the user has named, or those that the cluster seems to have.
func servers(ctx context.Context, config *rest.Config, named *url.URL) (found []*server, err error) {
	if named != nil {
		s, err := newServer(named.Scheme+"://"+named.Host+named.Path, named.String(), api.DefaultRoundTripper)
		return []*server{s}, err
	}
	services, err := survey.List(ctx, config, cache.Options[candidate]{
		Resource: corev1.SchemeGroupVersion.WithResource("services"), Trim: candidateOf,
	})
	if err != nil {
		return nil, errors.New(survey.Unseen(err, "Services in all namespaces", "no Prometheus was looked for"))
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	candidates := slices.SortedFunc(slices.Values(services.List()), func(a, b candidate) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	for _, c := range candidates[:min(len(candidates), mostServers)] {
		proxy := base.JoinPath("api/v1/namespaces", c.namespace, "services", fmt.Sprint(c.name, ":", c.port), "proxy")
		s, err := newServer("Service/"+c.namespace+"/"+c.name, proxy.String(), transport)
		if err != nil {
			return nil, err
		}
		found = append(found, s)
	}
	return found, nil
}
