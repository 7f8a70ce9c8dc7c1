package install

import (
	"testing"

	"github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/manifests"
)

func TestTwoReplicasFailOver(t *testing.T) {
	t.Parallel()
	g := gomega.NewWithT(t)
	env := harness.Start(t, cluster.Options{})
	env.Apply(t, harness.Turndown(t, "manifests", "--replicas=2").Want(t, 0).Stdout)
	web, nights := harness.Deployment("dev", "web", 3), harness.Schedule("nights", harness.Open(), "dev")
	env.Create(t, harness.Namespace("dev"), web, nights)

	first := startReplica(t, env, harness.SystemNamespace, "first")
	env.AwaitReplicas(t, web, 0)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown"}}
	env.Get(t, lease)
	leader := *lease.Spec.HolderIdentity
	second := startReplica(t, env, harness.SystemNamespace, "second")
	g.Expect(second.Metrics(t)).NotTo(gomega.ContainSubstring("turndown_last_survey_timestamp_seconds"), "a standby reports no state")

	// The leader dies at night, and the morning comes before its lease has run out.
	first.Kill()
	env.Patch(t, nights, "spec: {disabled: true}")
	env.AwaitReplicas(t, web, 3)
	env.Get(t, lease)
	g.Expect(*lease.Spec.HolderIdentity).NotTo(gomega.BeElementOf(leader, ""))

	// In a rolling update, the leader hands over.
	first.Start(t)
	first.AwaitURL(t, first.HealthURL+"/readyz")
	g.Expect(second.Stop().ExitCode()).To(gomega.BeZero())
	env.Patch(t, nights, "spec: {disabled: false}")
	env.AwaitReplicas(t, web, 0)
}

func TestHelmRelease(t *testing.T) {
	t.Parallel()
	const namespace = "platform"
	g := gomega.NewWithT(t)
	env := harness.Start(t, cluster.Options{})
	restricted := harness.Namespace(namespace)
	restricted.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	env.Create(t, restricted)
	env.Tool(t, tools.Helm, "install", "turndown", chartDir(t), "-n", namespace).Want(t, 0, "turndown doctor --system-namespace platform")

	t.Run("the pods are restricted, with every component", func(t *testing.T) {
		everything := helmTemplate(t, append(enabling(manifests.Components()...), "-n", namespace)...).Want(t, 0).Stdout
		for _, pod := range podsOf(t, namespace, everything) {
			harness.Check(t, env.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
			pod.Spec.SecurityContext = nil
			gomega.NewWithT(t).Expect(env.Client.Create(t.Context(), pod, client.DryRunAll)).To(gomega.MatchError(gomega.ContainSubstring("violates PodSecurity")))
		}
	})

	t.Run("an upgrade brings the CRDs up to date", func(t *testing.T) {
		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "turndownpolicies.kubecost.com"}}
		env.Get(t, crd)
		delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, "prices")
		harness.Check(t, env.Client.Update(t.Context(), crd))
		env.Tool(t, tools.Helm, "upgrade", "turndown", chartDir(t), "-n", namespace, "--force-conflicts").Want(t, 0)
		env.Get(t, crd)
		gomega.NewWithT(t).Expect(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties).To(gomega.HaveKey("prices"))
	})

	t.Run("the waker stays while a slice leads to it", func(t *testing.T) {
		upgrade := func(flags ...string) harness.Result {
			return env.Tool(t, tools.Helm, append([]string{"upgrade", "turndown", chartDir(t), "-n", namespace}, flags...)...)
		}
		upgrade("--set=onDemand.enabled=true").Want(t, 0)
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, Name: "web-turndown", Labels: sites.Ours},
			AddressType: discoveryv1.AddressTypeIPv4,
		}
		env.Create(t, slice)
		upgrade("--set=onDemand.enabled=false").Want(t, 1, "platform/web-turndown still leads to the waker")
		env.Delete(t, slice)
		upgrade("--set=onDemand.enabled=false").Want(t, 0)
	})

	web, nights := harness.Deployment("dev", "web", 3), harness.Schedule("nights", harness.Open(), "dev")
	env.Create(t, harness.Namespace("dev"), web, nights)
	controller := startReplica(t, env, namespace, "controller")
	env.AwaitReplicas(t, web, 0)

	helm := harness.Command{Path: harness.Tool(t, tools.Helm), Kubeconfig: env.Kubeconfig}.Start(t, "uninstall", "turndown", "-n", namespace)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "turndown-restore"}}
	env.Await(t, job, func() error { return nil })
	pod := job.Spec.Template.Spec
	hook := asProcess(t, env, namespace, job.Name, pod).Start(t, pod.Containers[0].Args...)
	deployment := installedDeployment(t, env, namespace)
	env.AwaitReplicas(t, deployment, 0)
	controller.Stop()
	g.Expect(hook.Wait().ExitCode()).To(gomega.BeZero())
	complete(t, env, job)
	g.Expect(helm.Wait().ExitCode()).To(gomega.BeZero())

	env.AwaitGone(t, deployment)
	env.Get(t, web)
	g.Expect(*web.Spec.Replicas).To(gomega.BeEquivalentTo(3))
	g.Expect(web.Annotations).NotTo(gomega.HaveKey(v1alpha1.SavedAnnotation))
	env.Get(t, nights) // the CRDs and the schedules outlive the release
}

// complete does the Job controller's part.
func complete(t *testing.T, env *harness.Env, job *batchv1.Job) {
	t.Helper()
	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	harness.Check(t, env.Client.Status().Update(t.Context(), job))
}

// podsOf returns a pod for each Deployment and one for the Job.
func podsOf(t *testing.T, namespace, yaml string) []*corev1.Pod {
	t.Helper()
	var pods []*corev1.Pod
	for _, object := range harness.Objects(t, yaml) {
		if kind := object.GetKind(); kind == "Deployment" || kind == "Job" {
			pod := &corev1.Pod{}
			field(t, object, pod, "spec", "template")
			pod.Namespace, pod.Name = namespace, object.GetName()
			pods = append(pods, pod)
		}
	}
	gomega.NewWithT(t).Expect(len(pods)).To(gomega.BeNumerically(">=", 3))
	return pods
}
