package apply

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;patch,namespace=turndown

const (
	inventoryName    = "turndown-inventory"
	inventoryKey     = "inventory.json.gz"
	inventoryVersion = 1
)

// inventory lists what was applied from Git, which is all that may be pruned.
// It is compressed so that two revisions of 10,000 objects fit a ConfigMap.
type inventory struct {
	Version int `json:"version"`
	// Revision is a commit that renders to the objects in force, and Digest their hash.
	Revision string     `json:"revision,omitempty"`
	Digest   string     `json:"digest,omitempty"`
	Objects  []objectID `json:"objects"`
}

// with returns the inventory with more objects.
func (i inventory) with(more []objectID) inventory {
	i.Version = inventoryVersion
	i.Objects = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(i.Objects, more)), objectID.compare))
	return i
}

func (i inventory) encode() ([]byte, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(writer).Encode(i), writer.Close()); err != nil {
		return nil, err
	}
	if compressed.Len() > corev1.MaxSecretSize {
		return nil, fmt.Errorf("the names of %d old and new objects pass a ConfigMap's limit of 1 MiB: "+
			"make this change in smaller commits", len(i.Objects))
	}
	return compressed.Bytes(), nil
}

func decodeInventory(compressed []byte) (inventory, error) {
	var decoded inventory
	data, err := gunzip(compressed)
	if err == nil {
		err = record.Kind{Version: inventoryVersion}.Unmarshal(data, &decoded)
	}
	if newer, ok := errors.AsType[record.NewerError](err); ok {
		return inventory{}, fmt.Errorf("it has version %d, from a newer turndown: upgrade the controller", int(newer))
	}
	if err != nil {
		return inventory{}, fmt.Errorf("it is damaged; delete it, and what has left Git meanwhile is not pruned: %w", err)
	}
	return decoded, nil
}

func gunzip(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func (a *Applier) readInventory(ctx context.Context) (stored inventory, err error) {
	object, err := record.Get(ctx, a.client, client.ObjectKey{Namespace: a.systemNamespace, Name: inventoryName})
	if object != nil {
		stored, err = decodeInventory(object.BinaryData[inventoryKey])
	}
	if err != nil {
		return stored, fmt.Errorf("reading ConfigMap %s/%s: %w", a.systemNamespace, inventoryName, err)
	}
	return stored, nil
}

// writeInventory writes next if it differs from stored.
func (a *Applier) writeInventory(ctx context.Context, stored, next inventory) error {
	if stored.Digest == next.Digest && slices.Equal(stored.Objects, next.Objects) {
		return nil
	}
	encoded, err := next.encode()
	if err != nil {
		return err
	}
	write := func() error {
		object := applycorev1.ConfigMap(inventoryName, a.systemNamespace).
			WithLabels(map[string]string{v1alpha1.RecordLabel: "inventory"}).
			WithBinaryData(map[string][]byte{inventoryKey: encoded})
		return a.client.Apply(ctx, object, client.FieldOwner(v1alpha1.SyncFieldManager), client.ForceOwnership)
	}
	// From a CI job, this may be the first that the cluster sees of turndown.
	err = write()
	if apierrors.IsNotFound(err) {
		err = a.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.systemNamespace}})
		if err == nil {
			err = write()
		}
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", a.systemNamespace, inventoryName, err)
	}
	return nil
}

// LastRevision returns the commit whose objects were last applied whole, if any.
func (a *Applier) LastRevision(ctx context.Context) (string, error) {
	stored, err := a.readInventory(ctx)
	return stored.Revision, err
}
