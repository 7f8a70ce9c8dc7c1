package engine

import (
	"fmt"
	"syscall"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestTheHoldOfACommand(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	env.StartController(t)
	// hold runs a command that ends with its parent, in a namespace whose CronJob sleeps.
	hold := func(t *testing.T, namespace string) (command *harness.Server, await func(asleep bool)) {
		job := harness.CronJob(namespace, "job")
		await = func(asleep bool) {
			t.Helper()
			env.Await(t, job, func() error {
				var holds v1alpha1.TurndownOverrideList
				harness.Check(t, env.Client.List(t.Context(), &holds, client.InNamespace(namespace)))
				if *job.Spec.Suspend != asleep || len(holds.Items) == 0 != asleep {
					return fmt.Errorf("suspend is %t under %d holds", *job.Spec.Suspend, len(holds.Items))
				}
				return nil
			})
		}
		env.Create(t, harness.Namespace(namespace), job, harness.Schedule(namespace, harness.Open(), namespace))
		await(true)
		command = harness.Command{Kubeconfig: env.Kubeconfig}.Start(t, "wake", "-n", namespace, "--lease", "5s", "--",
			"sh", "-c", `echo started; while kill -0 $PPID; do sleep 0.1; done`)
		command.AwaitLog(t, "started\n")
		return command, await
	}

	t.Run("is made anew after it has lapsed, but not after it was cancelled", func(t *testing.T) {
		command, await := hold(t, "paused")
		command.Signal(syscall.SIGSTOP)
		await(true)
		command.Signal(syscall.SIGCONT)
		await(false)
		command.AwaitLog(t, "holds again")
		env.Turndown(t, "wake", "-n", "paused", "--cancel").Want(t, 0)
		command.AwaitLog(t, "was cancelled")
		await(true)
	})

	t.Run("does not get past maxOverride by lapsing", func(t *testing.T) {
		env.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: limits}, spec: {maxOverride: 12s}}`)
		command, await := hold(t, "limited")
		command.Signal(syscall.SIGSTOP)
		await(true)
		command.Signal(syscall.SIGCONT)
		command.AwaitLog(t, "maxOverride has ended the hold")
		await(true)
	})
}
