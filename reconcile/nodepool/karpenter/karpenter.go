// Package karpenter empties Karpenter's NodePools.
package karpenter

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/custom"
)

const poolLabel = "karpenter.sh/nodepool"

var (
	poolKind  = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
	claimKind = schema.GroupKind{Group: "karpenter.sh", Kind: "NodeClaim"}
)

// limits keep each value as it was written, a number or a string.
type limits map[string]json.RawMessage

type nodePool struct {
	custom.Object `json:",inline"`
	Spec          struct {
		Limits json.RawMessage `json:"limits"`
		// Replicas makes the pool a static one.
		Replicas *int32 `json:"replicas"`
		Template struct {
			Spec struct {
				NodeClassRef struct {
					Group string `json:"group"`
				} `json:"nodeClassRef"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

func (n *nodePool) refusal() string {
	autoMode := strings.EqualFold(n.Labels["app.kubernetes.io/managed-by"], "eks") ||
		n.Spec.Template.Spec.NodeClassRef.Group == "eks.amazonaws.com"
	if autoMode && (n.Name == "system" || n.Name == "general-purpose") {
		return "it is built into EKS Auto Mode, which removes its nodes by itself once the workloads sleep"
	}
	return ""
}

// Provider manages the cluster's NodePools.
type Provider struct {
	custom.Delivery
	client client.Client
}

// New returns the provider.
func New(c client.Client) *Provider {
	p := &Provider{client: c}
	p.Delivery = custom.NewDelivery(c, p.read)
	return p
}

// Cluster is empty: the pools are in the same cluster as their records.
func (*Provider) Cluster() string { return "" }

func ref(name string) nodepool.Ref {
	return nodepool.Ref{Name: name, Labels: map[string]string{poolLabel: name}}
}

// List implements nodepool.Provider.
func (p *Provider) List(ctx context.Context) (refs []nodepool.Ref, err error) {
	pools, err := custom.List[nodePool](ctx, p.client, poolKind)
	for _, pool := range pools {
		refs = append(refs, ref(pool.Name))
	}
	return refs, err
}

func (p *Provider) read(ctx context.Context, name string) (*nodePool, error) {
	pools, err := custom.List[nodePool](ctx, p.client, poolKind, client.MatchingFields{"metadata.name": name})
	if err != nil {
		return nil, err
	}
	if len(pools) == 0 {
		return nil, nodepool.ErrNotFound
	}
	return &pools[0], nil
}

// Get implements nodepool.Provider.
func (p *Provider) Get(ctx context.Context, name string) (*nodepool.Pool, error) {
	found, err := p.read(ctx, name)
	if err != nil {
		return nil, err
	}
	claims, err := p.claims(ctx, name)
	pool := &nodepool.Pool{Ref: ref(name), FluxApplies: found.FluxApplies(), Refusal: found.refusal()}
	var launched int32
	for _, claim := range claims {
		switch {
		case claim.DeletionTimestamp == nil:
			pool.Nodes++
			pool.Failure = cmp.Or(pool.Failure, claim.launchFailure())
			if claim.launched() {
				launched++
			}
		case claim.launched():
			pool.Departures = append(pool.Departures, p.departure(ctx, claim))
		}
	}
	if replicas := found.Spec.Replicas; replicas != nil {
		pool.Busy, pool.Nodes, pool.PicksNodes = pool.Nodes > *replicas, *replicas, true
	} else {
		pool.Settings.Autoscaling, pool.NodeByNode = found.Spec.Limits, true
	}
	if pool.Failure == "" && launched < pool.Nodes {
		pool.Failure = p.stockOut(ctx, name, time.Now()) // the API server dates Events, so no other clock will do
	}
	pool.Settings.Size = pool.Nodes
	return pool, err
}

// Hold sets the CPU limit to zero.
func (p *Provider) Hold(ctx context.Context, name string) error {
	pool, err := p.read(ctx, name)
	if err != nil || pool.Spec.Replicas != nil {
		return err
	}
	now, err := decode(pool.Spec.Limits)
	if err != nil || atLeast(json.RawMessage("0"), now["cpu"]) {
		return err
	}
	return p.setLimits(ctx, pool, map[string]string{"cpu": "0"})
}

// Shrink deletes NodeClaims, as a limit removes nothing. The limit then covers
// the nodes that stay, so that Karpenter can replace one that expires.
func (p *Provider) Shrink(ctx context.Context, name string, size int32, drained []nodepool.Node) error {
	pool, err := p.read(ctx, name)
	if err != nil {
		return err
	}
	if pool.Spec.Replicas != nil {
		if *pool.Spec.Replicas <= size {
			return nil
		}
		return p.setReplicas(ctx, pool, size)
	}
	claims, err := p.claims(ctx, name)
	if err != nil {
		return err
	}
	var cpu resource.Quantity
	for _, claim := range claims {
		isDrained := slices.ContainsFunc(drained, func(node nodepool.Node) bool { return node.Name == claim.Status.NodeName })
		if claim.DeletionTimestamp != nil {
			continue
		}
		if size > 0 && !isDrained && claim.Status.NodeName != "" {
			cpu.Add(*claim.Status.Capacity.Cpu())
		} else if err := claim.Delete(ctx, p.client); err != nil {
			return err
		}
	}
	if cpu.IsZero() {
		return nil
	}
	if pool, err = p.read(ctx, name); err != nil { // the deletions have changed its status
		return err
	}
	return p.setLimits(ctx, pool, map[string]string{"cpu": cpu.String()})
}

// Restore puts the CPU limit back, or takes it away where there was none.
// Pending pods then decide how many nodes come.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	pool, err := p.read(ctx, name)
	if err != nil {
		return false, err
	}
	if replicas := pool.Spec.Replicas; replicas != nil {
		if *replicas >= saved.Size {
			return true, nil
		}
		return false, p.setReplicas(ctx, pool, saved.Size)
	}
	before, err := decode(saved.Autoscaling)
	if err != nil {
		return false, err
	}
	now, err := decode(pool.Spec.Limits)
	if err != nil {
		return false, err
	}
	was, wasLimited := before["cpu"]
	is, isLimited := now["cpu"]
	switch {
	case !isLimited, wasLimited && atLeast(is, was):
		return true, nil
	case wasLimited:
		return false, p.setLimits(ctx, pool, limits{"cpu": was})
	case before == nil && len(now) == 1:
		return false, p.setLimits(ctx, pool, nil)
	}
	return false, p.setLimits(ctx, pool, map[string]*string{"cpu": nil})
}

func decode(data json.RawMessage) (decoded limits, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &decoded)
	}
	return decoded, err
}

func atLeast(a, b json.RawMessage) bool {
	var first, second resource.Quantity
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && first.Cmp(second) >= 0
}

func (p *Provider) setLimits(ctx context.Context, pool *nodePool, patch any) error {
	return pool.Patch(ctx, p.client, custom.Patch{Spec: map[string]any{"limits": patch}})
}

func (p *Provider) setReplicas(ctx context.Context, pool *nodePool, replicas int32) error {
	return pool.Patch(ctx, p.client, custom.Patch{Spec: map[string]any{"replicas": replicas}})
}
