// Command observer measures what the observer costs on a full node, with the controller asking at its own pace.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/policies/witness/sockets"
)

const (
	idleAfter       = 30 * time.Minute
	perNamespace    = 10
	processesPerPod = 5
)

func main() {
	harness.Network{}.Enter()
	pods := flag.Int("pods", 110, "pods on the node")
	total := flag.Int("sockets", 10_000, "sockets in all of them")
	looks := flag.Int("looks", 4, "looks to measure")
	flag.Parse()
	if *pods < 1 || *pods > 250 || *total < 2**pods || *looks < 1 {
		fmt.Fprintln(os.Stderr, "want 1 <= pods <= 250, sockets >= 2 * pods and looks >= 1")
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		observer, err := procfs.NewProc(start(t, *pods, *total).PID())
		harness.Check(t, err)
		interval := sockets.Interval(idleAfter)
		during := time.Duration(*looks) * interval
		t.Logf("Measuring for %s", during)
		harness.Pause(t, interval/2) // so that no look falls on an edge
		before, anonymous, resident := cpuSeconds(t, observer), uint64(0), uint64(0)
		for end := time.Now().Add(during); time.Now().Before(end); harness.Pause(t, 50*time.Millisecond) {
			status, err := observer.NewStatus()
			harness.Check(t, err)
			anonymous, resident = max(anonymous, status.RssAnon), max(resident, status.VmRSS)
		}
		used := cpuSeconds(t, observer) - before
		fmt.Printf("\nThe observer with %d pods and %d sockets, on %d cores (%s), over %d looks:\n",
			*pods, *total, runtime.NumCPU(), runtime.GOARCH, *looks)
		fmt.Printf("CPU: %.0f ms for a look, %.2f%% of a core\n", 1000*used/float64(*looks), 100*used/during.Seconds())
		fmt.Printf("Memory at most, MiB: %.1f anonymous, %.1f with the binary's pages\n", float64(anonymous)/(1<<20), float64(resident)/(1<<20))
	})
}

func cpuSeconds(t harness.T, process procfs.Proc) float64 {
	stat, err := process.Stat()
	harness.Check(t, err)
	return stat.CPUTime()
}

// start returns the observer once the controller has seen the connections of every namespace through it.
// Each pod has sockets in both of the kernel's tables and is on demand, which is the most that a look can cost.
func start(t harness.T, pods, total int) *harness.Server {
	t.Logf("Starting etcd, the API server and %d pods", pods)
	env, host := harness.Start(t, cluster.Options{}), harness.HostAddress(t)
	env.InstallAll(t, "on-demand")
	node := sites.NewNode(t, env)
	var namespaces []string
	for i := range pods {
		namespace, name := fmt.Sprint("dev-", i/perNamespace), fmt.Sprint("web-", i%perNamespace)
		if i%perNamespace == 0 {
			env.Create(t, harness.Namespace(namespace))
			namespaces = append(namespaces, namespace)
		}
		deployment, sandbox := harness.Deployment(namespace, name, 1), harness.StartSandbox(t, fmt.Sprint("10.1.0.", i+1))
		service := sites.Service(namespace, name, corev1.ServicePort{Name: "http", TargetPort: intstr.FromInt(harness.SandboxPort)})
		service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP // the waker does not rejoin, so each connection counts at once
		env.Create(t, deployment, service)
		node.AddPod(t, deployment, sandbox.Address)
		sites.Publish(t, env, service, sandbox.Address)
		for range processesPerPod {
			node.Show(t, sandbox.PID)
		}
		for connection := i; connection < total/2; connection += pods { // both ends are in the sandbox
			sandbox.Connect(t, "10.1.1.1")
		}
	}
	schedule := harness.Schedule("previews", harness.Open(), "dev-*")
	schedule.Spec.OnDemand = &v1alpha1.OnDemand{IdleAfter: idleAfter.String()}
	env.Create(t, schedule)
	sites.StartWaker(t, env, host, sites.Ports(t, host, pods)).Publish(t)
	observer := node.StartObserver(t, host)
	env.StartController(t)
	for _, namespace := range namespaces {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.WakerNamespace, Name: namespace}}
		env.Await(t, lease, func() error {
			if by := ptr.Deref(lease.Spec.HolderIdentity, ""); !strings.HasPrefix(by, "a connection") {
				return fmt.Errorf("%s was last used by %q: %v", namespace, by, lease.Annotations)
			}
			return nil
		})
	}
	return observer
}
