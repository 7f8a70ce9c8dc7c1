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
	"k8s.io/utils/clock"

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

func TestSlowNamespacesHoldUpNoOther(t *testing.T) {
	for _, slowNamespaces := range []int{1, 3, 40} {
		synctest.Test(t, func(t *testing.T) {
			var d *dispatcher
			var fastDone, underWay, most atomic.Int32
			d = newDispatcher(clock.RealClock{}, func(ref target.Ref) {
				most.Store(max(most.Load(), underWay.Add(1)))
				go func() {
					if ref.Namespace == "fast" {
						time.Sleep(10 * time.Millisecond)
						fastDone.Add(1)
					} else {
						time.Sleep(10 * time.Second)
					}
					underWay.Add(-1)
					d.done(ref, 0)
				}()
			})
			// The worst order: all that is slow comes first.
			var slow [][]target.Ref
			for i := range slowNamespaces {
				slow = append(slow, refs("slow-"+strconv.Itoa(i), 100))
			}
			d.replace(append(roundRobin(slow), refs("fast", 100)...))

			time.Sleep(time.Duration(4+slowNamespaces/workers) * slowAfter)
			if fastDone.Load() != 100 {
				t.Errorf("behind %d slow namespaces, only %d of 100 writes are done", slowNamespaces, fastDone.Load())
			}
			time.Sleep(time.Hour)
			d.mu.Lock()
			defer d.mu.Unlock()
			if underWay.Load() != 0 || most.Load() > maxWorkers || len(d.running)+len(d.waiting)+d.slowTurns != 0 {
				t.Errorf("%d writes are under way, and at most %d were", underWay.Load(), most.Load())
			}
		})
	}
}

func TestAWorkloadGetsAnotherTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, web := gomega.NewWithT(t), refs("dev", 1)
		var turns atomic.Int32
		d := newDispatcher(clock.RealClock{}, func(target.Ref) { turns.Add(1) })
		d.replace(web)
		d.replace(web)
		g.Expect(turns.Load()).To(gomega.BeEquivalentTo(1), "turns do not overlap")
		d.done(web[0], 0)
		g.Expect(turns.Load()).To(gomega.BeEquivalentTo(2), "it fell due during its turn")
		d.done(web[0], time.Minute)
		time.Sleep(time.Minute - time.Second)
		g.Expect(turns.Load()).To(gomega.BeEquivalentTo(2))
		time.Sleep(time.Second)
		synctest.Wait()
		g.Expect(turns.Load()).To(gomega.BeEquivalentTo(3), "its retry has come")
		d.done(web[0], 0)
	})
}

func TestSchedulesAndNamespacesTakeTurns(t *testing.T) {
	cfg := decide.NewConfig(decide.Inputs{Schedules: []*v1alpha1.TurndownSchedule{
		harness.Schedule("large", harness.Open(), "a", "b"), harness.Schedule("small", harness.Open(), "c"),
	}})
	s := &evaluate.Evaluation{Config: cfg}
	add := func(action sleeprule.Action, due []target.Ref) {
		for _, ref := range due {
			s.Due = append(s.Due, evaluate.Due{Workload: &evaluate.Workload{Object: &sleeprule.Object{Object: target.Object{Ref: ref}, Rule: &sleeprule.Rule{}}}, Action: action})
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
