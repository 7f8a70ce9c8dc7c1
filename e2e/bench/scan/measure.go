package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/histories"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/usage"
)

const (
	replicas, workloadsPerNode, workloadsPerNamespace = 5, 10, 20
	// historyOf is how many namespaces get a history. That is enough for the most schedules that a scan proposes.
	historyOf = 52
)

// measure times scans of a cluster in which four of five namespaces may sleep.
// No controller runs, so the pods are written as they would be.
func measure(t harness.T, workloads, rounds int) {
	env := harness.Start(t, cluster.Options{APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"}})
	env.InstallCRDs(t, harness.KarpenterNodePool)
	env.Create(t, karpenter.NodePool{Name: "all"}.Object())
	now := time.Now().UTC()
	past := histories.New(histories.Options{
		Seed: 1, Kinds: slices.Repeat(histories.Mix, historyOf/len(histories.Mix)),
		Start: now.Truncate(24*time.Hour).AddDate(0, 0, -usage.Days), Days: usage.Days + 1,
	})
	var namespaces []string
	for i := range workloads / workloadsPerNamespace {
		switch {
		case i < len(past.Namespaces):
			namespaces = append(namespaces, past.Namespaces[i].Name)
		case i >= workloads/workloadsPerNamespace*4/5:
			namespaces = append(namespaces, fmt.Sprint("tools-", i))
		default:
			namespaces = append(namespaces, fmt.Sprint("dev-", i))
		}
		env.Create(t, harness.Namespace(namespaces[i]))
	}
	populate(t, env, namespaces)
	fmt.Println("| Prometheus | Schedules | Seconds | CPU seconds | Peak resident MiB | Anonymous |\n|---|--:|--:|--:|--:|--:|")
	for _, prometheus := range []string{"none", histories.Serve(t, now, []histories.Source{{Cluster: past}})} {
		for range rounds {
			run(t, env, prometheus)
		}
	}
}

func run(t harness.T, env *harness.Env, prometheus string) {
	command := exec.CommandContext(t.Context(), harness.Binary(t), "scan", "--time-zone=UTC", "--prometheus", prometheus, "-o", "json")
	command.Env = append(os.Environ(), "KUBECONFIG="+env.Kubeconfig, "GOGC=")
	started := time.Now()
	var output bytes.Buffer
	command.Stdout = &output
	harness.Check(t, command.Start())
	// The peak that the kernel reports at the end is at least this program's own, so the child's is sampled.
	var resident, anonymous uint64
	process, err := procfs.NewProc(command.Process.Pid)
	harness.Check(t, err)
	for status, err := process.NewStatus(); err == nil && status.VmHWM > 0; status, err = process.NewStatus() {
		resident, anonymous = status.VmHWM, max(anonymous, status.RssAnon)
		time.Sleep(10 * time.Millisecond)
	}
	harness.Check(t, command.Wait())
	took := time.Since(started)
	var result scan.Result
	harness.Check(t, json.Unmarshal(output.Bytes(), &result))
	if result.Monthly.Saving <= 0 {
		t.Fatalf("the scan has found no saving: %v", result.Unseen)
	}
	state := command.ProcessState
	fmt.Printf("| %s | %d | %.1f | %.1f | %d | %d |\n", result.History, len(result.Schedules), took.Seconds(),
		(state.UserTime() + state.SystemTime()).Seconds(), resident>>20, anonymous>>20)
}

func populate(t harness.T, env *harness.Env, namespaces []string) {
	var writes errgroup.Group
	writes.SetLimit(32)
	create := func(object client.Object) { writes.Go(func() error { return env.Client.Create(t.Context(), object) }) }
	workloads := len(namespaces) * workloadsPerNamespace
	nodes := workloads / workloadsPerNode
	for i := range nodes {
		node := cluster.NewNode(fmt.Sprint("node-", i), map[string]string{
			karpenter.PoolLabel: "all", corev1.LabelInstanceTypeStable: "m5.2xlarge",
		})
		node.Status.Allocatable = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
			corev1.ResourcePods: resource.MustParse("110"),
		}
		node.Status.Capacity = node.Status.Allocatable
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		create(node)
	}
	for i := range workloads {
		namespace := namespaces[i/workloadsPerNamespace]
		d := harness.Deployment(namespace, fmt.Sprint("app-", i%workloadsPerNamespace), replicas)
		d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "DATABASE", Value: "postgres://app-0." + namespaces[0] + ":5432/app"}}
		for replica := range replicas {
			const hash = "5d4f8b7c9"
			pod := &corev1.Pod{Spec: *d.Spec.Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: fmt.Sprint(d.Name, "-", hash, "-", replica),
				Labels: map[string]string{"app": d.Name, "pod-template-hash": hash},
				OwnerReferences: []metav1.OwnerReference{
					{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: d.Name + "-" + hash, UID: "1", Controller: new(true)},
				},
			}}
			pod.Spec.NodeName = fmt.Sprint("node-", (i*replicas+replica)%nodes)
			create(pod)
		}
		create(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: d.Name},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: d.Spec.Selector.MatchLabels},
		})
		create(d)
	}
	harness.Check(t, writes.Wait())
}
