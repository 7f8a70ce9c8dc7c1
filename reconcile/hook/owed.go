package hook

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

// +kubebuilder:rbac:groups="",namespace=turndown,resources=configmaps,verbs=get;list;watch;create;update;delete

var owedKind = record.Kind{Label: "hooks", Version: 1, FieldManager: fieldManager}

// owedFile is the stored form of the Wake hooks that a schedule is owed. It lives in a ConfigMap while
// the schedule sleeps. A finalizer would do too, but would block a deletion while no controller runs.
type owedFile struct {
	Version     int                   `json:"version"`
	Schedule    string                `json:"schedule"`
	UID         types.UID             `json:"uid"`
	Hooks       []v1alpha1.Hook       `json:"hooks"`
	Records     []v1alpha1.HookStatus `json:"records,omitempty"`
	Transitions []v1alpha1.Transition `json:"transitions"`
	Workloads   int32                 `json:"workloads,omitempty"`
	// Cluster is the controller's --cluster-name, for a restore.
	Cluster string `json:"cluster,omitempty"`
}

// owedRecord has either a schedule, as hooks.Owed gives it, or the reason why it cannot be read.
type owedRecord struct {
	schedule *v1alpha1.TurndownSchedule
	cluster  string
	// object is nil if there is no record.
	object *corev1.ConfigMap
	err    error
}

func (c *Controller) owedName(id scheduleID) types.NamespacedName {
	return types.NamespacedName{Namespace: c.SystemNamespace, Name: "turndown-hooks-" + string(id.uid)}
}

func decodeOwed(stored *corev1.ConfigMap) owedRecord {
	var file owedFile
	err := owedKind.Decode(stored, &file)
	if err == nil && file.Schedule == "" {
		err = errors.New("it names no schedule")
	}
	if err != nil {
		return owedRecord{object: stored, err: fmt.Errorf("ConfigMap %s/%s: %w", stored.Namespace, stored.Name, err)}
	}
	return owedRecord{object: stored, cluster: file.Cluster, schedule: &v1alpha1.TurndownSchedule{
		ObjectMeta: metav1.ObjectMeta{Name: file.Schedule, UID: file.UID},
		Spec:       v1alpha1.ScheduleSpec{Hooks: file.Hooks},
		Status: v1alpha1.ScheduleStatus{
			Hooks: file.Records, Transitions: file.Transitions, Workloads: v1alpha1.WorkloadCounts{Selected: file.Workloads},
		},
	}}
}

// storeOwed writes a schedule's record, or deletes it if owed is nil, and returns it as it then is.
func (c *Controller) storeOwed(
	ctx context.Context, id scheduleID, seen *corev1.ConfigMap, owed *v1alpha1.TurndownSchedule,
) (*corev1.ConfigMap, error) {
	if owed == nil {
		return nil, owedKind.Delete(ctx, c.Client, seen)
	}
	file := owedFile{
		Version: owedKind.Version, Schedule: owed.Name, UID: owed.UID, Hooks: owed.Spec.Hooks, Cluster: c.ClusterName,
		Records: owed.Status.Hooks, Transitions: owed.Status.Transitions, Workloads: owed.Status.Workloads.Selected,
	}
	return owedKind.Write(ctx, c.Client, c.owedName(id), file, seen)
}
