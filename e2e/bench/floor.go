package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// The floor is a ServiceAccount like the controller, so the server authorises, queues and audits it alike.
const floorAccount = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: floor, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: floor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: turndown}
subjects: [{kind: ServiceAccount, name: floor, namespace: default}]
`

// floor is the least that a sleep or a wake can cost: one small patch per object, whose reply is not decoded.
type floor struct {
	*bench
	apps rest.Interface
}

// pass is one patch of every Deployment.
type pass struct {
	took time.Duration
	cpu  cpuTimes
}

func (p pass) meanWith(other pass) pass {
	a, b := p.cpu, other.cpu
	return pass{(p.took + other.took) / 2, cpuTimes{(a.client + b.client) / 2, (a.apiServer + b.apiServer) / 2, (a.etcd + b.etcd) / 2}}
}

type floorTimes struct{ down, up pass }

func (b *bench) newFloor() floor {
	b.env.Apply(b.t, floorAccount)
	config, err := b.env.AsServiceAccount(b.t.Context(), "default", "floor")
	harness.Check(b.t, err)
	config.ContentType = runtime.ContentTypeProtobuf
	clientset, err := kubernetes.NewForConfig(config)
	harness.Check(b.t, err)
	f := floor{b, clientset.AppsV1().RESTClient()}
	harness.Eventually(b.t, func() error { return f.resize(b.t.Context(), 0, awake(0)) }) // the binding takes a moment
	return f
}

func (f floor) resize(ctx context.Context, i int, size int32) error {
	_, err := f.apps.Patch(types.MergePatchType).Namespace(namespaceOf(i)).Resource("deployments").Name(nameOf(i)).
		Param("fieldManager", owner).Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, size)).DoRaw(ctx)
	return err
}

func (f floor) measure() floorTimes {
	f.say("Measuring the floor")
	return floorTimes{down: f.pass(asleep), up: f.pass(awake)}
}

func (f floor) pass(size state) pass {
	start, before := time.Now(), f.readCPU(os.Getpid())
	f.each(f.objects, func(ctx context.Context, i int) error { return f.resize(ctx, i, size(i)) })
	return pass{time.Since(start), f.readCPU(os.Getpid()).since(before)}
}
