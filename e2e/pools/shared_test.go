package pools_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// resource is a pool or a database. One mechanism drives both, so they share the cases in this file, and the kills.
type resource interface {
	traits() traits
	// object is its schedule, which night creates with an open window, and morning closes.
	object() *v1alpha1.TurndownSchedule
	night(*testing.T)
	morning(*testing.T)
	hasStatus(ctx context.Context, phase v1alpha1.Phase, message string) error

	// isUp and isDown ask the cloud, and restored also wants no record.
	isUp(*testing.T) error
	isDown(*testing.T) error
	restored(*testing.T) error
	recorded(*testing.T) bool

	occupy(on bool)
	stockOut(on bool)
	remove(*testing.T)
}

type traits struct {
	// kind is Pool or Database, as in the reasons of problems.
	kind string
	// shortage is what the provider says of a stock-out. If that is silent, it does not say that anything has failed.
	shortage         string
	shortageIsSilent bool
	// sleepWrites and wakeWrites are the fewest steps after which the controller can be killed.
	sleepWrites, wakeWrites int32
}

// maker creates the resource for a case.
type maker func(t *testing.T, name string) resource

// sharedCases can run at the same time.
func sharedCases(create maker) map[string]func(*testing.T, *world) {
	return map[string]func(*testing.T, *world){
		"a concurrent operation":    func(t *testing.T, w *world) { testConcurrentOperation(t, w, create(t, "occupied")) },
		"a stock-out at wake":       func(t *testing.T, w *world) { testStockOut(t, w, create(t, "stock-out")) },
		"deleted while asleep":      func(t *testing.T, w *world) { testDeleted(t, w, create(t, "deleted")) },
		"schedule deleted at night": func(t *testing.T, w *world) { testScheduleDeleted(t, w, create(t, "orphan")) },
	}
}

func awaitStatus(t *testing.T, r resource, phase v1alpha1.Phase, message string) {
	t.Helper()
	harness.Eventually(t, func() error { return r.hasStatus(t.Context(), phase, message) })
}

func awaitRestored(t *testing.T, r resource) {
	t.Helper()
	harness.Eventually(t, func() error { return r.restored(t) })
}

func sleep(t *testing.T, w *world, r resource) {
	t.Helper()
	r.night(t)
	awaitStatus(t, r, v1alpha1.PhaseAsleep, "")
	harness.Check(t, r.isDown(t))
	// It is newer than the controller's list, and the schedule must wait for it all the same.
	// On a slow machine, the first status may come when the sleep is over.
	first := w.AwaitPhase(t, r.object().Name, v1alpha1.PhaseAsleep).Status.Transitions[0]
	if first.Phase != v1alpha1.PhaseFallingAsleep && len(first.Asleep.Nodes)+len(first.Asleep.Databases) == 0 {
		t.Errorf("the schedule was %s before its target was found", first.Phase)
	}
}

// wake waits for the phase Awake, and then for all to be as before.
func wake(t *testing.T, r resource) {
	t.Helper()
	r.morning(t)
	awaitStatus(t, r, v1alpha1.PhaseAwake, "")
	awaitRestored(t, r)
}

func testConcurrentOperation(t *testing.T, w *world, r resource) {
	r.occupy(true)
	r.night(t)
	awaitStatus(t, r, v1alpha1.PhaseFallingAsleep, "waiting")
	w.Consistently(t, aMoment, func() error { return r.isUp(t) })
	if problems := w.AwaitPhase(t, r.object().Name, v1alpha1.PhaseFallingAsleep).Status.Problems; len(problems) > 0 {
		t.Errorf("waiting for one's turn is no problem, yet there is %+v", problems)
	}
	r.occupy(false)
	awaitStatus(t, r, v1alpha1.PhaseAsleep, "")
	wake(t, r)
}

func testStockOut(t *testing.T, w *world, r resource) {
	sleep(t, w, r)
	r.stockOut(true)
	r.morning(t)
	if own := r.traits(); own.shortageIsSilent {
		awaitStatus(t, r, v1alpha1.PhaseWaking, own.shortage)
	} else {
		w.awaitProblem(t, r.object().Name, own.kind+"WakeFailed", own.shortage)
	}
	awaitStatus(t, r, v1alpha1.PhaseWaking, "")
	r.stockOut(false)
	awaitStatus(t, r, v1alpha1.PhaseAwake, "")
	awaitRestored(t, r)
}

func testDeleted(t *testing.T, w *world, r resource) {
	sleep(t, w, r)
	r.remove(t)
	r.morning(t)
	w.awaitProblem(t, r.object().Name, "NoSuch"+r.traits().kind, strconv.Quote(r.object().Name))
	harness.Eventually(t, func() error {
		if r.recorded(t) {
			return errors.New("the record is still there")
		}
		return nil
	})
	w.Delete(t, r.object())
}

func testScheduleDeleted(t *testing.T, w *world, r resource) {
	sleep(t, w, r)
	w.Delete(t, r.object())
	awaitRestored(t, r)
}

func testThrottling(t *testing.T, w *world, create maker, proxy *harness.Proxy) {
	var throttled, requests atomic.Int64
	proxy.Inject(func(r cluster.Request) harness.Fault {
		requests.Add(1)
		if isProviderRequest(r) && r.IsWrite() && throttled.Add(1) == 1 {
			return harness.Throttle
		}
		return harness.Pass
	})
	r := create(t, "throttled")
	sleep(t, w, r)
	harness.Eventually(t, func() error {
		before := requests.Load() + int64(w.cloud.Requests())
		harness.Pause(t, aMoment)
		if more := requests.Load() + int64(w.cloud.Requests()) - before; more > 0 {
			return fmt.Errorf("%d requests at rest", more)
		}
		return nil
	})
	throttled.Store(0)
	w.cloud.Throttle(2)
	wake(t, r)
}
