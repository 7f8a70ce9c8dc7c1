package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

// retry ends well below client-go's 30 seconds, as a wake may be waiting for the API server to come back.
var retry = backoff.Exponential{First: 100 * time.Millisecond, Max: 5 * time.Second}

// session is both the source and the store of a reflector, which resumes and renews the watch.
// It stands between the two, to trim lists early and to see the errors that a reflector only logs.
type session struct {
	key      streamKey
	clock    clock.Clock
	source   func() (*cache.ListWatch, error)
	onListed func()

	mu          sync.Mutex
	subscribers []subscriber
	// commits hand over the list that the reflector is about to pass to Replace.
	commits []func(error)
}

func newSession(config *rest.Config, key streamKey, subscribers []subscriber) *session {
	s := &session{key: key, subscribers: subscribers, onListed: func() {}}
	metadataOnly := true
	for _, reader := range subscribers {
		var only bool
		only, s.clock = reader.needs()
		metadataOnly = metadataOnly && only
	}
	s.source = sync.OnceValues(func() (*cache.ListWatch, error) {
		return newSource(config, key.resource, key.namespace, metadataOnly)
	})
	return s
}

func (s *session) current() []subscriber {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscribers
}

func (s *session) drop(reader subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers = slices.DeleteFunc(slices.Clone(s.subscribers), func(other subscriber) bool { return other == reader })
}

func (s *session) run(ctx context.Context) {
	name := s.key.resource.GroupResource().String()
	reflector := cache.NewReflectorWithOptions(s, nil, s, cache.ReflectorOptions{
		Name: name, TypeDescription: name, Clock: s.clock, Backoff: new(retry.Steps()),
	})
	var logged error
	for failures := 1; ctx.Err() == nil; failures++ {
		started := s.clock.Now()
		err := reflector.ListAndWatchWithContext(ctx)
		if err != nil && ctx.Err() == nil && !sameError(err, logged) {
			log.FromContext(ctx).Info("Cannot list or watch a resource, and will try again", "resource", name, "error", err.Error())
		}
		logged = err
		if s.clock.Since(started) > retry.Max {
			failures = 1
		}
		backoff.Sleep(ctx, s.clock, retry.After(failures))
	}
}

// IsWatchListSemanticsUnSupported turns streamed lists off: the reflector would gather them untrimmed.
func (*session) IsWatchListSemanticsUnSupported() bool { return true }

// ListWithContext ignores the reflector's options, with which a lagging API server could answer from
// the past. The objects go to the caches as they arrive, so the reflector gets only the list's version.
func (s *session) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	var adds []func(types.NamespacedName, runtime.Object)
	var commits []func(error)
	for _, reader := range s.current() {
		add, commit := reader.startList()
		adds, commits = append(adds, add), append(commits, commit)
	}
	list := &metav1.List{}
	source, err := s.source()
	if err == nil {
		options := metav1.ListOptions{LabelSelector: s.key.labelSelector, FieldSelector: s.key.fieldSelector, Limit: pageSize(s.key.resource)}
		list.ResourceVersion, err = eachPage(ctx, source, options, func(obj runtime.Object) error {
			name, err := cache.ObjectToName(obj)
			for _, add := range adds {
				add(name.AsNamespacedName(), obj)
			}
			return err
		})
	}
	s.mu.Lock()
	s.commits = commits
	s.mu.Unlock()
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.commit(err)
	}
	return list, err
}

// WatchWithContext tells the caches whether the watch could be opened.
func (s *session) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	source, err := s.source()
	if err != nil {
		return nil, err
	}
	options.LabelSelector, options.FieldSelector = s.key.labelSelector, s.key.fieldSelector
	events, err := source.WatchWithContext(ctx, options)
	// A version that has expired is routine, and the list that follows says if a resource is gone.
	if ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !apierrors.IsNotFound(err) {
		for _, reader := range s.current() {
			reader.watched(err)
		}
	}
	return events, err
}

// List completes cache.ListerWatcher. The reflector prefers ListWithContext.
func (s *session) List(options metav1.ListOptions) (runtime.Object, error) {
	return s.ListWithContext(context.Background(), options)
}

// Watch completes cache.ListerWatcher. The reflector prefers WatchWithContext.
func (s *session) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return s.WatchWithContext(context.Background(), options)
}

func (s *session) commit(err error) {
	s.mu.Lock()
	commits := s.commits
	s.commits = nil
	s.mu.Unlock()
	for _, commit := range commits {
		commit(err)
	}
	s.onListed()
}

// The methods of cache.ReflectorStore.

func (s *session) Replace([]any, string) error { s.commit(nil); return nil }
func (s *session) Add(obj any) error           { return s.update(obj, obj.(runtime.Object)) }
func (s *session) Update(obj any) error        { return s.update(obj, obj.(runtime.Object)) }
func (s *session) Delete(obj any) error        { return s.update(obj, nil) }
func (s *session) Resync() error               { return nil }

func (s *session) update(named any, obj runtime.Object) error {
	name, err := cache.ObjectToName(named)
	if err != nil {
		return err
	}
	for _, reader := range s.current() {
		reader.update(name.AsNamespacedName(), obj)
	}
	return nil
}
