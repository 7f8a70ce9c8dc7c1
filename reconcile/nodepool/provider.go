// Package nodepool puts node pools to sleep and wakes them. One state machine
// serves every provider; the subpackages hold what differs between their APIs.
package nodepool

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

// Provider is an API that manages node pools. A write returns when its
// operation has ended, and can be repeated: a crash may fall between any two.
type Provider interface {
	// Cluster names the cluster whose pools these are.
	Cluster() string
	// List names the cluster's pools, with as few requests as the API allows.
	List(ctx context.Context) ([]Ref, error)
	// Get reads one pool, or returns ErrNotFound.
	Get(ctx context.Context, name string) (*Pool, error)
	// Hold stops whatever would add nodes for the pods that a drain evicts.
	Hold(ctx context.Context, name string) error
	// Shrink takes a held pool down to size nodes, and keeps it there. Unless
	// the pool picks its own, the drained nodes are the ones to remove.
	Shrink(ctx context.Context, name string, size int32, drained []Node) error
	// Restore makes the next write towards the saved settings, and reports
	// done when the pool needs none. It never lowers the size. If only some of
	// the size can be had, it restores that and the autoscaling before it fails.
	Restore(ctx context.Context, name string, saved Settings) (done bool, err error)
}

// Delivered is a provider whose pools are objects that Git may deliver.
type Delivered interface {
	// HoldFromFlux stops Flux from reverting the pool.
	HoldFromFlux(ctx context.Context, name string) error
	// Release drops our claim on the pool's fields, and the hold if it is ours.
	Release(ctx context.Context, name string, held bool) error
}

// Source is a provider that is opened when it is first needed.
type Source struct {
	Name v1alpha1.Provider
	Open func(context.Context) (Provider, error)
}

var (
	// ErrNotFound means that the cluster exists and has no such pool.
	ErrNotFound = errors.New("the pool does not exist")
	// ErrRefused means that none of the cluster's pools can ever sleep.
	ErrRefused = errors.New("the cluster's pools cannot sleep")
	// ErrNotInstalled means that the cluster lacks the provider's CRDs.
	ErrNotInstalled = errors.New("its CRDs are not installed")
)

// Ref names a pool, and tells its Nodes from others.
type Ref struct {
	Name string
	// Labels are carried by all of the pool's Nodes, and by no other.
	Labels labels.Set
	// Members are Node names or instance IDs, where no label does that.
	Members []string
}

// Owns reports whether the Node belongs to the pool.
func (r Ref) Owns(node Node) bool {
	if len(r.Labels) > 0 {
		return labels.ValidatedSetSelector(r.Labels).Matches(node.Labels)
	}
	return slices.Contains(r.Members, node.Name) || slices.Contains(r.Members, node.InstanceID())
}

// Pool is a pool as it is now.
type Pool struct {
	Ref
	Settings Settings
	// Nodes counts the machines that it runs or is about to, less those that are leaving.
	Nodes int32
	// Zones is set where the size can only be a multiple of it.
	Zones int32
	// ZonesAtRandom is true if the pool spans several zones, and a restore of its present size is not sure to bring a
	// node back in each. It says nothing of the saved size once a sleep has begun to lower the present one.
	ZonesAtRandom bool
	// PicksNodes is true where the provider chooses, and drains, the nodes that go.
	PicksNodes bool
	// NodeByNode is true where Shrink can leave any nodes that it is not given, so that one which must stay keeps up no other.
	NodeByNode bool
	// Busy is true while an operation runs, or machines have yet to be told to go.
	Busy bool
	// Departures are the machines that have been told to go.
	Departures []Departure
	// FluxApplies is true if Flux would revert a change to the pool.
	FluxApplies bool
	// Refusal says why the pool must not be put to sleep.
	Refusal string
	// Failure says why nodes that were asked for do not come.
	Failure string
	// Progress says what they wait for, where that need not be a failure.
	Progress string
	// Previous is the value of the tag PreviousTag.
	Previous string
}

// Settings is what a sleep changes, and so what a wake restores.
type Settings struct {
	// Size is the pool's size in all, in the provider's unit.
	Size int32 `json:"size"`
	// Zones divides Size by zone, where the provider keeps a size for each of several.
	Zones map[string]int32 `json:"zones,omitempty"`
	// Bounds are the least and the most that the size may be.
	Bounds *Bounds `json:"bounds,omitempty"`
	// Suspended lists the Auto Scaling processes that were suspended already.
	Suspended []string `json:"suspended,omitempty"`
	// Rebalances is true if Auto Scaling's process AZRebalance was running.
	Rebalances bool `json:"rebalances,omitempty"`
	// Autoscaling is the provider's own setting, where Bounds cannot hold it.
	Autoscaling json.RawMessage `json:"autoscaling,omitempty"`
}

// Bounds limit a pool's size.
type Bounds struct {
	Min int32 `json:"min"`
	Max int32 `json:"max"`
}

// AtLeast returns the settings that keep a size which was raised meanwhile.
// The maximum rises with it, or the cloud would lower the size again.
func (s Settings) AtLeast(size int32) Settings {
	s.Size = max(s.Size, size)
	if s.Bounds != nil {
		s.Size = max(s.Size, s.Bounds.Min)
		s.Bounds = &Bounds{Min: s.Bounds.Min, Max: max(s.Bounds.Max, s.Size)}
	}
	return s
}

// PerZone is the fewest nodes in each zone that give at least size in all.
func PerZone(size, zones int32) int32 {
	zones = max(zones, 1)
	return (size + zones - 1) / zones
}

// Refused is a provider's word, in mid-sleep, that the pool must stay up. The sleep
// is undone, and that changes the Nodes, which must not start the next try.
func Refused(why string) error {
	return &external.PermanentError{Reason: reasonRefused, Message: "stays up: " + why, RetryAfter: drainRetry, IgnorePokes: true}
}
