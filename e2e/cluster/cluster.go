// Package cluster runs a real Kubernetes control plane on loopback. kwok plays
// the kubelets, so pods come and go but no container runs. Package node adds a real one.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster/process"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// ServiceRange has the addresses of Services, the first of which is the API server's.
const ServiceRange, apiServerService = "10.96.0.0/16", "10.96.0.1"

// Options say what runs besides etcd and the API server.
type Options struct {
	// Controllers runs the controller manager. Without it a Deployment gets no
	// pods and no status, and a deleted Namespace never goes.
	Controllers bool
	// Pods runs the controller manager, the scheduler and kwok, so that pods
	// become Ready on the nodes that AddNode makes.
	Pods bool
	// Nodes adds this many nodes, from node-0 on. It implies Pods.
	Nodes int
	// RealNodesAt is the local address at which real kubelets and their pods reach the API server.
	// It runs the controller manager and the scheduler, and no kwok.
	RealNodesAt string
	// NoEndpoints leaves EndpointSlices to the test. The simulated pods' addresses are nobody's, so nothing may dial them.
	NoEndpoints bool
	// Audit logs the requests of ServiceAccounts outside kube-system, for Requests.
	Audit bool
	// APIServerFlags are added to the API server's command line.
	APIServerFlags []string
}

// Cluster is a running control plane.
type Cluster struct {
	// Config, Client, Clientset and the file Kubeconfig have all rights.
	Config     *rest.Config
	Client     client.WithWatch
	Clientset  *kubernetes.Clientset
	Kubeconfig string
	// Dir has the cluster's data and each program's log. Stop removes it.
	Dir string

	options   Options
	etcdURL   string
	address   string
	apiServer *process.Process
	others    []*process.Process
	audit     auditLog
}

// Start returns once the API server is ready and the nodes are.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Pods = options.Pods || options.Nodes > 0 || options.RealNodesAt != ""
	options.Controllers = options.Controllers || options.Pods
	dir, err := os.MkdirTemp("", "turndown-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, options: options}
	for _, step := range []func(context.Context) error{
		c.startEtcd, c.writeCredentials, c.StartAPIServer, c.connect, c.startControllers, c.startKubelets,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.Stop())
		}
	}
	return c, nil
}

// Stop ends every program and removes the cluster's data.
func (c *Cluster) Stop() error {
	c.KillAPIServer()
	for _, p := range slices.Backward(c.others) {
		p.Kill()
	}
	return os.RemoveAll(c.Dir)
}

// PIDs returns the process IDs of the API server and of etcd.
func (c *Cluster) PIDs() (apiServer, etcd int) { return c.apiServer.PID(), c.others[0].PID() }

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) launch(ctx context.Context, program tools.Program, args ...string) (*process.Process, error) {
	path, err := tools.Find(ctx, program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Env = []string{
		"HOME=" + c.Dir,               // keeps the user's own kwok and Kubernetes settings out
		"ETCD_UNSUPPORTED_ARCH=arm64", // etcd 3.4 refuses Arm without it
	}
	if testing.Testing() { // a benchmark's servers keep their defaults
		cmd.Env = append(cmd.Env, "GOGC=400", "GOMEMLIMIT=640MiB") // more memory for less CPU
	}
	return process.Start(cmd, c.path(string(program)+".log"))
}

func (c *Cluster) launchOther(ctx context.Context, program tools.Program, args ...string) error {
	p, err := c.launch(ctx, program, args...)
	if err == nil {
		c.others = append(c.others, p)
	}
	return err
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	clients, err := process.FreeAddress()
	if err != nil {
		return err
	}
	peers, err := process.FreeAddress()
	if err != nil {
		return err
	}
	c.etcdURL = "http://" + clients
	err = c.launchOther(ctx, tools.Etcd, "--data-dir="+c.path("etcd"),
		"--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls=http://"+peers, "--initial-advertise-peer-urls=http://"+peers,
		"--initial-cluster=default=http://"+peers, "--unsafe-no-fsync")
	if err != nil {
		return err
	}
	return c.others[0].Await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", clients)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// KillAPIServer ends the API server at once. etcd keeps the data.
func (c *Cluster) KillAPIServer() {
	if c.apiServer != nil {
		c.apiServer.Kill()
	}
}

// StartAPIServer brings the API server back on the same address, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(c.address)
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--service-cluster-ip-range=" + ServiceRange,
		"--tls-cert-file=" + c.path(certFile), "--tls-private-key-file=" + c.path(keyFile),
		"--authorization-mode=RBAC", "--token-auth-file=" + c.path(tokenFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(signingKeyFile), "--service-account-signing-key-file=" + c.path(signingKeyFile),
		"--allow-privileged",
		// etcd 3.4 cannot stream lists. Refused outright, kwok lists and watches; failed in mid-stream, it never catches up.
		"--feature-gates=WatchList=false",
	}
	if c.options.RealNodesAt == "" {
		// Loopback can be no endpoint, and simulated pods may name accounts that do not exist.
		args = append(args, "--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount")
	}
	if c.options.Audit {
		if err := os.WriteFile(c.path(auditPolicyFile), []byte(auditPolicy), 0o600); err != nil {
			return err
		}
		args = append(args, "--audit-policy-file="+c.path(auditPolicyFile), "--audit-log-path="+c.path(auditLogFile),
			"--audit-log-maxsize=100000") // megabytes: never rotate
	}
	if c.apiServer, err = c.launch(ctx, tools.APIServer, append(args, c.options.APIServerFlags...)...); err != nil {
		return err
	}
	return c.apiServer.Await(ctx, func(ctx context.Context) error {
		if err := c.Clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		return c.Clientset.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server and starts it again.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.KillAPIServer()
	return c.StartAPIServer(ctx)
}

func (c *Cluster) connect(context.Context) (err error) {
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: kube.Scheme})
	return err
}

func (c *Cluster) componentFlags(more ...string) []string {
	return append(more, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=500")
}

func (c *Cluster) startControllers(ctx context.Context) error {
	if !c.options.Controllers {
		return nil
	}
	controllers := "--controllers=*"
	if c.options.NoEndpoints {
		controllers += ",-endpointslice-controller"
	}
	return c.launchOther(ctx, tools.ControllerManager, c.componentFlags(controllers,
		"--flex-volume-plugin-dir="+c.path("volume-plugins"), "--root-ca-file="+c.path(certFile),
		"--node-monitor-period=1s",       // a new node loses its taint sooner
		"--pvclaimbinder-sync-period=1s", // and a claim that came just ahead of its volume is bound
	)...)
}

func (c *Cluster) startKubelets(ctx context.Context) error {
	if !c.options.Pods {
		return nil
	}
	if err := c.launchOther(ctx, tools.Scheduler, c.componentFlags()...); err != nil || c.options.RealNodesAt != "" {
		return err
	}
	stages, err := c.stages(ctx)
	if err != nil {
		return err
	}
	args := []string{"--kubeconfig=" + c.Kubeconfig, "--manage-all-nodes=true", "--node-lease-duration-seconds=40", "--cidr=10.1.0.0/16"}
	for _, stage := range stages {
		args = append(args, "--config="+stage)
	}
	if err := c.launchOther(ctx, tools.Kwok, args...); err != nil {
		return err
	}
	for i := range c.options.Nodes {
		if err := c.AddNode(ctx, NewNode(fmt.Sprintf("node-%d", i), nil)); err != nil {
			return err
		}
	}
	return c.others[len(c.others)-1].Await(ctx, c.nodesSchedulable)
}
