// Package karpenter runs the real Karpenter with its kwok provider, which launches Nodes with no machine behind them.
//
//	func TestMain(m *testing.M) {
//		karpenter.Network().Enter()
//		m.Run()
//	}
//
//	func TestNight(t *testing.T) {
//		env := harness.Start(t, cluster.Options{Pods: true})
//		karpenter.Start(t, env, karpenter.InstanceType{Name: "m5.xlarge", CPU: 4, MemoryGiB: 16, Price: 0.192})
//		env.Create(t, karpenter.NodePool{Name: "dev"}.Object())
//		...
//	}
//
// Its Nodes differ from a cloud's in three ways. Their hostname label is the NodeClaim's name, not their own.
// Their capacity is what the pods that they were launched for request: only what is allocatable comes from
// the instance type. And one stays for good if its NodeClaim is deleted before Karpenter has registered it.
package karpenter

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// Zone is where every Node is.
const Zone = "zone-a"

var crds = []harness.CRD{
	harness.KarpenterNodePool, harness.KarpenterNodeClaim, harness.KarpenterNodeOverlay, harness.KarpenterNodeClass,
}

// Network is what a package that calls Start must enter, with any other programs that it runs.
func Network(others ...tools.Program) harness.Network {
	return harness.Network{Programs: append(others, tools.Karpenter), CRDs: crds}
}

// InstanceType is a machine that Karpenter may launch. 100m of its CPU and 10Mi of its memory are reserved.
type InstanceType struct {
	Name           string
	CPU, MemoryGiB int64
	// Price is for an hour on demand. With a SpotPrice, it is offered as a spot instance too.
	Price, SpotPrice float64
}

// Karpenter is the running controller.
type Karpenter struct {
	*harness.Server
	// MetricsURL has no path.
	MetricsURL string
}

// Start runs Karpenter with its defaults and static NodePools, until the test ends.
// Its pools and Nodes then go too, and its CRDs stay. The cluster needs Options.Pods.
func Start(t harness.T, env *harness.Env, instanceTypes ...InstanceType) *Karpenter {
	t.Helper()
	harness.RequireOwnNetwork(t) // it listens on every interface, and has no flag against that
	env.InstallCRDs(t, crds...)
	env.Create(t, NodeClass(defaultClass))
	t.Cleanup(func() { removeAll(t, env) })

	metrics, health := harness.FreeAddress(t), harness.FreeAddress(t)
	server := harness.Command{Path: harness.Tool(t, tools.Karpenter), Kubeconfig: env.Kubeconfig}.Start(t,
		"--disable-leader-election", "--feature-gates=StaticCapacity=true",
		"--instance-types-file-path="+writeCatalog(t, instanceTypes),
		"--metrics-port="+port(t, metrics), "--health-probe-port="+port(t, health))
	server.AwaitURL(t, "http://"+health+"/readyz")
	return &Karpenter{Server: server, MetricsURL: "http://" + metrics}
}

func port(t harness.T, address string) string {
	_, port, err := net.SplitHostPort(address)
	harness.Check(t, err)
	return port
}

// catalogEntry and offering are the format of --instance-types-file-path.
type catalogEntry struct {
	Name             string              `json:"name"`
	Architecture     string              `json:"architecture"`
	OperatingSystems []string            `json:"operatingSystems"`
	Resources        corev1.ResourceList `json:"resources"`
	Offerings        []offering          `json:"offerings"`
}

type offering struct {
	Price        float64
	Requirements []corev1.NodeSelectorRequirement
}

func offer(capacityType string, price float64) offering {
	return offering{price, []corev1.NodeSelectorRequirement{
		{Key: "karpenter.sh/capacity-type", Operator: corev1.NodeSelectorOpIn, Values: []string{capacityType}},
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{Zone}},
	}}
}

func writeCatalog(t harness.T, instanceTypes []InstanceType) (path string) {
	var catalog []catalogEntry
	for _, it := range instanceTypes {
		entry := catalogEntry{
			Name: it.Name, Architecture: "amd64", OperatingSystems: []string{"linux"},
			Offerings: []offering{offer("on-demand", it.Price)},
			Resources: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewQuantity(it.CPU, resource.DecimalSI),
				corev1.ResourceMemory: resource.MustParse(fmt.Sprint(it.MemoryGiB, "Gi")),
			},
		}
		if it.SpotPrice > 0 {
			entry.Offerings = append(entry.Offerings, offer("spot", it.SpotPrice))
		}
		catalog = append(catalog, entry)
	}
	text, err := json.Marshal(catalog)
	harness.Check(t, err)
	path = filepath.Join(t.TempDir(), "instance-types.json")
	harness.Check(t, os.WriteFile(path, text, 0o644))
	return path
}

// removeAll takes off the finalizers that nobody is left to take off.
func removeAll(t harness.T, env *harness.Env) {
	ctx, release := context.Background(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	var nodes corev1.NodeList
	harness.Check(t, env.Client.List(ctx, &nodes, client.HasLabels{PoolLabel}))
	for _, node := range nodes.Items {
		harness.Check(t, client.IgnoreNotFound(env.Client.Patch(ctx, &node, release)))
		harness.Check(t, env.RemoveNode(ctx, node.Name))
	}
	for _, kind := range []schema.GroupVersionKind{ClaimKind, PoolKind, classKind} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		harness.Check(t, env.Client.List(ctx, list))
		for _, obj := range list.Items {
			harness.Check(t, client.IgnoreNotFound(env.Client.Patch(ctx, &obj, release)))
			harness.Check(t, client.IgnoreNotFound(env.Client.Delete(ctx, &obj)))
		}
	}
}
