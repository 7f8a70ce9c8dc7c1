package karpenter

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/reconcile/nodepool/custom"
)

const (
	doNotDisrupt   = "karpenter.sh/do-not-disrupt"
	disruptedTaint = "karpenter.sh/disrupted"
	// stockOutAge is how long an Event speaks for the present. Karpenter pauses for minutes between its tries.
	stockOutAge = 5 * time.Minute
)

type nodeClaim struct {
	custom.Object `json:",inline"`
	Spec          struct {
		TerminationGracePeriod string `json:"terminationGracePeriod"`
	} `json:"spec"`
	Status struct {
		NodeName   string              `json:"nodeName"`
		Capacity   corev1.ResourceList `json:"capacity"`
		Conditions []metav1.Condition  `json:"conditions"`
	} `json:"status"`
}

func (p *Provider) claims(ctx context.Context, name string) ([]nodeClaim, error) {
	return custom.List[nodeClaim](ctx, p.client, claimKind, client.MatchingLabels{poolLabel: name})
}

// launched reports whether a machine stands behind the claim.
func (c *nodeClaim) launched() bool {
	return c.Status.NodeName != "" || meta.IsStatusConditionTrue(c.Status.Conditions, "Launched")
}

// launchFailure is any error but a stock-out, which leaves no claim to read.
func (c *nodeClaim) launchFailure() string {
	launched := meta.FindStatusCondition(c.Status.Conditions, "Launched")
	if launched == nil || launched.Status == metav1.ConditionTrue || launched.Reason == "AwaitingReconciliation" {
		return ""
	}
	return launched.Message
}

// stockOut finds the Event that Karpenter writes as it deletes a claim for
// which the cloud has no machine. A wake does not depend on the answer, so a
// role that may not list Events gives none.
func (p *Provider) stockOut(ctx context.Context, pool string, now time.Time) (message string) {
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.kind": claimKind.Kind, "reason": "InsufficientCapacityError"}
	if p.client.List(ctx, &events, client.InNamespace(metav1.NamespaceDefault), about) != nil {
		return ""
	}
	newest := now.Add(-stockOutAge)
	for _, event := range events.Items {
		claim := event.InvolvedObject.Name
		if at := event.CreationTimestamp.Time; at.After(newest) && isClaimOf(pool, claim) {
			// Each try has a claim of its own, whose name would make it a change of status.
			newest, message = at, strings.TrimPrefix(event.Message, "NodeClaim "+claim+" event: ")
		}
	}
	return message
}

// isClaimOf goes by the name, which the API server generates from the pool's.
func isClaimOf(pool, claim string) bool {
	prefix := pool + "-"
	const maxPrefix, randomLetters = 58, 5
	prefix = prefix[:min(len(prefix), maxPrefix)]
	return strings.HasPrefix(claim, prefix) && len(claim) == len(prefix)+randomLetters
}

// departure describes a claim that is being deleted.
func (p *Provider) departure(ctx context.Context, claim nodeClaim) nodepool.Departure {
	departure := nodepool.Departure{Machine: claim.Name, Node: claim.Status.NodeName, Since: claim.DeletionTimestamp.Time}
	for _, step := range []string{"VolumesDetached", "Drained"} {
		if c := meta.FindStatusCondition(claim.Status.Conditions, step); c != nil && c.Status != metav1.ConditionTrue {
			departure.Why = c.Message
		}
	}
	var pods corev1.PodList
	if departure.Node == "" || p.client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": departure.Node}) != nil {
		return departure
	}
	if i := slices.IndexFunc(pods.Items, blocksDrain); i >= 0 {
		departure.Why = "pod " + pods.Items[i].Namespace + "/" + pods.Items[i].Name + " has " + doNotDisrupt
		departure.Stuck = claim.Spec.TerminationGracePeriod == ""
	}
	return departure
}

// blocksDrain reports whether Karpenter waits for a pod that it will not evict.
func blocksDrain(pod corev1.Pod) bool {
	// It leaves alone a pod that would come straight back.
	tolerates := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == disruptedTaint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
	ending := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return pod.Annotations[doNotDisrupt] == "true" && !ending && !tolerates
}
