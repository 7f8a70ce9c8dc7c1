package placement

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/policies/target"
)

// NewJob returns the next pod of a Job that has work left. A Job has no pod between two tries or two completions, and is no less running.
func NewJob(job *batchv1.Job) (*Pod, bool) {
	ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	})
	if ended || job.DeletionTimestamp != nil || ptr.Deref(job.Spec.Suspend, false) || ptr.Deref(job.Spec.Parallelism, 1) == 0 {
		return nil, false
	}
	return NewPod(&corev1.Pod{Spec: job.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: job.Namespace, Name: job.Name, CreationTimestamp: job.CreationTimestamp,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))},
	}})
}

// withNextPods adds the next pod of each Job that has none now.
func withNextPods(pods, jobs []*Pod) []*Pod {
	if len(jobs) == 0 {
		return pods
	}
	running := sets.New[target.Ref]()
	for _, pod := range pods {
		if pod.Batch && !pod.Terminating {
			running.Insert(pod.Workload())
		}
	}
	for _, next := range jobs {
		if !running.Has(next.Workload()) {
			pods = append(pods, next)
		}
	}
	return pods
}

// RunningJobs lists the batch work that has not finished, by its workload.
func (c *Cluster) RunningJobs(counts func(*Pod) bool) (jobs []Keep) {
	for _, pod := range c.Pods {
		if pod.Batch && !pod.Terminating && counts(pod) {
			object := pod.Workload().String()
			jobs = append(jobs, Keep{Object: object, Reason: ReasonRunningJob, Message: object + " has not finished", Cure: "wait for it to end"})
		}
	}
	return sorted(jobs)
}
