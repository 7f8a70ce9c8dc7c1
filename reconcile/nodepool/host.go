package nodepool

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	// HostName is the name of the host pool, or the start of it.
	HostName = "turndown-host"
	// HostTaint keeps all but the essentials off the host pool. DNS tolerates it as shipped.
	HostTaint = "CriticalAddonsOnly"
)

// Hoster is a provider that can create the host pool: one small node that
// stays up for the controller and DNS, so that every other pool can sleep.
type Hoster interface {
	// CreateHost takes all but the machine type from the pool that is named.
	CreateHost(ctx context.Context, like, machineType string) error
}

var hostTaint = corev1.Taint{Key: HostTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}

func isHost(name string) bool { return name == HostName || strings.HasPrefix(name, HostName+".") }

// makePlace brings up the host pool, if that would let the nodes go. The drain
// then moves the controller there like any other essential.
func (m *machine) makePlace(ctx context.Context, leaving []Node) error {
	err := m.checkPlaces(ctx, leaving)
	hoster, can := m.provider.(Hoster)
	if !can || m.hostType == "" || len(leaving) == 0 {
		return err
	}
	if err == nil { // the place may be a host that has joined, but has no taint yet
		_, _, err = m.prepareHost(ctx)
	}
	if reasonOf(err) != reasonLastPlace {
		return err
	}
	planned := Node{Name: HostName, taints: []corev1.Taint{hostTaint}, Labels: map[string]string{
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: leaving[0].Labels[corev1.LabelArchStable],
	}}
	if err := m.checkPlaces(ctx, leaving, planned); err != nil {
		return err
	}
	if err := m.hostTurn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.hostTurn.Release(1)
	return m.awaitHost(ctx, hoster)
}

func (m *machine) awaitHost(ctx context.Context, hoster Hoster) error {
	asked := false
	return Poll(ctx, func(ctx context.Context) (bool, error) {
		exists, ready, err := m.prepareHost(ctx)
		if err != nil || exists || asked {
			return ready, err
		}
		asked = true
		m.say("waiting for the host pool")
		return false, hoster.CreateHost(ctx, m.key.name, m.hostType)
	})
}

// prepareHost looks for the host pool, and taints its nodes.
func (m *machine) prepareHost(ctx context.Context) (exists, ready bool, err error) {
	refs, err := m.provider.List(ctx)
	index := slices.IndexFunc(refs, func(r Ref) bool { return isHost(r.Name) })
	if err != nil || index < 0 {
		return false, false, err
	}
	nodes, err := refs[index].nodes(ctx, m.client)
	if err != nil {
		return true, false, err
	}
	return true, countReady(nodes) > 0, retry.RetryOnConflict(retry.DefaultBackoff, func() error { return m.taint(ctx, nodes) })
}

// taint is for Auto Scaling groups, whose API knows no taints.
func (m *machine) taint(ctx context.Context, nodes []Node) error {
	for _, host := range nodes {
		var node corev1.Node
		if err := m.client.Get(ctx, client.ObjectKey{Name: host.Name}, &node); err != nil {
			return err
		}
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&hostTaint) }) {
			continue
		}
		patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		node.Spec.Taints = append(node.Spec.Taints, hostTaint)
		if err := m.client.Patch(ctx, &node, patch, client.FieldOwner(v1alpha1.FieldManager)); err != nil {
			return err
		}
	}
	return nil
}
