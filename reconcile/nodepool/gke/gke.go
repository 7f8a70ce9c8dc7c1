// Package gke resizes the node pools of a GKE Standard cluster.
package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/turndown-gitops/turndown/reconcile/external"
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

// state is a pool with what only this provider needs of it.
type state struct {
	nodepool.Pool
	groups []instanceGroup
	// changing is true during any operation but a repair, which leaves the size and the settings alone.
	changing bool
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	pool, err := p.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return &pool.Pool, nil
}

func (p *Provider) read(ctx context.Context, name string) (*state, error) {
	// Operations come first: one that ends between the reads then still counts.
	operations, err := p.operations(ctx)
	if err != nil {
		return nil, err
	}
	found, err := p.pool(ctx, name)
	if err != nil {
		return nil, err
	}
	pool := &state{Pool: nodepool.Pool{Ref: ref(name), Zones: int32(len(found.GetInstanceGroupUrls())), PicksNodes: true}}
	running := operations[name]
	pool.Busy = len(running) > 0 || found.GetStatus() == containerpb.NodePool_RECONCILING
	onlyRepairs := len(running) > 0 && !slices.ContainsFunc(running, func(t containerpb.Operation_Type) bool {
		return t != containerpb.Operation_AUTO_REPAIR_NODES
	})
	pool.changing = pool.Busy && !onlyRepairs
	if found.GetAutoscaling().GetAutoprovisioned() {
		pool.Refusal = "it is auto-provisioned, so GKE removes it by itself once its workloads sleep"
	}
	if found.GetAutoscaling().GetEnabled() {
		if pool.Settings.Autoscaling, err = protojson.Marshal(found.GetAutoscaling()); err != nil {
			return nil, err
		}
	}
	creating := false
	for _, link := range found.GetInstanceGroupUrls() {
		group, err := p.instanceGroup(ctx, link)
		if err != nil {
			return nil, err
		}
		pool.groups, pool.Nodes = append(pool.groups, group), pool.Nodes+group.TargetSize
		creating = creating || group.CurrentActions.Creating > 0
		pool.Failure = cmp.Or(pool.Failure, p.launchFailure(ctx, group))
	}
	pool.Settings.Size = pool.Nodes
	if pool.Zones > 1 {
		pool.Settings.Zones = zoneSizes(pool.groups)
	}
	// The pool's status is that of its last operation, so anything under way is newer.
	last := found.GetStatus()
	if !pool.Busy && !creating && (last == containerpb.NodePool_RUNNING_WITH_ERROR || last == containerpb.NodePool_ERROR) {
		pool.Failure = last.String()
		for _, condition := range found.GetConditions() {
			pool.Failure += ": " + condition.GetMessage()
		}
	}
	return pool, nil
}

// operations lists what runs on each pool. It finds pending operations too, which a pool's status does not show.
func (p *Provider) operations(ctx context.Context) (map[string][]containerpb.Operation_Type, error) {
	list, err := p.api.ListOperations(ctx, &containerpb.ListOperationsRequest{Parent: p.location})
	// A target names the project by its number, so only the rest is compared.
	pools := strings.TrimPrefix(p.path(""), p.location)
	running := map[string][]containerpb.Operation_Type{}
	for _, op := range list.GetOperations() {
		if _, target, ours := strings.Cut(op.GetTargetLink(), pools); ours && op.GetStatus() != containerpb.Operation_DONE {
			name, _, _ := strings.Cut(target, "/") // the target of a repair is a node below the pool
			running[name] = append(running[name], op.GetOperationType())
		}
	}
	return running, err
}

// idle reads a pool that is about to be changed.
func (p *Provider) idle(ctx context.Context, name string) (*nodepool.Pool, error) {
	pool, err := p.Get(ctx, name)
	if err == nil && pool.Busy {
		return nil, external.ErrBusy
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
	op, err := p.api.SetNodePoolSize(ctx, &containerpb.SetNodePoolSizeRequest{
		Name: p.path(name), NodeCount: nodepool.PerZone(size, pool.Zones),
	})
	return p.await(ctx, op, err)
}

func (p *Provider) setAutoscaling(ctx context.Context, name string, setting *containerpb.NodePoolAutoscaling) error {
	if err := p.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turn.Release(1)
	op, err := p.api.SetNodePoolAutoscaling(ctx, &containerpb.SetNodePoolAutoscalingRequest{Name: p.path(name), Autoscaling: setting})
	return p.await(ctx, op, err)
}

// await follows a write to its end. GKE itself says which operations may
// overlap, by refusing the others.
func (p *Provider) await(ctx context.Context, op *containerpb.Operation, err error) error {
	return p.awaitUnless(ctx, op, err, func(context.Context) error { return nil })
}

// awaitUnless stops following a write that still runs once hopeless gives a reason.
func (p *Provider) awaitUnless(ctx context.Context, op *containerpb.Operation, err error, hopeless func(context.Context) error) error {
	if status.Code(err) == codes.FailedPrecondition && strings.Contains(err.Error(), "operation") {
		return external.Busy(err)
	}
	if err != nil {
		return err
	}
	request := &containerpb.GetOperationRequest{Name: p.location + "/operations/" + op.GetName()}
	err = external.Poll(ctx, func(ctx context.Context) (bool, error) {
		if op, err = p.api.GetOperation(ctx, request); err != nil || op.GetStatus() == containerpb.Operation_DONE {
			return err == nil, err
		}
		return false, hopeless(ctx)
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
