// Package summary tells each team about its own namespace: in a TurndownSummary, and in Events.
package summary

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
)

// onceTimeout is how long a single run goes on writing summaries. The next run writes the rest.
const onceTimeout = 10 * time.Second

// Controller is the only writer of summaries. No sleep or wake depends on it.
type Controller struct {
	client  client.Client
	store   *state.Store
	stored  *cache.Cache[stored]
	nights  *cache.Cache[evaluate.OwnNights]
	changed kube.Signal
	events  *announcer
	// unseen has the namespaces whose last write the cache has yet to show.
	unseen sync.Map
	// written is the number of the last snapshot that left nothing to write.
	written atomic.Uint64
	// made has what was last made for each namespace.
	made map[string]made
	// waitingSince has when each namespace's unwritten wait was first seen.
	waitingSince map[string]time.Time
	// urgentBudget is apart from the loop's, which a change of one schedule can use up for minutes.
	urgentBudget *rate.Limiter
}

// made is enough of a summary to tell whether the stored one is current.
type made struct {
	basis  evaluate.SummaryBasis
	digest [sha256.Size]byte
	wanted bool
}

// stored is what is kept of a summary in the cluster.
type stored struct {
	resourceVersion string
	version         int32
	digest          [sha256.Size]byte
	problems        []v1alpha1.Problem
	causes          []v1alpha1.Cause
}

func keep(summary *v1alpha1.TurndownSummary) stored {
	content := *summary
	content.TypeMeta, content.ObjectMeta = metav1.TypeMeta{}, metav1.ObjectMeta{}
	encoded, _ := json.Marshal(content) // it has only plain data
	return stored{summary.ResourceVersion, summary.Version, sha256.Sum256(encoded), summary.Problems, summary.Causes}
}

func nameIn(namespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: v1alpha1.SummaryName}
}

// NewController returns a controller that makes no request until the cluster has the CRD of summaries.
func NewController(caches *cache.Factory, c client.Client, recorder events.EventRecorder, store *state.Store) *Controller {
	controller := &Controller{client: c, store: store, changed: kube.NewSignal(), events: newAnnouncer(recorder, c.RESTMapper())}
	controller.urgentBudget = rate.NewLimiter(100, 200)
	controller.stored = cache.New(caches, cache.Options[stored]{
		Resource: kube.Summaries, Clock: store.Clock(),
		Trim: func(obj runtime.Object) (stored, bool) {
			summary := obj.(*v1alpha1.TurndownSummary)
			return keep(summary), summary.Name == v1alpha1.SummaryName
		},
		OnChange: func(name types.NamespacedName) {
			controller.unseen.Delete(name.Namespace)
			controller.changed.Raise()
		},
	})
	controller.nights = cache.New(caches, cache.Options[evaluate.OwnNights]{
		Resource: kube.Schedules, Clock: store.Clock(),
		Trim: func(obj runtime.Object) (evaluate.OwnNights, bool) {
			own := evaluate.SplitNights(obj.(*v1alpha1.TurndownSchedule))
			return own, len(own.ByNamespace) > 0
		},
		Equal:    func(a, b evaluate.OwnNights) bool { return reflect.DeepEqual(a, b) },
		OnChange: func(types.NamespacedName) { controller.changed.Raise() },
	})
	return controller
}

// Start follows the evaluations until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { c.stored.Run(ctx) })
	watching.Go(func() { c.nights.Run(ctx) })
	// A change of one cluster schedule may change every summary.
	loop := pace.Loop{Name: "summaries", Store: c.store, Also: c.changed, Budget: rate.NewLimiter(20, 100)}
	loop.Run(ctx, func(ctx context.Context, latest *state.Snapshot) error {
		// What is unknown for a moment, as after a start, is not worth a write to every namespace.
		_, known := c.store.Inputs().Listed()
		hasNights, _ := c.nights.Status()
		if listed, err := c.stored.Status(); err != nil {
			c.written.Store(latest.Number)
			return nil // the cache reports it, and tries again
		} else if !listed || !known || !hasNights || !latest.Complete() ||
			c.store.Pools() == nil && slices.ContainsFunc(latest.Config.Schedules, evaluate.WantsPools) {
			return nil
		}
		return c.writeAll(ctx, &loop, latest)
	})
	return nil
}

func (c *Controller) writeAll(ctx context.Context, loop *pace.Loop, latest *state.Snapshot) error {
	summarizer, now := latest.Summarizer(), c.store.Clock().Now()
	summarizer.Refusal, summarizer.Nights = c.refusal(latest.Config.Inputs.SystemNamespace), c.nights.List()
	earlier, waitingSince, rationed, done := c.made, c.waitingSince, false, true
	c.made, c.waitingSince = make(map[string]made, len(earlier)), map[string]time.Time{}
	var errs []error
	for _, namespace := range latest.Config.Inputs.Namespaces {
		name := namespace.Name
		if _, unseen := c.unseen.Load(name); unseen || namespace.Terminating {
			continue
		}
		before, exists := c.stored.Get(nameIn(name))
		current, basis := earlier[name], summarizer.Basis(name)
		need := urgencyOf(before, basis.Causes, basis.Problems)
		if need == afterDelay {
			if c.waitingSince[name] = cmp.Or(waitingSince[name], now); now.Sub(c.waitingSince[name]) >= waitDelay {
				need = urgent
			}
		}
		putOff := need == afterDelay && exists || need != urgent && rationed
		if !basis.Equal(current.basis) && !putOff {
			summary, wanted := summarizer.Of(name)
			current = made{basis, keep(summary).digest, wanted}
		}
		switch c.made[name] = current; {
		case before.version > v1alpha1.SummaryVersion:
		case putOff:
			done = false
		case !current.wanted && (!exists || latest.Config.Inputs.Unknown != ""):
		case current.wanted && exists && before.digest == current.digest:
		case need == urgent && !c.urgentBudget.AllowN(c.store.Clock().Now(), 1):
			done = false
		case need != urgent && !loop.MayWrite():
			rationed, done = true, false
		default:
			summary, wanted := summarizer.Of(name)
			if err := c.write(ctx, summary, before, wanted); err != nil {
				errs = append(errs, err)
			} else if wanted {
				c.events.announce(latest.Evaluation, summary, before.problems)
			}
		}
	}
	if done {
		c.written.Store(latest.Number)
	} else {
		loop.PutOff()
	}
	return errors.Join(errs...)
}

func (c *Controller) write(ctx context.Context, summary *v1alpha1.TurndownSummary, before stored, wanted bool) (err error) {
	c.unseen.Store(summary.Namespace, true)
	summary.ResourceVersion = before.resourceVersion
	switch {
	case !wanted:
		err = c.client.Delete(ctx, summary, client.Preconditions{ResourceVersion: &before.resourceVersion})
	case before.resourceVersion == "":
		err = c.client.Create(ctx, summary, client.FieldOwner(v1alpha1.FieldManager))
	default:
		err = c.client.Update(ctx, summary, client.FieldOwner(v1alpha1.FieldManager))
	}
	// No event follows an update that changed nothing, as when an older CRD drops what is new.
	if err != nil || wanted && summary.ResourceVersion == before.resourceVersion {
		c.unseen.Delete(summary.Namespace)
	}
	if err != nil && (wanted || !apierrors.IsNotFound(err)) {
		return fmt.Errorf("namespace %s: %w", summary.Namespace, err)
	}
	return nil
}

// AwaitWritten lets a single run leave current summaries behind. Failing to is no failure of the run.
func (c *Controller) AwaitWritten(ctx context.Context) error {
	if latest := c.store.Snapshot(); latest != nil {
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, onceTimeout, true, func(context.Context) (bool, error) {
			return c.written.Load() >= latest.Number, nil
		})
	}
	return nil
}
