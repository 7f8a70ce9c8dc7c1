package gke

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	container "cloud.google.com/go/container/apiv1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	transport "google.golang.org/api/transport/http"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// ClusterName matches a cluster's full name. Its first group is the location's.
var ClusterName = regexp.MustCompile(`^(projects/[^/\s]+/(?:locations|zones)/[^/\s]+)/clusters/[^/\s]+$`)

// Provider manages one cluster's pools.
type Provider struct {
	cluster, location string
	api               *container.ClusterManagerClient
	compute           *http.Client
	computeURL        *url.URL
}

// New uses Application Default Credentials or, given an endpoint, none at all.
func New(ctx context.Context, cluster string, endpoint *url.URL) (*Provider, error) {
	cluster = strings.Replace(cluster, "/zones/", "/locations/", 1)
	match := ClusterName.FindStringSubmatch(cluster)
	if match == nil {
		return nil, fmt.Errorf("%q is not the full name of a GKE cluster", cluster)
	}
	p := &Provider{cluster: cluster, location: match[1], compute: &http.Client{}, computeURL: endpoint}
	var options []option.ClientOption
	var err error
	if endpoint == nil {
		p.computeURL = &url.URL{Scheme: "https", Host: "compute.googleapis.com"}
		p.compute, _, err = transport.NewClient(ctx, option.WithScopes(container.DefaultAuthScopes()...))
	} else {
		options, err = dial(endpoint)
	}
	if err != nil {
		return nil, err
	}
	p.compute.Timeout = time.Minute
	p.api, err = container.NewClusterManagerClient(ctx, options...)
	return p, err
}

// dial makes the connection itself, so that the SDK looks nothing up.
func dial(endpoint *url.URL) ([]option.ClientOption, error) {
	security := insecure.NewCredentials()
	if endpoint.Scheme == "https" {
		security = credentials.NewTLS(nil)
	}
	conn, err := grpc.NewClient("passthrough:///"+endpoint.Host, grpc.WithTransportCredentials(security))
	return []option.ClientOption{option.WithGRPCConn(conn)}, err
}

// targetSize reads one zone's size from Compute, as GKE does not report it.
// Only the link's path is used: credentials go to no host that a reply names.
func (p *Provider) targetSize(ctx context.Context, link string) (int32, error) {
	_, group, found := strings.Cut(link, "/projects/")
	if !found {
		return 0, fmt.Errorf("%q is not the link of an instance group", link)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.computeURL.JoinPath("compute/v1/projects", group).String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := p.compute.Do(request)
	if err != nil {
		return 0, err
	}
	defer googleapi.CloseBody(response)
	if err := googleapi.CheckResponse(response); err != nil {
		return 0, fmt.Errorf("reading instance group %s: %w", group, err)
	}
	var manager struct {
		TargetSize int32 `json:"targetSize"`
	}
	err = json.NewDecoder(response.Body).Decode(&manager)
	return manager.TargetSize, err
}
