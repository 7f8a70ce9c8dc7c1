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

// record says that a database is ours to start. It is created before the stop, and deleted once the database is available again.
type record struct {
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

	// err says why the record cannot be used. Only object is set with it.
	err    error
	object *corev1.ConfigMap
}

func recordName(ref v1alpha1.DatabaseRef) string {
	return recordKind.Name(string(ref.Provider), ref.Name+"/"+ref.Location)
}

func (r *record) deleting() bool { return r.object.DeletionTimestamp != nil }

func (r *record) place() place { return place{r.Provider, r.Location} }

// objectName names the ConfigMap in a problem.
func (r *record) objectName() string { return "ConfigMap/" + r.object.Namespace + "/" + r.object.Name }

func decodeRecord(object *corev1.ConfigMap) *record {
	r := &record{object: object}
	if err := r.decode(); err != nil {
		return &record{object: object, err: fmt.Errorf("the database record %s/%s cannot be used: %w", object.Namespace, object.Name, err)}
	}
	return r
}

func (r *record) decode() error {
	err := recordKind.Decode(r.object, r)
	switch {
	case err != nil:
		return err
	case r.Version < 1 || r.Resource == "":
		return errors.New("it lacks a version or a resource")
	case recordName(r.DatabaseRef) != r.object.Name:
		return fmt.Errorf("its name is not that of the record of database %q", r.Name)
	}
	return decide.ValidateDatabase(v1alpha1.Database{Provider: r.Provider, Location: r.Location, Name: r.Name}, nil).ToAggregate()
}

// Record is what a command may know of a database that turndown has stopped.
type Record struct {
	v1alpha1.DatabaseRef
	Phase v1alpha1.Phase
	// Err says why the record cannot be used. Nothing else is set with it.
	Err error
}

// Records lists the database records in the controller's namespace.
func Records(ctx context.Context, c client.Reader, namespace string) ([]*Record, error) {
	return external.ListRecords(ctx, c, namespace, recordKind, func(object *corev1.ConfigMap) *Record {
		r := decodeRecord(object)
		return &Record{r.DatabaseRef, r.Phase, r.err}
	})
}

// store keeps the databases' records.
type store struct{ external.Store[record] }

func newStore(c client.Client, namespace string) store {
	return store{external.Store[record]{Client: c, Namespace: namespace, Kind: recordKind, Decode: decodeRecord}}
}

func (s store) put(ctx context.Context, r *record) (err error) {
	r.Version = recordKind.Version
	r.object, err = s.Put(ctx, recordName(r.DatabaseRef), r, r.object)
	return err
}
