package chaos

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const badFile = "bad.yaml"

func (s *story) push() { s.commit = s.repo.Push(s.t, s.model.config(s.t), badFile) }

// soon returns an edge that is a moment away, and makes the next check wait for it.
func (s *story) soon() time.Time {
	at := harness.In(time.Second + s.upTo(time.Second))
	if at.After(s.lastEdge) {
		s.lastEdge = at
	}
	return at
}

// flip turns a schedule's day into night or back, at once or by an edge that is about to come.
func (s *story) flip() string {
	schedule := pick(s.random, s.model.schedules...)
	schedule.open, schedule.disabled, schedule.removed = !schedule.open, false, false
	schedule.window = s.windowFor(schedule.open)
	s.push()
	return fmt.Sprintf("%s open=%t %v", schedule.name(), schedule.open, schedule.window)
}

// windowFor returns a window that is open or closed, or is about to be.
func (s *story) windowFor(open bool) v1alpha1.Window {
	switch timed := s.random.IntN(3) == 0; {
	case timed && open:
		return harness.Between(s.soon(), harness.In(24*time.Hour))
	case timed:
		return harness.Between(harness.In(-time.Hour), s.soon())
	case open:
		return harness.Between(harness.In(-time.Hour), harness.In(24*time.Hour))
	}
	return harness.Closed()
}

func (s *story) editSchedule() string {
	schedule := pick(s.random, s.model.schedules...)
	switch s.random.IntN(4) {
	case 0:
		schedule.disabled = !schedule.disabled
	case 1:
		schedule.removed = !schedule.removed
	default:
		schedule.renames++
	}
	s.push()
	return fmt.Sprintf("%s disabled=%t removed=%t", schedule.name(), schedule.disabled, schedule.removed)
}

func (s *story) forcePush() string {
	result := s.flip()
	s.repo.Git(s.t, "reset", "--soft", "HEAD~")
	s.commit = s.repo.ForcePush(s.t, nil)
	return result
}

// badPush hides a valid schedule behind a fault. It would put a namespace to sleep that nothing may touch.
func (s *story) badPush() string {
	invalid := harness.Schedule("invalid", v1alpha1.Window{Sleep: "Someday 25:00", Wake: "07:00"}, "team-a")
	faults := map[string]string{
		"syntax":  "kind: [unclosed\n",
		"invalid": harness.YAML(s.t, invalid),
		"refused": harness.YAML(s.t, harness.Deployment("team-a", "refused", -1)),
	}
	fault := pick(s.random, "syntax", "invalid", "refused")
	s.repo.Push(s.t, harness.Files{badFile: harness.YAML(s.t, harness.Schedule("bait", harness.Open(), "unscheduled")) + "---\n" + faults[fault]})
	harness.Pause(s.t, s.upTo(2*time.Second))
	return fault
}

func (s *story) cancelOverride(namespace string) {
	s.env.Delete(s.t, harness.Override(namespace, "hold", "", time.Time{}))
	delete(s.model.overrides, namespace)
}

func (s *story) override() string {
	namespace := pick(s.random, teams...)
	s.cancelOverride(namespace)
	state := pick(s.random, v1alpha1.OverrideAwake, v1alpha1.OverrideAsleep)
	switch s.random.IntN(3) {
	case 0:
		return namespace + " cancelled"
	case 1:
		s.env.Create(s.t, harness.Override(namespace, "hold", state, s.soon()))
		return fmt.Sprintf("%s %s for a moment", namespace, state)
	}
	s.env.Create(s.t, harness.Override(namespace, "hold", state, harness.In(8*time.Hour)))
	s.model.overrides[namespace] = state
	return fmt.Sprintf("%s %s", namespace, state)
}

func (s *story) pickWorkload(wanted func(*workload) bool) *workload {
	return pick(s.random, slices.DeleteFunc(slices.Clone(s.model.workloads), func(w *workload) bool { return w.protected || !wanted(w) })...)
}

// newSize picks a size that its owner could expect to be noticed. Setting a sleeping
// workload to the size that it has, or to one that it sleeps at, leaves no trace of the intent.
func (s *story) newSize(live *unstructured.Unstructured) int32 {
	sizes := []int32{0, 1, 2, 3, 4}
	switch {
	case live.GetKind() == "CronJob" && recorded(live):
		sizes = []int32{1}
	case live.GetKind() == "CronJob":
		sizes = []int32{0, 1}
	case recorded(live):
		sizes = slices.DeleteFunc(sizes, func(size int32) bool { return size <= 1 || size == sizeOf(live) })
	}
	return pick(s.random, sizes...)
}

// change runs a write that is conditional on what it has read, so that the model knows whether the workload slept.
func (s *story) change(w *workload, write func(live *unstructured.Unstructured) error) {
	harness.Check(s.t, retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond}, func() error {
		live, err := s.read(w)
		if err != nil {
			return err
		}
		return write(live)
	}))
	w.raises++
}

func (s *story) deploy() string {
	w := s.pickWorkload(func(w *workload) bool { return !w.inGit })
	style := pick(s.random, "apply", "apply", "edit", "replace", "recreate")
	ctx, cluster, owner := s.t.Context(), s.env.Client, client.FieldOwner(harness.FieldManager)
	w.release++
	s.change(w, func(live *unstructured.Unstructured) error {
		w.size = s.newSize(live)
		obj := w.manifest(s.t)
		if style == "recreate" {
			s.env.Delete(s.t, live)
			return cluster.Create(ctx, obj, owner)
		}
		obj.SetResourceVersion(live.GetResourceVersion())
		switch style {
		case "apply":
			return cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), owner, client.ForceOwnership)
		case "edit":
			obj = live
			setSize(s.t, obj, w.size)
			setImage(s.t, obj, w.image())
		}
		return cluster.Update(ctx, obj, owner)
	})
	return fmt.Sprintf("%s %s with size %d", style, w, w.size)
}

// release changes only the image, as kubectl set image does.
func (s *story) release() string {
	w := s.pickWorkload(func(w *workload) bool { return !w.inGit })
	w.release++
	s.change(w, func(live *unstructured.Unstructured) error {
		setImage(s.t, live, w.image())
		return s.env.Client.Update(s.t.Context(), live, client.FieldOwner("kubectl-set"))
	})
	w.raises--
	return w.String()
}

func (s *story) deployFromGit() string {
	w := s.pickWorkload(func(w *workload) bool { return w.inGit })
	w.release++
	w.raises++
	w.size = pick[int32](s.random, 2, 3, 4)
	s.push()
	return fmt.Sprintf("%s with size %d", w, w.size)
}

// scale is kubectl scale. By day it sets the size that is wanted; by night it is only for a while.
func (s *story) scale() (result string) {
	w := s.pickWorkload(func(w *workload) bool { return !w.inGit && w.kind != "CronJob" })
	s.change(w, func(live *unstructured.Unstructured) error {
		if recorded(live) && sizeOf(live) > 1 {
			result = "is raised already" // perhaps by a deploy that no controller has seen yet
			return nil
		}
		size, atNight := s.newSize(live), recorded(live)
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, live.GetResourceVersion(), size)
		err := s.env.Client.SubResource("scale").Patch(s.t.Context(), live, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("kubectl"))
		if err == nil && !atNight {
			w.size = size
		}
		result = fmt.Sprintf("to %d (asleep: %t)", size, atNight)
		return err
	})
	return w.String() + " " + result
}

// resizePool gives a pool that is known to be awake another size, behind the controller's back. Its owner spares residents too.
func (s *story) resizePool() {
	if asleep, _ := s.model.poolSleeps(sleepingPool); asleep || len(s.model.residents) > 0 {
		return
	}
	pool := s.model.pools[sleepingPool]
	pool.Size = pick[int32](s.random, 1, 2, 3)
	s.model.pools[sleepingPool] = pool
	harness.Check(s.t, s.cloud.Resize(s.t.Context(), sleepingPool, pool.Size))
	harness.Eventually(s.t, s.comparePools)
	s.say("the owner sets pool %s to %d nodes", sleepingPool, pool.Size)
}
