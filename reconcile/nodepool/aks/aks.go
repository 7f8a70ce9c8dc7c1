// Package aks resizes the user node pools of an AKS cluster.
package aks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	service "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/quota"
)

const (
	stateSucceeded = "Succeeded"
	stateFailed    = "Failed"
	stateCanceled  = "Canceled"
)

// Provider manages one cluster's agent pools.
type Provider struct {
	api   *service.AgentPoolsClient
	id    *arm.ResourceID
	quota *quota.Search
}

// New returns the provider for the cluster with that resource ID.
func New(id *arm.ResourceID, credential azcore.TokenCredential, options *arm.ClientOptions) (*Provider, error) {
	api, err := service.NewAgentPoolsClient(id.SubscriptionID, credential, options)
	return &Provider{api: api, id: id, quota: &quota.Search{}}, err
}

// Cluster returns the resource ID in lower case, as Azure ignores case in it.
func (p *Provider) Cluster() string { return strings.ToLower(p.id.String()) }

func ref(name string) nodepool.Ref {
	return nodepool.Ref{Name: name, Labels: map[string]string{"kubernetes.azure.com/agentpool": name}}
}

// List implements nodepool.Provider.
func (p *Provider) List(ctx context.Context) (refs []nodepool.Ref, err error) {
	for pages := p.api.NewListPager(p.id.ResourceGroupName, p.id.Name, nil); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		for _, pool := range page.Value {
			refs = append(refs, ref(ptr.Deref(pool.Name, "")))
		}
	}
	return refs, nil
}

// agentPool is a pool's properties, which a write sends back whole.
type agentPool struct {
	*service.ManagedClusterAgentPoolProfileProperties
	name string
}

func (p *Provider) read(ctx context.Context, name string) (agentPool, error) {
	reply, err := p.api.Get(ctx, p.id.ResourceGroupName, p.id.Name, name, nil)
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok && failure.StatusCode == http.StatusNotFound {
		return agentPool{}, nodepool.ErrNotFound
	}
	if err == nil && reply.Properties == nil {
		err = errors.New("the agent pool has no properties")
	}
	return agentPool{reply.Properties, name}, classify(err)
}

// idle reads a pool that is about to be changed. A write during an operation
// could cancel that operation.
func (p *Provider) idle(ctx context.Context, name string) (agentPool, error) {
	pool, err := p.read(ctx, name)
	if err == nil && pool.busy() {
		err = external.ErrBusy
	}
	return pool, err
}

func (a agentPool) state() string { return ptr.Deref(a.ProvisioningState, stateSucceeded) }
func (a agentPool) failed() bool  { return a.state() == stateFailed || a.state() == stateCanceled }
func (a agentPool) busy() bool    { return a.state() != stateSucceeded && !a.failed() }

func (a agentPool) settings() nodepool.Settings {
	settings := nodepool.Settings{Size: ptr.Deref(a.Count, 0)}
	if ptr.Deref(a.EnableAutoScaling, false) {
		settings.Bounds = &nodepool.Bounds{Min: ptr.Deref(a.MinCount, 0), Max: ptr.Deref(a.MaxCount, 0)}
	}
	return settings
}

func (a agentPool) refusal() string {
	switch mode := ptr.Deref(a.Mode, ""); {
	case mode != service.AgentPoolModeUser:
		return fmt.Sprintf("it is an AKS %s pool, and only user pools can sleep", strings.ToLower(string(mode)))
	case ptr.Deref(a.Type, service.AgentPoolTypeVirtualMachineScaleSets) != service.AgentPoolTypeVirtualMachineScaleSets:
		return "it is not a virtual machine scale set"
	case a.PowerState != nil && ptr.Deref(a.PowerState.Code, "") == service.CodeStopped:
		return "it is stopped"
	}
	return ""
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	found, err := p.read(ctx, name)
	if err != nil {
		return nil, err
	}
	settings := found.settings()
	pool := &nodepool.Pool{
		Ref: ref(name), Settings: settings, Nodes: settings.Size, PicksNodes: true, Busy: found.busy(), Refusal: found.refusal(),
	}
	// A scale set spreads its machines evenly, so only a pool that is smaller than its number of zones leaves one out.
	zones := len(found.AvailabilityZones)
	pool.ZonesAtRandom = zones > 1 && int(settings.Size) < zones
	if found.failed() {
		pool.Failure = "its last operation ended as " + found.state()
	}
	return pool, nil
}

// Hold switches autoscaling off.
func (p *Provider) Hold(ctx context.Context, name string) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.settings().Bounds == nil {
		return err
	}
	return p.put(ctx, pool, nodepool.Settings{Size: pool.settings().Size})
}

// Shrink implements nodepool.Provider.
func (p *Provider) Shrink(ctx context.Context, name string, size int32, _ []nodepool.Node) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.settings().Size <= size && !pool.failed() {
		return err
	}
	return p.put(ctx, pool, nodepool.Settings{Size: min(size, pool.settings().Size)})
}

// Restore sets the count and the autoscaling apart, as AKS takes no new count
// together with autoscaling. After a failure, it asks again: AKS does not retry.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	pool, err := p.idle(ctx, name)
	if err != nil {
		return false, err
	}
	now := pool.settings()
	want := saved.AtLeast(now.Size)
	if want.Bounds == nil {
		want.Bounds = now.Bounds // switched on by someone else, and so not ours to undo
	}
	switch {
	case now.Size != want.Size:
		err := p.quota.Grow(name, now.Size, want.Size, func(size int32) error { return p.grow(ctx, name, size) })
		if err != nil && !errors.Is(err, external.ErrBusy) && want.Bounds != nil {
			err = errors.Join(err, p.autoscaleAsItIs(ctx, name, *want.Bounds))
		}
		return false, err
	case pool.failed() || !ptr.Equal(now.Bounds, want.Bounds):
		return false, p.put(ctx, pool, want)
	}
	return true, nil
}

func (p *Provider) grow(ctx context.Context, name string, size int32) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.settings().Size >= size {
		return err
	}
	if err = p.put(ctx, pool, nodepool.Settings{Size: size}); !lacksMachines(err) {
		return err
	}
	// An operation that failed may have kept its count. A smaller one would then remove machines.
	if pool, readErr := p.read(ctx, name); readErr == nil && pool.settings().Size < size {
		return quota.Exceeded(err)
	}
	return err
}

// autoscaleAsItIs switches autoscaling on for a pool that did not reach its
// size, so that it gets machines for pending pods as soon as there are any.
func (p *Provider) autoscaleAsItIs(ctx context.Context, name string, bounds nodepool.Bounds) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.settings().Bounds != nil {
		return err
	}
	want := nodepool.Settings{Size: pool.settings().Size, Bounds: &bounds}
	err = p.put(ctx, pool, want)
	if codeOf(err) == "InvalidParameter" && want.Size < bounds.Min { // the minimum then follows with the size
		want.Bounds = &nodepool.Bounds{Min: want.Size, Max: bounds.Max}
		err = p.put(ctx, pool, want)
	}
	if lacksMachines(err) { // which the caller has been told
		return nil
	}
	return err
}

func (p *Provider) put(ctx context.Context, pool agentPool, want nodepool.Settings) error {
	pool.Count, pool.EnableAutoScaling, pool.MinCount, pool.MaxCount = &want.Size, ptr.To(want.Bounds != nil), nil, nil
	if want.Bounds != nil {
		pool.MinCount, pool.MaxCount = &want.Bounds.Min, &want.Bounds.Max
	}
	poller, err := p.api.BeginCreateOrUpdate(ctx, p.id.ResourceGroupName, p.id.Name, pool.name,
		service.AgentPool{Properties: pool.ManagedClusterAgentPoolProfileProperties},
		&service.AgentPoolsClientBeginCreateOrUpdateOptions{IfMatch: pool.ETag})
	if err != nil {
		return classify(err)
	}
	err = external.Poll(ctx, func(ctx context.Context) (bool, error) {
		_, err := poller.Poll(ctx)
		return poller.Done(), err
	})
	if err == nil {
		_, err = poller.Result(ctx)
	}
	return classify(err)
}
