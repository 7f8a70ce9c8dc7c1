package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"cloud.google.com/go/container/apiv1/containerpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/quota"
)

// quotaRefusal goes by the words, since the code is that of a missing right.
var quotaRefusal = regexp.MustCompile(`(?i)insufficient [a-z ]*quota|QUOTA_EXCEEDED`)

// Restore raises the zones, then switches autoscaling on, whether the nodes
// can be had or not. A resize through GKE, for lack of the right to raise the
// zones, comes last: a stock-out would hold it, and block every other write.
func (p *Provider) Restore(ctx context.Context, name string, saved nodepool.Settings) (bool, error) {
	pool, err := p.read(ctx, name)
	switch {
	case err != nil:
		return false, err
	case pool.changing && pool.Failure != "":
		return false, errors.New(pool.Failure)
	case pool.changing:
		return false, external.ErrBusy
	}
	var growErr error
	sizes := wantedSizes(pool.groups, saved)
	if !slices.EqualFunc(pool.groups, sizes, func(group instanceGroup, size int32) bool { return group.TargetSize == size }) {
		if growErr = p.growZones(ctx, pool.groups, sizes); growErr == nil {
			return false, nil
		}
	}
	wrote, err := p.restoreAutoscaling(ctx, pool, saved)
	switch {
	case wrote && err == nil:
		return false, nil
	case errors.Is(growErr, errNoZoneResize):
		growErr = p.growPool(ctx, pool, slices.Max(sizes))
		return false, p.explainBusy(ctx, growErr)
	}
	err = cmp.Or(growErr, err)
	return err == nil, p.explainBusy(ctx, err)
}

func (p *Provider) restoreAutoscaling(ctx context.Context, pool *state, saved nodepool.Settings) (wrote bool, err error) {
	want, wantErr := autoscaling(saved)
	have, haveErr := autoscaling(pool.Settings)
	// A sleep never switches autoscaling on, so there is nothing to undo where it was off.
	if err := errors.Join(wantErr, haveErr); err != nil || !want.GetEnabled() || proto.Equal(want, have) {
		return false, err
	}
	return true, p.setAutoscaling(ctx, pool.Name, want)
}

func autoscaling(settings nodepool.Settings) (*containerpb.NodePoolAutoscaling, error) {
	setting := &containerpb.NodePoolAutoscaling{}
	if settings.Autoscaling == nil {
		return setting, nil
	}
	return setting, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(settings.Autoscaling, setting)
}

// growPool gives every zone the same size, and never asks for less than the largest has.
func (p *Provider) growPool(ctx context.Context, pool *state, perZone int32) error {
	bySize := func(a, b instanceGroup) int { return cmp.Compare(a.TargetSize, b.TargetSize) }
	have := max(slices.MinFunc(pool.groups, bySize).TargetSize, slices.MaxFunc(pool.groups, bySize).TargetSize-1)
	return p.quota.Grow(pool.Name, have, perZone, func(size int32) error {
		if err := p.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		op, err := p.api.SetNodePoolSize(ctx, &containerpb.SetNodePoolSizeRequest{Name: p.path(pool.Name), NodeCount: size})
		p.turn.Release(1)
		if err != nil && quotaRefusal.MatchString(err.Error()) {
			return quota.Exceeded(err)
		}
		return p.awaitUnless(ctx, op, err, func(ctx context.Context) error {
			now, err := p.read(ctx, pool.Name)
			if err == nil && now.changing && now.Failure != "" {
				return errors.New(now.Failure)
			}
			return err
		})
	})
}

// explainBusy turns the wait for another pool's operation into a failure if
// that pool lacks machines. The wait will be long, and workloads must not share it.
func (p *Provider) explainBusy(ctx context.Context, cause error) error {
	if !errors.Is(cause, external.ErrBusy) {
		return cause
	}
	operations, err := p.operations(ctx)
	if err != nil {
		return cause
	}
	for name := range operations {
		if other, err := p.read(ctx, name); err == nil && other.changing && other.Failure != "" {
			return fmt.Errorf("GKE takes no change while pool %s waits for machines: %s", name, other.Failure)
		}
	}
	return cause
}
