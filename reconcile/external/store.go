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

// ListRecords reads all records of a kind.
func ListRecords[R any](ctx context.Context, c client.Reader, namespace string, kind RecordKind, decode func(*corev1.ConfigMap) *R) ([]*R, error) {
	var list corev1.ConfigMapList
	err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.RecordLabel: kind.Label})
	records := make([]*R, len(list.Items))
	for i := range list.Items {
		records[i] = decode(&list.Items[i])
	}
	return records, err
}

// Store reads and writes records on the API server, never through a cache: a
// record that a cache had yet to show would be saved again, from a sleeping resource.
type Store[R any] struct {
	Client    client.Client
	Namespace string
	Kind      RecordKind
	Decode    func(*corev1.ConfigMap) *R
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
		err = fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return stored, err
}

// Delete removes a record. After a crash half way, the next wake finds nothing left to undo and ends here again.
func (s Store[R]) Delete(ctx context.Context, stored *corev1.ConfigMap) error {
	return s.Kind.Delete(ctx, s.Client, stored)
}
