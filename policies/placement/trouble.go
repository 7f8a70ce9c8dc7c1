package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxWords = 500
	// repeatsToFail is a probe's default failureThreshold. A healthy start may well fail a probe or a mount less often.
	repeatsToFail = 3
	// A container that has crashed twice is in a loop until it has run for twice as long as last time, within these bounds.
	minSteadyRun, maxSteadyRun = 30 * time.Second, 10 * time.Minute
)

// Trouble is why a pod does not serve, in the words of the scheduler, the kubelet or the API server. The zero Trouble is none.
type Trouble struct {
	// Reason is one of package cause.
	Reason, Words string
	// Pod is empty if none could be created.
	Pod string
	// Passing is true while a healthy start could look the same.
	Passing bool
	// Restarts is true for a loop of crashes. Until is set between two: if the pod still runs then, it has recovered.
	Restarts bool
	Until    time.Time
}

// Repeats reports whether a trouble is an earlier one in other words. The kubelet words each try, and each pause between two, anew.
func (t Trouble) Repeats(earlier Trouble) bool {
	if t.Reason != earlier.Reason {
		return false
	}
	retried := t.Reason == cause.CrashLoop || t.Reason == cause.ImageNotPulled || t.Reason == cause.ProbeFailing
	return retried && t.Pod == earlier.Pod || withoutDigits(t.Words) == withoutDigits(earlier.Words)
}

func withoutDigits(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

// Refusal tells a quota from the rest of admission, in an error of the API server. It returns false for any other text.
func Refusal(words string) (Trouble, bool) {
	t := Trouble{Words: text.Cut(words, maxWords)}
	switch {
	case containsAny(words, "exceeded quota", "failed quota"):
		t.Reason = cause.QuotaExceeded
	case containsAny(words, "is forbidden", "admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"):
		t.Reason = cause.AdmissionRefused
	}
	return t, t.Reason != ""
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// troubleOf reads a pod's status. It returns nil for nearly all, so that they cost no text.
func troubleOf(pod *corev1.Pod) *Trouble {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	var found Trouble
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" {
			found = Trouble{Reason: cause.NoNodeFits, Words: cmp.Or(condition.Message, condition.Reason)}
			if containsAny(strings.ToLower(condition.Message), "persistentvolume", "volume node affinity", "persistent volumes") {
				found.Reason = cause.VolumeNotReady
			}
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if own := containerTrouble(container); own.Reason != "" && (found.Reason == "" || !found.Until.IsZero()) {
			found = own
		}
	}
	if found.Reason == "" {
		return nil
	}
	kept := found
	kept.Pod, kept.Words = pod.Name, text.Cut(found.Words, maxWords)
	return &kept
}

func containerTrouble(c corev1.ContainerStatus) Trouble {
	if waiting := c.State.Waiting; waiting != nil {
		words := strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable":
			return Trouble{Reason: cause.ImageNotPulled, Words: words}
		case "CreateContainerConfigError":
			if containsAny(waiting.Message, "not found", "couldn't find key") {
				return Trouble{Reason: cause.ConfigMissing, Words: words}
			}
			return Trouble{Reason: cause.CannotStart, Words: words}
		case "CreateContainerError":
			return Trouble{Reason: cause.CannotStart, Words: words}
		case "CrashLoopBackOff", "RunContainerError":
			return crash(c.Name, c.LastTerminationState.Terminated)
		}
	}
	switch last := c.LastTerminationState.Terminated; {
	case c.State.Terminated != nil && c.RestartCount > 0 && !c.Ready: // an init container that has done its work is ready
		return crash(c.Name, c.State.Terminated)
	case c.State.Running != nil && c.RestartCount > 1 && last != nil && last.FinishedAt.Sub(last.StartedAt.Time) < maxSteadyRun:
		between := crash(c.Name, last)
		between.Until = c.State.Running.StartedAt.Add(min(minSteadyRun+2*last.FinishedAt.Sub(last.StartedAt.Time), maxSteadyRun))
		return between
	}
	return Trouble{}
}

// crash leaves out the kubelet's own message, which has only the length of the pause.
func crash(container string, last *corev1.ContainerStateTerminated) Trouble {
	words := "CrashLoopBackOff: container " + container + " keeps stopping"
	if last != nil {
		words += fmt.Sprintf(", last with exit code %d (%s)", last.ExitCode, cmp.Or(last.Reason, "Error"))
		if last.Reason == "StartError" || last.Reason == "ContainerCannotRun" { // any other message is the application's own output
			words += ": " + last.Message
		}
	}
	return Trouble{Reason: cause.CrashLoop, Words: words, Restarts: true}
}

// hasStarted is true once the kubelet has mounted a pod's volumes and made its sandbox.
func hasStarted(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	})
}

// InTrouble reports whether the pod's status names a cause.
func (p *Pod) InTrouble() bool { return p.trouble != nil }

// Warning is what is kept of an Event. Probes, mounts and a StatefulSet's refused pods show in no status.
type Warning struct {
	Object target.Ref

	reason, words string
	passing       bool
	// kills is true for a probe whose failure restarts the container.
	kills bool
	// first is when it was first seen. Neither the last time nor the count is kept, or each repeat would be a change.
	first int64
}

// NewWarning trims an Event, or leaves it out if it explains no missing pod.
func NewWarning(event *corev1.Event) (Warning, bool) {
	about, repeats := event.InvolvedObject, event.Count
	if event.Series != nil {
		repeats = event.Series.Count
	}
	w := Warning{
		Object: target.Ref{
			Kind: schema.FromAPIVersionAndKind(about.APIVersion, about.Kind).GroupKind(), Namespace: about.Namespace, Name: about.Name,
		},
		words: text.Cut(strings.TrimSpace(event.Message), maxWords), passing: repeats < repeatsToFail, first: event.CreationTimestamp.Unix(),
	}
	switch event.Reason {
	case "Unhealthy":
		w.reason, w.kills = cause.ProbeFailing, !strings.HasPrefix(w.words, "Readiness")
		w.passing = w.passing || strings.HasPrefix(w.words, "Startup") // it is there to fail until a slow start ends
	case "FailedMount", "FailedMapVolume":
		w.reason = cause.VolumeNotReady
		if containsAny(w.words, `configmap "`, `secret "`, "references non-existent") {
			w.reason, w.passing = cause.ConfigMissing, false
		}
	case "FailedAttachVolume":
		w.reason, w.passing = cause.VolumeNotReady, false
	case "FailedCreatePodSandBox":
		w.reason = cause.CannotStart
	case "FailedCreate":
		if refusal, refused := Refusal(event.Message); refused && about.Kind == "StatefulSet" {
			w.reason, w.passing = refusal.Reason, false
		}
	}
	// Whoever may write Events in one namespace must not speak for another.
	return w, w.reason != "" && about.Namespace == event.Namespace
}

// Troubles lists, by workload, those of its pods, and each refusal to create one. The caller must not change them.
func (c *Cluster) Troubles() map[target.Ref][]Trouble { return c.troubles() }

func (c *Cluster) findTroubles() map[target.Ref][]Trouble {
	found, warnings := map[target.Ref][]Trouble{}, map[target.Ref][]Warning{}
	for _, w := range c.Warnings {
		warnings[w.Object] = append(warnings[w.Object], w)
	}
	for ref, own := range warnings {
		slices.SortFunc(own, func(a, b Warning) int { return cmp.Or(cmp.Compare(b.first, a.first), cmp.Compare(a.words, b.words)) })
		if ref.Kind != PodKind {
			found[ref] = []Trouble{{Reason: own[0].reason, Words: own[0].words}}
		}
	}
	for _, pod := range c.Pods {
		if pod.Terminating || pod.Batch || pod.Ready && pod.trouble == nil {
			continue
		}
		for _, t := range pod.troubles(warnings[target.Ref{Kind: PodKind, Namespace: pod.Namespace, Name: pod.Name}]) {
			found[pod.Workload()] = append(found[pod.Workload()], t)
		}
	}
	return found
}

// troubles adds to a pod's status the warnings that still apply. An Event outlasts its cause, and even its pod, by an hour.
func (p *Pod) troubles(warnings []Warning) (found []Trouble) {
	if p.trouble != nil {
		found = append(found, *p.trouble)
	}
	for _, w := range warnings {
		switch {
		case w.first < p.created || p.started != (w.reason == cause.ProbeFailing):
		case p.trouble != nil && p.trouble.Restarts && w.kills:
			found[0].Reason, found[0].Words = w.reason, w.words+"; "+p.trouble.Words
			return found[:1]
		case !p.Ready && (p.trouble == nil || !p.trouble.Until.IsZero()):
			found = append(found, Trouble{Reason: w.reason, Words: w.words, Pod: p.Name, Passing: w.passing})
		}
	}
	return found
}
