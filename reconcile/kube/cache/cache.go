// Package cache keeps a trimmed copy of one resource in memory.
//
// It differs from an informer in two ways. It trims a list page by page, where an
// informer holds the whole list first. And it reports why it is not current, so
// that a caller can tell an empty resource from an unknown one.
//
// Caches that are made from the same *rest.Config, for the same objects, share one list and watch.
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
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Options say what to cache.
type Options[T any] struct {
	Resource      schema.GroupVersionResource
	Namespace     string
	LabelSelector string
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
	key     streamKey
	options Options[T]

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
	listed  bool
	// A list that succeeds does not clear watchErr: a role may allow the one and not the other.
	listErr, watchErr error
}

// New returns a cache that is empty until it runs.
func New[T any](config *rest.Config, options Options[T]) *Cache[T] {
	if options.OnChange == nil {
		options.OnChange = func(types.NamespacedName) {}
	}
	if options.Equal == nil {
		options.Equal = func(T, T) bool { return false }
	}
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	return &Cache[T]{key: streamKey{config, options.Resource, options.Namespace, options.LabelSelector}, options: options}
}

// Records caches the ConfigMaps in which the controller keeps one kind of record.
func Records[T any](config *rest.Config, namespace, kind string, decode func(*corev1.ConfigMap) T, onChange func(types.NamespacedName)) *Cache[T] {
	return New(config, Options[T]{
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
func (m *Cache[T]) Get(name types.NamespacedName) (T, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	object, ok := m.objects[name]
	return object, ok
}

// List returns all objects, in no order.
func (m *Cache[T]) List() []T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(m.objects)), maps.Values(m.objects))
}

// Status reports whether the cache has ever been filled, and why its latest list or
// watch failed. A resource that is not served counts as listed and empty, with a NotFound error.
func (m *Cache[T]) Status() (listed bool, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.listed, cmp.Or(m.listErr, m.watchErr)
}

// Load fills the cache once.
func (m *Cache[T]) Load(ctx context.Context) error {
	s := newSession(m.key, []subscriber{m})
	if _, err := s.ListWithContext(ctx, metav1.ListOptions{}); err != nil {
		return err
	}
	return s.Replace(nil, "")
}

// Run keeps the cache current until ctx ends.
func (m *Cache[T]) Run(ctx context.Context) {
	defer subscribe(ctx, m.key, m)()
	<-ctx.Done()
}

// Refresh makes a running cache list again, and returns when that list has ended. The
// cache then has every write that was made before the call, or Status has an error.
func (m *Cache[T]) Refresh(ctx context.Context) error {
	select {
	case <-relist(m.key):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Cache[T]) needs() (metadataOnly bool, c clock.Clock) {
	return m.options.MetadataOnly, m.options.Clock
}

func (m *Cache[T]) startList() (add func(types.NamespacedName, runtime.Object), commit func(error)) {
	objects := map[types.NamespacedName]T{}
	add = func(name types.NamespacedName, obj runtime.Object) {
		if trimmed, keep := m.options.Trim(obj); keep {
			objects[name] = trimmed
		}
	}
	return add, func(err error) { m.replace(objects, err) }
}

// replace takes the result of a list. After a failure the old objects stay.
func (m *Cache[T]) replace(objects map[types.NamespacedName]T, err error) {
	var changed []types.NamespacedName
	m.mu.Lock()
	repeated := err != nil && sameError(err, m.listErr)
	m.listErr = err
	if err == nil || apierrors.IsNotFound(err) {
		for name, object := range objects {
			if old, had := m.objects[name]; !had || !m.options.Equal(old, object) {
				changed = append(changed, name)
			}
		}
		for name := range m.objects {
			if _, stays := objects[name]; !stays {
				changed = append(changed, name)
			}
		}
		m.objects, m.listed = objects, true
	}
	m.mu.Unlock()
	for _, name := range changed {
		m.options.OnChange(name)
	}
	if !repeated {
		m.options.OnChange(types.NamespacedName{})
	}
}

func (m *Cache[T]) watched(err error) {
	m.mu.Lock()
	repeated := sameError(err, m.watchErr)
	m.watchErr = err
	m.mu.Unlock()
	if !repeated {
		m.options.OnChange(types.NamespacedName{})
	}
}

// update takes an event of the watch. obj is nil for a deletion.
func (m *Cache[T]) update(name types.NamespacedName, obj runtime.Object) {
	var trimmed T
	keep := false
	if obj != nil {
		trimmed, keep = m.options.Trim(obj)
	}
	m.mu.Lock()
	old, had := m.objects[name]
	if keep {
		m.objects[name] = trimmed
	} else {
		delete(m.objects, name)
	}
	m.mu.Unlock()
	if keep != had || keep && !m.options.Equal(old, trimmed) {
		m.options.OnChange(name)
	}
}

func sameError(a, b error) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Error() == b.Error()
}
