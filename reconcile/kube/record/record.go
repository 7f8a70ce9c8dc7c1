// Package record keeps versioned JSON in ConfigMaps. Each write and deletion holds only for the ConfigMap
// as it was last seen: a request that comes late must not undo what the next leader or an administrator has done.
package record

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Kind is one stored format.
type Kind struct {
	// Label is the value of the ConfigMap's v1alpha1.RecordLabel.
	Label string
	// Version is the newest that this build reads.
	Version int
	// FieldManager and Finalizer are optional.
	FieldManager, Finalizer string
	// Indent is for a record that a person may have to read.
	Indent bool
}

// Key is where a ConfigMap holds the JSON.
func (k Kind) Key() string { return k.Label + ".json" }

// NewerError is the version of a record that must be neither used nor overwritten.
type NewerError int

func (e NewerError) Error() string {
	return fmt.Sprintf("it has version %d, which only a newer turndown reads", int(e))
}

// Unmarshal reads the version first, since the rest of a newer record may have any shape.
func (k Kind) Unmarshal(data []byte, into any) error {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Version > k.Version {
		return NewerError(head.Version)
	}
	return json.Unmarshal(data, into)
}

// Decode unmarshals the record in a ConfigMap.
func (k Kind) Decode(object *corev1.ConfigMap, into any) error {
	return k.Unmarshal([]byte(object.Data[k.Key()]), into)
}

// Encode returns the JSON as Write stores it.
func (k Kind) Encode(content any) (string, error) {
	if k.Indent {
		data, err := json.MarshalIndent(content, "", "  ")
		return string(data) + "\n", err
	}
	data, err := json.Marshal(content)
	return string(data), err
}

// Get returns nil if there is no such ConfigMap.
func Get(ctx context.Context, c client.Reader, name client.ObjectKey) (*corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{}
	if err := c.Get(ctx, name, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Write creates a record if seen is nil, and otherwise updates it. It returns the ConfigMap as stored or, with an error, seen.
func (k Kind) Write(
	ctx context.Context, c client.Writer, name client.ObjectKey, content any, seen *corev1.ConfigMap,
) (*corev1.ConfigMap, error) {
	data, err := k.Encode(content)
	if err != nil {
		return seen, err
	}
	next := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	if seen != nil {
		next = seen.DeepCopy()
		next.UID = "" // or some servers would report a record that is gone as a conflict
	}
	next.Data = map[string]string{k.Key(): data}
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.RecordLabel, k.Label)
	// An update needs this too, as a Delete that got only half way has taken the finalizer off.
	if k.Finalizer != "" && next.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(next, k.Finalizer)
	}
	if seen == nil {
		err = c.Create(ctx, next, client.FieldOwner(k.FieldManager))
	} else {
		err = c.Update(ctx, next, client.FieldOwner(k.FieldManager))
	}
	if err != nil {
		return seen, err
	}
	return next, nil
}

// Delete removes a record and its finalizer. It is safe to repeat after a crash between the two.
func (k Kind) Delete(ctx context.Context, c client.Writer, seen *corev1.ConfigMap) error {
	object := seen.DeepCopy()
	if controllerutil.ContainsFinalizer(object, k.Finalizer) {
		controllerutil.RemoveFinalizer(object, k.Finalizer)
		if err := c.Update(ctx, object, client.FieldOwner(k.FieldManager)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return client.IgnoreNotFound(c.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}))
}
