package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

// Restore ends the sleep of each schedule that is owed Wake hooks, and calls them. It needs no controller, only an evaluation
// on the store for the allowed hosts. It reports each hook, possibly several at a time.
func (c *Controller) Restore(ctx context.Context, dryRun bool, report func(object, result string, err error)) error {
	r := c.newRun(func() {})
	if err := r.owed.Load(ctx); err != nil {
		return fmt.Errorf("listing the owed hooks: %w", err)
	}
	var calling sync.WaitGroup
	defer calling.Wait()
	for _, record := range r.owed.List() {
		if record.err != nil {
			report("ConfigMap/"+record.object.Namespace+"/"+record.object.Name, "", record.err)
			continue
		}
		own := *c
		own.ClusterName = cmp.Or(record.cluster, c.ClusterName)
		calling.Go(func() { own.newRun(func() {}).restore(ctx, record.schedule, dryRun, report) })
	}
	return nil
}

func (r *run) restore(ctx context.Context, owed *v1alpha1.TurndownSchedule, dryRun bool, report func(object, result string, err error)) {
	var latest []v1alpha1.HookStatus
	r.recorded = func(records []v1alpha1.HookStatus) { latest = slices.Clone(records) }
	var err error
	if !dryRun {
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return r.endSleep(ctx, idOf(owed)) })
	}
	if !dryRun && err == nil {
		err = r.settle(ctx, task{schedule: idOf(owed)})
	}
	for _, hook := range hooks.OwedHooks(owed, owed.Status.Hooks) {
		object := "Hook/" + owed.Name + "/" + hook.Name
		switch i := slices.IndexFunc(latest, func(record v1alpha1.HookStatus) bool { return record.Name == hook.Name }); {
		case dryRun:
			report(object, "would be called", nil)
		case i >= 0 && latest[i].Error != "":
			report(object, "", errors.New(latest[i].Error))
		case err != nil:
			report(object, "", err)
		case i >= 0 && latest[i].Done:
			report(object, "called", nil)
		case i >= 0:
			report(object, "", errors.New("it has not been called yet"))
		}
	}
}

// endSleep puts the wake into status, from which the hooks follow. A controller that
// comes back so repeats no Wake hook, and calls the Sleep hooks for its new sleep.
func (r *run) endSleep(ctx context.Context, id scheduleID) error {
	subject, err := r.read(ctx, id)
	if err != nil || subject == nil || subject.deleted {
		return err
	}
	before, woken := subject.schedule, subject.schedule.DeepCopy()
	hooks.EndSleepFor(woken, hooks.ReasonRestored, time.Now())
	if len(woken.Status.Transitions) == len(before.Status.Transitions) {
		return nil
	}
	woken.Status.Phase = v1alpha1.PhaseAwake
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return r.Client.Status().Patch(ctx, woken, patch, client.FieldOwner(fieldManager))
}
