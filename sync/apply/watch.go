package apply

import (
	"context"
	"encoding/json"
	"hash/fnv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// A fingerprint changes when an object may have drifted, and stays the same
// when only its status changes.
type fingerprint uint64

const absent fingerprint = 0

func fingerprintOf(object metav1.Object) fingerprint {
	content := struct {
		UID                 types.UID
		ResourceVersion     string
		Generation          int64
		Labels, Annotations map[string]string `json:",omitempty"`
		Finalizers          []string          `json:",omitempty"`
	}{UID: object.GetUID(), Generation: object.GetGeneration()}
	if content.Generation > 0 {
		content.Labels, content.Annotations, content.Finalizers = object.GetLabels(), object.GetAnnotations(), object.GetFinalizers()
	} else {
		content.ResourceVersion = object.GetResourceVersion()
	}
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode(content) // these types always encode, and a hash takes all
	return fingerprint(hash.Sum64())
}

// watch follows the metadata of one resource.
type watch struct {
	cache *cache.Cache[fingerprint]
	stop  context.CancelFunc
}

func (a *Applier) startWatch(ctx context.Context, resource schema.GroupVersionResource, kind schema.GroupKind) *watch {
	ctx, stop := context.WithCancel(ctx)
	w := &watch{stop: stop, cache: cache.New(cache.NewFactory(a.config), cache.Options[fingerprint]{
		Resource:     resource,
		MetadataOnly: true,
		Trim: func(object runtime.Object) (fingerprint, bool) {
			metadata, ok := object.(metav1.Object)
			if !ok {
				return absent, false
			}
			return fingerprintOf(metadata), true
		},
		OnChange: func(name types.NamespacedName) { a.suspects.add(idOf(kind, name.Namespace, name.Name)) },
	})}
	go w.cache.Run(ctx)
	return w
}

// look returns an object's present fingerprint, if the watch knows it. w may be nil.
func (w *watch) look(id objectID) (now fingerprint, known bool) {
	if w == nil {
		return absent, false
	}
	listed, err := w.cache.Status()
	now, _ = w.cache.Get(types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
	return now, listed && client.IgnoreNotFound(err) == nil // without its CRD, it is absent
}

// refusal is the watch's error where it lasts until someone acts.
func (w *watch) refusal() error {
	if _, err := w.cache.Status(); apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		return err
	}
	return nil
}

// suspects are the objects that may have drifted. An ID with no name stands for its whole kind.
type suspects struct {
	mutex sync.Mutex
	ids   map[objectID]bool
	woken kube.Signal
}

func newSuspects() *suspects {
	return &suspects{ids: map[objectID]bool{}, woken: kube.NewSignal()}
}

func (s *suspects) add(id objectID) {
	s.mutex.Lock()
	s.ids[id] = true
	s.mutex.Unlock()
	s.woken.Raise()
}

func (s *suspects) take() map[objectID]bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	ids := s.ids
	s.ids = map[objectID]bool{}
	return ids
}
