package ondemand

import (
	"net/http"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// A chart's Service often selects its workers too. Kubernetes lists those in a slice with only the named ports that they have.
func aWorkerIsReadyFirst(workersPorts int) func(*testing.T, *stage) {
	return func(t *testing.T, s *stage) {
		web := s.sleeper(t, corev1.ServicePort{Name: "metrics", TargetPort: intstr.FromInt(9090)})
		send(once, web.request(t, http.MethodGet, "/", "", browser...))
		web.awaitState(t, wakerapi.Starting)
		workers := sites.OwnSlice(web.service, s.host)
		workers.Name, workers.Ports = "web-workers", workers.Ports[1:1+workersPorts]
		s.env.Create(t, workers)
		s.env.Consistently(t, 2*time.Second, func() error {
			_, err := sites.WakerAddress(t.Context(), s.env, web.service, "http")
			return err
		})
		s.start(t, web)
		web.awaitNoSlice(t)
	}
}

// The kubelet reports a pod's address only once its containers run, and a short Job has ended by then.
func aJobCallsBeforeItsAddressIsKnown(t *testing.T, s *stage) {
	g, web := gomega.NewWithT(t), s.running(t)
	s.env.Create(t, harness.CronJob(web.name(), "cron"))
	s.night(t, web.name(), "{idleAfter: 45s}")
	s.awaitWaker(t, web)
	g.Expect(send(once, web.request(t, http.MethodGet, "/cron", ""))).To(beAnswered(http.StatusOK, "web: GET /cron"))

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: web.name(), Name: "cron"}, Spec: harness.PodTemplate("cron").Spec}
	s.env.Create(t, pod)
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodSucceeded, PodIP: s.host, PodIPs: []corev1.PodIP{{IP: s.host}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}},
	}
	harness.Check(t, s.env.Client.Status().Update(t.Context(), pod))
	harness.Eventually(t, func() error {
		g.Expect(web.leaseWrites(t)).To(gomega.BeEmpty())
		return s.env.HasReplicas(t, web.deployment, 0)
	})

	// Another pod may get that address, and must be able to wake it.
	send(once, web.request(t, http.MethodGet, "/", "", browser...))
	s.env.AwaitReplicas(t, web.deployment, 2)
}
