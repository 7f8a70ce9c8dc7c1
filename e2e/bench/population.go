package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const (
	namespaces = 100
	clients    = 16
	groupLabel = "group"
	// owner makes the objects and the floor's patches, so the floor leaves no trace on them.
	owner = "bench"
)

func namespaceOf(i int) string { return fmt.Sprintf("bench-%d", i%namespaces) }
func nameOf(i int) string      { return fmt.Sprintf("app-%d", i) }

// A state gives the size of Deployment i.
type state func(i int) int32

func awake(i int) int32 { return int32(1 + i%5) }
func asleep(int) int32  { return 0 }

// each calls do for 0 to n-1, from 16 clients.
func (b *bench) each(n int, do func(ctx context.Context, i int) error) {
	group, ctx := errgroup.WithContext(b.t.Context())
	group.SetLimit(clients)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	harness.Check(b.t, group.Wait())
}

func (b *bench) create(n int, build func(i int) client.Object) {
	b.each(n, func(ctx context.Context, i int) error {
		return b.env.Client.Create(ctx, build(i), client.FieldOwner(owner))
	})
}

func (b *bench) populate() {
	b.say("Creating %d Deployments, %d Pods and %d Secrets", b.objects, b.unrelated, b.unrelated)
	b.create(namespaces, func(i int) client.Object { return harness.Namespace(namespaceOf(i)) })
	b.create(b.objects, func(i int) client.Object {
		deployment := harness.Deployment(namespaceOf(i), nameOf(i), awake(i))
		deployment.Labels[groupLabel] = strconv.Itoa(i % b.schedules)
		return deployment
	})
	meta := func(i int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespaceOf(i), Name: fmt.Sprintf("unrelated-%d", i)}
	}
	b.create(b.unrelated, unrelatedPod)
	b.create(b.unrelated, func(i int) client.Object {
		return &corev1.Secret{ObjectMeta: meta(i), Data: map[string][]byte{"key": make([]byte, 1024)}}
	})
}

// unrelatedPod is as a chart's Deployment would make it. Only every second one is like another, so the view can share little.
func unrelatedPod(i int) client.Object {
	app, hash := fmt.Sprintf("unrelated-service-%d", i/2), fmt.Sprintf("%010x", i/2)
	pod := &corev1.Pod{Spec: harness.PodTemplate(app).Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: namespaceOf(i / 2), Name: fmt.Sprintf("%s-%s-%05d", app, hash, i),
		Labels: map[string]string{
			"app.kubernetes.io/name": app, "app.kubernetes.io/instance": app, "app.kubernetes.io/managed-by": "Helm",
			"app.kubernetes.io/version": "1.2.3", "helm.sh/chart": app + "-1.2.3", appsv1.DefaultDeploymentUniqueLabelKey: hash,
		},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: "none", Controller: new(true)},
		},
	}}
	pod.Spec.NodeName = fmt.Sprintf("gke-dev-default-pool-0a1b2c3d-%04d", i/50)
	return pod
}

// schedule pushes the schedules with a window, and returns how long it took until the controller was done with them.
func (b *bench) schedule(window v1alpha1.Window) time.Duration {
	b.say("Pushing %d schedules: asleep from %s until %s", b.schedules, window.Sleep, window.Wake)
	files := harness.Files{}
	for group := range b.schedules {
		var in []string
		for i := group; i < b.objects; i += b.schedules {
			in = append(in, namespaceOf(i))
		}
		slices.Sort(in)
		schedule := harness.Schedule(fmt.Sprintf("nights-%d", group), window, slices.Compact(in)...)
		schedule.Spec.Workloads.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{groupLabel: strconv.Itoa(group)}}
		files[schedule.Name+".yaml"] = harness.YAML(b.t, schedule)
	}
	start := time.Now()
	commit := b.repo.Push(b.t, files)
	b.awaitProgress(start, func() bool {
		report, err := b.repo.Read(b.t, harness.StatusBranch, "default/status.yaml")
		return err == nil && strings.Contains(report, commit)
	})
	b.awaitQuiet(start)
	return time.Since(start)
}

// verify fails unless every Deployment has its size, and a record just if it sleeps.
func (b *bench) verify(want state) {
	for n := range min(namespaces, b.objects) {
		var list appsv1.DeploymentList
		harness.Check(b.t, b.env.Client.List(b.t.Context(), &list, client.InNamespace(namespaceOf(n))))
		for _, deployment := range list.Items {
			i, err := strconv.Atoi(strings.TrimPrefix(deployment.Name, "app-"))
			harness.Check(b.t, err)
			_, recorded := deployment.Annotations[v1alpha1.SavedAnnotation]
			if size := *deployment.Spec.Replicas; size != want(i) || recorded != (size == 0) {
				b.t.Fatalf("%s has %d replicas, want %d; has a record: %t", deployment.Name, size, want(i), recorded)
			}
		}
	}
}
