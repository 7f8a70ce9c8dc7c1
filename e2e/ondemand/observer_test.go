package ondemand

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/ondemand/observer"
)

func TestTheObserverKeepsAwakeWhatHasCallers(t *testing.T) {
	const idleAfter, cartAddress, workerAddress = 4 * time.Second, "10.1.1.1", "10.1.1.2"
	g, env := gomega.NewWithT(t), harness.Start(t, cluster.Options{Audit: true})
	harness.RequireOwnNetwork(t)
	env.InstallAll(t, "on-demand")
	s, node := &stage{env: env, host: harness.HostAddress(t)}, sites.NewNode(t, env)
	sites.StartWaker(t, env, s.host, sites.Ports(t, s.host, 10)).Publish(t)

	// The waker never rejoins a Service with session affinity, so the observer is the only witness.
	sandboxed := func(address string) (*site, *harness.Sandbox) {
		namespace, sandbox := s.namespace(t), harness.StartSandbox(t, address)
		one := &site{stage: s, deployment: harness.Deployment(namespace, "web", 2)}
		one.service = sites.Service(namespace, "web", corev1.ServicePort{Name: "http", TargetPort: intstr.FromInt(harness.SandboxPort)})
		one.service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
		env.Create(t, one.deployment, one.service)
		node.AddPod(t, one.deployment, address)
		sites.Publish(t, env, one.service, address)
		s.night(t, namespace, fmt.Sprintf("{idleAfter: %s}", idleAfter))
		return one, sandbox
	}
	kept, keptPod := sandboxed("10.1.0.1")
	knocked, knockedPod := sandboxed("10.1.0.2")
	chatty, chattyPod := sandboxed("10.1.0.3")
	hidden, _ := sandboxed("10.1.0.4")
	for _, sandbox := range []*harness.Sandbox{keptPod, knockedPod, chattyPod} {
		node.Show(t, sandbox.PID)
	}
	cart, worker := harness.Deployment("shop", "cart", 1), harness.Deployment(chatty.name(), "worker", 1)
	env.Create(t, harness.Namespace("shop"), cart, worker)
	node.AddPod(t, cart, cartAddress)
	node.AddPod(t, worker, workerAddress)
	// The Service selects this pod too, but it has none of the named ports, so the observer need not find it.
	bystander := harness.Deployment(chatty.name(), "bystander", 1)
	bystander.Spec.Template.Labels, bystander.Spec.Selector = chatty.deployment.Spec.Template.Labels, chatty.deployment.Spec.Selector
	portless := sites.OwnSlice(chatty.service, "10.1.1.3")
	portless.Ports = nil
	env.Create(t, bystander, portless)
	node.AddPod(t, bystander, "10.1.1.3")
	keptPod.Connect(t, cartAddress)
	chattyPod.Connect(t, workerAddress)

	env.StartController(t)
	chatty.awaitProblem(t, "no observer runs on the node of Pod web-")
	env.Turndown(t, "doctor").Want(t, 1, "the observer has no pod")
	server := node.StartObserver(t, s.host)
	harness.Eventually(t, func() error {
		knockedPod.Knock(t, "10.1.2.1")
		return env.HasReplicas(t, chatty.deployment, 0)
	})
	hidden.awaitProblem(t, "the observer cannot find Pod web-")

	steady := time.Now()
	harness.Consistently(t, 2*idleAfter, func() error {
		knockedPod.Knock(t, "10.1.2.1")
		return errors.Join(
			env.HasReplicas(t, kept.deployment, 2), env.HasReplicas(t, knocked.deployment, 2), env.HasReplicas(t, hidden.deployment, 2))
	})
	for one, by := range map[*site]string{kept: "a connection to Service web", knocked: "more short connections than its probes explain"} {
		lease := one.lease()
		env.Get(t, lease)
		g.Expect(ptr.Deref(lease.Spec.HolderIdentity, "")).To(gomega.Equal(by))
	}
	quiet, err := env.Requests(steady)
	harness.Check(t, err)
	g.Expect(quiet).NotTo(gomega.ContainElement(gomega.HaveField("Namespace", v1alpha1.ObserverNamespace)))
	env.Turndown(t, "explain", "deploy/web", "-n", kept.name()).Want(t, 0, "by a connection to Service web from Deployment/shop/cart")
	undeclared := " calls Service/" + kept.name() + "/web, and no schedule declares that need"
	env.Turndown(t, "explain", "-n", kept.name()).Want(t, 0, "from Deployment/shop/cart", "Deployment/shop/cart"+undeclared)
	summary := &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: kept.name(), Name: v1alpha1.SummaryName}}
	env.Get(t, summary)
	g.Expect(yaml.Marshal(summary)).NotTo(gomega.ContainSubstring("shop"), "its team may not know the caller")
	g.Expect(summary.Causes).To(gomega.ContainElement(gomega.HaveField("Message", "a workload of another namespace"+undeclared)))
	needy := harness.Schedule("shop", harness.Between(harness.In(time.Hour), harness.In(2*time.Hour)), "shop")
	env.Create(t, needy)
	env.Turndown(t, "explain", "-n", "shop").Want(t, 0, "Deployment/shop/cart"+undeclared)
	env.Patch(t, needy, "spec: {needs: [{namespace: "+kept.name()+"}]}")
	g.Expect(env.Turndown(t, "explain", "-n", "shop").Want(t, 0).Stdout).NotTo(gomega.ContainSubstring(undeclared))
	env.Delete(t, needy)

	// Neither a client nor a server with a key of its own gets a word through.
	address := net.JoinHostPort(s.host, fmt.Sprint(observer.Port))
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the controller asked an impostor") }))
	stranger := httptest.NewTLSServer(nil)
	defer stranger.Close()
	for _, certificates := range [][]tls.Certificate{nil, stranger.TLS.Certificates} {
		query, err := http.NewRequest(http.MethodPost, "https://"+address+observer.Path, strings.NewReader(`{"addresses": ["10.1.0.1"]}`))
		harness.Check(t, err)
		transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
		g.Expect(send(transport, query).Status).To(gomega.BeZero())
	}
	server.Kill()
	harness.Check(t, impostor.Listener.Close())
	impostor.Listener, err = net.Listen("tcp", address)
	harness.Check(t, err)
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	keptPod.HangUp(t)
	kept.awaitProblem(t, "does not answer")
	kept.stays(t, 2, idleAfter+time.Second)

	impostor.Close()
	server.Start(t)
	env.AwaitReplicas(t, kept.deployment, 0)
	env.AwaitReplicas(t, knocked.deployment, 0)

	env.Delete(t, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.ObserverNamespace, Name: observer.DaemonSet.Name}})
	hidden.awaitProblem(t, "there is no observer")
}
