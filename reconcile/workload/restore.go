package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

// restoreRounds bounds the lists that Restore makes. Each round retries what was overtaken or failed in the last.
const restoreRounds = 12

var restoreRetry = backoff.Exponential{First: 100 * time.Millisecond, Max: 500 * time.Millisecond}

// Restorer wakes workloads from their records alone.
type Restorer struct {
	Config *rest.Config
	Rules  []*sleeprule.Rule
	// Namespace is empty for all.
	Namespace string
	DryRun    bool
	// Report is told of each object that was woken or could not be.
	Report func(object, result string, err error)
	// Awaited, if set, returns a channel for an object that must not wake until that is closed, and else nil.
	Awaited func(*sleeprule.Object) <-chan struct{}

	mu       sync.Mutex
	memories map[target.Ref]sleeprule.Memory
	failures map[target.Ref]error
	// waiting has what each object waited for in the last round.
	waiting map[target.Ref]string
	// awaited holds the channels that objects were held back for in the last round.
	awaited sets.Set[<-chan struct{}]
}

// Restore wakes every workload that has a record, and drops our claims. It returns the kinds that it may not list.
func (r *Restorer) Restore(ctx context.Context) (forbidden []*sleeprule.Rule, err error) {
	client, err := metadata.NewForConfig(r.Config)
	if err != nil {
		return nil, err
	}
	r.memories = map[target.Ref]sleeprule.Memory{}
	for {
		forbidden, err = r.rounds(ctx, client)
		if !awaitAny(ctx, r.awaited) {
			break
		}
	}
	for ref, failure := range r.failures {
		r.Report(ref.String(), "", failure)
	}
	for ref, waiting := range r.waiting {
		r.Report(ref.String(), "", errors.New("it still waits for "+waiting))
	}
	return forbidden, cmp.Or(err, ctx.Err())
}

// awaitAny returns true once one of the channels is closed, and false if there is none or ctx has ended.
func awaitAny(ctx context.Context, channels sets.Set[<-chan struct{}]) bool {
	if len(channels) == 0 {
		return false
	}
	first, end := context.WithCancel(ctx)
	defer end()
	for channel := range channels {
		go func() {
			select {
			case <-channel:
				end()
			case <-first.Done():
			}
		}()
	}
	<-first.Done()
	return ctx.Err() == nil
}

// rounds wakes all that is not held back.
func (r *Restorer) rounds(ctx context.Context, client metadata.Interface) (forbidden []*sleeprule.Rule, err error) {
	var last *evaluate.Evaluation
	for round := range restoreRounds {
		var listing *discovery.Listing
		// A kind that cannot be listed does not keep the others asleep.
		listing, err = discovery.List(ctx, r.Config, r.Rules, r.Namespace)
		if listing == nil {
			r.awaited = nil
			return nil, err
		}
		forbidden, last = listing.Forbidden, r.evaluation(listing, last)
		if due := r.wakeAll(ctx, client, listing, last); r.DryRun || due == 0 && err == nil {
			break
		}
		if len(r.failures) > 0 || err != nil {
			backoff.Sleep(ctx, clock.RealClock{}, restoreRetry.After(round))
		}
		backoff.Sleep(ctx, clock.RealClock{}, time.Until(last.Next)) // for an autoscaler to let go of its target
	}
	return forbidden, err
}

// evaluation looks at the workloads as a controller would that has no schedule, so that both wake alike.
func (r *Restorer) evaluation(listing *discovery.Listing, last *evaluate.Evaluation) *evaluate.Evaluation {
	in := evaluate.Inputs{Config: decide.NewConfig(decide.Inputs{}), Previous: last}
	for _, object := range listing.Objects {
		workload := evaluate.Workload{Object: object, Memory: r.memories[object.Ref]}
		if err := r.failures[object.Ref]; err != nil {
			workload.Failure = &v1alpha1.Problem{Message: err.Error()}
		}
		in.Workloads = append(in.Workloads, workload)
	}
	return evaluate.Evaluate(in, time.Now())
}

// wakeAll makes each object's next write, unless it must wait for another's. It returns how many are due.
func (r *Restorer) wakeAll(ctx context.Context, client metadata.Interface, listing *discovery.Listing, s *evaluate.Evaluation) (due int) {
	r.failures, r.waiting, r.awaited = map[target.Ref]error{}, map[target.Ref]string{}, sets.New[<-chan struct{}]()
	var writing errgroup.Group
	writing.SetLimit(workers)
	for _, workload := range s.Workloads {
		if workload.Owner != "" {
			continue
		}
		plan := s.Plan(workload, s.Time)
		if r.DryRun { // nothing that it waits for will happen
			plan = evaluate.Plan{Step: sleeprule.Next(workload.Object, sleeprule.Want{}, sleeprule.Memory{}, s.Time)}
		}
		var awaited <-chan struct{}
		if r.Awaited != nil && plan.Step.Action == sleeprule.Wake {
			awaited = r.Awaited(workload.Object)
		}
		switch {
		case workload.RecordErr != nil:
			r.fail(workload.Ref, fmt.Errorf("its saved record cannot be used: %w", workload.RecordErr))
		case plan.Step.Action == sleeprule.None:
		case awaited != nil:
			r.awaited.Insert(awaited)
		case plan.Waiting != "":
			due++
			r.waiting[workload.Ref] = plan.Waiting
		default:
			due++
			resource := listing.Resource(workload.Kind)
			writing.Go(func() error {
				r.wake(ctx, newWriter(client, resource, workload.Object), plan.Step)
				return nil
			})
		}
	}
	_ = writing.Wait() // each failure is in r.failures
	return due
}

func (r *Restorer) fail(ref target.Ref, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[ref] = err
}

func (r *Restorer) wake(ctx context.Context, w writer, step sleeprule.Step) {
	var err error
	if !r.DryRun {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err = w.do(ctx, step, time.Now())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memories[w.object.Ref] = step.Memory
	switch size, sized := w.object.AwakeSize(); {
	case err != nil:
		r.failures[w.object.Ref] = err
	case step.Action == sleeprule.Wake && sized:
		r.Report(w.object.String(), fmt.Sprintf("restored to %d", size), nil)
	case step.Action == sleeprule.Wake:
		r.Report(w.object.String(), "restored", nil)
	}
}
