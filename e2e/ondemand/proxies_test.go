//go:build services

package ondemand

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func init() {
	needs.Programs = append(needs.Programs, tools.KubeProxy, tools.Nft, tools.IP, tools.Traefik, tools.Prometheus, tools.Chromium)
}

// clusterIP goes through kube-proxy. Kubernetes' own controller writes the Services' slices.
type clusterIP struct{}

func startKubeProxy(t *testing.T, env *harness.Env) clusterIP {
	path := "PATH=" + filepath.Dir(harness.Tool(t, tools.Nft)) + ":" + os.Getenv("PATH")
	health := harness.FreeAddress(t)
	harness.Command{Path: harness.Tool(t, tools.KubeProxy), Env: []string{path}}.Start(t,
		"--kubeconfig="+env.Kubeconfig, "--proxy-mode=nftables", "--hostname-override=node-0", "--bind-address="+harness.HostAddress(t),
		"--healthz-bind-address="+health, "--metrics-bind-address="+harness.FreeAddress(t),
		// It may not change the machine's settings.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0", "--oom-score-adj=0",
	).AwaitURL(t, "http://"+health+"/healthz")
	return clusterIP{}
}

// awaitWaker asks until the proxy has dropped the pods' addresses, at which the site's server still listens.
func (clusterIP) awaitWaker(t *testing.T, s *site) {
	t.Helper()
	harness.Eventually(t, func() error {
		for range 30 {
			if got := send(once, s.request(t, http.MethodGet, "/healthz", "")); got.Header.Get("X-Robots-Tag") == "" {
				return fmt.Errorf("the answer is not the waker's: %d %s", got.Status, got.Body)
			}
		}
		return nil
	})
	s.served.Store(0)
}

func (clusterIP) address(_ *testing.T, s *site, port string) string {
	index := slices.IndexFunc(s.service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port })
	return net.JoinHostPort(s.service.Spec.ClusterIP, strconv.Itoa(int(s.service.Spec.Ports[index].Port)))
}

func (clusterIP) start(*testing.T, *site) {}

// traefik serves each site's port http through an Ingress.
type traefik struct {
	clusterIP
	web, metrics string
}

func startTraefik(t *testing.T, env *harness.Env) traefik {
	proxy := traefik{web: harness.FreeAddress(t), metrics: harness.FreeAddress(t)}
	harness.Command{Path: harness.Tool(t, tools.Traefik), Kubeconfig: env.Kubeconfig, Dir: t.TempDir()}.Start(t,
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--providers.kubernetesingress", "--providers.providersthrottleduration=200ms",
		"--entrypoints.web.address="+proxy.web, "--entrypoints.traefik.address="+proxy.metrics, "--ping", "--metrics.prometheus",
	).AwaitURL(t, "http://"+proxy.metrics+"/ping")
	return proxy
}

func (traefik) expose(t *testing.T, s *site) {
	s.env.ApplyIn(t, s.name(), fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %[1]s}
spec:
  rules:
    - host: %[2]s
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {name: http}}}}]}`, s.service.Name, s.hostname()))
}

func (p traefik) awaitWaker(t *testing.T, s *site) {
	t.Helper()
	p.expose(t, s)
	p.clusterIP.awaitWaker(t, s)
}

func (p traefik) address(*testing.T, *site, string) string { return p.web }

// wakers plays the kubelet for the shipped Deployment: each of its pods is a process at that pod's address.
type wakers struct {
	// t is the test that the processes end with.
	t       *testing.T
	env     *harness.Env
	running map[string]*sites.Waker
}

// follow returns once there are just two pods, which are none of those that are to go.
func (w *wakers) follow(t *testing.T, going ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var pods corev1.PodList
		harness.Check(t, w.env.Client.List(t.Context(), &pods, client.InNamespace(v1alpha1.WakerNamespace)))
		for name, waker := range w.running {
			if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == name }) {
				waker.Kill()
				delete(w.running, name)
			}
		}
		for _, pod := range pods.Items {
			if pod.Status.PodIP != "" && w.running[pod.Name] == nil {
				w.running[pod.Name] = sites.StartWaker(w.t, w.env, pod.Status.PodIP, "--hold-timeout=100s")
			}
		}
		if len(pods.Items) != 2 || len(w.running) != 2 || slices.ContainsFunc(going, func(name string) bool { return w.running[name] != nil }) {
			return fmt.Errorf("%d pods, of which %d run", len(pods.Items), len(w.running))
		}
		return nil
	})
}
