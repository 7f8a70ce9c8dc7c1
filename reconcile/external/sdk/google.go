package sdk

import (
	"context"
	"net/http"
	"net/url"

	"google.golang.org/api/option"
	transport "google.golang.org/api/transport/http"
	"google.golang.org/grpc"

	"github.com/turndown-gitops/turndown/reconcile/external"
)

// Google returns a client for Google's REST APIs, with Application Default Credentials.
func Google(ctx context.Context, endpoint *url.URL) (*http.Client, error) {
	next := http.DefaultTransport
	if endpoint == nil {
		authorized, _, err := transport.NewClient(ctx, option.WithScopes("https://www.googleapis.com/auth/cloud-platform"))
		if err != nil {
			return nil, err
		}
		next = authorized.Transport
	}
	return &http.Client{Transport: httpFence{next}, Timeout: requestTimeout}, nil
}

type httpFence struct{ next http.RoundTripper }

func (f httpFence) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := external.AwaitLease(request.Context()); err != nil {
		return nil, err
	}
	return f.next.RoundTrip(request)
}

// GRPCFence makes each call on a connection wait for the lease.
var GRPCFence = grpc.WithChainUnaryInterceptor(
	func(
		ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if err := external.AwaitLease(ctx); err != nil {
			return err
		}
		return invoke(ctx, method, request, reply, conn, options...)
	})
