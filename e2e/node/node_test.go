//go:build node

package node_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

var (
	core = flag.Bool("core", false, "leave out the upgrade, which needs the repository's history, and what needs a quick machine")
	keep = flag.Bool("keep", false, "leave the node up after the tests")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *core {
		node.Enter()
	} else {
		node.Enter(tools.LastRelease)
	}
	m.Run()
}

// TestNode boots one node. Each part starts with no turndown installed, and leaves none.
func TestNode(t *testing.T) {
	n := node.Start(t)
	if *keep {
		defer func() { node.Keep(t, newAdmin(t, n).shell) }()
	}
	part := func(name string, test func(*testing.T, *admin)) {
		if t.Failed() { // what a failed part has left would only fail the next, and slowly
			return
		}
		t.Run(name, func(t *testing.T) {
			a := newAdmin(t, n)
			defer a.describeIfFailed(t)
			test(t, a)
		})
	}
	part("guide", testGuide)
	part("chart", testChart)
	if !*core {
		part("upgrade", testUpgrade)
	}
}

// sideBySide runs subtests at once, however few cores there are, as they mostly wait.
func sideBySide(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// app builds a Deployment of one pod of e2e/node/app.
func app(namespace, name string, args ...string) *appsv1.Deployment {
	deployment := harness.Deployment(namespace, name, 1)
	deployment.Spec.Template.Spec.AutomountServiceAccountToken = new(false)
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "app", Image: node.AppImage, Args: args,
		// Without a request, it would get next to none of a busy node's time.
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}},
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromString("http")}},
			PeriodSeconds: 3, TimeoutSeconds: 30,
		},
	}}
	return deployment
}

// site creates a namespace with a server behind the Service web.
func (a *admin) site(t *testing.T, namespace string, flags ...string) *appsv1.Deployment {
	web := app(namespace, "web", append([]string{"serve"}, flags...)...)
	a.Apply(t, harness.YAML(t, harness.Namespace(namespace)))
	a.Create(t, web, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec: corev1.ServiceSpec{
			Selector: web.Spec.Selector.MatchLabels,
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
		},
	})
	return web
}

// urlOf is that of a namespace's Service web.
func urlOf(namespace, path string) string {
	return "http://web." + namespace + ".svc.cluster.local." + path
}

// clear deletes namespaces, so that their pods leave the node's time to others.
func (a *admin) clear(t *testing.T, namespaces ...string) {
	for _, namespace := range namespaces {
		a.Delete(t, harness.Namespace(namespace))
	}
}

// refused returns the requests of turndown's pods that their roles did not allow.
func (a *admin) refused(t *testing.T, since time.Time) []cluster.Request {
	requests, err := a.Requests(since)
	gomega.NewWithT(t).Expect(requests, err).To(gomega.ContainElement(gomega.HaveField("User", harness.ControllerUser)))
	return slices.DeleteFunc(requests, func(r cluster.Request) bool { return r.Code != http.StatusForbidden })
}

// wantHealthy fails if one of turndown's pods has been refused a request or has been restarted.
func (a *admin) wantHealthy(t *testing.T, since time.Time) {
	t.Helper()
	for _, request := range a.refused(t, since) {
		t.Errorf("%s was refused: %s", request.User, request)
	}
	for _, pod := range a.ownPods(t) {
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 {
				t.Errorf("%s was restarted: %+v", pod.Name, container.LastTerminationState.Terminated)
			}
		}
	}
}

func (a *admin) ownPods(t *testing.T) []corev1.Pod {
	var pods corev1.PodList
	harness.Check(t, a.Client.List(t.Context(), &pods))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Namespace, "turndown") })
}

func (a *admin) describeIfFailed(t *testing.T) {
	if !t.Failed() {
		return
	}
	script := "kubectl get pods,endpointslices -A -o wide; kubectl get events -A --field-selector type=Warning; turndown status\n"
	for _, pod := range a.ownPods(t) {
		script += fmt.Sprintf("kubectl -n %s logs %s --prefix --tail 60\n", pod.Namespace, pod.Name)
	}
	a.typeIn(t, "set +e\n"+script)
}
