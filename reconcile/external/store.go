package external

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// RecordKind is the value of a record's label. It also gives the record's name, key and finalizer.
type RecordKind string

// Key is where a ConfigMap holds the record's JSON.
func (k RecordKind) Key() string { return string(k) + ".json" }

func (k RecordKind) finalizer() string { return "turndown.kubecost.com/" + string(k) }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Name names a resource's record. The hash keeps apart names that differ only in what an object's name cannot hold.
func (k RecordKind) Name(provider, name string) string {
	readable := notInName.ReplaceAllString(strings.ToLower(name), "-")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("turndown-%s-%s-%.100s-%x", k, provider, readable, sum[:4])
}

// ListRecords reads all records of a kind.
func ListRecords[R any](ctx context.Context, c client.Reader, namespace string, kind RecordKind, decode func(*corev1.ConfigMap) *R) ([]*R, error) {
	var list corev1.ConfigMapList
	err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.RecordLabel: string(kind)})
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
	object := &corev1.ConfigMap{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return s.Decode(object), nil
}

// Put creates a record if stored is nil, and otherwise updates it unless it has changed since
// it was read. So no record is ever overwritten by someone who has not seen it.
func (s Store[R]) Put(ctx context.Context, name string, record *R, stored *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return stored, err
	}
	content, next := map[string]string{s.Kind.Key(): string(data) + "\n"}, stored.DeepCopy()
	switch {
	case stored == nil:
		// The finalizer turns a deletion into a request to wake, where it would lose the way back.
		next = &corev1.ConfigMap{Data: content, ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: name,
			Labels: map[string]string{v1alpha1.RecordLabel: string(s.Kind)}, Finalizers: []string{s.Kind.finalizer()},
		}}
		err = s.Client.Create(ctx, next, client.FieldOwner(v1alpha1.FieldManager))
	case stored.Data[s.Kind.Key()] != content[s.Kind.Key()]:
		next.Data = content
		// A Delete that got only half way has taken the finalizer off.
		if next.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(next, s.Kind.finalizer())
		}
		err = s.Client.Update(ctx, next, client.FieldOwner(v1alpha1.FieldManager))
	}
	switch {
	case apierrors.IsConflict(err):
		return stored, fmt.Errorf("%w: %w", ErrBusy, err)
	case err != nil:
		return stored, err
	}
	return next, nil
}

// Delete removes a record. After a crash between its two writes, the next wake finds nothing left to undo and ends here again.
func (s Store[R]) Delete(ctx context.Context, stored *corev1.ConfigMap) error {
	object := stored.DeepCopy()
	if controllerutil.RemoveFinalizer(object, s.Kind.finalizer()) {
		if err := s.Client.Update(ctx, object, client.FieldOwner(v1alpha1.FieldManager)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	// If this request comes late, the next leader may have taken the record up for a new sleep, and would lose the way back.
	return client.IgnoreNotFound(s.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}))
}
