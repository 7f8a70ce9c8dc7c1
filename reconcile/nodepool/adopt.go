package nodepool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// PreviousTag is where Kubecost's controller kept an AWS pool's sizes, as min/max/desired.
const PreviousTag = "cluster.turndown.previous"

var errSizeLost = errors.New("its size is lost")

// Tagger is a provider whose pools can carry PreviousTag.
type Tagger interface {
	// Forget removes the tag.
	Forget(ctx context.Context, name string) error
}

// Adoption is a pool that Kubecost's controller left asleep.
type Adoption struct {
	Pool string
	// Size is what a wake restores.
	Size int32
	// Err says why it cannot be adopted.
	Err error
}

// Adopt gives a record to each empty pool that Kubecost's controller left
// asleep, so that it wakes like any other. Sizes serve where there is no tag,
// as on GKE, or where it was lost. A dry run only reads.
func Adopt(ctx context.Context, c client.Client, namespace string, source Source, sizes map[string]int32, dryRun bool) ([]Adoption, error) {
	provider, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	refs, err := provider.List(ctx)
	if err != nil {
		return nil, err
	}
	return adoptAll(ctx, newRecordStore(c, namespace), source.Name, provider, refs, sizes, dryRun), nil
}

func adoptAll(
	ctx context.Context, records store, name v1alpha1.Provider, provider Provider, refs []Ref, sizes map[string]int32, dryRun bool,
) (adoptions []Adoption) {
	_, tagged := provider.(Tagger)
	var names []string
	for _, ref := range refs {
		names = append(names, ref.Name)
		if _, given := sizes[ref.Name]; !given && !tagged {
			continue
		}
		if adoption, err := adopt(ctx, records, provider, key{name, ref.Name}, sizes, dryRun); err != nil {
			adoptions = append(adoptions, Adoption{Pool: ref.Name, Err: err})
		} else if adoption != nil {
			adoptions = append(adoptions, *adoption)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if !slices.Contains(names, name) {
			adoptions = append(adoptions, Adoption{Pool: name, Err: fmt.Errorf("%w%s", ErrNotFound, text.Suggest(name, names))})
		}
	}
	return adoptions
}

func adopt(ctx context.Context, records store, provider Provider, k key, sizes map[string]int32, dryRun bool) (*Adoption, error) {
	pool, err := provider.Get(ctx, k.name)
	if err != nil {
		return nil, err
	}
	size, given := sizes[k.name]
	if pool.Settings.Size > 0 || pool.Previous == "" && !given {
		return nil, nil
	}
	record, err := records.get(ctx, k)
	if err != nil {
		return nil, err
	}
	var adoption *Adoption
	if record == nil {
		saved, err := previous(pool, size, given)
		if err != nil {
			return nil, err
		}
		adoption = &Adoption{Pool: k.name, Size: saved.Size}
		// It is not held yet, so a schedule that wants it asleep has work to do.
		record = &Record{
			Provider: k.provider, Cluster: provider.Cluster(), Pool: k.name, Saved: saved, ReadyNodes: saved.Size,
			Phase: v1alpha1.PhaseFallingAsleep,
		}
	}
	if dryRun {
		return adoption, nil
	}
	// The record is stored before the tag goes, so that a crash leaves at least one of them.
	if adoption != nil {
		if err := records.put(ctx, record); err != nil {
			return nil, err
		}
	}
	// A tag that stayed would raise the pool the next time that someone empties it.
	if tagger, ok := provider.(Tagger); ok && pool.Previous != "" {
		return adoption, tagger.Forget(ctx, k.name)
	}
	return adoption, nil
}

func previous(pool *Pool, size int32, given bool) (Settings, error) {
	saved, bounds, tagged := pool.Settings, Bounds{}, int32(0)
	_, err := fmt.Sscanf(strings.TrimSpace(pool.Previous)+"\n", "%d/%d/%d\n", &bounds.Min, &bounds.Max, &tagged)
	switch {
	case err == nil && 0 <= bounds.Min && bounds.Min <= tagged && tagged <= bounds.Max && bounds.Max > 0:
		saved.Bounds = &bounds
		if !given {
			size = tagged
		}
	case !given:
		return saved, fmt.Errorf("%w, as its tag %s is %q: give it with --pool-size %s=NODES", errSizeLost, PreviousTag, pool.Previous, pool.Name)
	}
	return saved.AtLeast(size), nil
}
