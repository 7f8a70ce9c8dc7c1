package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

const (
	// discoveryLag is how long discovery is asked again after a CRD has changed, as it learns of that a little later.
	discoveryLag   = 3 * time.Second
	discoveryPause = 500 * time.Millisecond
)

var kindsRetry = backoff.Exponential{First: discoveryPause, Max: 5 * time.Second}

// kinds keeps one watch for each kind that has a rule and that the cluster serves.
type kinds struct {
	caches *cache.Factory
	clock  kube.Clock
	rules  ruleStore
	// defined reports whether a kind has a CRD.
	defined func(schema.GroupKind) bool
	// objectChanged and kindChanged ask for an evaluation, the second at once.
	objectChanged, kindChanged kube.Signal

	workloadIndex workloadIndex
	recheck       kube.Signal
	crdChangedAt  atomic.Pointer[time.Time]
	watches       atomic.Pointer[map[schema.GroupKind]*kindWatch]
}

func newKinds(caches *cache.Factory, c kube.Clock, rules ruleStore) *kinds {
	return &kinds{
		caches: caches, clock: c, rules: rules,
		objectChanged: kube.NewSignal(), kindChanged: kube.NewSignal(), recheck: kube.NewSignal(),
	}
}

func (k *kinds) all() map[schema.GroupKind]*kindWatch {
	if watches := k.watches.Load(); watches != nil {
		return *watches
	}
	return nil
}

// With implements state.Workloads.
func (k *kinds) With(ref target.Ref, act func(*sleeprule.Object, schema.GroupVersionResource)) {
	watch := k.all()[ref.Kind]
	if watch == nil || watch.objects == nil {
		return
	}
	watch.writing.RLock()
	defer watch.writing.RUnlock()
	if object, ok := watch.objects.Get(types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}); ok && !watch.stopped {
		act(object, watch.resource)
	}
}

// Touch implements state.Workloads.
func (k *kinds) Touch(ref target.Ref) {
	k.workloadIndex.touch(ref)
	k.objectChanged.Raise()
}

// answered reports whether every kind's first list has ended, well or badly.
func (k *kinds) answered() bool { return k.all() != nil && len(k.listing(nil)) == 0 }

// listing returns the kinds whose first list is under way, or, for a new rule, is about to start.
func (k *kinds) listing(rules []*sleeprule.Rule) []schema.GroupKind {
	var listing []schema.GroupKind
	watches := k.all()
	for _, rule := range rules {
		if watches[rule.Kind] == nil {
			listing = append(listing, rule.Kind)
		}
	}
	for kind, watch := range watches {
		if listed, err := watch.status(); !listed && err == nil {
			listing = append(listing, kind)
		}
	}
	return listing
}

func (k *kinds) problems() []evaluate.KindProblem {
	var problems []evaluate.KindProblem
	for _, watch := range k.all() {
		if problem, ok := watch.problem(); ok {
			problems = append(problems, problem)
		}
	}
	return problems
}

// run follows the rules of the config and the cluster's CRDs until ctx ends.
func (k *kinds) run(ctx context.Context, cfg func() *decide.Config, evaluations <-chan struct{}) {
	for failures := 0; ; {
		var retry <-chan time.Time
		if err := k.update(ctx, cfg()); err != nil && ctx.Err() == nil {
			failures++
			if failures == 1 {
				log.FromContext(ctx).Error(err, "Could not update the watched kinds, and will try again")
			}
			// No evaluation cuts the wait short: in a busy cluster that would hammer discovery.
			if !backoff.Sleep(ctx, k.clock, kindsRetry.After(failures)) {
				return
			}
			continue
		}
		failures = 0
		if k.discoveryMayLag() {
			retry = k.clock.After(discoveryPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case <-k.recheck:
		case <-evaluations:
		}
	}
}

// crdChanged asks discovery again, if the CRD could be that of a kind that is missing.
func (k *kinds) crdChanged(group string) {
	watches := k.all()
	missing := watches == nil
	for kind, watch := range watches {
		missing = missing || kind.Group == group && watch.objects == nil
	}
	if missing {
		k.crdChangedAt.Store(new(k.clock.Now()))
		k.recheck.Raise()
	}
}

func (k *kinds) discoveryMayLag() bool {
	changed := k.crdChangedAt.Load()
	return changed != nil && k.clock.Since(*changed) < discoveryLag
}

// update returns an error for as long as something is worth another try.
func (k *kinds) update(ctx context.Context, cfg *decide.Config) error {
	// A rule is saved before it is used, so that what it puts to sleep wakes even if its policy is deleted while we are down.
	rules, saveErr := k.rules.save(ctx, cfg.Limits.Rules, k.mayHaveRetiredRecords)
	previous, next, errs := k.all(), map[schema.GroupKind]*kindWatch{}, []error{saveErr}
	discover := sync.OnceValues(func() (*discovery.Kinds, error) { return discovery.Discover(k.caches.Config) })
	for _, rule := range sleeprule.WithCompanions(rules) {
		watch := &kindWatch{rule: rule}
		if saveErr != nil && !k.rules.has(rule) {
			watch.rule, watch.unsaved = &sleeprule.Rule{Kind: rule.Kind, Retired: rule.Paths()}, saveErr
		}
		watch, err := k.renew(ctx, previous[rule.Kind], watch, needed(cfg, rule), discover)
		if err != nil {
			return err // discovery is the first request, so no watch has been started
		}
		next[rule.Kind] = watch
		if watch.groupFailed() {
			errs = append(errs, fmt.Errorf("%s: %w", rule.Kind, watch.unwatched))
		}
	}
	for kind, watch := range previous {
		if next[kind] != watch {
			watch.stop()
		}
	}
	if !maps.Equal(previous, next) {
		k.watches.Store(&next)
		k.kindChanged.Raise()
		k.recheck.Raise()
	}
	return errors.Join(errs...)
}

type discoverFunc func() (*discovery.Kinds, error)

// renew returns the old watch if it still serves, or else starts the new one.
func (k *kinds) renew(ctx context.Context, old, watch *kindWatch, needed bool, discover discoverFunc) (*kindWatch, error) {
	sameRule := old != nil && (old.rule == watch.rule || reflect.DeepEqual(old.rule, watch.rule))
	if sameRule {
		switch listed, err := old.status(); {
		case old.objects != nil && !listed && apierrors.IsForbidden(err) && !needed:
			// The default install may not list every kind. Asking again and again would never be at rest.
			watch.unwatched = err
			return watch, nil
		case old.objects != nil && apierrors.IsNotFound(err):
			// Discovery may still name it, or name another version soon.
			k.crdChangedAt.Store(new(k.clock.Now()))
			watch.unwatched = discovery.ErrNoSuchKind
			return watch, nil
		case old.objects != nil, apierrors.IsForbidden(err) && !needed,
			errors.Is(err, discovery.ErrNoSuchKind) && !k.discoveryMayLag() && !k.defined(old.rule.Kind):
			return old, nil
		}
	}
	served, err := discover()
	if err != nil {
		return nil, err
	}
	watch.resource, watch.unwatched = served.Resource(watch.rule.Kind)
	if watch.unwatched != nil {
		// Its objects are still stored, and may be asleep. Unless the CRD is new, the kind is unknown and not absent.
		if errors.Is(watch.unwatched, discovery.ErrNoSuchKind) && !k.discoveryMayLag() && k.defined(watch.rule.Kind) {
			watch.unwatched = errors.New("its CRD exists, but the API server does not serve it")
		}
		if sameRule && old.unwatched.Error() == watch.unwatched.Error() {
			return old, nil
		}
		return watch, nil
	}
	if !needed {
		if watch.unwatched = discovery.Refusal(ctx, k.caches.Config, watch.resource); watch.unwatched != nil {
			return watch, nil
		}
	}
	// The new list must come after the last write under the old rule.
	old.stop()
	changed := func(name types.NamespacedName) { k.changed(watch.rule.Kind, name) }
	watch.objects = cache.New(k.caches, cache.Options[*sleeprule.Object]{
		Resource: watch.resource, Trim: discovery.Trim(watch.rule, false), OnChange: changed, Clock: k.clock,
	})
	ctx, watch.cancel = context.WithCancel(ctx)
	go watch.objects.Run(ctx)
	return watch, nil
}

func (k *kinds) changed(kind schema.GroupKind, name types.NamespacedName) {
	if name.Name != "" {
		k.Touch(target.Ref{Kind: kind, Namespace: name.Namespace, Name: name.Name})
		return
	}
	k.kindChanged.Raise()
	k.recheck.Raise()
}

// needed reports whether being refused a kind is a fault, and so worth retrying.
func needed(cfg *decide.Config, rule *sleeprule.Rule) bool {
	if rule.Companion != nil {
		rule = &sleeprule.Rule{Kind: rule.Companion.Of}
	}
	return rule.Follows || len(rule.Retired) > 0 || target.DefaultKinds.Match(rule.Kind) ||
		slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool { return s.Workloads != nil && s.Workloads.Kinds.Match(rule.Kind) })
}

// mayHaveRetiredRecords is false only once a watch that knows of the retired fields has found no record at all.
func (k *kinds) mayHaveRetiredRecords(kind schema.GroupKind) bool {
	watch := k.all()[kind]
	if watch == nil || len(watch.rule.Retired) == 0 || watch.objects == nil {
		return true
	}
	if listed, err := watch.status(); !listed || err != nil {
		return true
	}
	return slices.ContainsFunc(watch.objects.List(), func(o *sleeprule.Object) bool { return o.Record != nil || o.RecordErr != nil })
}
