package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

type residentKind string

const (
	pinnedPod   residentKind = "protected pod with no other place"
	movablePod  residentKind = "protected pod"
	runningJob  residentKind = "running Job"
	localVolume residentKind = "local volume"
)

var residentKinds = []residentKind{pinnedPod, movablePod, runningJob, localVolume}

// resident is something on a node of the sleeping pool that must never be lost.
type resident struct {
	kind residentKind
	node string
	// object is its Deployment, its Job or its claim, and pod the one that it began with.
	object client.Object
	pod    *corev1.Pod
}

func (r *resident) String() string {
	return fmt.Sprintf("the %s %s/%s on %s", r.kind, r.object.GetNamespace(), r.object.GetName(), r.node)
}

func (m *model) has(kinds ...residentKind) bool {
	return slices.ContainsFunc(m.residents, func(r *resident) bool { return slices.Contains(kinds, r.kind) })
}

// arrive puts a resident on the pool, and then brings on the night that would take its node.
func (s *story) arrive() string {
	r, settled := s.settle(pick(s.random, residentKinds...))
	if !settled {
		return "no node stayed open"
	}
	return fmt.Sprintf("%s, and %s", r, s.turnTo(true))
}

// settle counts a resident only if its node is still open once it is there. A drain may have been under way as it came.
func (s *story) settle(kind residentKind) (r *resident, settled bool) {
	open := slices.DeleteFunc(s.cloud.Nodes(sleepingPool), func(node string) bool { return !s.isOpen(node) })
	if len(open) == 0 {
		return nil, false
	}
	s.arrivals++
	r = &resident{kind: kind, node: pick(s.random, open...)}
	s.create(r, fmt.Sprintf("resident-%04d", s.arrivals))
	harness.Eventually(s.t, func() error {
		settled = s.isThere(r)
		if !settled && s.isOpen(r.node) {
			return fmt.Errorf("%s is not there", r)
		}
		return nil
	})
	if !settled || !s.isOpen(r.node) {
		s.remove(r)
		return nil, false
	}
	s.model.residents = append(s.model.residents, r)
	s.settled++
	return r, true
}

func (s *story) create(r *resident, name string) {
	here := map[string]string{corev1.LabelHostname: r.node}
	switch r.kind {
	case pinnedPod:
		deployment := harness.Deployment("prod", name, 1)
		deployment.Spec.Template.Spec.NodeSelector, r.object = here, deployment
	case movablePod:
		deployment := harness.Deployment("prod", name, 1)
		wish := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{r.node}}
		deployment.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{wish}}},
			},
		}}
		r.object = deployment
	case runningJob:
		job := harness.RunningJob(teams[0], name)
		job.Spec.Template.Spec.NodeSelector, r.object = here, job
	case localVolume:
		volume, claim := harness.LocalVolume(teams[0], name, r.node)
		s.env.Create(s.t, volume)
		r.object = claim
	}
	s.env.Create(s.t, r.object)
}

func (s *story) node(name string) (node corev1.Node, found bool) {
	err := s.env.Client.Get(s.t.Context(), client.ObjectKey{Name: name}, &node)
	harness.Check(s.t, client.IgnoreNotFound(err))
	return node, err == nil
}

func (s *story) isOpen(name string) bool {
	node, found := s.node(name)
	return found && !node.Spec.Unschedulable
}

// running lists a resident's pods that run and are not about to end.
func (s *story) running(r *resident) []corev1.Pod {
	var pods corev1.PodList
	app := client.MatchingLabels{"app": r.object.GetName()}
	harness.Check(s.t, s.env.Client.List(s.t.Context(), &pods, client.InNamespace(r.object.GetNamespace()), app))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	})
}

func (s *story) isThere(r *resident) bool {
	if claim, ok := r.object.(*corev1.PersistentVolumeClaim); ok {
		s.env.Get(s.t, claim)
		return claim.Status.Phase == corev1.ClaimBound
	}
	pods := s.running(r)
	if len(pods) == 1 {
		r.pod = &pods[0]
	}
	return r.pod != nil
}

// leave ends one resident as its owner would: a Job succeeds and stays, and a volume is released.
func (s *story) leave() string {
	if len(s.model.residents) == 0 {
		return "there is none"
	}
	harness.Check(s.t, s.losses()) // afterwards nothing would show one
	r := s.model.residents[0]
	s.model.residents = s.model.residents[1:]
	if r.kind == runningJob {
		s.env.Patch(s.t, r.pod, "metadata: {annotations: {"+cluster.KeepRunning+": null}}")
	} else {
		s.remove(r)
	}
	return r.String()
}

func (s *story) remove(r *resident) {
	harness.Check(s.t, s.env.Client.Delete(s.t.Context(), r.object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// losses names each resident that has come to harm.
func (s *story) losses() error {
	var errs []error
	for _, r := range s.model.residents {
		if why := s.loss(r); why != "" {
			errs = append(errs, fmt.Errorf("%s is lost: %s", r, why))
		}
	}
	return errors.Join(errs...)
}

func (s *story) loss(r *resident) string {
	if r.kind == movablePod { // it may be moved, but may not go down with a node
		for _, pod := range s.running(r) {
			_, found := s.node(pod.Spec.NodeName)
			if !found && slices.ContainsFunc(s.running(r), func(still corev1.Pod) bool { return still.UID == pod.UID }) {
				return "its node was removed under it"
			}
		}
		return ""
	}
	if _, found := s.node(r.node); !found {
		return "its node was removed"
	}
	if r.pod != nil && !slices.ContainsFunc(s.running(r), func(pod corev1.Pod) bool { return pod.UID == r.pod.UID }) {
		return "it was evicted"
	}
	return ""
}

// compareResidents wants a pod that was moved to run again. It also wants status to name what keeps
// the pool up, which shows that the controller has looked, and has not just yet to begin.
func (s *story) compareResidents() error {
	var schedules v1alpha1.TurndownScheduleList
	errs, status := []error{s.env.Client.List(s.t.Context(), &schedules)}, ""
	for _, schedule := range schedules.Items {
		status += fmt.Sprintf("%+v %+v\n", schedule.Status.NodePools, schedule.Status.Problems)
	}
	unwanted, sure := s.model.poolIsUnwanted(sleepingPool)
	for _, r := range s.model.residents {
		switch {
		case r.kind == movablePod && len(s.running(r)) == 0:
			errs = append(errs, fmt.Errorf("%s runs nowhere", r))
		case r.kind != movablePod && unwanted && sure && !strings.Contains(status, r.object.GetName()):
			errs = append(errs, fmt.Errorf("no status names %s:\n%s", r, status))
		}
	}
	return errors.Join(errs...)
}
