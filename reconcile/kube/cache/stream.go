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

// streamKey names the objects of one list and watch.
type streamKey struct {
	config                   *rest.Config
	resource                 schema.GroupVersionResource
	namespace, labelSelector string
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
	key         streamKey
	logger      logr.Logger
	subscribers []subscriber
	// refreshes are closed when the present session's first list has ended.
	refreshes []chan struct{}

	session *session
	cancel  context.CancelFunc
	ended   chan struct{}
}

// streams has an entry only while a cache runs. Its lock guards every stream.
var streams = struct {
	sync.Mutex
	byKey map[streamKey]*stream
}{byKey: map[streamKey]*stream{}}

// subscribe feeds a cache until unsubscribe is called.
func subscribe(ctx context.Context, key streamKey, reader subscriber) (unsubscribe func()) {
	streams.Lock()
	defer streams.Unlock()
	s := streams.byKey[key]
	if s == nil {
		s = &stream{key: key, logger: log.FromContext(ctx)}
		streams.byKey[key] = s
	}
	// No untrimmed object is kept, so only a new list can fill the newcomer.
	s.subscribers = append(s.subscribers, reader)
	s.restart()
	return func() {
		streams.Lock()
		defer streams.Unlock()
		s.subscribers = slices.DeleteFunc(s.subscribers, func(other subscriber) bool { return other == reader })
		s.session.drop(reader)
		if len(s.subscribers) == 0 {
			s.cancel()
			s.endRefreshes()
			delete(streams.byKey, key)
		}
	}
}

// relist returns a channel that is closed when a list that starts now has ended, or at once if nothing runs.
func relist(key streamKey) <-chan struct{} {
	streams.Lock()
	defer streams.Unlock()
	done := make(chan struct{})
	if s := streams.byKey[key]; s != nil {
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
	previous, ended, next := s.ended, make(chan struct{}), newSession(s.key, slices.Clone(s.subscribers))
	next.onListed = func() {
		streams.Lock()
		defer streams.Unlock()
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
