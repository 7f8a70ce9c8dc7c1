package nodepool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

var recordKind = external.NewRecordKind("pool", 1)

// key identifies a pool.
type key struct {
	provider v1alpha1.Provider
	name     string
}

func (k key) String() string { return "NodePool/" + string(k.provider) + "/" + k.name }

// configMap names the pool's record.
func (k key) configMap() string { return recordKind.Name(string(k.provider), k.name) }

// Record is all that is needed to wake a pool. It is created before the first
// change to the pool, and deleted after the last is undone.
type Record struct {
	Version  int               `json:"version"`
	Provider v1alpha1.Provider `json:"provider"`
	Cluster  string            `json:"cluster,omitempty"`
	Pool     string            `json:"pool"`
	// Saved is the pool as it was.
	Saved Settings `json:"saved"`
	// ReadyNodes is how many Nodes were Ready, and so how many a wake waits for.
	ReadyNodes int32 `json:"readyNodes"`
	// NodeLabels and NodeTaints are those that all its Nodes had.
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`
	NodeTaints []corev1.Taint    `json:"nodeTaints,omitempty"`

	// Phase is FallingAsleep, Asleep or Waking.
	Phase v1alpha1.Phase `json:"phase"`
	// Size is the nodes that it keeps while asleep.
	Size int32 `json:"size"`
	// Kept is the nodes that it has all the same, while something on them must not be harmed. It is 0 if nothing is.
	Kept int32 `json:"kept,omitempty"`
	// Removed counts the nodes that the sleep removes, by instance type.
	Removed map[string]int32 `json:"removed,omitempty"`
	// Cordoned names the Nodes that we cordoned.
	Cordoned []string `json:"cordoned,omitempty"`
	// FluxHeld is true if we hold the pool from Flux.
	FluxHeld bool `json:"fluxHeld,omitempty"`
	// Restored is true once Saved is back in force, and only the Nodes are awaited.
	Restored bool `json:"restored,omitempty"`

	external.Stored
}

func (r *Record) key() key { return key{r.Provider, r.Pool} }

func (r *Record) template() placement.Template {
	return placement.Template{Labels: r.NodeLabels, Taints: r.NodeTaints}
}

// toRestore returns the saved settings as a provider is to read them. A record
// need not say whether AZRebalance was suspended, and then it is not ours to resume.
func (r *Record) toRestore() Settings {
	saved := r.Saved
	if !saved.Rebalances {
		saved.Suspended = append(slices.Clone(saved.Suspended), "AZRebalance")
	}
	return saved
}

func decodeRecord(object *corev1.ConfigMap) *Record {
	record := &Record{Stored: external.Stored{ConfigMap: object}}
	if err := record.decode(); err != nil {
		return &Record{Stored: recordKind.Unusable(object, err)}
	}
	return record
}

func (r *Record) decode() error {
	var head struct {
		Version int
		Saved   *struct{ Size *int32 }
	}
	err := recordKind.Decode(r.ConfigMap, &head)
	switch {
	case err != nil:
		return err
	case head.Version < 1 || head.Saved == nil || head.Saved.Size == nil || *head.Saved.Size < 0:
		return errors.New("it lacks a version or a saved size")
	}
	if err := recordKind.Decode(r.ConfigMap, r); err != nil {
		return err
	}
	if r.key().configMap() != r.ConfigMap.Name {
		return fmt.Errorf("its name is not that of the record of pool %q", r.Pool)
	}
	return nil
}

// Records lists the pool records in the controller's namespace.
func Records(ctx context.Context, c client.Client, namespace string) ([]*Record, error) {
	return newRecordStore(c, namespace).List(ctx)
}

// store keeps the pools' records.
type store struct{ external.Store[Record] }

func newRecordStore(c client.Client, namespace string) store {
	return store{external.Store[Record]{Client: c, Namespace: namespace, Kind: recordKind, Decode: decodeRecord}}
}

// get returns nil if the pool has no record.
func (s store) get(ctx context.Context, k key) (*Record, error) { return s.Get(ctx, k.configMap()) }

func (s store) put(ctx context.Context, r *Record) (err error) {
	r.Version = recordKind.Version
	r.ConfigMap, err = s.Put(ctx, r.key().configMap(), r, r.ConfigMap)
	return err
}
