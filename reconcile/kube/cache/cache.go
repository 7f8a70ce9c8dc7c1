// Package cache keeps a trimmed copy of one resource in memory.
//
// It differs from an informer in two ways. It trims a list page by page, where an
// informer holds the whole list first. And it reports why it is not current, so
// that a caller can tell an empty resource from an unknown one.
package cache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Options say what to cache.
type Options[T any] struct {
	Resource      schema.GroupVersionResource
	Namespace     string
	LabelSelector string
	FieldSelector string
	// MetadataOnly says that Trim reads objects only as a metav1.Object. Otherwise Kubernetes'
	// kinds and ours arrive typed, and others as *unstructured.Unstructured.
	MetadataOnly bool
	// Trim returns what to keep of an object, or false to drop it. Other caches see the same object, so it must not change it.
	Trim func(runtime.Object) (T, bool)
	// Equal, if set, spares OnChange the updates that leave what is kept as it was.
	Equal func(a, b T) bool
	// OnChange is called after an object has changed, and with the zero name after Status has.
	OnChange func(types.NamespacedName)
	// Clock times the retries. The default is the real one.
	Clock clock.Clock
}

// Keep is a Trim that keeps the whole object.
func Keep[T runtime.Object](obj runtime.Object) (T, bool) {
	kept, ok := obj.(T)
	return kept, ok
}

// Cache is a copy of one resource. What it returns must not be changed.
type Cache[T any] struct {
	factory *Factory
	key     streamKey
	options Options[T]

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
	listed  bool
	// A list that succeeds does not clear watchErr: a role may allow the one and not the other.
	listErr, watchErr error
}

// New returns a cache that is empty until it runs.
func New[T any](factory *Factory, options Options[T]) *Cache[T] {
	if options.OnChange == nil {
		options.OnChange = func(types.NamespacedName) {}
	}
	if options.Equal == nil {
		options.Equal = func(T, T) bool { return false }
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	key := streamKey{options.Resource, options.Namespace, options.LabelSelector, options.FieldSelector}
	return &Cache[T]{factory: factory, key: key, options: options}
}

// Records caches the ConfigMaps in which the controller keeps one kind of record.
func Records[T any](f *Factory, namespace, kind string, decode func(*corev1.ConfigMap) T, onChange func(types.NamespacedName)) *Cache[T] {
	return New(f, Options[T]{
		// The selector is the same for every kind of record, so that all share one watch.
		Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: namespace, LabelSelector: v1alpha1.RecordLabel,
		OnChange: onChange,
		Trim: func(obj runtime.Object) (record T, ok bool) {
			if stored := obj.(*corev1.ConfigMap); stored.Labels[v1alpha1.RecordLabel] == kind {
				return decode(stored), true
			}
			return record, false
		},
	})
}

// Get returns one object.
func (c *Cache[T]) Get(name types.NamespacedName) (T, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	object, ok := c.objects[name]
	return object, ok
}

// List returns all objects, in no order.
func (c *Cache[T]) List() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(c.objects)), maps.Values(c.objects))
}

// Status reports whether the cache has ever been filled, and why its latest list or
// watch failed. A resource that is not served counts as listed and empty, with a NotFound error.
func (c *Cache[T]) Status() (listed bool, err error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.listed, cmp.Or(c.listErr, c.watchErr)
}

// Load fills the cache once.
func (c *Cache[T]) Load(ctx context.Context) error {
	s := newSession(c.factory.Config, c.key, []subscriber{c})
	if _, err := s.ListWithContext(ctx, metav1.ListOptions{}); err != nil {
		return err
	}
	return s.Replace(nil, "")
}

// Run keeps the cache current until ctx ends.
func (c *Cache[T]) Run(ctx context.Context) {
	defer c.factory.subscribe(ctx, c.key, c)()
	<-ctx.Done()
}

// Refresh makes a running cache list again, and returns when that list has ended. The
// cache then has every write that was made before the call, or Status has an error.
func (c *Cache[T]) Refresh(ctx context.Context) error {
	select {
	case <-c.factory.relist(c.key):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cache[T]) needs() (metadataOnly bool, _ clock.Clock) {
	return c.options.MetadataOnly, c.options.Clock
}

func (c *Cache[T]) startList() (add func(types.NamespacedName, runtime.Object), commit func(error)) {
	objects := map[types.NamespacedName]T{}
	add = func(name types.NamespacedName, obj runtime.Object) {
		if trimmed, keep := c.options.Trim(obj); keep {
			objects[name] = trimmed
		}
	}
	return add, func(err error) { c.replace(objects, err) }
}

// replace takes the result of a list. After a failure the old objects stay.
func (c *Cache[T]) replace(objects map[types.NamespacedName]T, err error) {
	var changed []types.NamespacedName
	c.mu.Lock()
	repeated := err != nil && sameError(err, c.listErr)
	c.listErr = err
	if err == nil || apierrors.IsNotFound(err) {
		for name, object := range objects {
			if old, had := c.objects[name]; !had || !c.options.Equal(old, object) {
				changed = append(changed, name)
			}
		}
		for name := range c.objects {
			if _, stays := objects[name]; !stays {
				changed = append(changed, name)
			}
		}
		c.objects, c.listed = objects, true
	}
	c.mu.Unlock()
	for _, name := range changed {
		c.options.OnChange(name)
	}
	if !repeated {
		c.options.OnChange(types.NamespacedName{})
	}
}

func (c *Cache[T]) watched(err error) {
	c.mu.Lock()
	repeated := sameError(err, c.watchErr)
	c.watchErr = err
	c.mu.Unlock()
	if !repeated {
		c.options.OnChange(types.NamespacedName{})
	}
}

// update takes an event of the watch. obj is nil for a deletion.
func (c *Cache[T]) update(name types.NamespacedName, obj runtime.Object) {
	var trimmed T
	keep := false
	if obj != nil {
		trimmed, keep = c.options.Trim(obj)
	}
	c.mu.Lock()
	old, had := c.objects[name]
	if keep {
		c.objects[name] = trimmed
	} else {
		delete(c.objects, name)
	}
	c.mu.Unlock()
	if keep != had || keep && !c.options.Equal(old, trimmed) {
		c.options.OnChange(name)
	}
}

func sameError(a, b error) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Error() == b.Error()
}
