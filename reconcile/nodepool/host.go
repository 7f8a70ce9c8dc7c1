package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/external"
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
	// It returns ErrUnfit if a copy of that pool would not work.
	CreateHost(ctx context.Context, like, machineType string) error
}

// ErrUnfit means that the host pool cannot be modelled on a pool. Another pool may do.
var ErrUnfit = errors.New("cannot be copied")

var hostTaint = corev1.Taint{Key: HostTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}

func isHost(name string) bool { return name == HostName || strings.HasPrefix(name, HostName+".") }

// plannedHost is the host pool's node before it exists, for a pool with such a node.
func plannedHost(like Node) Node {
	return Node{Name: HostName, Taints: []corev1.Taint{hostTaint}, Labels: map[string]string{
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: like.Labels[corev1.LabelArchStable],
	}}
}

// makePlace brings up the host pool, if that would let the nodes go. The drain
// then moves the controller there like any other essential.
func (m *machine) makePlace(ctx context.Context, r removal) error {
	hoster, can := m.provider.(Hoster)
	if !can || m.hostType == "" || len(r.drained()) == 0 {
		return nil
	}
	// A host that has joined and has no taint yet would pass for a place that anything can have.
	if _, _, err := m.prepareHost(ctx); err != nil {
		return err
	}
	without, err := m.choose(ctx, r)
	if err != nil || !without.StaysUp {
		return err
	}
	planned := plannedHost(r.Leaving[0])
	if with, err := m.choose(ctx, r, planned); err != nil {
		return err
	} else if with.StaysUp {
		return keptUp("stays up", with.Keeps)
	}
	m.Say("waiting for the host pool")
	if err := m.hostTurn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.hostTurn.Release(1)
	hostErr := m.awaitHost(ctx, hoster, planned)
	if errors.Is(hostErr, ErrUnfit) {
		return permanentError(reasonLastPlace, fmt.Sprintf("%v, and there is no host pool, as %v", keptUp("stays up", without.Keeps), hostErr))
	}
	return hostErr
}

func (m *machine) awaitHost(ctx context.Context, hoster Hoster, planned Node) error {
	asked := false
	return external.Poll(ctx, func(ctx context.Context) (bool, error) {
		exists, ready, err := m.prepareHost(ctx)
		if err != nil || ready {
			return ready, err
		}
		if exists || asked {
			m.Say("waiting for the host pool%s", m.hostTrouble(ctx))
			return false, nil
		}
		asked = true
		return false, m.createHost(ctx, hoster, planned)
	})
}

// hostTrouble is what the provider says of a host pool without a node, as the end of a message.
func (m *machine) hostTrouble(ctx context.Context) string {
	refs, _ := m.provider.List(ctx) // without an answer, the message is only shorter
	for _, ref := range filter(refs, func(r Ref) bool { return isHost(r.Name) }) {
		pool, err := m.provider.Get(ctx, ref.Name)
		if err != nil && ctx.Err() == nil {
			return ": " + err.Error()
		}
		if err == nil && cmp.Or(pool.Failure, pool.Progress) != "" {
			return ": " + cmp.Or(pool.Failure, pool.Progress)
		}
	}
	return ""
}

// createHost copies the first pool that the provider finds fit. If none is, it says what is wrong with our own.
func (m *machine) createHost(ctx context.Context, hoster Hoster, planned Node) error {
	models, err := m.hostModels(ctx, planned)
	if err != nil {
		return err
	}
	var unfit error
	for _, model := range models {
		if err = hoster.CreateHost(ctx, model, m.hostType); !errors.Is(err, ErrUnfit) {
			return err
		}
		if model == m.key.name {
			unfit = err
		}
	}
	return unfit
}

// hostModels names the pools to copy, best first. A launch template can taint
// its nodes, which would keep DNS or the controller off a copy. So a pool with
// taints serves only if it is our own, and comes last.
func (m *machine) hostModels(ctx context.Context, planned Node) (models []string, err error) {
	refs, err := m.provider.List(ctx)
	if err != nil {
		return nil, err
	}
	all, err := listNodes(ctx, m.client, nil)
	if err != nil {
		return nil, err
	}
	unlike := func(node Node) bool {
		return controlPlaneRole(node) != "" || slices.ContainsFunc(node.Taints, repelsForGood) ||
			node.Labels[corev1.LabelOSStable] != planned.Labels[corev1.LabelOSStable] ||
			node.Labels[corev1.LabelArchStable] != planned.Labels[corev1.LabelArchStable]
	}
	for _, ref := range refs {
		switch nodes := filter(all, ref.Owns); {
		case len(nodes) == 0 || slices.ContainsFunc(nodes, unlike):
		case ref.Name == m.key.name:
			models = slices.Insert(models, 0, ref.Name)
		default:
			models = append(models, ref.Name)
		}
	}
	if !slices.Contains(models, m.key.name) {
		models = append(models, m.key.name)
	}
	return models, nil
}

// repelsForGood leaves out the host's own taint, and those that Kubernetes sets for a node's passing state.
func repelsForGood(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != HostTaint && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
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
