package main

import (
	"errors"
	"fmt"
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
	d.showRate("With the stray pod", func(saved, missed float64) bool { return saved == 0 && missed > 0 })
	d.say("Applying the fix: kubectl -n %s delete pod %s", stray.Namespace, stray.Name)
	d.env.Delete(d.t, stray)
}

// showRate prints the controller's own measure. The demo's night is too short to add up to a cent.
func (d *demo) showRate(when string, ready func(saved, missed float64) bool) {
	const realNight = 11
	var saved, missed float64
	harness.Eventually(d.t, func() error {
		for line := range strings.Lines(d.controller.Metrics(d.t)) { // most are neither
			_, _ = fmt.Sscanf(line, `turndown_savings_per_hour{currency="USD"} %g`, &saved)
			_, _ = fmt.Sscanf(line, `turndown_missed_savings_per_hour{currency="USD"} %g`, &missed)
		}
		if !ready(saved, missed) {
			return fmt.Errorf("an hour saves %g and misses %g", saved, missed)
		}
		return nil
	})
	d.say("%s, the controller measures this", when)
	show(fmt.Sprintf("Saved:   %.3f USD an hour, or %.2f in a night of %d hours\nMissed:  %.3f USD an hour, or %.2f",
		saved, saved*realNight, realNight, missed, missed*realNight))
}
