package workload

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

func refs(namespace string, count int) (all []target.Ref) {
	for i := range count {
		all = append(all, target.Ref{Namespace: namespace, Name: strconv.Itoa(i)})
	}
	return all
}

// work empties a queue as controller-runtime's workers do.
func work(t *testing.T, q *queue, write func(ref target.Ref, priority int)) {
	t.Cleanup(q.ShutDown)
	go func() {
		for {
			ref, priority, shutdown := q.GetWithPriority()
			if shutdown {
				return
			}
			go func() {
				defer q.Done(ref)
				write(ref, priority)
			}()
		}
	}()
}

func TestSlowNamespacesHoldUpNoOther(t *testing.T) {
	for _, slowNamespaces := range []int{1, 3, 40} {
		synctest.Test(t, func(t *testing.T) {
			var fastDone, allDone, underWay, most atomic.Int32
			q := newQueue()
			work(t, q, func(ref target.Ref, _ int) {
				most.Store(max(most.Load(), underWay.Add(1)))
				if ref.Namespace == "fast" {
					time.Sleep(10 * time.Millisecond)
					fastDone.Add(1)
				} else {
					time.Sleep(10 * time.Second)
				}
				underWay.Add(-1)
				allDone.Add(1)
			})
			// The worst order: all that is slow comes first.
			var slow [][]target.Ref
			for i := range slowNamespaces {
				slow = append(slow, refs("slow-"+strconv.Itoa(i), 100))
			}
			q.addInOrder(append(roundRobin(slow), refs("fast", 100)...))

			time.Sleep(time.Duration(4+slowNamespaces/workers) * slowAfter)
			if fastDone.Load() != 100 {
				t.Errorf("behind %d slow namespaces, only %d of 100 writes are done", slowNamespaces, fastDone.Load())
			}
			time.Sleep(20 * time.Minute)
			if int(allDone.Load()) != 100*(slowNamespaces+1) || most.Load() > maxWorkers {
				t.Errorf("%d writes are done, and at most %d were under way", allDone.Load(), most.Load())
			}
		})
	}
}

func TestALaterListGoesAheadOfAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, large, small := newQueue(), refs("large", 20_000), refs("small", 20)
		var largeDone, smallDone atomic.Int32
		work(t, q, func(ref target.Ref, _ int) {
			time.Sleep(10 * time.Millisecond)
			map[string]*atomic.Int32{"large": &largeDone, "small": &smallDone}[ref.Namespace].Add(1)
		})
		q.addInOrder(large)
		time.Sleep(time.Second + time.Millisecond)
		q.addInOrder(roundRobin([][]target.Ref{large[largeDone.Load():], small}))
		time.Sleep(100 * time.Millisecond)
		gomega.NewWithT(t).Expect(smallDone.Load()).To(gomega.BeEquivalentTo(len(small)))
		time.Sleep(time.Minute)
	})
}

func TestSchedulesAndNamespacesTakeTurns(t *testing.T) {
	cfg := decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{
		harness.Schedule("large", harness.Open(), "a", "b"), harness.Schedule("small", harness.Open(), "c"),
	}})
	s := &evaluate.Evaluation{Config: cfg}
	add := func(action sleeprule.Action, due []target.Ref) {
		for _, ref := range due {
			object := &sleeprule.Object{Object: target.Object{Ref: ref}, Rule: &sleeprule.Rule{}}
			s.Due = append(s.Due, evaluate.Due{Workload: &evaluate.Workload{Object: object}, Action: action})
		}
	}
	add(sleeprule.Sleep, refs("d", 1))
	add(sleeprule.Wake, slices.Concat(refs("a", 3), refs("b", 2), refs("c", 2)))
	dawn := time.Date(2026, time.March, 2, 7, 0, 0, 0, time.UTC)
	for want, awaited := range map[string]map[string]time.Time{
		"acbcabad": nil, "bbacacad": {"b": dawn, "d": dawn}, "bcbcaaad": {"b": dawn, "c": dawn}, "ccaaabbd": {"a": dawn.Add(-time.Hour), "c": dawn},
	} {
		var got strings.Builder
		for _, ref := range inOrder(s.Config, s.Due, awaited) {
			got.WriteString(ref.Namespace)
		}
		gomega.NewWithT(t).Expect(got.String()).To(gomega.Equal(want))
	}
}
