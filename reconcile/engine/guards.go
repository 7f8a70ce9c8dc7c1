package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

const guardsConfigMap = "turndown-guards"

var guardsKind = record.Kind{Label: "guards", Version: 1}

// guardsRetry's first pause also follows each write, so that teams cannot cause more than one a second.
var guardsRetry = backoff.Exponential{First: time.Second, Max: time.Minute}

// guards records the objects that forbid sleeps, each under the UID of its CRD. One that is missing under that
// same CRD was deleted on purpose. One that is missing under another went with its CRD, and nobody meant to lift it.
type guards struct {
	Version  int           `json:"version"`
	Policies []savedPolicy `json:"policies,omitempty"`
	// LocalSchedules has only their namespaces, so that no team can make the record grow.
	LocalSchedules map[types.UID][]string `json:"localSchedules,omitempty"`
}

type savedPolicy struct {
	CRD  types.UID           `json:"crd"`
	Name string              `json:"name"`
	Spec v1alpha1.PolicySpec `json:"spec"`
}

// losses are the guards that went with their CRD, and are not back.
type losses struct {
	policies   []*v1alpha1.TurndownPolicy
	namespaces int
}

// next returns the record for some inputs. A UID is empty while that CRD's objects are unknown.
func (g guards) next(in decide.Inputs, policyCRD, localCRD types.UID) (next guards, lost losses) {
	next = guards{Version: guardsKind.Version, LocalSchedules: map[types.UID][]string{}}
	live := sets.New[string]()
	for _, policy := range in.Policies {
		live.Insert(policy.Name)
		if policyCRD != "" {
			next.Policies = append(next.Policies, savedPolicy{policyCRD, policy.Name, policy.Spec})
		}
	}
	for _, saved := range g.Policies {
		if policyCRD == "" || saved.CRD != policyCRD && !live.Has(saved.Name) {
			next.Policies = append(next.Policies, saved)
		}
		if saved.CRD != policyCRD && !live.Has(saved.Name) {
			lost.policies = append(lost.policies, &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: saved.Name}, Spec: saved.Spec})
		}
	}
	slices.SortFunc(next.Policies, func(a, b savedPolicy) int { return strings.Compare(a.Name, b.Name) })

	if localCRD == "" {
		maps.Copy(next.LocalSchedules, g.LocalSchedules)
		return next, lost
	}
	withLocal, without := sets.New[string](), sets.New[string]()
	for _, schedule := range in.Schedules {
		if schedule.IsLocal() {
			withLocal.Insert(schedule.Namespace)
		}
	}
	if len(withLocal) > 0 {
		next.LocalSchedules[localCRD] = sets.List(withLocal)
	}
	for crd, namespaces := range g.LocalSchedules {
		if crd == localCRD {
			continue
		}
		for _, namespace := range in.Namespaces {
			if !withLocal.Has(namespace.Name) && !namespace.Terminating {
				without.Insert(namespace.Name)
			}
		}
		if missing := without.Intersection(sets.New(namespaces...)); len(missing) > 0 {
			next.LocalSchedules[crd], lost.namespaces = sets.List(missing), lost.namespaces+len(missing)
		}
	}
	return next, lost
}

// describe names no namespace, since every team can read it in its own schedules' status.
func (l losses) describe(systemNamespace string) string {
	var missing []string
	for _, policy := range l.policies {
		missing = append(missing, "policy "+policy.Name)
	}
	if l.namespaces > 0 {
		missing = append(missing, fmt.Sprintf("the local schedules of %d of the namespaces", l.namespaces))
	}
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("objects that went with their CRD are missing (%s): apply them again or, to go on without them, "+
		"run `kubectl -n %s delete configmap %s`", strings.Join(missing, ", "), systemNamespace, guardsConfigMap)
}

// encode returns nothing for a record that is not worth a ConfigMap.
func (g guards) encode() string {
	if len(g.Policies)+len(g.LocalSchedules) == 0 {
		return ""
	}
	encoded, _ := guardsKind.Encode(g) // it is plain data
	return encoded
}

// storedGuards is the ConfigMap as it was last seen. It is the zero value where there is none.
type storedGuards struct {
	guards
	encoded string
	object  *corev1.ConfigMap
	err     error
}

func decodeGuards(object *corev1.ConfigMap) storedGuards {
	stored := storedGuards{encoded: object.Data[guardsKind.Key()], object: object}
	stored.err = guardsKind.Decode(object, &stored.guards)
	return stored
}

// guardStore keeps the record in a ConfigMap. Only the controller has one.
type guardStore struct {
	client client.Client
	name   types.NamespacedName
	stored *cache.Cache[storedGuards]
	// due holds the latest write that is wanted.
	due chan guardsWrite
}

type guardsWrite struct {
	next guards
	seen *corev1.ConfigMap
}

func (w *Watcher) keepGuards(c client.Client) {
	name := types.NamespacedName{Namespace: w.base.SystemNamespace, Name: guardsConfigMap}
	stored := cache.Records(w.caches, name.Namespace, guardsKind.Label, decodeGuards, func(types.NamespacedName) { w.invalidate() })
	w.guards = &guardStore{client: c, name: name, stored: stored, due: make(chan guardsWrite, 1)}
	w.sleepBlocker.sources = append(w.sleepBlocker.sources, source{corev1.SchemeGroupVersion.WithResource("configmaps"), stored})
}

// restore puts the lost policies back into the inputs, and says what is lost. With save, it has the record brought up to date.
func (s *guardStore) restore(in *decide.Inputs, policyCRD, localCRD types.UID, save bool) (blocked string) {
	select {
	case <-s.due: // these inputs are newer
	default:
	}
	stored, _ := s.stored.Get(s.name)
	if stored.err != nil {
		return fmt.Sprintf("ConfigMap %s cannot be used (%v): upgrade the controller, or delete it", s.name, stored.err)
	}
	next, lost := stored.next(*in, policyCRD, localCRD)
	if save && next.encode() != stored.encoded {
		s.due <- guardsWrite{next, stored.object}
	}
	in.Policies = append(in.Policies, lost.policies...)
	return lost.describe(s.name.Namespace)
}

// run makes the writes, so that no evaluation waits for one. After a failure it calls retry, which asks for new inputs.
func (s *guardStore) run(ctx context.Context, clock kube.Clock, retry func()) {
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case write := <-s.due:
			err := s.write(ctx, write)
			failures++
			if err == nil {
				failures = 0
			} else if failures == 2 { // one may be a conflict with our own last write
				log.FromContext(ctx).Error(err, "Could not record the policies and local schedules, and will try again")
			}
			backoff.Sleep(ctx, clock, guardsRetry.After(max(failures, 1)))
			if err != nil {
				retry()
			}
		}
	}
}

// write changes only the version that it was worked out from, or it could undo an administrator's deletion.
func (s *guardStore) write(ctx context.Context, write guardsWrite) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if write.next.encode() == "" {
		return guardsKind.Delete(ctx, s.client, write.seen)
	}
	_, err := guardsKind.Write(ctx, s.client, s.name, write.next, write.seen)
	return err
}
