package karpenter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// Types are the instance types that a seeded cluster needs, at AWS's list prices.
var Types = []InstanceType{
	{Name: "m5.large", CPU: 2, MemoryGiB: 8, Price: 0.096},
	{Name: "m5.xlarge", CPU: 4, MemoryGiB: 16, Price: 0.192},
	{Name: "m5.2xlarge", CPU: 8, MemoryGiB: 32, Price: 0.384},
}

// Quiet is how long Karpenter may take over its next step: it looks every 10 s, and checks a decision again after 15 s.
const Quiet = 32 * time.Second

// Seeded is two NodePools with what runs on them. All its names start with its own, so a twin can run beside it.
type Seeded struct {
	Pools []string
	// Teams and Previews are namespaces that may sleep. Tools is the one that stays, with the blockers.
	Teams, Previews []string
	Tools           string
	// Batch is in Tools, and has no pods. At NightLoad it is the load that comes at night.
	Batch     *appsv1.Deployment
	NightLoad int32
}

// Seed makes a cluster of mixed node sizes, which is the same for the same seed. Karpenter must run with Types.
func Seed(t harness.T, env *harness.Env, name string, seed uint64) *Seeded {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 24))
	s := &Seeded{Pools: []string{name + "-small", name + "-large"}, Tools: name + "-tools", NightLoad: int32(random.IntN(3) * 3)}
	env.Create(t, harness.Namespace(s.Tools),
		NodePool{Name: s.Pools[0], InstanceType: "m5.large,m5.xlarge", AtOnce: true}.Object(),
		NodePool{Name: s.Pools[1], InstanceType: "m5.xlarge,m5.2xlarge", AtOnce: true}.Object())
	app := func(namespace, name string, replicas int) *appsv1.Deployment {
		return Deployment(namespace, name, s.Pools[random.IntN(2)], int32(replicas), int64(500+250*random.IntN(5)))
	}
	var objects []client.Object
	for i := range 3 {
		team, preview := fmt.Sprint(name, "-dev-", i), fmt.Sprint(name, "-preview-", i)
		s.Teams, s.Previews = append(s.Teams, team), append(s.Previews, preview)
		objects = append(objects, harness.Namespace(team), app(team, "web", 4+random.IntN(6)), app(team, "api", 3+random.IntN(5)),
			harness.Namespace(preview), app(preview, "web", 1+random.IntN(3)))
	}
	s.Batch = app(s.Tools, "batch", 0)
	objects = append(objects, s.Batch, app(s.Tools, "ci", 1+random.IntN(4)))
	for i := range random.IntN(4) {
		blocker := Deployment(s.Tools, fmt.Sprint("blocker-", i), s.Pools[random.IntN(2)], int32(1+random.IntN(2)), 50)
		Spread(blocker)
		if objects = append(objects, blocker); random.IntN(2) == 0 {
			blocker.Spec.Template.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		} else {
			objects = append(objects, StrictBudget(blocker))
		}
	}
	env.Create(t, objects...)
	return s
}

// Deployment builds one whose pods run in a pool, and request 2 MiB for each millicore.
func Deployment(namespace, name, pool string, replicas int32, milliCPU int64) *appsv1.Deployment {
	d := harness.Deployment(namespace, name, replicas)
	d.Spec.Template.Spec.NodeSelector = map[string]string{PoolLabel: pool}
	d.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(milliCPU<<21, resource.BinarySI),
	}
	return d
}

// Spread gives each of a Deployment's pods a node of its own.
func Spread(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: d.Spec.Selector},
		},
	}}
}

// StrictBudget builds a budget that allows no eviction of a Deployment's pods.
func StrictBudget(d *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(0))},
	}
}

// Nodes lists those of some pools, or of all.
func Nodes(t harness.T, env *harness.Env, pools ...string) []corev1.Node {
	var nodes corev1.NodeList
	harness.Check(t, env.Client.List(t.Context(), &nodes, client.HasLabels{PoolLabel}))
	return slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return len(pools) > 0 && !slices.Contains(pools, node.Labels[PoolLabel])
	})
}

// Hourly is what an hour of its nodes costs now.
func (s *Seeded) Hourly(t harness.T, env *harness.Env) (cost float64) {
	for _, node := range Nodes(t, env, s.Pools...) {
		i := slices.IndexFunc(Types, func(it InstanceType) bool { return it.Name == node.Labels[corev1.LabelInstanceTypeStable] })
		cost += Types[i].Price
	}
	return cost
}

// AwaitPlaced waits until each Deployment that is bound to a pool has all its pods ready.
func AwaitPlaced(t harness.T, env *harness.Env) {
	t.Helper()
	harness.Eventually(t, func() error {
		var all appsv1.DeploymentList
		harness.Check(t, env.Client.List(t.Context(), &all))
		for _, d := range all.Items {
			if d.Spec.Template.Spec.NodeSelector[PoolLabel] != "" && d.Status.ReadyReplicas != *d.Spec.Replicas {
				return fmt.Errorf("%s/%s has %d of %d pods", d.Namespace, d.Name, d.Status.ReadyReplicas, *d.Spec.Replicas)
			}
		}
		return nil
	})
}

// AwaitRest waits until the pods are placed, and no node has come or gone for Quiet.
func AwaitRest(t harness.T, env *harness.Env) {
	t.Helper()
	AwaitPlaced(t, env)
	var last []string
	for since := time.Now(); time.Since(since) < Quiet; harness.Pause(t, time.Second) {
		var names []string
		for _, node := range Nodes(t, env) {
			names = append(names, node.Name)
		}
		if !slices.Equal(names, last) {
			last, since = names, time.Now()
		}
	}
}
