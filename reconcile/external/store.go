package external

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

// RecordKind is the stored format of one kind of resource.
type RecordKind struct{ record.Kind }

// NewRecordKind gives the records a finalizer, which turns a deletion into a request to wake, where it would lose the way back.
func NewRecordKind(label string, version int) RecordKind {
	return RecordKind{record.Kind{
		Label: label, Version: version, FieldManager: v1alpha1.FieldManager, Finalizer: "turndown.kubecost.com/" + label, Indent: true,
	}}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name names a resource's record. The hash keeps apart names that differ only in what an object's name cannot hold.
func (k RecordKind) Name(provider, name string) string {
	readable := notInName.ReplaceAllString(strings.ToLower(name), "-")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("turndown-%s-%s-%.100s-%x", k.Label, provider, readable, sum[:4])
}

// Stored is the part of every record that is not in its JSON.
type Stored struct {
	// ConfigMap is nil until the record is first written.
	ConfigMap *corev1.ConfigMap `json:"-"`
	// Err says why the record cannot be used. Only ConfigMap is set with it.
	Err error `json:"-"`
}

// Record is a struct that embeds Stored.
type Record interface{ stored() Stored }

func (s Stored) stored() Stored { return s }

// Deleting reports whether someone wants the record gone.
func (s Stored) Deleting() bool { return s.ConfigMap.DeletionTimestamp != nil }

// Unusable is all that is known of a record that could not be decoded.
func (k RecordKind) Unusable(object *corev1.ConfigMap, err error) Stored {
	return Stored{object, fmt.Errorf("the %s record %s/%s cannot be used: %w", k.Label, object.Namespace, object.Name, err)}
}

// usable returns the records that can be used, and reports each of the others.
func usable[R Record](all []*R, report func(object string, err error)) (records []*R) {
	for _, r := range all {
		if s := (*r).stored(); s.Err != nil {
			report("ConfigMap/"+s.ConfigMap.Namespace+"/"+s.ConfigMap.Name, s.Err)
		} else {
			records = append(records, r)
		}
	}
	return records
}

// Store reads and writes records on the API server, never through a cache: a
// record that a cache had yet to show would be saved again, from a sleeping resource.
type Store[R Record] struct {
	Client    client.Client
	Namespace string
	Kind      RecordKind
	Decode    func(*corev1.ConfigMap) *R
}

// List reads all the records, also those that cannot be used.
func (s Store[R]) List(ctx context.Context) ([]*R, error) {
	var list corev1.ConfigMapList
	err := s.Client.List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.RecordLabel: s.Kind.Label})
	records := make([]*R, len(list.Items))
	for i := range list.Items {
		records[i] = s.Decode(&list.Items[i])
	}
	return records, err
}

// ListUsable reads the records that can be used, and reports each of the others.
func (s Store[R]) ListUsable(ctx context.Context, report func(object string, err error)) ([]*R, error) {
	all, err := s.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the %s records: %w", s.Kind.Label, err)
	}
	return usable(all, report), nil
}

// Load is Get for a pass, which a record that cannot be used ends.
func (s Store[R]) Load(ctx context.Context, name string) (*R, error) {
	r, err := s.Get(ctx, name)
	if r != nil && (*r).stored().Err != nil {
		return nil, &PermanentError{Reason: ReasonUnreadable, Message: "left as it is: " + (*r).stored().Err.Error()}
	}
	return r, err
}

// Get returns nil if there is no such record.
func (s Store[R]) Get(ctx context.Context, name string) (*R, error) {
	object, err := record.Get(ctx, s.Client, client.ObjectKey{Namespace: s.Namespace, Name: name})
	if object == nil {
		return nil, err
	}
	return s.Decode(object), nil
}

// Put writes a record, unless stored holds it already. A conflict is ErrBusy.
func (s Store[R]) Put(ctx context.Context, name string, r *R, stored *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	data, err := s.Kind.Encode(r)
	if err != nil || stored != nil && stored.Data[s.Kind.Key()] == data {
		return stored, err
	}
	stored, err = s.Kind.Write(ctx, s.Client, client.ObjectKey{Namespace: s.Namespace, Name: name}, r, stored)
	if apierrors.IsConflict(err) {
		err = Busy(err)
	}
	return stored, err
}

// Delete removes a record. After a crash half way, the next wake finds nothing left to undo and ends here again.
func (s Store[R]) Delete(ctx context.Context, stored *corev1.ConfigMap) error {
	return s.Kind.Delete(ctx, s.Client, stored)
}
