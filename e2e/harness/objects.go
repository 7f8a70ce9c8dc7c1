package harness

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// Namespace builds a Namespace.
func Namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func appLabels(name string) map[string]string { return map[string]string{"app": name} }

func appMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: appLabels(name)}
}

// PodTemplate builds a pod, labelled app=name, that requests 100m of CPU and 128Mi of memory.
func PodTemplate(name string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: appLabels(name)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "app:1",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
			}},
		}}},
	}
}

// Deployment builds a Deployment labelled app=name.
func Deployment(namespace, name string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: appMeta(namespace, name), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: appLabels(name)}, Template: PodTemplate(name),
	}}
}

// StatefulSet builds a StatefulSet labelled app=name.
func StatefulSet(namespace, name string, replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: appMeta(namespace, name), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: appLabels(name)}, Template: PodTemplate(name),
		ServiceName: name,
	}}
}

// CronJob builds a CronJob that runs each leap day, so it starts no Job in a test.
func CronJob(namespace, name string) *batchv1.CronJob {
	job := &batchv1.CronJob{ObjectMeta: appMeta(namespace, name), Spec: batchv1.CronJobSpec{Schedule: "0 3 29 2 *"}}
	job.Spec.JobTemplate.Spec.Template = PodTemplate(name)
	job.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return job
}

// RunningJob builds a Job whose pod runs until it loses the annotation cluster.KeepRunning.
func RunningJob(namespace, name string) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: appMeta(namespace, name), Spec: CronJob(namespace, name).Spec.JobTemplate.Spec}
	job.Spec.Template.Annotations = map[string]string{cluster.KeepRunning: "true"}
	return job
}

// LocalVolume builds a volume on the disk of the node with this hostname label, and the claim that binds it.
func LocalVolume(namespace, name, hostname string) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	here := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{hostname}}
	volume := &corev1.PersistentVolume{ObjectMeta: appMeta("", namespace+"-"+name), Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/disks/" + name}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{here}}},
		}},
	}}
	return volume, &corev1.PersistentVolumeClaim{ObjectMeta: appMeta(namespace, name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: modes, VolumeName: volume.Name, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}
}

// In returns the first whole second that is at least d from now.
func In(d time.Duration) time.Time { return time.Now().Add(d + time.Second).Truncate(time.Second) }

// Moment writes a time as a schedule takes it.
func Moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Between builds a window that opens once: Between(In(2*time.Second), In(time.Hour)).
func Between(sleep, wake time.Time) v1alpha1.Window {
	return v1alpha1.Window{Sleep: Moment(sleep), Wake: Moment(wake)}
}

// Open builds a window that opened an hour ago and closes in an hour.
func Open() v1alpha1.Window { return Between(In(-time.Hour), In(time.Hour)) }

// Closed builds a window that opens tomorrow.
func Closed() v1alpha1.Window { return Between(In(24*time.Hour), In(25*time.Hour)) }

// Schedule builds a schedule for the namespaces' workloads. With none, it selects no workloads.
func Schedule(name string, window v1alpha1.Window, namespaces ...string) *v1alpha1.TurndownSchedule {
	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: name}}
	schedule.Spec.Windows = []v1alpha1.Window{window}
	if len(namespaces) > 0 {
		schedule.Spec.Workloads = &v1alpha1.Workloads{Namespaces: namespaces}
	}
	return schedule
}

// Override builds an override.
func Override(namespace, name string, state v1alpha1.OverrideState, until time.Time) *v1alpha1.TurndownOverride {
	return &v1alpha1.TurndownOverride{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1alpha1.OverrideSpec{State: state, Until: Moment(until)},
	}
}

// YAML writes built objects as the documents of one file.
func YAML(t T, objects ...client.Object) string {
	t.Helper()
	var documents []string
	for _, obj := range objects {
		kind, err := apiutil.GVKForObject(obj, kube.Scheme)
		Check(t, err)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
		Check(t, err)
		fields["apiVersion"], fields["kind"] = kind.ToAPIVersionAndKind()
		delete(fields, "status")
		text, err := yaml.Marshal(fields)
		Check(t, err)
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}
