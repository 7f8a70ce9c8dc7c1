package nodepool

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

const (
	// evictionRound is how long evictions run before it is asked what holds them up.
	evictionRound = 15 * time.Second
	// evictionRetry is short, as kubectl's drain cannot be cancelled while it waits.
	evictionRetry = 500 * time.Millisecond
	// abandonedAfter is how long past its grace period a pod on a dead node is waited for.
	abandonedAfter = 60
)

func (m *machine) drainer(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: m.clientset, Out: io.Discard, ErrOut: io.Discard, ChunkSize: pageSize,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, GracePeriodSeconds: -1,
		Timeout: evictionRound, EvictErrorRetryDelay: evictionRetry, SkipWaitForDeleteTimeoutSeconds: abandonedAfter,
	}
}

// withinDrainTime runs a drain, and turns the end of its time into a reason to stay up.
func (m *machine) withinDrainTime(ctx context.Context, run func(context.Context) error) error {
	timedOut, err := external.Within(ctx, m.drainTimeout, run)
	if timedOut {
		return staysUp(reasonDrainBlocked, "it was not drained within %s: %s", m.drainTimeout, m.Message)
	}
	return err
}

// drain empties cordoned nodes. What must go on running moves first, so that no other pod takes its room.
// Where the provider picks the nodes, it drains them too, but might outwait a budget.
func (m *machine) drain(ctx context.Context, r removal) error {
	if len(r.Leaving) == 0 {
		return nil
	}
	if err := m.awaitBudgets(ctx, r.Leaving); err != nil {
		return err
	}
	if r.ProviderPicks {
		return m.recheck(ctx, r)
	}
	var moves placement.Moves
	hasTurn := false
	endTurn := func() {
		if hasTurn {
			m.moveTurn.Release(1)
		}
		hasTurn = false
	}
	defer endTurn()
	return external.Poll(ctx, func(ctx context.Context) (bool, error) {
		// The pods are listed before the look, so that the guards have seen each one that is evicted.
		pods, err := m.podsToEvict(ctx, r.Leaving)
		if err != nil {
			return false, err
		}
		d, err := m.look(ctx, r)
		if err != nil {
			return false, err
		}
		if err := stopFor(d.Pins(d.Leaving, d.Guards), r.pool.NodeByNode); err != nil {
			return false, err
		}
		first, awaited := moves.Next(d)
		switch {
		case awaited == "":
			endTurn()
			return len(pods) == 0, m.evict(ctx, pods)
		case len(first) == 0:
			m.Say("waiting for %s to be ready on another node", awaited)
			return false, nil
		case !hasTurn && moves.Protected():
			err := m.moveTurn.Acquire(ctx, 1)
			hasTurn = err == nil
			return false, err // the room may have gone meanwhile
		}
		if err := stopFor(d.Keeps(), r.pool.NodeByNode); err != nil {
			return false, err
		}
		return false, m.evict(ctx, filter(pods, func(pod corev1.Pod) bool {
			return slices.ContainsFunc(first, func(p *placement.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name })
		}))
	})
}

func (m *machine) podsToEvict(ctx context.Context, nodes []Node) (pods []corev1.Pod, err error) {
	for _, node := range nodes {
		list, errs := m.drainer(ctx).GetPodsForDeletion(node.Name)
		if len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
		pods = append(pods, list.Pods()...)
	}
	return pods, nil
}

// evict runs one round of evictions. What is left over shows in the status.
func (m *machine) evict(ctx context.Context, pods []corev1.Pod) error {
	if len(pods) == 0 || m.blocked(ctx, pods) {
		return nil
	}
	m.Say("waiting for %d pods to end, such as %s/%s", len(pods), pods[0].Namespace, pods[0].Name)
	started := time.Now() // kubectl times its round by the real clock, and does not say so in its error
	if err := m.drainer(ctx).DeleteOrEvictPods(pods); err != nil && time.Since(started) < evictionRound {
		return err
	}
	return nil
}

// awaitBudgets waits until every pod could be evicted, so that a pool which
// will stay up loses none.
func (m *machine) awaitBudgets(ctx context.Context, nodes []Node) error {
	return external.Poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := m.podsToEvict(ctx, nodes)
		if err != nil {
			return false, err
		}
		return !m.blocked(ctx, pods), nil
	})
}

// blocked tries the evictions as a dry run, and names what forbids one.
func (m *machine) blocked(ctx context.Context, pods []corev1.Pod) bool {
	helper := m.drainer(ctx)
	helper.DryRunStrategy = cmdutil.DryRunServer
	for _, pod := range pods {
		err := helper.EvictPod(pod, policyv1.SchemeGroupVersion)
		if err == nil || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			continue
		}
		why := err.Error()
		if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
			why = cause.Message
		}
		if ctx.Err() == nil { // the end of the drain's time must not hide the budget's name
			m.Say("pod %s/%s cannot be evicted: %s", pod.Namespace, pod.Name, why)
		}
		return true
	}
	return false
}
