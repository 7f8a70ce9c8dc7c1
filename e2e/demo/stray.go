package main

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// leaveStray starts a pod with no owner on one of the pool's nodes.
func (d *demo) leaveStray() *corev1.Pod {
	stray := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "tools", Name: "debug"}, Spec: harness.PodTemplate("debug").Spec}
	stray.Spec.NodeName = d.cloud.Nodes(name)[0]
	d.env.Create(d.t, harness.Namespace(stray.Namespace), stray)
	return stray
}

// fixStray shows what the pod costs, and applies the fix that turndown gives.
func (d *demo) fixStray(stray *corev1.Pod) {
	node, said := "node/"+stray.Spec.NodeName, ""
	harness.Eventually(d.t, func() error {
		if said = d.env.Turndown(d.t, "explain", node).Want(d.t, 0).Stdout; !strings.Contains(said, "delete the pod") {
			return errors.New(said)
		}
		return nil
	})
	d.say("The shop's pods are gone, but its nodes stay up: turndown explain %s", node)
	show(said)
	d.say("Applying the fix: kubectl -n %s delete pod %s", stray.Namespace, stray.Name)
	d.env.Delete(d.t, stray)
}
