// Command savings measures what the meter costs on a large cluster: CPU, API writes and commits, through one night.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/reconcile/meter"
)

const (
	// There are three Deployments for each node, and one in ten sleeps. So most pods stay for the meter to weigh.
	replicas, appsPerNode, appsPerNamespace, oneIn = 10, 3, 20, 10
	// quiet outlasts the pause between two writes of the meter's record.
	quiet = 30 * time.Second
)

type bench struct {
	t          harness.T
	env        *harness.Env
	repo       *harness.Repo
	controller *harness.Controller
	nodes      int
	lasting    time.Duration
}

func main() {
	b := &bench{}
	flag.IntVar(&b.nodes, "nodes", 1000, "nodes, each with 30 pods")
	flag.DurationVar(&b.lasting, "rest", 130*time.Second, "how long each part of the night lasts")
	flag.Parse()
	if b.nodes < replicas || b.lasting <= 0 {
		fmt.Fprintln(os.Stderr, "want nodes >= 10 and rest > 0")
		os.Exit(2)
	}
	harness.Patience = 10 * time.Minute
	harness.Main(func(t harness.T) {
		b.t = t
		b.run()
	})
}

// run does the work of the controller manager and of an autoscaler itself, since neither runs.
func (b *bench) run() {
	t := b.t
	b.env = harness.Start(t, cluster.Options{
		Audit: true, APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"},
	})
	b.env.Install(t)
	b.env.InstallCRDs(t, harness.KarpenterNodePool)
	b.env.Create(t, karpenter.NodePool{Name: "all"}.Object())
	t.Logf("Creating %d nodes and %d pods", b.nodes, b.nodes*appsPerNode*replicas)
	sleeping := b.populate()
	b.repo = harness.NewRepo(t)
	b.controller = b.env.StartController(t, "--leader-elect", "--report-url", b.repo.URL)
	b.repo.AwaitReport(t, "default/status.yaml", "measuredFrom:")

	t.Logf("Putting %d namespaces to sleep", len(sleeping))
	night, evening := harness.Schedule("nights", harness.Open(), sleeping...), b.commits()
	b.env.Create(t, night)
	b.env.AwaitPhase(t, night.Name, v1alpha1.PhaseAsleep)
	for _, namespace := range sleeping {
		harness.Check(t, b.env.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0)))
	}
	b.repo.AwaitReport(t, "default/status.yaml", "phase: Asleep")
	b.awaitMeter()

	fmt.Printf("| For %s | CPU, of one core | API writes | Commits |\n|---|--:|--:|--:|\n", b.lasting)
	b.awaitQuiet()
	b.measure("At rest", func(int) {})
	b.measure("While a node with a pod comes or goes each second", func(second int) {
		const kept = 20
		if second%2 == 0 {
			node := newNode(b.nodes + second)
			b.env.Create(t, node, newPod("ci", fmt.Sprint("runner-", second), 0, node.Name))
		} else if second > kept {
			harness.Check(t, b.env.RemoveNode(t.Context(), newNode(b.nodes+second-kept-1).Name))
		}
	})

	b.env.Delete(t, night)
	b.repo.AwaitReport(t, "default/README.md", "**No schedules**", "What kept machines up")
	b.awaitQuiet()
	fmt.Printf("\nFrom before the sleep until after the wake, there were %d commits:\n%s\n",
		b.commits()-evening, strings.Join(b.repo.Commits(t, harness.StatusBranch)[:b.commits()-evening], "\n"))
}

func (b *bench) commits() int { return len(b.repo.Commits(b.t, harness.StatusBranch)) }

// awaitMeter adds a node. Once the record has that, the meter has seen all that came before.
func (b *bench) awaitMeter() {
	cost := func() float64 {
		return meter.Recall(b.t.Context(), b.env.Client, harness.SystemNamespace).Ledger.Rate.Real.Cost
	}
	before := cost()
	b.env.Create(b.t, newNode(-1))
	harness.Eventually(b.t, func() error {
		if harness.Pause(b.t, time.Second); cost() <= before {
			return errors.New("the record lacks the new node")
		}
		return nil
	})
}

func (b *bench) awaitQuiet() {
	began := time.Now()
	harness.Eventually(b.t, func() error {
		harness.Pause(b.t, time.Second)
		if time.Since(began) < quiet || len(b.env.ControllerWrites(b.t, time.Now().Add(-quiet))) > 0 {
			return errors.New("the controller still writes")
		}
		return nil
	})
}

// measure prints a row for the whole controller. It calls each once a second.
func (b *bench) measure(name string, each func(second int)) {
	cpuSeconds := func() float64 {
		process, err := procfs.NewProc(b.controller.PID())
		harness.Check(b.t, err)
		stat, err := process.Stat()
		harness.Check(b.t, err)
		return stat.CPUTime()
	}
	commits, began, used := b.commits(), time.Now(), cpuSeconds()
	for second := range int(b.lasting.Seconds()) {
		each(second)
		harness.Pause(b.t, time.Until(began.Add(time.Duration(second+1)*time.Second)))
	}
	share := (cpuSeconds() - used) / time.Since(began).Seconds()
	fmt.Printf("| %s | %.1f%% | %d | %d |\n", name, 100*share, len(b.env.ControllerWrites(b.t, began)), b.commits()-commits)
}

// populate returns the namespaces that are to sleep.
func (b *bench) populate() (sleeping []string) {
	var writes errgroup.Group
	writes.SetLimit(32)
	create := func(object client.Object) {
		writes.Go(func() error { return b.env.Client.Create(b.t.Context(), object) })
	}
	for i := range b.nodes {
		create(newNode(i))
	}
	b.env.Create(b.t, harness.Namespace("ci"))
	for i := range b.nodes * appsPerNode {
		namespace, app := fmt.Sprint("dev-", i/appsPerNamespace), fmt.Sprint("app-", i)
		if i%appsPerNamespace == 0 {
			b.env.Create(b.t, harness.Namespace(namespace))
		}
		if i%(appsPerNamespace*oneIn) == 0 {
			sleeping = append(sleeping, namespace)
		}
		create(harness.Deployment(namespace, app, replicas))
		for replica := range replicas {
			create(newPod(namespace, app, replica, fmt.Sprint("node-", (i*replicas+replica)%b.nodes)))
		}
	}
	harness.Check(b.t, writes.Wait())
	return sleeping
}

// newNode has room for 40 pods.
func newNode(i int) *corev1.Node {
	node := cluster.NewNode(fmt.Sprint("node-", i), map[string]string{karpenter.PoolLabel: "all", corev1.LabelInstanceTypeStable: "m5.xlarge"})
	node.Status.Capacity[corev1.ResourceCPU], node.Status.Capacity[corev1.ResourceMemory] = resource.MustParse("4"), resource.MustParse("16Gi")
	node.Status.Allocatable = node.Status.Capacity
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

func newPod(namespace, app string, replica int, node string) *corev1.Pod {
	const hash = "5d4f8b7c9"
	pod := &corev1.Pod{Spec: harness.PodTemplate(app).Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: fmt.Sprint(app, "-", hash, "-", replica), Labels: map[string]string{"app": app, "pod-template-hash": hash},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: "1", Controller: new(true)},
		},
	}}
	pod.Spec.NodeName = node
	return pod
}
