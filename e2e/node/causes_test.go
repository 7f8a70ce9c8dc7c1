//go:build node

package node_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/node"
)

// testCauses wants explain to name what keeps a pod from starting, in the kubelet's own words.
func testCauses(t *testing.T, a *admin) {
	missing := corev1.LocalObjectReference{Name: "missing"}
	cases := map[string]struct {
		reason, detail string
		spoil          func(*corev1.PodSpec, *corev1.Container)
	}{
		"no-image": {"ImageNotPulled", node.Registry + "/missing:v1", func(_ *corev1.PodSpec, c *corev1.Container) {
			c.Image = node.Registry + "/missing:v1"
		}},
		"crashing": {"CrashLoop", "code 1", func(_ *corev1.PodSpec, c *corev1.Container) { c.Args = []string{"crash"} }},
		"no-configmap": {"ConfigMissing", `configmap "missing" not found`, func(_ *corev1.PodSpec, c *corev1.Container) {
			c.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: missing}}}
		}},
		"no-secret": {"ConfigMissing", `secret "missing" not found`, func(pod *corev1.PodSpec, c *corev1.Container) {
			secret := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "missing"}}
			pod.Volumes = []corev1.Volume{{Name: "keys", VolumeSource: secret}}
			c.VolumeMounts = []corev1.VolumeMount{{Name: "keys", MountPath: "/keys"}}
		}},
		"failing-probe": {"ProbeFailing", "connection refused", func(_ *corev1.PodSpec, c *corev1.Container) {
			c.ReadinessProbe.HTTPGet.Port = intstr.FromInt(9)
		}},
	}
	namespaces := slices.Collect(maps.Keys(cases))
	for namespace, c := range cases {
		web := app(namespace, "web", "serve")
		c.spoil(&web.Spec.Template.Spec, &web.Spec.Template.Spec.Containers[0])
		a.Create(t, harness.Namespace(namespace), web)
	}
	schedule := harness.Schedule("broken", harness.Closed(), namespaces...)
	a.Create(t, schedule)

	for namespace, c := range cases {
		harness.Eventually(t, func() error {
			output := a.Turndown(t, "explain", "-n", namespace, "-o", "json")
			var answer struct {
				State  string
				Causes []struct{ Reason, Detail, Advice string }
			}
			err := json.Unmarshal([]byte(output.Stdout), &answer)
			if err == nil && answer.State == "NotReady" && len(answer.Causes) > 0 {
				if root := answer.Causes[0]; root.Reason == c.reason && strings.Contains(root.Detail, c.detail) && root.Advice != "" {
					return nil
				}
			}
			harness.Pause(t, time.Second)
			return fmt.Errorf("want %s with %q and advice, have:\n%s%s", c.reason, c.detail, output.Stdout, output.Stderr)
		})
		a.typeIn(t, "turndown explain -n "+namespace)
	}
	a.Delete(t, schedule)
	a.clear(t, namespaces...)
}
