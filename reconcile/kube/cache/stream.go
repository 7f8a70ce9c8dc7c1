package cache

import (
	"context"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Factory gives caches their cluster. Those of one factory that are for the same objects share one list and watch.
type Factory struct {
	Config *rest.Config

	// mu guards every stream. streams has an entry only while a cache runs.
	mu      sync.Mutex
	streams map[streamKey]*stream
}

// NewFactory returns a factory for the cluster that config names.
func NewFactory(config *rest.Config) *Factory {
	return &Factory{Config: config, streams: map[streamKey]*stream{}}
}

// streamKey names the objects of one list and watch.
type streamKey struct {
	resource                                schema.GroupVersionResource
	namespace, labelSelector, fieldSelector string
}

// subscriber is a cache of any type.
type subscriber interface {
	needs() (metadataOnly bool, c clock.Clock)
	// startList gathers a list aside, so that readers never see half of one.
	startList() (add func(types.NamespacedName, runtime.Object), commit func(error))
	watched(err error)
	update(name types.NamespacedName, obj runtime.Object)
}

// stream feeds all the running caches of one key.
type stream struct {
	factory     *Factory
	key         streamKey
	logger      logr.Logger
	subscribers []subscriber
	// refreshes are closed when the present session's first list has ended.
	refreshes []chan struct{}

	session *session
	cancel  context.CancelFunc
	ended   chan struct{}
}

// subscribe feeds a cache until unsubscribe is called.
func (f *Factory) subscribe(ctx context.Context, key streamKey, reader subscriber) (unsubscribe func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.streams[key]
	if s == nil {
		s = &stream{factory: f, key: key, logger: log.FromContext(ctx)}
		f.streams[key] = s
	}
	// No untrimmed object is kept, so only a new list can fill the newcomer.
	s.subscribers = append(s.subscribers, reader)
	s.restart()
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		s.subscribers = slices.DeleteFunc(s.subscribers, func(other subscriber) bool { return other == reader })
		s.session.drop(reader)
		if len(s.subscribers) == 0 {
			s.cancel()
			s.endRefreshes()
			delete(f.streams, key)
		}
	}
}

// relist returns a channel that is closed when a list that starts now has ended, or at once if nothing runs.
func (f *Factory) relist(key streamKey) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	done := make(chan struct{})
	if s := f.streams[key]; s != nil {
		s.refreshes = append(s.refreshes, done)
		s.restart()
	} else {
		close(done)
	}
	return done
}

func (s *stream) restart() {
	if s.cancel != nil {
		s.cancel()
	}
	ctx, cancel := context.WithCancel(log.IntoContext(context.Background(), s.logger))
	previous, ended, next := s.ended, make(chan struct{}), newSession(s.factory.Config, s.key, slices.Clone(s.subscribers))
	next.onListed = func() {
		s.factory.mu.Lock()
		defer s.factory.mu.Unlock()
		if s.session == next {
			s.endRefreshes()
		}
	}
	s.session, s.cancel, s.ended = next, cancel, ended
	go func() {
		defer close(ended)
		// An event of the old watch that landed after the new list would undo a newer change.
		if previous != nil {
			<-previous
		}
		next.run(ctx)
	}()
}

func (s *stream) endRefreshes() {
	for _, done := range s.refreshes {
		close(done)
	}
	s.refreshes = nil
}
