// Package azure stops and starts Azure's flexible servers for PostgreSQL and MySQL. Both have the same
// few calls, so one client on the SDK's pipeline serves them, at API versions that show replicas.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/external/sdk"
)

type service struct {
	namespace, version string
	maxStop            time.Duration
}

var services = map[v1alpha1.DatabaseProvider]service{
	v1alpha1.ProviderAzurePostgres: {"Microsoft.DBforPostgreSQL", "2024-08-01", provider.Week},
	v1alpha1.ProviderAzureMySQL:    {"Microsoft.DBforMySQL", "2023-12-30", 30 * 24 * time.Hour},
}

// Provider reaches one service's servers in a subscription or a resource group.
type Provider struct {
	service
	name v1alpha1.DatabaseProvider
	// scope is the path of the subscription or the resource group.
	scope  string
	client *arm.Client

	mu sync.Mutex
	// operations go by server. A restart loses them, and with them only the words for a failure.
	operations map[string]operation
}

type operation struct {
	poller *runtime.Poller[struct{}]
	endsIn provider.State
}

// New takes a location of the form SUBSCRIPTION[/RESOURCE_GROUP].
func New(name v1alpha1.DatabaseProvider, location string, endpoint *url.URL) (*Provider, error) {
	credential, options, err := sdk.Azure(endpoint)
	if err != nil {
		return nil, err
	}
	p := &Provider{
		service: services[name], name: name, scope: "/subscriptions/" + strings.Replace(location, "/", "/resourceGroups/", 1),
		operations: map[string]operation{},
	}
	p.client, err = arm.NewClient("turndown", "v1.0.0", credential, options)
	return p, err
}

func (p *Provider) request(ctx context.Context, method, path string) (*policy.Request, error) {
	target, err := url.JoinPath(p.client.Endpoint(), path)
	if err != nil {
		return nil, err
	}
	return runtime.NewRequest(ctx, method, target+"?api-version="+p.version)
}

func (p *Provider) send(ctx context.Context, method, path string) (*http.Response, error) {
	request, err := p.request(ctx, method, path)
	if err != nil {
		return nil, err
	}
	response, err := p.client.Pipeline().Do(request)
	if err == nil && !runtime.HasStatusCode(response, http.StatusOK, http.StatusAccepted) {
		err = runtime.NewResponseError(response)
	}
	return response, err
}

// servers reads every page of a list.
func (p *Provider) servers(ctx context.Context, path string) (all []server, err error) {
	for link := ""; ; {
		response, err := runtime.FetcherForNextLink(ctx, p.client.Pipeline(), link, func(ctx context.Context) (*policy.Request, error) {
			return p.request(ctx, http.MethodGet, path)
		}, nil)
		if err != nil {
			return nil, err
		}
		var page struct {
			Value    []server
			NextLink string
		}
		if err := runtime.UnmarshalAsJSON(response, &page); err != nil {
			return nil, err
		}
		all, link = append(all, page.Value...), page.NextLink
		if link == "" {
			return all, nil
		}
	}
}

// List shows only the servers that the identity may read.
func (p *Provider) List(ctx context.Context) ([]provider.Database, error) {
	servers, err := p.servers(ctx, p.scope+"/providers/"+p.namespace+"/flexibleServers")
	if err != nil && codeOf(err) != "ResourceGroupNotFound" {
		return nil, classify(err)
	}
	return p.describe(servers)
}

// Stop first asks PostgreSQL for replicas, which may lie outside the list: it calls a server Primary with or without them.
func (p *Provider) Stop(ctx context.Context, database provider.Database) error {
	if p.name == v1alpha1.ProviderAzurePostgres {
		replicas, err := p.servers(ctx, database.Resource+"/replicas")
		if err != nil {
			return classify(err)
		}
		if len(replicas) > 0 {
			return provider.Refusal(provider.HasReplicas)
		}
	}
	return p.begin(ctx, database, "stop", provider.Stopped)
}

// Start implements managed.Provider.
func (p *Provider) Start(ctx context.Context, database provider.Database) error {
	return p.begin(ctx, database, "start", provider.Running)
}

func (p *Provider) begin(ctx context.Context, database provider.Database, action string, endsIn provider.State) error {
	response, err := p.send(ctx, http.MethodPost, database.Resource+"/"+action)
	if err != nil {
		return classify(err)
	}
	poller, err := runtime.NewPoller[struct{}](response, p.client.Pipeline(), nil)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.operations[database.Resource] = operation{poller, endsIn}
	return nil
}

// Operation makes a request only while the server is not in the state that our last one leads to.
func (p *Provider) Operation(ctx context.Context, database provider.Database) (provider.Operation, error) {
	p.mu.Lock()
	latest, known := p.operations[database.Resource]
	delete(p.operations, database.Resource)
	p.mu.Unlock()
	if !known || latest.endsIn == database.State {
		return provider.Operation{}, nil
	}
	if _, err := latest.poller.Poll(ctx); err != nil {
		return provider.Operation{}, classify(err)
	}
	if !latest.poller.Done() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.operations[database.Resource] = latest
		return provider.Operation{Running: true}, nil
	}
	_, err := latest.poller.Result(ctx)
	if err = classify(err); err == nil || errors.Is(err, external.ErrBusy) {
		return provider.Operation{}, err
	}
	return provider.Operation{Failure: err.Error()}, nil
}

// Exists implements managed.Provider.
func (p *Provider) Exists(ctx context.Context, saved provider.Identity) (bool, error) {
	_, err := p.send(ctx, http.MethodGet, saved.Resource)
	if code := codeOf(err); code == "ResourceNotFound" || code == "ResourceGroupNotFound" {
		return false, nil
	}
	return err == nil, classify(err)
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return failure.ErrorCode
	}
	return ""
}

// classify shortens the SDK's error, which prints the whole exchange, and marks those that time cures.
func classify(err error) error {
	failure, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return err
	}
	message := fmt.Sprintf("%s: %s", failure.ErrorCode, sdk.AzureMessage(failure))
	if failure.StatusCode == http.StatusConflict || failure.StatusCode == http.StatusTooManyRequests ||
		failure.ErrorCode == "ServerIsNotReady" || failure.ErrorCode == "ServerIsNotStopped" {
		return external.Waiting(message)
	}
	return errors.New(message)
}
