package schedule

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// announce logs and records as Events what a status write has changed.
func (c *Controller) announce(ctx context.Context, schedule client.Object, before, after v1alpha1.ScheduleStatus) {
	if after.Phase != before.Phase && (before.Phase != "" || after.Phase != v1alpha1.PhaseAwake) {
		reason := string(after.Phase)
		message := fmt.Sprintf("%s: %d of %d workloads asleep", after.Phase, after.Workloads.Asleep, after.Workloads.Selected)
		if after.DryRun {
			reason, message = "DryRun", "dry run: it would be "+message
		}
		c.event(ctx, schedule, corev1.EventTypeNormal, reason, message)
	}
	for _, pool := range after.NodePools {
		same := func(old v1alpha1.NodePoolStatus) bool { return old.Name == pool.Name && old.Provider == pool.Provider }
		was := v1alpha1.PhaseAwake
		if index := slices.IndexFunc(before.NodePools, same); index >= 0 {
			was = before.NodePools[index].Phase
		}
		if pool.Phase != was && !after.DryRun {
			c.event(ctx, schedule, corev1.EventTypeNormal, "NodePool"+string(pool.Phase),
				fmt.Sprintf("node pool %s (%s) is %s", pool.Name, pool.Provider, pool.Phase))
		}
	}
	phases := map[v1alpha1.DatabaseRef]v1alpha1.Phase{}
	for _, database := range before.Databases {
		phases[database.DatabaseRef] = database.Phase
	}
	for _, database := range after.Databases {
		if database.Phase != cmp.Or(phases[database.DatabaseRef], v1alpha1.PhaseAwake) && !after.DryRun {
			c.event(ctx, schedule, corev1.EventTypeNormal, "Database"+string(database.Phase),
				fmt.Sprintf("database %s (%s) is %s", database.Name, database.Provider, database.Phase))
		}
	}
	for _, problem := range after.Problems {
		if !slices.ContainsFunc(before.Problems, func(old v1alpha1.Problem) bool { return keyOf(old) == keyOf(problem) }) {
			c.event(ctx, schedule, corev1.EventTypeWarning, problem.Reason, problem.Object+": "+problem.Message)
		}
	}
}

func (c *Controller) event(ctx context.Context, schedule client.Object, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	if c.eventBudget.AllowN(c.store.Clock().Now(), 1) {
		// An Event's note holds 1,024 bytes.
		c.recorder.Eventf(schedule, nil, eventType, reason, "Reconcile", "%s", strings.ToValidUTF8(message[:min(len(message), 1024)], ""))
	}
}
