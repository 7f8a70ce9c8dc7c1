// Package gke resizes the node pools of a GKE Standard cluster.
package gke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// Cluster returns the cluster's full name.
func (p *Provider) Cluster() string { return p.cluster }

func (p *Provider) path(pool string) string { return p.cluster + "/nodePools/" + pool }

func ref(name string) nodepool.Ref {
	return nodepool.Ref{Name: name, Labels: map[string]string{"cloud.google.com/gke-nodepool": name}}
}

// pools reads the whole cluster, which tells a missing pool from a missing
// cluster, and works on Autopilot too.
func (p *Provider) pools(ctx context.Context) ([]*containerpb.NodePool, error) {
	cluster, err := p.api.GetCluster(ctx, &containerpb.GetClusterRequest{Name: p.cluster})
	if cluster.GetAutopilot().GetEnabled() {
		return nil, fmt.Errorf("%w: GKE Autopilot manages its own nodes, and removes them when the workloads sleep", nodepool.ErrRefused)
	}
	return cluster.GetNodePools(), err
}

func (p *Provider) pool(ctx context.Context, name string) (*containerpb.NodePool, error) {
	pools, err := p.pools(ctx)
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		if pool.GetName() == name {
			return pool, nil
		}
	}
	return nil, nodepool.ErrNotFound
}

// List implements nodepool.Provider.
func (p *Provider) List(ctx context.Context) (refs []nodepool.Ref, err error) {
	pools, err := p.pools(ctx)
	for _, pool := range pools {
		refs = append(refs, ref(pool.GetName()))
	}
	return refs, err
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	// Operations come first: one that ends between the reads then still counts.
	busy, err := p.hasOperation(ctx, name)
	if err != nil {
		return nil, err
	}
	found, err := p.pool(ctx, name)
	if err != nil {
		return nil, err
	}
	pool := &nodepool.Pool{
		Ref:        ref(name),
		Zones:      int32(len(found.GetInstanceGroupUrls())),
		PicksNodes: true,
		Busy:       busy || found.GetStatus() == containerpb.NodePool_RECONCILING,
	}
	for _, group := range found.GetInstanceGroupUrls() {
		size, err := p.targetSize(ctx, group)
		if err != nil {
			return nil, err
		}
		pool.Nodes += size
	}
	pool.Settings.Size = pool.Nodes
	if found.GetAutoscaling().GetEnabled() {
		if pool.Settings.Autoscaling, err = protojson.Marshal(found.GetAutoscaling()); err != nil {
			return nil, err
		}
	}
	if state := found.GetStatus(); state == containerpb.NodePool_RUNNING_WITH_ERROR || state == containerpb.NodePool_ERROR {
		pool.Failure = state.String()
		for _, condition := range found.GetConditions() {
			pool.Failure += ": " + condition.GetMessage()
		}
	}
	return pool, nil
}

// hasOperation finds pending operations too, which the pool's status does not show.
func (p *Provider) hasOperation(ctx context.Context, name string) (bool, error) {
	list, err := p.api.ListOperations(ctx, &containerpb.ListOperationsRequest{Parent: p.location})
	// A target names the project by its number, so only the rest is compared.
	target := strings.TrimPrefix(p.path(name), p.location)
	return slices.ContainsFunc(list.GetOperations(), func(op *containerpb.Operation) bool {
		return op.GetStatus() != containerpb.Operation_DONE && strings.HasSuffix(op.GetTargetLink(), target)
	}), err
}

// idle reads a pool that is about to be changed.
func (p *Provider) idle(ctx context.Context, name string) (*nodepool.Pool, error) {
	pool, err := p.Get(ctx, name)
	if err == nil && pool.Busy {
		return nil, nodepool.ErrBusy
	}
	return pool, err
}

// Hold switches autoscaling off.
func (p *Provider) Hold(ctx context.Context, name string) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.Settings.Autoscaling == nil {
		return err
	}
	return p.setAutoscaling(ctx, name, &containerpb.NodePoolAutoscaling{})
}

// Shrink implements nodepool.Provider.
func (p *Provider) Shrink(ctx context.Context, name string, size int32, _ []nodepool.Node) error {
	pool, err := p.idle(ctx, name)
	if err != nil || pool.Nodes <= size {
		return err
	}
	return p.setSize(ctx, pool, size)
}

// Restore sets the size first: a resize under autoscaling does not stick.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	pool, err := p.idle(ctx, name)
	if err != nil {
		return false, err
	}
	if pool.Nodes < saved.Size {
		return false, p.setSize(ctx, pool, saved.Size)
	}
	want, wantErr := autoscaling(saved)
	have, haveErr := autoscaling(pool.Settings)
	if err := errors.Join(wantErr, haveErr); err != nil {
		return false, err
	}
	// A sleep never switches autoscaling on, so there is nothing to undo where it was off.
	if !want.GetEnabled() || proto.Equal(want, have) {
		return true, nil
	}
	return false, p.setAutoscaling(ctx, name, want)
}

func autoscaling(settings nodepool.Settings) (*containerpb.NodePoolAutoscaling, error) {
	setting := &containerpb.NodePoolAutoscaling{}
	if settings.Autoscaling == nil {
		return setting, nil
	}
	return setting, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(settings.Autoscaling, setting)
}

func (p *Provider) setSize(ctx context.Context, pool *nodepool.Pool, size int32) error {
	op, err := p.api.SetNodePoolSize(ctx, &containerpb.SetNodePoolSizeRequest{Name: p.path(pool.Name), NodeCount: nodepool.PerZone(size, pool.Zones)})
	return p.await(ctx, op, err)
}

func (p *Provider) setAutoscaling(ctx context.Context, name string, setting *containerpb.NodePoolAutoscaling) error {
	op, err := p.api.SetNodePoolAutoscaling(ctx, &containerpb.SetNodePoolAutoscalingRequest{Name: p.path(name), Autoscaling: setting})
	return p.await(ctx, op, err)
}

// await follows a write to its end. GKE itself says which operations may
// overlap, by refusing the others.
func (p *Provider) await(ctx context.Context, op *containerpb.Operation, err error) error {
	if status.Code(err) == codes.FailedPrecondition && strings.Contains(err.Error(), "operation") {
		return nodepool.Busy(err)
	}
	if err != nil {
		return err
	}
	request := &containerpb.GetOperationRequest{Name: p.location + "/operations/" + op.GetName()}
	err = nodepool.Poll(ctx, func(ctx context.Context) (bool, error) {
		op, err = p.api.GetOperation(ctx, request)
		return op.GetStatus() == containerpb.Operation_DONE, err
	})
	if err == nil && op.GetError().GetCode() != int32(codes.OK) {
		return errors.New(op.GetError().GetMessage())
	}
	return err
}

// CreateHost adds a pool of one node, with the identity and network tags of another.
func (p *Provider) CreateHost(ctx context.Context, like, machineType string) error {
	model, err := p.pool(ctx, like)
	if err != nil {
		return err
	}
	locations, config := model.GetLocations(), model.GetConfig()
	op, err := p.api.CreateNodePool(ctx, &containerpb.CreateNodePoolRequest{Parent: p.cluster, NodePool: &containerpb.NodePool{
		Name:             nodepool.HostName,
		InitialNodeCount: 1,
		Locations:        locations[:min(1, len(locations))],
		Management:       &containerpb.NodeManagement{AutoRepair: true, AutoUpgrade: true},
		Config: &containerpb.NodeConfig{
			MachineType:            machineType,
			ServiceAccount:         config.GetServiceAccount(),
			OauthScopes:            config.GetOauthScopes(),
			Tags:                   config.GetTags(),
			WorkloadMetadataConfig: config.GetWorkloadMetadataConfig(),
			ShieldedInstanceConfig: config.GetShieldedInstanceConfig(),
			Taints:                 []*containerpb.NodeTaint{{Key: nodepool.HostTaint, Value: "true", Effect: containerpb.NodeTaint_NO_SCHEDULE}},
		},
	}})
	return p.await(ctx, op, err)
}
