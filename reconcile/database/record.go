package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

var recordKind = external.NewRecordKind("database", 1)

// Record says that a database is ours to start. It is created before the stop, and deleted once the database is available again.
type Record struct {
	Version int `json:"version"`
	v1alpha1.DatabaseRef
	provider.Identity
	// Classes counts the instances that the stop takes, by class.
	Classes map[string]int32 `json:"classes,omitempty"`

	// Phase is FallingAsleep, Asleep or Waking, or Awake until WatchUntil.
	Phase v1alpha1.Phase `json:"phase"`
	// StopAskedAt is set from just before a stop is asked for until a list shows it.
	StopAskedAt time.Time `json:"stopAskedAt,omitzero"`
	// RestartsAt is when the cloud starts it by itself, if it ever does.
	RestartsAt time.Time `json:"restartsAt,omitzero"`
	// Raised is true while it runs because someone started it in its sleep.
	Raised bool `json:"raised,omitempty"`
	// WatchUntil is set after a wake that found it up already, if its cloud may have started it only to stop it again.
	WatchUntil time.Time `json:"watchUntil,omitzero"`

	external.Stored
}

func recordName(ref v1alpha1.DatabaseRef) string {
	return recordKind.Name(string(ref.Provider), ref.Name+"/"+ref.Location)
}

func (r *Record) place() place { return place{r.Provider, r.Location} }

func decodeRecord(object *corev1.ConfigMap) *Record {
	r := &Record{Stored: external.Stored{ConfigMap: object}}
	if err := r.decode(); err != nil {
		return &Record{Stored: recordKind.Unusable(object, err)}
	}
	return r
}

func (r *Record) decode() error {
	err := recordKind.Decode(r.ConfigMap, r)
	switch {
	case err != nil:
		return err
	case r.Version < 1 || r.Resource == "":
		return errors.New("it lacks a version or a resource")
	case recordName(r.DatabaseRef) != r.ConfigMap.Name:
		return fmt.Errorf("its name is not that of the record of database %q", r.Name)
	}
	return decide.ValidateDatabase(v1alpha1.Database{Provider: r.Provider, Location: r.Location, Name: r.Name}, nil).ToAggregate()
}

// Records lists the database records in the controller's namespace.
func Records(ctx context.Context, c client.Client, namespace string) ([]*Record, error) {
	return newStore(c, namespace).List(ctx)
}

// store keeps the databases' records.
type store struct{ external.Store[Record] }

func newStore(c client.Client, namespace string) store {
	return store{external.Store[Record]{Client: c, Namespace: namespace, Kind: recordKind, Decode: decodeRecord}}
}

func (s store) put(ctx context.Context, r *Record) (err error) {
	r.Version = recordKind.Version
	r.ConfigMap, err = s.Put(ctx, recordName(r.DatabaseRef), r, r.ConfigMap)
	return err
}
