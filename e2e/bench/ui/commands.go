package main

import (
	"fmt"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// measureCommands returns a table of how long the commands for one namespace take, from the start of the process to its end.
func (b *bench) measureCommands() string {
	t, namespace := b.t, namespaceOf(0)
	// No controller manager runs, so nothing folds these into the role view.
	for _, role := range []string{"system:aggregate-to-view", "turndown-override-view"} {
		b.env.Create(t, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "viewer-"},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "viewer"}},
		})
	}
	summary := &v1alpha1.TurndownSummary{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.SummaryName}}
	b.env.Await(t, summary, func() error { return nil })
	table := "| Command | Reader | ms |\n|---|---|---|\n"
	for _, reader := range []struct{ name, kubeconfig string }{
		{admins, b.env.Kubeconfig}, {members, b.env.KubeconfigFor(t, b.env.AsUser("viewer"))},
	} {
		for _, command := range []string{"explain", "status"} {
			var all timings
			for range b.rounds {
				started := time.Now()
				harness.Command{Kubeconfig: reader.kubeconfig}.Run(t, command, "-n", namespace).Want(t, 0, "Asleep", "app-0")
				all = append(all, time.Since(started))
			}
			table += fmt.Sprintf("| `turndown %s -n` | %s | %s |\n", command, reader.name, all)
		}
	}
	return table
}
