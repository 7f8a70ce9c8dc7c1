package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
)

// Found is a pool that a schedule could select.
type Found struct {
	Provider v1alpha1.Provider
	Name     string
	// Pool has its Nodes now.
	placement.Pool
	// AwakeNodes counts its nodes by instance type, with those that a sleep has removed.
	AwakeNodes map[string]int32
	// Template is that of its nodes while it is awake.
	Template placement.Template
	// Refusal says why it would not be put to sleep.
	Refusal string
}

// Inventory reads every pool of the sources, and changes nothing. A source
// that fails adds to the error, and hides no other's pools.
func Inventory(ctx context.Context, c client.Client, namespace string, sources []Source) (pools []Found, err error) {
	for _, source := range sources {
		found, sourceErr := inventory(ctx, newRecordStore(c, namespace), source)
		pools = append(pools, found...)
		if sourceErr != nil && !errors.Is(sourceErr, ErrNotInstalled) {
			err = errors.Join(err, fmt.Errorf("reading the %s pools: %w", source.Name, sourceErr))
		}
	}
	return pools, err
}

func inventory(ctx context.Context, records store, source Source) (pools []Found, err error) {
	provider, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := provider.List(ctx)
	if err != nil {
		return nil, err
	}
	all, err := listNodes(ctx, records.Client, nil)
	if err != nil {
		return nil, err
	}
	for _, ref := range filter(refs, func(ref Ref) bool { return !isHost(ref.Name) }) {
		pool, poolErr := provider.Get(ctx, ref.Name)
		record, recordErr := records.get(ctx, key{source.Name, ref.Name})
		if err := errors.Join(poolErr, recordErr); err != nil {
			return pools, err
		}
		nodes := filter(all, ref.Owns)
		found := Found{
			Provider: source.Name, Name: ref.Name, Pool: pool.withNodes(nodes), AwakeNodes: countTypes(nodes),
			Template: placement.NewTemplate(nodes), Refusal: controlPlaneRefusal(source.Name, ref, all),
		}
		if record != nil && record.NodeLabels != nil {
			found.Template = record.template()
		}
		if record == nil {
			found.Refusal = cmp.Or(pool.Refusal, found.Refusal)
		} else if record.Phase == v1alpha1.PhaseAsleep {
			for instanceType, count := range record.Removed {
				found.AwakeNodes[instanceType] += count
			}
		}
		pools = append(pools, found)
	}
	return pools, nil
}
