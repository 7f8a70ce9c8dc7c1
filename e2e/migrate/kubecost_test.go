package migrate

import (
	"fmt"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	replicasMark = "kubecost.kubernetes.io/turn-down-replicas"
	suspendMark  = "kubecost.kubernetes.io/job-suspend"
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// leftAsleep is a namespace as Kubecost's controller leaves it at night.
type leftAsleep struct {
	web, raised, off, owned *appsv1.Deployment
	job, paused             *batchv1.CronJob
	agent                   *appsv1.DaemonSet
}

func leaveAsleep(t *testing.T, env *harness.Env, namespace string) leftAsleep {
	l := leftAsleep{
		web:    annotate(harness.Deployment(namespace, "web", 0), replicasMark, "3"),
		raised: annotate(harness.Deployment(namespace, "raised", 1), replicasMark, "3"),
		off:    annotate(harness.Deployment(namespace, "off", 0), replicasMark, "0"),
		owned:  annotate(harness.Deployment(namespace, "owned", 0), replicasMark, "2"),
		job:    annotate(harness.CronJob(namespace, "job"), suspendMark, "false"),
		paused: annotate(harness.CronJob(namespace, "paused"), suspendMark, "true"),
		agent:  annotate(daemonSet(namespace, "agent"), "kubecost.kubernetes.io/safe-evict", "false"),
	}
	l.owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "App", Name: "app", UID: "1", Controller: new(true)}}
	l.job.Spec.Suspend, l.paused.Spec.Suspend = new(true), new(true)
	l.agent.Spec.Template.Annotations = map[string]string{safeToEvict: "true"}
	env.Create(t, harness.Namespace(namespace), l.web, l.raised, l.off, l.owned, l.job, l.paused, l.agent)
	return l
}

func (l leftAsleep) awaitAwake(t *testing.T, env *harness.Env) {
	for deployment, replicas := range map[*appsv1.Deployment]int32{l.web: 3, l.raised: 1, l.off: 0, l.owned: 2} {
		env.Await(t, deployment, func() error {
			return unless(*deployment.Spec.Replicas == replicas && len(deployment.Annotations) == 0, deployment)
		})
	}
	for job, suspend := range map[*batchv1.CronJob]bool{l.job: false, l.paused: true} {
		env.Await(t, job, func() error { return unless(*job.Spec.Suspend == suspend && len(job.Annotations) == 0, job) })
	}
	env.Await(t, l.agent, func() error { return unless(l.agent.Spec.Template.Annotations[safeToEvict] == "false", l.agent) })
}

func TestTakingOverFromKubecost(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	start := time.Now().UTC().Truncate(time.Minute).Add(-73 * time.Hour)
	env.Apply(t, file(t, "e2e/migrate/testdata/kubecost-crd.yaml"))
	env.Apply(t, fmt.Sprintf(`{apiVersion: kubecost.com/v1alpha1, kind: TurndownSchedule, metadata: {name: nightly, finalizers: [finalizer.kubecost.com]},
  spec: {start: %q, end: %q, repeat: daily}}`, harness.Moment(start), harness.Moment(start.Add(2*time.Hour))))
	env.Create(t, harness.Namespace("kubecost"), running("kubecost", "kubecost-cluster-controller", "registry.example/kubecost1/cluster-controller:v0"))

	t.Run("doctor lists what is lost and left over, and restore wakes the rest", func(t *testing.T) {
		left, neighbour := leaveAsleep(t, env, "early"), annotate(harness.Deployment("kubecost", "neighbour", 0), replicasMark, "2")
		garbled := annotate(harness.Deployment("default", "garbled", 0), replicasMark, "many")
		dns := annotate(harness.Deployment("kube-system", "dns", 1), "kubecost.kubernetes.io/turn-down-rollout", "1")
		unmarked := harness.CronJob("default", "unmarked")
		unmarked.Spec.Suspend = new(true)
		own, cordoned := cluster.NewNode("own", map[string]string{"cluster-turndown-node": "true"}), cluster.NewNode("cordoned", nil)
		own.Spec.Taints, cordoned.Spec.Unschedulable = []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}}, true
		env.Create(t, neighbour, garbled, dns, unmarked, own, cordoned)

		env.Turndown(t, "doctor").Want(t, 1, "turndown manifests --crds", "kubecost-cluster-controller --replicas=0", "Deployment/early/web", `"many"`,
			"maxUnavailable", "CronJob/default/unmarked", "cluster-turndown-node", "CriticalAddonsOnly", "uncordon cordoned")

		env.Turndown(t, "restore", "-n", "early", "--dry-run").Want(t, 0, "Deployment/early/web")
		env.Get(t, left.web)
		gomega.NewWithT(t).Expect(left.web.Annotations).To(gomega.Equal(map[string]string{replicasMark: "3"}))
		env.Turndown(t, "restore", "-n", "early").Want(t, 0)
		left.awaitAwake(t, env)
		harness.Check(t, env.HasReplicas(t, neighbour, 0))

		env.Turndown(t, "restore").Want(t, 1, "Deployment/default/garbled")
		harness.Check(t, env.HasReplicas(t, neighbour, 2))
		env.Delete(t, garbled, dns, own, cordoned)
	})

	t.Run("the page, followed at night", func(t *testing.T) {
		g := gomega.NewWithT(t)
		left, stored := leaveAsleep(t, env, "dev"), named("nightly")
		env.Get(t, stored)
		page := openPage(t, env, "kubecost")
		page.step(t, 1).Want(t, 0)
		page.step(t, 2).Want(t, 0)
		controller := harness.Command{Kubeconfig: env.KubeconfigFor(t, env.ControllerConfig(t)), Env: []string{
			"TURNDOWN_HTTP_ADDR=" + harness.FreeAddress(t), "GOOGLE_APPLICATION_CREDENTIALS=" + t.TempDir() + "/service-key.json",
			"TURNDOWN_NAMESPACE=turndown", "TURNDOWN_DEPLOYMENT=turndown", "CLUSTER_ID=cluster-one", "CC_LOG_LEVEL=debug",
		}}.StartController(t)

		env.Await(t, left.web, func() error {
			return unless(left.web.Annotations[v1alpha1.SavedAnnotation] != "", left.web.Annotations)
		})
		schedule := env.AwaitPhase(t, "nightly", v1alpha1.PhaseAsleep)
		g.Expect(schedule.UID).To(gomega.Equal(stored.UID))
		g.Expect(schedule.Status.NextScaleUpTime.Time).To(gomega.BeTemporally("==", start.Add(74*time.Hour)))
		env.Get(t, left.web)
		g.Expect(left.web.Spec.Replicas).To(gomega.HaveValue(gomega.BeZero()))
		g.Expect(left.web.Generation).To(gomega.BeEquivalentTo(2), "adopted in one write, and never woken")
		checked := page.step(t, 3)
		g.Expect(checked.Stdout).To(gomega.ContainSubstring("nightly"))
		g.Expect(checked.Stdout).To(gomega.MatchRegexp(`(?m)^ok +crds .*\n(.*\n)*ok +rivals `))

		env.Delete(t, schedule)
		env.AwaitGone(t, schedule)
		left.awaitAwake(t, env)
		g.Expect(controller.Log(t)).NotTo(gomega.ContainSubstring(`"level":"error"`))
	})

	t.Run("adoption needs no Kubecost setting", func(t *testing.T) {
		left := leaveAsleep(t, env, "plain")
		env.StartController(t)
		left.awaitAwake(t, env)
	})
}
