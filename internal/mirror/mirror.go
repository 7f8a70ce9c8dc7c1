// Package mirror keeps a trimmed copy of one resource in memory.
//
// An informer would do, but for two things: it holds a whole list in memory
// before it trims it, and a shared cache does not start until every kind in it
// has been listed. A mirror trims page by page, and fails alone.
package mirror

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	firstRetry  = 100 * time.Millisecond
	lastRetry   = 5 * time.Second
	pageTimeout = time.Minute
)

// Options say what to mirror.
type Options[T any] struct {
	Resource      schema.GroupVersionResource
	Namespace     string
	LabelSelector string
	// MetadataOnly makes objects arrive as *metav1.PartialObjectMetadata. Otherwise Kubernetes' kinds
	// and ours arrive typed, and others as *unstructured.Unstructured.
	MetadataOnly bool
	// Trim returns what to keep of an object, or false to drop it.
	Trim func(runtime.Object) (T, bool)
	// OnChange is called after an object has changed, and with the zero name after Status has.
	OnChange func(types.NamespacedName)
}

// Keep is a Trim that keeps the whole object.
func Keep[T runtime.Object](obj runtime.Object) (T, bool) {
	kept, ok := obj.(T)
	return kept, ok
}

// Mirror is a copy of one resource. What it returns must not be changed.
type Mirror[T any] struct {
	config  *rest.Config
	options Options[T]

	mu      sync.RWMutex
	objects map[types.NamespacedName]T
	listed  bool
	err     error
}

// New returns a mirror that is empty until it runs.
func New[T any](config *rest.Config, options Options[T]) *Mirror[T] {
	if options.OnChange == nil {
		options.OnChange = func(types.NamespacedName) {}
	}
	return &Mirror[T]{config: config, options: options}
}

// Get returns one object.
func (m *Mirror[T]) Get(name types.NamespacedName) (T, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	object, ok := m.objects[name]
	return object, ok
}

// List returns all objects, in no order.
func (m *Mirror[T]) List() []T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(m.objects)), maps.Values(m.objects))
}

// Status reports whether the mirror has ever been filled, and why its latest
// list failed. A resource that does not exist counts as listed and empty, with a NotFound error.
func (m *Mirror[T]) Status() (listed bool, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.listed, m.err
}

// Load fills the mirror once.
func (m *Mirror[T]) Load(ctx context.Context) error {
	source, err := m.source()
	if err == nil {
		_, err = m.list(ctx, source)
	}
	return err
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror[T]) Run(ctx context.Context) {
	source, err := m.source()
	if err != nil {
		m.setStatus(nil, err)
		return
	}
	version := ""
	for delay := firstRetry; ctx.Err() == nil; delay = min(delay*2, lastRetry) {
		started := time.Now()
		if version == "" {
			version, _ = m.list(ctx, source) // Status has the error
		}
		if version != "" {
			version = m.watch(ctx, source, version)
		}
		if time.Since(started) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

func (m *Mirror[T]) source() (*cache.ListWatch, error) {
	return newSource(m.config, m.options.Resource, m.options.Namespace, m.options.MetadataOnly)
}

func (m *Mirror[T]) list(ctx context.Context, source *cache.ListWatch) (version string, err error) {
	objects := map[types.NamespacedName]T{}
	version, err = eachPage(ctx, source, m.options.LabelSelector, func(obj runtime.Object) error {
		name, _, err := identify(obj)
		if trimmed, keep := m.options.Trim(obj); keep {
			objects[name] = trimmed
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		objects = nil
	}
	m.setStatus(objects, err)
	return version, err
}

// setStatus records the result of a list. Without objects, the old ones stay.
func (m *Mirror[T]) setStatus(objects map[types.NamespacedName]T, err error) {
	m.mu.Lock()
	previous, sameErr := m.objects, err != nil && m.err != nil && err.Error() == m.err.Error()
	m.err = err
	var changed []types.NamespacedName
	if objects != nil {
		m.objects, m.listed = objects, true
		changed = slices.Collect(maps.Keys(objects))
		for name := range previous {
			if _, stays := objects[name]; !stays {
				changed = append(changed, name)
			}
		}
	}
	m.mu.Unlock()
	for _, name := range changed {
		m.options.OnChange(name)
	}
	if !sameErr {
		m.options.OnChange(types.NamespacedName{})
	}
}

// watch applies events until the watch ends. It returns the version to go on
// from, or nothing if only a new list will do.
func (m *Mirror[T]) watch(ctx context.Context, source *cache.ListWatch, version string) string {
	events, err := source.WatchWithContext(ctx, metav1.ListOptions{
		LabelSelector: m.options.LabelSelector, ResourceVersion: version, AllowWatchBookmarks: true, Watch: true,
	})
	if utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) {
		return version
	}
	if err != nil {
		return ""
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		name, eventVersion, err := identify(event.Object)
		if event.Type == watch.Error || err != nil {
			return ""
		}
		if version = eventVersion; event.Type != watch.Bookmark {
			m.apply(name, event)
		}
	}
	return version
}

func (m *Mirror[T]) apply(name types.NamespacedName, event watch.Event) {
	var trimmed T
	keep := false
	if event.Type != watch.Deleted {
		trimmed, keep = m.options.Trim(event.Object)
	}
	m.mu.Lock()
	_, had := m.objects[name]
	if keep {
		m.objects[name] = trimmed
	} else {
		delete(m.objects, name)
	}
	m.mu.Unlock()
	if keep || had {
		m.options.OnChange(name)
	}
}

func identify(obj runtime.Object) (name types.NamespacedName, version string, err error) {
	metadata, err := meta.Accessor(obj)
	if err != nil {
		return name, "", err
	}
	return types.NamespacedName{Namespace: metadata.GetNamespace(), Name: metadata.GetName()}, metadata.GetResourceVersion(), nil
}
