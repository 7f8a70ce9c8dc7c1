package node

import (
	"fmt"
	"net"
	"net/http/httputil"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	// Registry is the name under which the node pulls from the test's registry. The install guide has the same.
	Registry = "registry.example.com"
	// Image is turndown, built from this checkout.
	Image = Registry + "/turndown:v0.1.0"
	// AppImage is e2e/node/app.
	AppImage = Registry + "/app:v1"
)

// startRegistry starts a registry on loopback, and returns the URL at which the node reaches it.
func (n *Node) startRegistry(t harness.T) string {
	n.registry = harness.FreeAddress(t)
	_, port, err := net.SplitHostPort(n.registry)
	harness.Check(t, err)
	harness.Command{Path: harness.Tool(t, tools.Registry)}.Start(t, "-port", port).AwaitURL(t, "http://"+n.registry+"/v2/")
	return Serve(t, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: n.registry}))
}

// Push runs `make push-image` for a package of a checkout. The image's name starts with Registry.
func (n *Node) Push(t harness.T, checkout, pkg, image string) {
	t.Helper()
	_, version, _ := strings.Cut(image, ":")
	// IMAGE_BUILD leaves out -trimpath, which would share nothing with the other targets' build cache.
	harness.Command{Path: "make", Dir: checkout, Env: []string{"DOCKER_CONFIG=" + t.TempDir()}}.Run(t, "push-image",
		"IMAGE="+strings.Replace(image, Registry, n.registry, 1), "VERSION="+version, "PLATFORMS=linux/amd64", "IMAGE_BUILD="+pkg,
	).Want(t, 0)
}

// pull runs Image once. Unpacking it takes the node half a minute, which must not count against the timeouts in the docs.
func (n *Node) pull(t harness.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pull"}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "turndown", Image: Image, Args: []string{"version"}}},
	}}
	harness.Eventually(t, func() error { return n.Client.Create(t.Context(), pod) }) // until its ServiceAccount exists
	n.Await(t, pod, func() error {
		if pod.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("it has not succeeded: %+v", pod.Status)
		}
		return nil
	})
	n.Delete(t, pod)
}
