// Package node runs a cluster whose one node is real: a kubelet, containerd, kube-proxy and a NetworkPolicy enforcer in QEMU,
// with CoreDNS and the control plane beside it. All of it is in the test's own network, from where pods and Services can be dialled.
//
// The node's CPU is emulated, so a pod takes seconds to start. Keep to about twenty pods and twenty requests a second.
package node

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	// HostIP is the test's own address, as pods see it. It is also their name server.
	HostIP = "10.78.0.1"

	nodeIP   = "10.78.0.2"
	podRange = "10.244.0.0/24"
	tap      = "tap0"
)

// Enter installs what the node needs, and then does as harness.Network.Enter does.
func Enter(more ...tools.Program) {
	harness.Patience = 5 * time.Minute
	harness.Network{Programs: append(more,
		tools.QEMU, tools.Mke2fs, tools.NodeFiles, tools.Depmod, tools.Kubelet, tools.KubeProxy, tools.NetworkPolicies,
		tools.CoreDNS, tools.Registry, tools.Kubectl, tools.Helm,
	), Modules: []string{"image"}}.Enter()
}

// Node is a cluster with a real node.
type Node struct {
	*harness.Env

	registry string
}

// Start returns once the node is ready, and has pulled Image and AppImage.
func Start(t harness.T) *Node {
	t.Helper()
	harness.RequireOwnNetwork(t)
	busybox := harness.Command{Path: filepath.Join(harness.Tool(t, tools.NodeFiles), "bin", "busybox")}
	for _, command := range []string{
		"tunctl -t " + tap, "ip address add " + HostIP + "/24 dev " + tap, "ip link set " + tap + " up",
		"ip route add " + podRange + " via " + nodeIP, "ip route add " + cluster.ServiceRange + " via " + nodeIP,
	} {
		busybox.Run(t, strings.Fields(command)...).Want(t, 0)
	}
	n := &Node{Env: harness.Start(t, cluster.Options{
		RealNodesAt: HostIP, Audit: true, APIServerFlags: []string{"--kubelet-preferred-address-types=InternalIP"},
	})}
	n.startDNS(t)
	machine := n.boot(t, n.startRegistry(t))
	n.Push(t, harness.Root(t), "./e2e/node/app", AppImage)
	n.Push(t, harness.Root(t), "./cmd/turndown", Image)

	harness.Eventually(t, func() error {
		if !machine.Running() {
			t.Fatalf("QEMU has ended")
		}
		return n.schedulable(t)
	})
	n.pull(t)
	return n
}

// A new node is tainted until it is ready.
func (n *Node) schedulable(t harness.T) error {
	live, err := n.Clientset.CoreV1().Nodes().Get(t.Context(), "node", metav1.GetOptions{})
	if err == nil && len(live.Spec.Taints) > 0 {
		err = fmt.Errorf("the node has the taint %s: %v", live.Spec.Taints[0].Key, live.Status.Conditions)
	}
	return err
}

func (n *Node) startDNS(t harness.T) {
	const config = ". {\n  bind %s\n  kubernetes cluster.local {\n    kubeconfig %s local\n  }\n}\n"
	harness.WriteFiles(t, n.Dir, harness.Files{"Corefile": fmt.Sprintf(config, HostIP, n.Kubeconfig)})
	harness.Command{Path: harness.Tool(t, tools.CoreDNS), Dir: n.Dir}.Start(t)
}

// Serve serves a handler to the node and its pods until the test ends, and returns its URL.
func Serve(t harness.T, handler http.Handler) string {
	t.Helper()
	listener, err := net.Listen("tcp", HostIP+":0")
	harness.Check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}
