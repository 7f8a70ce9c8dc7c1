package engine

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const queues = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.example.com}
spec:
  group: example.com
  names: {kind: Queue, plural: queues}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queues}
rules: [{apiGroups: [example.com], resources: [queues], verbs: [get, list, watch, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: queues}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queues}
subjects: [{kind: ServiceAccount, namespace: turndown, name: turndown}]
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata: {name: queues}
spec: {kinds: [{group: example.com, kind: Queue, set: {/spec/paused: true}}]}
`

func TestTheWayOut(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	env.Create(t, harness.Namespace("dev"))
	asleep := func(t *testing.T, name string) (*receiver, *v1alpha1.TurndownSchedule) {
		hooks := startReceiver(t, env, name)
		schedule := hooks.silencing(name, "dev")
		schedule.Spec.Hooks[1].URL += "/{{ .Cluster }}/{{ .Reason }}?until={{ .Until }}"
		env.Create(t, schedule)
		env.RunOnce(t, "--cluster-name=eu").Want(t, 0)
		harness.Check(t, hooks.got("/silence"))
		return hooks, schedule
	}

	t.Run("restore calls the owed hooks", func(t *testing.T) {
		live, schedule := asleep(t, "live")
		gone, deleted := asleep(t, "gone")
		env.Delete(t, deleted)
		env.Turndown(t, "restore", "--dry-run").Want(t, 0, "Hook/live/unsilence: would be called")
		harness.Check(t, live.got("/silence"))
		env.Turndown(t, "restore").Want(t, 0, "Hook/live/unsilence: called", "Hook/gone/unsilence: called")
		env.Turndown(t, "restore").Want(t, 0, "Nothing is asleep")
		harness.Check(t, live.got("/silence", "/unsilence/1/eu/Restored"))
		harness.Check(t, gone.got("/silence", "/unsilence/1/eu/Deleted"))

		// A controller that comes back begins a new sleep.
		env.RunOnce(t, "--cluster-name=eu").Want(t, 0)
		harness.Check(t, live.got("/silence", "/unsilence/1/eu/Restored", "/silence"))

		live.Close()
		env.Turndown(t, "restore").Want(t, 1, "Hook/live/unsilence: failed", "connection refused")
		env.Delete(t, schedule, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-hooks-" + string(schedule.UID)}})
	})

	t.Run("a hook that has become invalid", func(t *testing.T) {
		hooks, schedule := asleep(t, "typo")
		setURL := func(url string) {
			env.Get(t, schedule)
			schedule.Spec.Hooks[1].URL = url
			harness.Check(t, env.Client.Update(t.Context(), schedule))
		}
		valid := schedule.Spec.Hooks[1].URL
		setURL(hooks.URL + "/{{ .Typo }}")
		env.RunOnce(t, "--cluster-name=eu")
		harness.Check(t, hooks.got("/silence", "/unsilence/1/eu/InvalidSpec"))

		closed := harness.Closed()
		env.Patch(t, schedule, fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", closed.Sleep, closed.Wake))
		setURL(valid)
		env.RunOnce(t, "--cluster-name=eu").Want(t, 0)
		harness.Check(t, hooks.got("/silence", "/unsilence/1/eu/InvalidSpec"))
		env.Delete(t, schedule)
	})

	t.Run("the saved rules are deleted", func(t *testing.T) {
		env.Apply(t, queues)
		queue := harness.Objects(t, `{apiVersion: example.com/v1, kind: Queue, metadata: {namespace: dev, name: mail}, spec: {paused: false}}`)[0]
		schedule := harness.Schedule("queues", harness.Open(), "dev")
		schedule.Spec.Workloads.Kinds = []string{"Queue"}
		env.Create(t, queue, schedule)
		isPaused := func(want bool) {
			t.Helper()
			env.Get(t, queue)
			if have, _, _ := unstructured.NestedBool(queue.Object, "spec", "paused"); have != want {
				t.Fatalf("paused is %t", have)
			}
		}
		env.RunOnce(t).Want(t, 0)
		isPaused(true)
		env.Delete(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "turndown-rules"}})
		env.Turndown(t, "restore").Want(t, 0, "dev/mail: restored")
		isPaused(false)
	})
}
