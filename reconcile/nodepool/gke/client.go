package gke

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	container "cloud.google.com/go/container/apiv1"
	"golang.org/x/sync/semaphore"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/quota"
)

// ClusterName matches a cluster's full name. Its first group is the location's.
var ClusterName = regexp.MustCompile(`^(projects/[^/\s]+/(?:locations|zones)/[^/\s]+)/clusters/[^/\s]+$`)

// Provider manages one cluster's pools.
type Provider struct {
	cluster, location string
	api               *container.ClusterManagerClient
	compute           *http.Client
	computeURL        *url.URL
	quota             *quota.Search
	// turn is first come, first served. Pools that wake together thus all get
	// their autoscaling back before the first resize, which may block the cluster.
	turn *semaphore.Weighted
}

// New uses Application Default Credentials or, given an endpoint, none at all.
func New(ctx context.Context, cluster string, endpoint *url.URL) (*Provider, error) {
	cluster = strings.Replace(cluster, "/zones/", "/locations/", 1)
	match := ClusterName.FindStringSubmatch(cluster)
	if match == nil {
		return nil, fmt.Errorf("%q is not the full name of a GKE cluster", cluster)
	}
	p := &Provider{cluster: cluster, location: match[1], computeURL: endpoint, quota: &quota.Search{}, turn: semaphore.NewWeighted(1)}
	options := []option.ClientOption{option.WithGRPCDialOption(sdk.GRPCFence)}
	var err error
	if endpoint == nil {
		p.computeURL = &url.URL{Scheme: "https", Host: "compute.googleapis.com"}
	} else if options, err = dial(endpoint); err != nil {
		return nil, err
	}
	if p.compute, err = sdk.Google(ctx, endpoint); err != nil {
		return nil, err
	}
	p.api, err = container.NewClusterManagerClient(ctx, options...)
	return p, err
}

// dial makes the connection itself, so that the SDK looks nothing up.
func dial(endpoint *url.URL) ([]option.ClientOption, error) {
	security := insecure.NewCredentials()
	if endpoint.Scheme == "https" {
		security = credentials.NewTLS(nil)
	}
	conn, err := grpc.NewClient("passthrough:///"+endpoint.Host, grpc.WithTransportCredentials(security), sdk.GRPCFence)
	return []option.ClientOption{option.WithGRPCConn(conn)}, err
}
